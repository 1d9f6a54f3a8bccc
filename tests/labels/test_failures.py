import numpy as np
import pytest
import xarray as xr
from ensembles import ids, maps, months, observed, one_map, pooled, series

from nroy import InputError
from nroy.labels import pool, prepare_runs
from nroy.settings.observation import Observation


def test_a_shared_mask_is_accepted_and_one_more_blank_is_named():
    runs = maps()
    runs[:, :2] = np.nan
    runs[2, 4, 1] = np.nan
    ensemble = pooled(runs)
    assert not ensemble.failed
    assert ensemble.notes == ("ta: 1 cell is left out, being blank in run 3: (lat=10, lon=45).",)
    flat = runs.values.reshape(10, 64)
    np.testing.assert_array_equal(ensemble.raw(), flat[:, ~np.isnan(flat).any(axis=0)])


@pytest.mark.parametrize(("blanks", "failed", "cells"), [(3, [], 61), (4, ["1"], 64)])
def test_a_run_fails_when_it_lacks_over_five_percent_of_the_cells(blanks, failed, cells):
    runs = maps()
    runs[0, 0, :blanks] = np.nan
    ensemble = pooled(runs)
    assert (list(ensemble.failed), len(ensemble.cells)) == (failed, cells)


def test_a_run_fails_when_it_lacks_one_whole_time_step():
    runs = series(months(120))
    runs[3, -1] = np.nan
    ensemble = pooled(runs)
    assert ensemble.failed == {"4": "ta lacks 1 of its time steps: 1999-12-01"}
    assert len(ensemble.cells) == 120


@pytest.mark.parametrize("value", [np.inf, -np.inf, 1e6, -1.0])
def test_a_value_that_is_not_valid_fails_its_run(value):
    runs = maps()
    runs[1, 0, 2] = value
    ensemble = pooled(runs, valid={"min": 0, "max": 1e5})
    assert list(ensemble.failed) == ["2"]
    assert f"{value:g} at lat=-70, lon=90" in ensemble.failed["2"]


def test_valid_applies_after_select_and_before_averaging():
    runs = maps()
    runs[0, 0, 0] = runs[1, 7, 0] = 400
    ensemble = pooled(runs, valid={"max": 399}, select={"lat": {"from": 0}}, mean_over=["lat", "lon"])
    assert list(ensemble.failed) == ["2"]


def test_when_every_run_fails_each_has_its_reason():
    ensemble = pooled(maps(3) * np.nan)
    assert ensemble.ids == ()
    assert ensemble.failed == dict.fromkeys(ids(3), "ta is blank in every cell")


def test_a_run_far_from_the_rest_is_named_and_kept():
    runs = maps()
    runs[6] *= 1000
    ensemble = pooled(runs)
    assert len(ensemble.ids) == 10
    assert "run 7 is up to" in ensemble.notes[0]


@pytest.mark.parametrize("short", [np.ones(3), 1.0, np.ones((2, 3))])
def test_a_run_of_another_shape_fails_even_if_it_is_the_first(short):
    ensemble = pooled({"1": short, "2": np.ones(5), "3": np.zeros(5)})
    assert (ensemble.ids, len(ensemble.cells)) == (("2", "3"), 5)


def test_a_later_wave_of_another_shape_is_refused():
    first = prepare_runs("ta", maps(), ids(10), Observation())
    with pytest.raises(InputError, match="Give all waves the same cells"):
        prepare_runs("ta", maps().isel(lat=0), ids(10), Observation(), first)


def test_waves_share_their_cells_and_the_first_wave_s_units_and_order():
    later = maps(seed=2).assign_coords(run=range(11, 21))
    later[0, 0, 0] = np.nan
    given = (later - 273.15).assign_attrs(units="degC").isel(lat=slice(None, None, -1)).transpose("lon", ...)
    first = prepare_runs("ta", maps(), ids(10), Observation())
    ensemble = pool(
        "ta", [first, prepare_runs("ta", given, ids(10, 11), Observation(), first)], Observation()
    )
    expected = xr.concat([maps(), later], "run").values.reshape(20, 64)[:, 1:]
    np.testing.assert_allclose(ensemble.raw(), expected, rtol=1e-14)


def test_runs_stored_under_another_selection_are_not_reused():
    stored = prepare_runs("ta", maps(), ids(10), Observation(select={"lat": 10}))
    with pytest.raises(InputError, match="select is now"):
        pool("ta", [stored], Observation(select={"lat": 30}))


def test_blank_observed_cells_stay_blank():
    observation = one_map()
    observation[0, :5] = np.nan
    assert np.isnan(observed(pooled(maps(), observed=observation))).sum() == 5


def test_a_value_that_the_transform_cannot_take_is_named():
    runs = maps()
    runs[4, 1, 1] = 0
    with pytest.raises(InputError, match=r"is 0 at lat=-50, lon=45 in run 5.*Set a floor"):
        pooled(runs, transform="log10")
    expected = np.log10(np.maximum(runs.values, 1)).reshape(10, 64)
    np.testing.assert_array_equal(pooled(runs, transform="log10", floor=1).read(), expected)


@pytest.mark.parametrize("dim", ["day", "Time (s)", "step"])
def test_steps_under_other_names_are_time_steps(dim):
    runs = xr.DataArray(np.ones((4, 100)), {"run": range(1, 5), dim: range(100)})
    runs[0, -1] = np.nan
    assert pooled(runs).failed == {"1": "ta lacks 1 of its time steps: 99"}


@pytest.mark.parametrize("is_padded", [False, True])
def test_when_most_runs_stop_early_the_finished_ones_are_named(is_padded):
    runs = [run if number < 2 else run[:8] for number, run in enumerate(series(months(12)).drop_vars("run"))]
    ensemble = pooled([run.reindex_like(runs[0]) for run in runs] if is_padded else runs)
    assert len(ensemble.cells) == 8
    assert "run 1, 2 has up to 12" in ensemble.notes[0]


def test_a_mean_says_which_steps_the_observation_lacks():
    runs = series(months(24))
    ensemble = pooled(runs, observed=runs[0, 20:], mean_over="time")
    np.testing.assert_allclose(ensemble.raw()[:, 0], runs[:, 20:].mean("time"))
    assert "20 time steps are left out" in ensemble.notes[0]
