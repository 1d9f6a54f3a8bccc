import numpy as np
import pandas as pd
import pytest
import xarray as xr
from comparing import comparison
from ensembles import LAT, LON, maps, months, one_map, series
from sklearn.metrics.pairwise import haversine_distances

from nroy import InputError, Target

RUNS = np.random.default_rng(0).uniform(0.1, 0.9, (8, 4))
OBSERVED = np.array([0.02, 0.3, 0.5, 0.8])
NORTH, EAST = (angle.ravel() for angle in np.meshgrid(LAT, LON, indexing="ij"))


def apart(values):
    return np.abs(np.subtract.outer(values, values))


@pytest.mark.parametrize(
    ("error", "sds"),
    [
        ({"sd": 2}, 2),
        ({"variance": 9}, 3),
        ({"sd": [1, 2, 3, 4]}, [1, 2, 3, 4]),
        ({"sd": "10%"}, OBSERVED / 10),
        ({"matrix": np.diag([1, 4, 9, 16]), "times": 2}, [2, 4, 6, 8]),
    ],
)
def test_sizes_add_as_variances(error, sds):
    found = comparison(RUNS, OBSERVED, error=error, discrepancy={"sd": 0.25, "times": 2})
    assert found.sds == pytest.approx(np.hypot(np.broadcast_to(sds, 4), 0.5))


@pytest.mark.parametrize(
    ("transform", "function"),
    [("log", np.log), ("log10", np.log10), ("sqrt", np.sqrt), ("logit", lambda p: np.log(p / (1 - p)))],
)
def test_raw_sds_convert_by_the_slope_at_the_floored_observation(transform, function):
    error, discrepancy = {"sd": 0.01, "units": "raw"}, {"sd": 0.2, "units": "transformed"}
    found = comparison(RUNS, OBSERVED, transform=transform, floor=0.05, error=error, discrepancy=discrepancy)
    floored = np.maximum(OBSERVED, 0.05)
    slopes = (function(floored + 1e-6) - function(floored - 1e-6)) / 2e-6
    assert found.observed == pytest.approx(function(floored))
    assert found.sds == pytest.approx(np.hypot(0.01 * slopes, 0.2))


def test_a_relative_error_is_constant_in_the_log():
    assert comparison(
        RUNS, OBSERVED, transform="log", error={"sd": "5%", "units": "raw"}
    ).sds == pytest.approx(0.05)


def test_an_sd_in_other_units_converts_without_the_offset():
    sd = xr.full_like(one_map(), 9.0).assign_attrs(units="degF")
    assert comparison(maps(), one_map(), error={"sd": sd}).sds == pytest.approx(5)


@pytest.mark.parametrize(
    ("length", "distances"),
    [
        (30, np.hypot(apart(NORTH), apart(EAST)) / 30),
        ({"lat": 10, "lon": 60}, np.hypot(apart(NORTH) / 10, apart(EAST) / 60)),
        ({"lat": 10, "lon": 0}, apart(NORTH) / 10 + 1e3 * apart(EAST)),
        ("3000 km", 2 * np.sin(haversine_distances(np.radians([NORTH, EAST]).T) / 2) * 6371 / 3000),
    ],
)
def test_lengths_on_a_masked_globe(length, distances):
    observed = one_map().where(one_map() > 279.5)
    found = comparison(maps(), observed, error={"sd": 2, "correlation": "exponential", "length": length})
    seen = observed.notnull().values.ravel()
    assert found.error.dense() == pytest.approx(4 * np.exp(-distances[np.ix_(seen, seen)]), abs=1e-12)


def test_a_mesh_is_placed_by_its_latitudes_and_longitudes():
    def correlations(runs):
        error = {"sd": 1, "correlation": "matern32", "length": "3000 km"}
        return comparison(runs, runs[0].drop_vars("run"), error=error).error.dense()

    mesh = xr.DataArray(maps().values.reshape(10, -1), {"run": maps().run}, ("run", "node"))
    assert correlations(mesh.assign_coords(lat=("node", NORTH), lon=("node", EAST))) == pytest.approx(
        correlations(maps())
    )


@pytest.mark.parametrize("times", [pd.date_range("2000", periods=6, freq="30D"), months(6, "360_day")])
def test_lengths_in_time(times):
    runs, error = series(times), {"sd": 1, "correlation": "gaussian", "length": "60 days"}
    found = comparison(runs, runs[0].drop_vars("run"), error=error)
    assert found.error.dense() == pytest.approx(np.exp(-((apart(np.arange(6)) / 2) ** 2)))


def test_structural_cells_are_those_where_the_quantile_of_the_misses_passes_the_threshold():
    """Salter (2017), 6.4.3: with p = 0.5, the miss that half of the runs stay within."""
    misses = np.array(
        [[8, 8, 0, -9], [8, 0, 0, -9], [8, 0, 90, 9], [0, 8, 0, 9], [9, 0, 0, 0], [9, 8, 90, 0]]
    )
    found = comparison(misses * 1.0, np.zeros(4), discrepancy={"sd": 2, "structural": {"threshold": 7}})
    assert found.sds**2 == pytest.approx([400, 4, 4, 400])
    wider = {"sd": 2, "structural": {"threshold": 7, "quantile": 0.8, "factor": 9}}
    assert comparison(misses * 1.0, np.zeros(4), discrepancy=wider).sds == pytest.approx([6, 6, 6, 6])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"error": {"sd": 1, "variance": 1}}, "not both"),
        ({"error": {"sd": -1}}, "not negative"),
        ({"error": {"sd": "1 K"}}, "without quotes or units"),
        ({"error": {"sd": 1, "times": 0}}, "times"),
        ({"error": {"correlation": "gaussian", "length": 1}}, "give its size"),
        ({"error": {"sd": 1, "length": 1}}, "needs a correlation"),
        ({"error": {"sd": 1, "correlation": "gaussian"}}, "needs a length"),
        ({"error": {"sd": 1, "correlation": "gaussian", "length": "3 furlongs"}}, "a length is a number"),
        ({"error": {"matrix": np.eye(4), "correlation": "gaussian", "length": 1}}, "holds the correlations"),
        ({"error": {"scale": "fit"}}, "discrepancy only"),
        ({"error": {"sd": 1, "structural": {"threshold": 1}}}, "discrepancy only"),
        ({"error": {"sd": 1}, "transform": "log"}, "needs units"),
        ({"discrepancy": {"sd": 1, "level": 0.9}}, "level applies"),
        ({"discrepancy": {"length": "fit", "scale": "fit", "level": 0.9}}, "leave out level"),
        ({"discrepancy": {"length": "fit"}, "kind": "scalars"}, "needs a basis"),
        ({"discrepancy": {"length": "fit"}, "basis": "none"}, "needs a basis"),
        ({"discrepancy": {"scale": "fit"}, "observed": None}, "needs an observation"),
        ({"observed": [{"observed": 1, "error": {"sd": 1}}], "error": {"sd": 1}}, "its own error"),
        ({"observed": [{"observed": 1}]}, r"observed\.1\.error: this key is required"),
    ],
)
def test_options_that_make_no_sense_are_refused_on_reading(options, message):
    with pytest.raises(InputError, match=message):
        Target(**{"observed": OBSERVED, **options})


@pytest.mark.parametrize(
    ("error", "message"),
    [
        ({"sd": [1, 0, 1, 1]}, "cell=1 has zero variance"),
        ({"sd": [1, 1, -1, 1]}, "cell=2 is negative"),
        ({"sd": [1, 1, 1, np.nan]}, "cell=3 is blank"),
        ({"matrix": np.triu(np.ones((4, 4)))}, "not symmetric"),
        ({"matrix": 2 * np.eye(4) - 1}, "not positive definite"),
        ({"matrix": np.ones((4, 4))}, "ta: error plus discrepancy is singular"),
        ({"sd": 1, "correlation": "gaussian", "length": {"cel": 1}}, "Did you mean 'cell'"),
        ({"sd": 1, "correlation": "gaussian", "length": "5 km"}, "needs latitude and longitude"),
    ],
)
def test_errors_that_do_not_fit_the_cells_are_explained(error, message):
    with pytest.raises(InputError, match=message):
        _ = comparison(RUNS, OBSERVED, error=error).covariance
