import sys
from dataclasses import replace

import array_api_strict
import numpy as np
import pytest
from scipy import stats
from simulators import CELLS, SPACE, TRUTH, anywhere, curves, matched, observation

import nroy
from nroy.devices import CPU, Device, find
from nroy.emulation.kernels import KERNELS
from nroy.emulation.predictor import Predictor, moments
from nroy.fit.surrogate import columns

W = 0.05**2 * (np.exp(-np.abs(np.subtract.outer(CELLS, CELLS)) / 0.1) + np.eye(30))
STRICT = Device(array_api_strict, np.from_dlpack, np.random.default_rng, block=1500, tile=160_000)
MIXED = nroy.Space({"a": (0, 1), "b": (0, 1), "c": {"min": 0, "max": 1, "integer": True}}, ["a < b + 0.3"])


def two_waves(**rules):
    first = matched(runs=12, rules=rules)
    design = first.design(8)
    return first.refocus(design, {"y": curves(design)})


def noisy(points):
    return np.random.default_rng(3).normal(curves(points), 0.03)


RECIPES = {
    "noisy field": lambda: matched(noisy, sd=0.1, basis={"vectors": 4}),
    "noisy scalars": lambda: matched(lambda x: noisy(x)[:, ::4], observation()[::4], kind="scalars"),
    "field": matched,
    "many runs": lambda: matched(runs=150, sd=0.2, basis={"vectors": 3}),
    "scalars": lambda: matched(lambda x: curves(x)[:, ::4], observation()[::4], kind="scalars"),
    "second largest": lambda: matched(
        lambda x: curves(x)[:, ::4], observation()[::4], kind="scalars", rules={"allowed_failures": 1}
    ),
    "nested": lambda: two_waves(nested=True),
    "constrained": lambda: matched(space=MIXED, sd=0.2),
}


@pytest.fixture(scope="module", params=RECIPES)
def wave(request):
    return RECIPES[request.param]()


@pytest.mark.parametrize("fewest_to_sort", [1, 10**9])
def test_early_rejection_decides_as_the_plain_loop_does(wave, monkeypatch, fewest_to_sort):
    monkeypatch.setattr("nroy.implausibility.judge._FEWEST_TO_SORT", fewest_to_sort)
    screen, unit = wave.region(), np.vstack([anywhere(20_000), wave.survey.points])
    scores = np.where(wave.space.allows(unit), 0, np.inf)
    for round_, table in zip(wave.rounds, screen.implausibilities(unit), strict=True):
        ratios = np.sort(table / [test.threshold for _, test in round_.tests], axis=1)
        scores = np.maximum(scores, ratios[:, -1 - round_.allowed_failures])
    assert 0 < np.mean(scores <= 1) < 0.9
    for limit in (1.0, 2.5, np.inf):
        np.testing.assert_allclose(
            screen.score(unit, limit), np.where(scores <= limit, scores, np.inf), rtol=1e-5
        )


def at_the_edge(wave):
    """Points from a tenth to a millionth of the cube's side off the edge of NROY, on both sides."""
    screen, rng, far = wave.region(), np.random.default_rng(0), anywhere(4000)
    far = far[screen.score(far) > 1][:1000]
    inside, outside = rng.choice(wave.survey.points, len(far)), far
    for _ in range(22):
        middle = (inside + outside) / 2
        passes = screen.score(middle)[:, None] <= 1
        inside, outside = np.where(passes, middle, inside), np.where(passes, outside, middle)
    return np.vstack([rng.normal(inside, 10.0**-power).clip(0, 1) for power in range(1, 7)])


def test_rough_screening_leaves_close_calls_to_the_exact_sum(wave, monkeypatch):
    monkeypatch.setattr("nroy.implausibility.judge._POINTS_FOR_A_BRACKET", 1)
    screen, unit = wave.region(), at_the_edge(wave)
    exact, rough = screen.score(unit), screen.score(unit, 1.0, roughly=True)
    assert np.sum(np.abs(exact - 1) < 1e-4) > 100
    np.testing.assert_array_equal(rough <= 1, exact <= 1)
    assert np.all(rough[exact <= 1] <= exact[exact <= 1] + 1e-6)


@pytest.mark.parametrize("recipe", ["noisy field", "noisy scalars"])
def test_rough_screening_decides_most_points_by_itself(recipe):
    screen, unit = RECIPES[recipe]().region(), anywhere(60_000)
    exact, rough = screen.score(unit), screen.score(unit, 1.0, roughly=True)
    assert np.mean(rough[exact <= 1] < exact[exact <= 1] - 1e-6) > 0.5


@pytest.mark.parametrize("roughly", [False, True])
def test_points_beyond_the_cube_get_their_exact_scores(roughly):
    screen = matched(noisy, sd=0.3, emulator={"kernel": "matern32"}).region()
    unit = 2 * anywhere(40_000) - 0.5
    exact = screen.score(unit)
    assert np.sum(exact[np.any((unit < 0) | (unit > 1), axis=1)] <= 1) > 100
    np.testing.assert_allclose(screen.score(unit, 1.0, roughly=roughly), np.where(exact <= 1, exact, np.inf))


def test_many_points_are_read_in_blocks_with_one_warning_and_their_own_row_numbers(monkeypatch, caplog):
    wave, points = matched(sd=0.2), anywhere(3000)
    points[[5, 2500], 0] = 1.5
    expected = wave.screen(points)["nroy"]
    monkeypatch.setattr("nroy.wave.queries._MANY_POINTS", 200)
    caplog.clear()
    np.testing.assert_array_equal(wave.contains(points), expected)
    assert [message.split(",")[0] for message in caplog.messages] == ["2 points are outside the range of a"]
    points[2900, 1] = np.nan
    with pytest.raises(nroy.InputError, match="b is nan in row 2900"):
        wave.contains(points)


@pytest.fixture(params=["strict", "cuda"])
def device(request):
    if request.param == "strict":
        return STRICT
    try:
        return find("cuda")
    except nroy.InputError as error:
        pytest.skip(str(error))


def test_another_device_gives_the_same_decisions(wave, device, monkeypatch):
    monkeypatch.setattr("nroy.implausibility.judge._FEWEST_TO_SORT", 500)
    monkeypatch.setattr("nroy.implausibility.judge._POINTS_FOR_A_BRACKET", 10)
    monkeypatch.setattr("nroy.wave.queries._MANY_POINTS", 1000)
    points = wave.space.from_unit(np.vstack([anywhere(3000), at_the_edge(wave)[::3]]))
    np.testing.assert_array_equal(wave.contains(points, device=device), wave.contains(points))
    assert wave.screen(points, device=device)["nroy"].tolist() == wave.contains(points).tolist()
    assert wave.contains(wave.sample(50, device=device)).all()
    for on in (device, "cpu"):
        share, error = wave.measure(20_000, device=on)
        assert abs(share - wave.nroy_fraction) < 4 * np.hypot(error, wave.nroy_fraction_se)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("mean", ["constant", "stepwise"])
def test_another_device_predicts_the_same(device, kernel, mean):
    (test,) = matched(emulator={"kernel": kernel, "mean": mean}).fits["y"].tests
    there, here = (
        moments([Predictor(process, on) for process in test.processes], anywhere(500), on)
        for on in (device, CPU)
    )
    np.testing.assert_allclose(there[0], here[0], atol=1e-3 * np.sqrt(here[1].min()))
    np.testing.assert_allclose(there[1], here[1], rtol=1e-2)


def test_an_absent_device_is_an_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(nroy.InputError, match="CuPy"):
        matched(rules={"device": "cuda"})
    with pytest.raises(nroy.InputError, match="no device 'gpu'"):
        matched(rules={"device": "gpu"})


@pytest.mark.parametrize("method", ["svd", "rotated"])
def test_the_short_sum_equals_the_dense_formula(method):
    design = SPACE.design(14, seed=1)
    observed = observation() + 2 * np.linalg.svd(curves(design) - curves(design).mean(axis=0))[2][3]
    fit = matched(
        observed=observed, runs=14, error={"matrix": W}, basis={"method": method, "vectors": 3}
    ).fits["y"]
    assert fit.reduction.rotated == (method == "rotated")
    (test,), runs = fit.tests, curves(design) - curves(design).mean(axis=0)
    coordinates, basis = fit.reduction.coordinates, fit.reduction.basis
    patterns = basis.T @ np.linalg.pinv(coordinates.runs) @ runs
    np.testing.assert_allclose(patterns @ np.linalg.solve(W, patterns.T), np.eye(3), atol=1e-6)
    left = runs - columns(fit.processes, "values", 14) @ patterns
    fixed, anomaly = W + left.T @ left / 13, observed - curves(design).mean(axis=0)

    means, variances = moments(fit.predictors, anywhere(5))
    added = test.floors - 1 + test.doubt(variances, test.floors)
    unforgiving = replace(test, constant=coordinates.discounted_error(basis))
    short, logs = unforgiving.quadratic_form(means, variances), []
    for row, misfit in enumerate(anomaly - means @ patterns):
        assert short[row] == pytest.approx(
            misfit @ np.linalg.solve(fixed + patterns.T * added[row] @ patterns, misfit)
        )
        covariances = (
            fixed + patterns.T * (test.floors - 1 + multiple * test.reference_variances) @ patterns
            for multiple in (1, 4)
        )
        parts = [stats.multivariate_normal.logpdf(misfit, cov=covariance) for covariance in covariances]
        logs.append(np.logaddexp(*np.log([0.8, 0.2]) + parts))
    log_likelihoods = test.compute_log_likelihood(means, variances, penalty_weight=0)
    np.testing.assert_allclose(np.diff(log_likelihoods), np.diff(logs), rtol=1e-6)


@pytest.mark.parametrize("basis", ["rotated", "svd", "none"])
def test_a_perfect_emulator_gives_the_simulators_own_implausibility(basis):
    def simulate(x):
        return x @ np.cos(np.outer([1, 4, 9], CELLS[:12]))

    observed, points = np.random.default_rng(0).normal(simulate(TRUTH)[0], 0.1), anywhere(200)
    covariance = 0.01 * np.eye(12) if basis == "none" else 4 * W[:12, :12]
    error = {"sd": 0.1} if basis == "none" else {"matrix": covariance}
    wave = matched(simulate, observed, error=error, basis=basis)
    misfits = observed - simulate(points)
    expected = np.vecdot(misfits @ np.linalg.inv(covariance), misfits)
    np.testing.assert_allclose(wave.screen(points)["implausibility_y"], expected, rtol=1e-6)
    assert wave.summary()["outputs"]["y"]["threshold"] == pytest.approx(stats.chi2.ppf(0.995, 12))
