import numpy as np
import pytest
from comparing import best_reconstruction_error, comparison
from scipy import stats

import nroy
from benchmarks.discrepancy import FITTED, INDEPENDENT, outcome, trials
from benchmarks.maps import SPACE, grid, modes, plume, random_field

RNG = np.random.default_rng(0)
RUNS, OBSERVED = RNG.normal(size=(6, 50)), RNG.normal(0, 3, 50)
SHAPE = np.exp(-np.abs(np.subtract.outer(range(50), range(50))) / 4)
DESIGN = SPACE.design(12, seed=0)


@pytest.mark.parametrize(
    ("cells", "error_per_cell", "level", "error_variance", "expected"),
    [
        (8192, 42.38, 0.68, 25 / 9, 116.86),
        (8192, 51.89, 0.95, 25 / 9, 140.52),
        (2368, 6.60, 0.68, 4 / 9, 2.89),
    ],
)
def test_equation_6_7_gives_table_6_2(cells, error_per_cell, level, error_variance, expected):
    variance = nroy.discrepancy_scale(error_per_cell * cells, cells, level) * error_variance
    # The table rounds its inputs and its results to two decimals.
    assert variance == pytest.approx(expected, abs=0.005 * (1 + error_variance))


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ({"level": 0.68}, np.eye(50)),
        ({"sd": 2, "correlation": "exponential", "length": 4, "level": 0.9}, 4 * SHAPE),
    ],
)
def test_a_fitted_scale_brings_the_best_reconstruction_error_to_the_quantile(options, shape):
    found = comparison(RUNS, OBSERVED, error={"sd": 1}, discrepancy={"scale": "fit", **options})
    error = best_reconstruction_error(RUNS, OBSERVED, np.eye(50) + found.fitted["scale"] * shape)
    assert error == pytest.approx(stats.chi2.ppf(options["level"], 50), rel=1e-3)


def test_without_an_error_the_fitted_scale_is_equation_6_7_and_times_multiplies_its_sd():
    expected = nroy.discrepancy_scale(best_reconstruction_error(RUNS, OBSERVED, np.eye(50)), 50)
    found = comparison(RUNS, OBSERVED, discrepancy={"scale": "fit", "level": 0.68, "times": 2})
    assert found.sds**2 == pytest.approx(4 * expected)


@pytest.mark.parametrize("discrepancy", [INDEPENDENT, {"scale": "fit"}])
def test_an_error_that_covers_the_misfit_leaves_no_discrepancy(discrepancy):
    result = comparison(RUNS, OBSERVED, error={"sd": 9}, discrepancy=discrepancy)
    assert result.fitted["scale"] == 0
    assert result.sds == pytest.approx(9)


@pytest.mark.parametrize(
    ("cell_count", "discrepancy"), [(5, INDEPENDENT), (4, {"scale": "fit"}), (1, FITTED)]
)
def test_what_cannot_be_fitted_is_refused(cell_count, discrepancy):
    with pytest.raises(nroy.InputError, match=f"span all {cell_count} cells"):
        comparison(RUNS[:, :cell_count], OBSERVED[:cell_count], error={"sd": 1}, discrepancy=discrepancy)


@pytest.mark.parametrize("unit", [1, 1e-12])
def test_a_short_correlation_is_recovered_along_each_coordinate(unit):
    on = grid(28)
    misfit = 3 * random_field(on.assign_coords(x=on.x / 2), "matern32", 0.04, np.random.default_rng(0))()
    runs, observed = unit * modes(DESIGN, on), unit * on.copy(data=misfit.values)
    fitted = comparison(runs, observed, discrepancy={"length": "fit", "correlation": "matern32"}).fitted
    assert fitted["length"] == pytest.approx({"y": 0.04, "x": 0.08}, rel=0.3)
    assert np.sqrt(fitted["scale"]) / unit == pytest.approx(3, rel=0.3)


def test_scale_fit_finds_a_correlation_on_a_map_only_if_there_is_one():
    on, rng = grid(16), np.random.default_rng(0)
    smooth, white = random_field(on, "exponential", 0.2, rng)(), on + rng.normal(size=on.shape)

    def fitted(observed, **options):
        return comparison(modes(DESIGN, on), observed, discrepancy={"scale": "fit"}, **options).fitted

    assert fitted(smooth)["independent_share"] < 0.2
    assert fitted(white)["independent_share"] == 1
    assert fitted(smooth, basis="none")["effective_scale"] > 10 * fitted(white)["effective_scale"]


def test_a_fitted_length_keeps_the_truth_where_independent_cells_lose_it():
    problems = list(trials(modes, "exponential", 0.15, 16, 6))
    fitted, independent = (
        np.array([outcome(modes, *one, way) for one in problems]) for way in (FITTED, INDEPENDENT)
    )
    assert fitted[:, 0].all()
    assert np.median(fitted[:, 1]) < 0.5
    assert not independent[:, 0].all()


def test_a_fitted_length_survives_saving_and_is_fitted_again_in_the_next_wave(tmp_path):
    ((design, truth, observed),) = trials(plume, "exponential", 0.1, 12, 1)
    target = nroy.Target(observed, error={"sd": 0.2}, discrepancy=FITTED, basis={"patterns": "observed"})
    wave = nroy.match(SPACE, design, {"map": plume(design, observed)}, {"map": target})
    wave.save(tmp_path / "wave.nc")
    loaded = nroy.load(tmp_path / "wave.nc")
    assert loaded.fits["map"].comparison.sds == pytest.approx(wave.fits["map"].comparison.sds)
    more = loaded.design(10)
    second = loaded.refocus(more, {"map": plume(more, observed)})
    assert second.fits["map"].fitted != wave.fits["map"].fitted
    assert wave.contains(truth)[0]
    assert second.contains(truth)[0]
