import numpy as np
import pandas as pd
import pytest
import xarray as xr
from ensembles import LAT, LON, as_labelled, maps, months, observed, one_map, pooled, series, shuffled
from hypothesis import given
from hypothesis import strategies as st

from nroy import InputError

EXPECTED = one_map().values.ravel()


@pytest.mark.parametrize("lat", [LAT / 3 + 1e-14, (LAT / 3).astype("f4")])
def test_rounding_in_coordinates_is_accepted(lat):
    ensemble = pooled(maps().assign_coords(lat=LAT / 3), observed=one_map().assign_coords(lat=lat))
    np.testing.assert_array_equal(observed(ensemble), EXPECTED)


def test_half_a_cell_is_refused():
    with pytest.raises(InputError, match=r"lat in the observation.*does not match"):
        pooled(maps(), observed=one_map().assign_coords(lat=LAT + 10))


def test_reversed_transposed_renamed_and_recentred_observations_align():
    observation = (
        one_map().assign_coords(lon=(LON + 180) % 360 - 180).sortby("lon").sortby("lat", ascending=False)
    )
    observation = observation.rename(lat="latitude", lon="LON").T
    np.testing.assert_array_equal(observed(pooled(maps(), observed=observation)), EXPECTED)


def test_an_observation_of_a_region_is_blank_elsewhere():
    found = observed(pooled(maps(), observed=one_map()[2:5]))
    np.testing.assert_array_equal(found[16:40], EXPECTED[16:40])
    assert np.isnan(found).sum() == 40


@pytest.mark.parametrize("units", ["degC", "degree_C", "Celsius", "°C", "degrees_Celsius"])
def test_units_are_converted(units):
    ensemble = pooled(maps(), observed=(one_map() - 273.15).assign_attrs(units=units))
    np.testing.assert_allclose(observed(ensemble), EXPECTED, rtol=1e-14)


def test_sds_and_variances_take_no_offset():
    ensemble, spread = pooled(maps()), xr.ones_like(one_map()).assign_attrs(units="degF")
    np.testing.assert_allclose(ensemble.by_cell(spread, "sd"), 5 / 9)
    np.testing.assert_allclose(ensemble.by_cell(spread, "variance", 2), 25 / 81)


def test_units_that_do_not_convert_are_both_named():
    with pytest.raises(InputError, match="'mm/day' but the runs are in 'K'"):
        pooled(maps(), observed=one_map().assign_attrs(units="mm/day"))


def test_levels_in_other_units_align():
    runs = xr.DataArray(
        np.ones((2, 2)), {"run": [1, 2], "plev": ("plev", [85000, 50000], {"units": "Pa"})}, ("run", "plev")
    )
    observation = xr.DataArray([5.0, 8.0], {"plev": ("plev", [500, 850], {"units": "hPa"})}, "plev")
    assert observed(pooled(runs, observed=observation)).tolist() == [8, 5]


def test_months_match_across_calendars():
    observation = xr.DataArray(np.arange(36.0), {"time": pd.date_range("1989-01-31", periods=36, freq="ME")})
    ensemble = pooled(series(months(12, "360_day")), observed=observation)
    assert observed(ensemble).tolist() == list(range(12, 24))


def test_days_do_not_match_across_calendars():
    observation = xr.DataArray(np.zeros(90), {"time": months(90, freq="D")})
    with pytest.raises(InputError, match="standard calendar but the runs are on the 360_day"):
        pooled(series(months(90, "360_day", freq="D")), observed=observation)


def test_daily_values_do_not_pass_for_monthly_means():
    observation = xr.DataArray(np.zeros(400), {"time": months(400, freq="D")})
    with pytest.raises(InputError, match="daily steps but the runs have monthly"):
        pooled(series(months(12)), observed=observation)


def test_a_mesh_in_another_order_is_refused():
    places = {"lat": ("face", LAT), "lon": ("face", LON)}
    runs = xr.DataArray(np.ones((2, 8)), {"run": [1, 2], **places}, ("run", "face"))
    with pytest.raises(InputError, match="does not match lat"):
        pooled(runs, observed=runs[0, ::-1].drop_vars("run"))


def test_a_labelled_matrix_follows_its_labels():
    ensemble = pooled(pd.DataFrame({"a": [1.0, 2.0], "b": [3.0, 5.0]}))
    matrix = pd.DataFrame([[1.0, 9.0], [4.0, 1.0]], index=["b", "a"], columns=["a", "b"])
    assert ensemble.grid.align_matrix(matrix, "matrix", ensemble.cells).tolist() == [[4, 1], [1, 9]]


def test_a_bare_matrix_follows_the_order_of_the_observation():
    ensemble = pooled(maps(), observed=one_map().T)
    variances = np.diag(one_map().T.values.ravel())
    np.testing.assert_array_equal(
        ensemble.grid.align_matrix(variances, "matrix", ensemble.cells).diagonal(), EXPECTED
    )


def _gappy():
    runs = maps(6)
    runs[:, 3, :2] = runs[1, 5, 5] = runs[4, 6] = np.nan
    return runs


@given(shuffled(_gappy()), shuffled(one_map()), st.sampled_from([(), ("lon",), ("lat",), ("lat", "lon")]))
def test_the_order_of_runs_labels_and_dimensions_changes_nothing(runs, observation, mean_over):
    def difference(runs, observation):
        ensemble = pooled(runs, observed=observation, mean_over=mean_over)
        gaps = as_labelled(ensemble) - ensemble.grid.label(observed(ensemble), ensemble.cells)
        return gaps.sortby(list(gaps.dims)), ensemble.failed

    (found, failed), (expected, expected_failed) = (
        difference(runs, observation),
        difference(_gappy(), one_map()),
    )
    xr.testing.assert_allclose(found.transpose(*expected.dims), expected, rtol=0, atol=1e-12)
    assert failed == expected_failed


def test_a_misspelt_cell_is_pointed_out():
    runs = pd.DataFrame({"north": [1.0, 2.0], "south": [3.0, 5.0]})
    assert "has no south" in pooled(runs, observed=pd.Series({"North": 1.0, "suoth": 2.0})).notes[0]
    assert not pooled(runs, observed=pd.Series({"north": 1.0})).notes


@pytest.mark.parametrize("west", [0, -180])
def test_a_longitude_repeated_at_the_seam_is_used_once(west):
    lon = np.arange(west, west + 361.0, 45)
    observation = one_map().sel(lon=lon % 360).assign_coords(lon=lon)
    np.testing.assert_array_equal(observed(pooled(maps(), observed=observation)), EXPECTED)


def test_select_finds_the_runs_level_under_another_name_and_in_other_units():
    runs = maps().expand_dims(plev=[85000.0, 50000.0], axis=1)
    runs["plev"].attrs["units"] = "Pa"
    observation = one_map() + xr.DataArray([-30, 0], {"level": ("level", [500, 850], {"units": "millibars"})})
    ensemble = pooled(runs, observed=observation, select={"plev": 85000})
    np.testing.assert_array_equal(observed(ensemble), EXPECTED)


def test_fields_on_different_pressure_levels_are_refused():
    runs = maps().assign_coords(plev=((), 85000.0, {"units": "Pa"}))
    assert pooled(runs, observed=one_map().assign_coords(p=((), 850, {"units": "hPa"}))).ids
    with pytest.raises(InputError, match=r"\(500\) does not match plev in the runs \(85000\)"):
        pooled(runs, observed=one_map().assign_coords(p=((), 500, {"units": "hPa"})))


@pytest.mark.parametrize(
    "labels",
    [
        pd.MultiIndex.from_tuples([("a", 1.5), ("a", 2.5), ("b", 1.5)], names=["site", "depth"]),
        pd.interval_range(0, 3),
        pd.period_range("2020-01", periods=3, freq="M"),
        pd.date_range("2020-01-01", periods=3, freq="h", tz="Europe/Paris"),
        pd.Index(pd.date_range("2020-01-01", periods=3).date),
        pd.CategoricalIndex(["x", "y", "z"]),
        pd.Index([1, "two", 3]),
    ],
    ids=lambda labels: labels.inferred_type,
)
def test_any_pandas_index_aligns_and_can_be_stored(labels, tmp_path):
    runs = xr.DataArray(
        pd.DataFrame(np.arange(12.0).reshape(4, 3), range(1, 5), labels), dims=("run", "cell")
    )
    ensemble = pooled(runs, observed=runs[1, ::-1].drop_vars("run"))
    assert observed(ensemble).tolist() == [3, 4, 5]
    ensemble.waves[0].to_tree().to_netcdf(tmp_path / "runs.nc")


def test_the_user_s_arrays_are_left_as_they_are():
    runs = maps().rename("mine").assign_attrs(valid_max=400)
    runs["lat"].attrs["bounds"] = "lat_bnds"
    before = runs.copy(deep=True)
    pooled(runs, observed=runs[0])
    xr.testing.assert_identical(runs, before)


@pytest.mark.parametrize(
    ("labels", "observation"),
    [
        ({"name": list("abc")}, xr.DataArray([3, 1, 2], {"name": ("site", list("cab"))}, "site")),
        ({"name": list("abc")}, pd.Series([3, 1, 2], list("cab"))),
        ({"name": list("abc"), "station": [0, 1, 2]}, pd.Series([3, 1, 2], list("cab"))),
        ({"id": [71, 72, 73]}, xr.DataArray([3, 1, 2], {"id": ("site", [73, 71, 72])}, "site")),
        ({"depth": [0.5, 5, 50]}, xr.DataArray([3, 1, 2], {"depth": [50, 0.5, 5]})),
        ({"height": [1.0, 2, 3]}, xr.DataArray([1, 2, 3], {"height": ("site", [1.2, 2.4, 2.9])}, "site")),
    ],
)
def test_labels_beside_a_bare_dimension_are_used(labels, observation):
    coords = {"run": [1, 2]} | {name: ("station", values) for name, values in labels.items()}
    runs = xr.DataArray(np.ones((2, 3)), coords, ("run", "station"))
    assert observed(pooled(runs, observed=observation)).tolist() == [1, 2, 3]
