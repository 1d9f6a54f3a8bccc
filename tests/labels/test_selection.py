import numpy as np
import pandas as pd
import pytest
import xarray as xr
from ensembles import LAT, as_labelled, maps, months, observed, one_map, pooled, series

from nroy import InputError
from nroy.labels import transforms
from nroy.settings.selection import Selection

COSINE = np.cos(np.radians(maps()["lat"]))


@pytest.mark.parametrize(
    ("select", "expected"),
    [
        ({"lat": 10}, {"lat": 10}),
        ({"latitude": [10, 50]}, {"lat": [10, 50]}),
        ({"lat": {"from": 30, "to": -10}}, {"lat": slice(-10, 30)}),
        ({"lat": slice(40, None), "lon": -45}, {"lat": [50, 70], "lon": 315}),
        ({"lon": {"from": -50, "to": 50}}, {"lon": [0, 45, 315]}),
    ],
)
def test_select_takes_labels_lists_and_ranges(select, expected):
    ensemble = pooled(maps(), select=select, observed=one_map())
    np.testing.assert_array_equal(ensemble.raw(), maps().sel(expected).values.reshape(10, -1))
    np.testing.assert_array_equal(observed(ensemble), one_map().sel(expected).values.ravel())


@pytest.mark.parametrize(
    ("select", "steps"),
    [
        ({"time": {"from": "1991", "to": "1991"}}, range(12, 24)),
        ({"time": {"from": 1991, "to": "1991-03"}}, range(12, 15)),
        ({"time": "1990-02"}, [1]),
        ({"season": "JJA", "year": 1990}, [5, 6, 7]),
        ({"month": [1]}, [0, 12, 24]),
    ],
)
def test_select_by_date(select, steps):
    runs = series(months(36, "360_day"))
    np.testing.assert_array_equal(pooled(runs, select=select).raw(), runs.values[:, list(steps)])


def test_select_names_what_is_there():
    with pytest.raises(InputError, match=r"has no lat = 11.*Its lat is -70, -50"):
        pooled(maps(), select={"lat": 11})
    with pytest.raises(InputError, match="Did you mean 'lon'"):
        pooled(maps(), select={"long": 0})


@pytest.mark.parametrize("choice", [{}, [], {"form": 1}, None, float("nan"), True])
def test_a_selection_that_means_nothing_is_refused(choice):
    with pytest.raises(InputError, match="lat"):
        Selection(select={"lat": choice})


def test_a_mean_weights_by_latitude_over_the_mask_that_runs_and_observation_share():
    runs, observation = maps(), one_map()
    runs[:, 0] = runs[2, 3, 3] = observation[7, :4] = np.nan
    shared = runs.notnull().all("run") & observation.notnull()
    ensemble = pooled(runs, observed=observation, mean_over=["lat", "lon"])
    np.testing.assert_allclose(ensemble.raw()[:, 0], runs.where(shared).weighted(COSINE).mean(["lat", "lon"]))
    np.testing.assert_allclose(observed(ensemble), observation.where(shared).weighted(COSINE).mean())


def test_a_mean_covers_only_cells_that_every_product_has():
    first, second = one_map(), one_map(2)
    first[0] = second[7] = np.nan
    products = [{"observed": product, "error": {"sd": 1}} for product in (first, second)]
    ensemble = pooled(maps(), observed=products, mean_over=["lat", "lon"])
    np.testing.assert_allclose(
        ensemble.raw()[:, 0], maps()[:, 1:7].weighted(COSINE[1:7]).mean(["lat", "lon"])
    )


def test_cell_areas_replace_the_cosine():
    area = one_map(3) - 270
    ensemble = pooled(maps().assign_coords(areacella=area), mean_over=["lat", "lon"])
    np.testing.assert_allclose(ensemble.raw()[:, 0], maps().weighted(area).mean(["lat", "lon"]))


def test_an_observation_may_come_already_averaged():
    zonal = xr.DataArray(LAT, {"lat": LAT})
    np.testing.assert_array_equal(observed(pooled(maps(), observed=zonal, mean_over="lon")), LAT)
    assert observed(pooled(maps(), observed=3.0, mean_over=["lat", "lon"])).tolist() == [3]


def test_the_transform_follows_the_mean():
    ensemble = pooled(maps(), mean_over="lon", transform="log")
    np.testing.assert_allclose(ensemble.read(), np.log(maps().mean("lon")), rtol=1e-14)


@pytest.mark.parametrize(("climatology", "period"), [("monthly", "month"), ("seasonal", "season")])
def test_climatologies_of_other_years_and_calendars_are_compared(climatology, period):
    runs = series(months(36, "360_day"))
    observation = series(pd.date_range("2001-01-01", periods=24, freq="MS"), seed=1)[0].drop_vars("run")
    ensemble = pooled(runs, observed=observation, climatology=climatology)
    order = {period: ensemble.grid.template[period].values}
    np.testing.assert_allclose(as_labelled(ensemble), runs.groupby(f"time.{period}").mean().sel(order))
    np.testing.assert_allclose(observed(ensemble), observation.groupby(f"time.{period}").mean().sel(order))


def test_an_observed_climatology_is_taken_as_it_is():
    observation = xr.DataArray(np.arange(12.0), {"month": np.arange(1, 13)})
    assert observed(pooled(series(months(24)), observed=observation, climatology="monthly")).tolist() == list(
        range(12)
    )


@pytest.mark.parametrize("transform", ["none", "log", "log10", "sqrt", "logit"])
def test_each_transform_has_its_inverse_and_slope(transform):
    selection, values = Selection(transform=transform), np.array([0.1, 0.5, 0.8])
    np.testing.assert_allclose(transforms.invert(transforms.apply(values, selection), selection), values)
    rise = transforms.apply(values + 1e-6, selection) - transforms.apply(values - 1e-6, selection)
    np.testing.assert_allclose(transforms.slope(values, selection), rise / 2e-6, rtol=1e-7)
