from dataclasses import replace

import numpy as np
import pytest
from simulators import anywhere

from nroy.devices import CPU
from nroy.emulation import trend
from nroy.emulation.kernels import KERNELS, lift
from nroy.emulation.likelihood import Model
from nroy.emulation.predictor import Predictor
from nroy.emulation.process import Process
from nroy.implausibility import tests
from nroy.implausibility.bracket import Bracket
from nroy.implausibility.points import Points


def emulator(inputs, values, kernel="matern52", inverse_lengths=1.0, nugget=1e-5, degree=1):
    model = Model(
        kernel, trend.polynomial(inputs, degree), np.ones(inputs.shape[1]) * inverse_lengths, nugget
    )
    return Process(inputs, values, model, np.zeros(len(values)), np.ones(len(values)))


def smooth(inputs):
    return 10 * np.sin(3 * inputs[:, 0]) + 5 * inputs.mean(axis=1) ** 2


def bounds_and_terms(process, points, observed=0.0, **options):
    test = tests.Test("y", (process,), np.array([observed]), np.ones(1), 2.0, 0.0, 9.0)
    bracket = Bracket.around(
        test, 0, Predictor(process, **options), anywhere(256, points.shape[1], seed=9), CPU
    )
    mean, variance = Predictor(process).moments(lift(points))
    return bracket, *bracket(Points(points, np)).T, test.term(0, mean - observed, variance)


def means_and_shares(points, *predictors):
    return [one.mean_and_share(lift(points, single=one.takes_single)) for one in predictors]


def random_emulator(rng):
    dimensions, runs = rng.integers(1, 15), rng.integers(35, 150)
    inputs = rng.random((runs, dimensions))
    # Later waves crowd into a small region, and narrowed ranges leave runs outside the cube.
    inputs[runs // 2 :] = rng.normal(
        rng.random(dimensions), 10 ** rng.uniform(-3, 0), inputs[runs // 2 :].shape
    )
    values = smooth(inputs) * 10 ** rng.uniform(-1, 3)
    values[0] *= rng.choice([1, 30])
    lengths = 10 ** (rng.uniform(-1.5, 1.5) + rng.uniform(-1, 0, dimensions))
    kernel = str(rng.choice(list(KERNELS)))
    return emulator(inputs, values, kernel, lengths, 10 ** rng.uniform(-10, -2), rng.integers(2))


def searching_points(inputs, rng, count):
    near_runs = rng.normal(rng.choice(inputs, count), 10 ** rng.uniform(-6, -1, (count, 1))).clip(0, 1)
    return np.vstack([near_runs, rng.random(near_runs.shape), rng.beta(0.1, 0.1, near_runs.shape)])


def test_a_bracket_holds_the_exact_term_for_any_emulator():
    rng, rough = np.random.default_rng(0), 0
    for _ in range(60):
        process = random_emulator(rng)
        points = searching_points(process.inputs, rng, 3000)
        bracket, least, most, exact = bounds_and_terms(process, points, rng.choice(process.values))
        assert np.all((least <= exact) & (exact <= most))
        rough += any(bracket.errors)
    assert rough > 20


@pytest.mark.parametrize("kernel", list(KERNELS))
@pytest.mark.parametrize("bounding_runs", [0, 24])
def test_the_stated_errors_hold_at_the_runs_when_lengths_are_short(kernel, bounding_runs):
    rng = np.random.default_rng(0)
    for inverse_length in np.geomspace(5, 200, 12):
        inputs = np.sort(rng.random((100, 5)), axis=0) if rng.random() < 0.5 else rng.random((100, 5))
        process = emulator(inputs, smooth(inputs), kernel, inverse_length, nugget=1e-3)
        rough, exact = (Predictor(process, bounding_runs=bounding_runs, rough=way) for way in (True, False))
        errors = np.abs(np.subtract(*means_and_shares(searching_points(inputs, rng, 500), rough, exact)))
        assert np.all(errors.max(axis=1) < 5 * np.array(rough.usual_errors[:2]))


def test_the_stated_errors_hold_beside_a_cluster_that_barely_settles_the_trend():
    rng = np.random.default_rng(0)
    for _ in range(150):
        inputs = rng.random((rng.integers(34, 64), 30))
        inputs[20:] = rng.normal(rng.random(30), 10 ** rng.uniform(-4, -1.5), inputs[20:].shape)
        lengths = 10 ** (rng.uniform(0, 1.4) + rng.uniform(-1, 0, 30))
        process = emulator(inputs, smooth(inputs), "gaussian", lengths, 10 ** rng.uniform(-5, -2))
        points = rng.normal(inputs[-1], rng.uniform(0, 0.5, (500, 1)) / lengths).clip(0, 1)
        rough = Predictor(process, rough=True)
        (_, share), (_, exact) = means_and_shares(points, rough, Predictor(process))
        stated = rough.usual_errors.in_share + rough.usual_errors.through_trend * np.sqrt(np.abs(share))
        assert np.all(np.abs(share - exact) < 5 * stated)


@pytest.mark.parametrize("level", [0, 1e4])
def test_the_stated_errors_hold_where_the_trend_does_the_work(level):
    inputs, rng = anywhere(60, 3), np.random.default_rng(0)
    values = level + 300 * np.log(inputs[:, 0] + 0.005) + 100 * inputs[:, 1] * inputs[:, 2]
    process = emulator(inputs, values + rng.normal(0, 0.01, 60), inverse_lengths=3, nugget=1e-2)
    process = replace(process, model=replace(process.model, terms=trend.stepwise(inputs, process.values)))
    rough, points = Predictor(process, rough=True), searching_points(inputs, rng, 2000)
    (mean, _), (exact, _) = means_and_shares(points, rough, Predictor(process))
    assert 1e-5 < np.abs(mean - exact).max() < rough.usual_errors.in_mean


def test_the_stated_errors_hold_where_many_logarithms_err_alike():
    inputs = anywhere(150, 60)
    process = emulator(inputs, 30 * np.log(inputs + 0.005).sum(axis=1), nugget=1e-2)
    terms = np.array([[0, 0, column] for column in (0, *range(121, 181))])
    process = replace(process, model=replace(process.model, terms=terms))
    rough, diagonal = Predictor(process, rough=True), np.linspace(0, 1e-3, 2000)[:, None].repeat(60, axis=1)
    (mean, _), (exact, _) = means_and_shares(diagonal, rough, Predictor(process))
    assert 1e-3 < np.abs(mean - exact).max() < 2 * rough.usual_errors.in_mean


@pytest.mark.parametrize("dimensions", [60, 200])
def test_the_stated_errors_hold_on_the_diagonal_of_many_inputs(dimensions):
    rng = np.random.default_rng(0)
    for inverse_length in np.geomspace(0.3, 5, 10):
        inputs = rng.random((120, dimensions))
        inputs[:15] = rng.normal(rng.choice([0, 0.02, 0.97, 1], (15, 1)), 1e-3)
        process = emulator(inputs, smooth(inputs), "matern32", inverse_length, nugget=1e-2, degree=0)
        points = rng.normal(rng.choice(inputs[:15, :1], 2000), 1e-3).clip(0, 1).repeat(dimensions, axis=1)
        rough = Predictor(process, rough=True)
        errors = np.abs(np.subtract(*means_and_shares(points, rough, Predictor(process))))
        assert np.all(errors.max(axis=1) < 5 * np.array(rough.usual_errors[:2]))


def test_a_bracket_holds_at_the_edge_of_what_the_runs_explored():
    inputs = np.column_stack([anywhere(60, 2), np.full(60, 0.123456789)])
    points = np.column_stack([anywhere(2000, 2, seed=2), inputs[0, 2] + np.linspace(0, 3e-6, 2000)])
    process = emulator(inputs, 1e4 * inputs[:, 0] + smooth(inputs), nugget=1e-3)
    bracket, least, most, exact = bounds_and_terms(process, points, observed=5e3)
    assert any(bracket.errors)
    assert np.all((least <= exact) & (exact <= most))


@pytest.mark.parametrize("inverse_length", [0.3, 1, 3])
def test_a_well_conditioned_emulator_has_a_rough_and_narrow_bracket(inverse_length):
    inputs = anywhere(80, 6)
    process = emulator(inputs, smooth(inputs), inverse_lengths=inverse_length, nugget=1e-3)
    bracket, least, most, exact = bounds_and_terms(process, anywhere(2000, 6, seed=2), observed=8.0)
    assert any(bracket.errors)
    assert 0 < np.max((most - least) / (exact + 9)) < 0.1


@pytest.mark.parametrize("size", [1e7, 1e36, 1e60])
def test_an_output_beyond_single_precision_gets_the_exact_term(size):
    inputs, points = anywhere(60, 2), anywhere(500, 2, seed=2)
    process = emulator(inputs, size * np.sin(inputs.sum(axis=1)), "gaussian", 0.5, nugget=1e-11)
    bracket, least, most, exact = bounds_and_terms(process, points, observed=size / 2)
    assert not any(bracket.errors)
    np.testing.assert_array_equal([least, most], [exact, exact])


def test_a_bracket_from_a_few_runs_stays_below_the_term():
    inputs = anywhere(120, 5)
    process = replace(emulator(inputs, smooth(inputs)), inflation=2.0, validated=0.01)
    bracket, least, _, exact = bounds_and_terms(process, anywhere(5000, 5, seed=2), 8.0, bounding_runs=30)
    assert any(bracket.errors)
    assert np.all(least <= exact)
    assert 0.05 < least.sum() / exact.sum() < 0.99


@pytest.mark.parametrize("kernel", ["matern52", "matern32", "gaussian", "power"])
def test_a_lone_peak_stays_in_its_bracket_among_far_runs(kernel):
    rng = np.random.default_rng(0)
    for reach in np.geomspace(1, 300, 8):
        inputs = np.vstack([rng.normal(0.5, reach, (20, 3)), rng.random((380, 3))])
        values = np.append(rng.normal(0, 0.1, 399), 100)
        process = emulator(inputs, values, kernel, inverse_lengths=100, degree=0)
        _, least, most, exact = bounds_and_terms(process, inputs[20:], observed=100.0)
        assert np.all((least <= exact) & (exact <= most))
