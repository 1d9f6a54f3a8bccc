import linear
import numpy as np
import pytest
from scipy import stats
from simulators import SPACE, curves, matched, observation

import nroy
from benchmarks import truth


def test_a_smooth_simulator_validates():
    validation = matched().validate()
    test, emulators = validation.summary()["outputs"]["y"]["held_out"], validation.emulators
    assert test["kept"] >= 29
    assert test["interval"] == pytest.approx(stats.binomtest(test["kept"], 30).proportion_ci())
    assert 0 < test["nroy_fraction"] < 0.1
    covered = np.round(30 * emulators["coverage"])
    np.testing.assert_allclose(emulators["p_value"], stats.binom.cdf(covered, 30, 0.95))
    assert not validation.warnings


def test_the_run_that_is_predicted_worst_is_named():
    wave = matched(lambda x: curves(x)[:, 9] + 0.5 * (np.arange(30) == 16), observation()[9])
    (emulator,) = wave.validate().summary()["outputs"]["y"]["emulators"]
    assert "17" in [worst["run"] for worst in emulator["worst_runs"]]


def test_match_warns_of_an_output_that_cannot_be_emulated():
    wave = matched(lambda x: np.sin(1000 * x.sum(axis=1)), 0.0)
    assert any("fails validation" in warning for warning in wave.warnings)
    assert wave.nroy_fraction > 0.95


def test_held_out_runs_expose_a_threshold_that_is_too_tight():
    design = SPACE.design(100, seed=1)
    target = nroy.Target(1.0, error={"sd": 0.05}, probability=0.5)
    validation = nroy.match(SPACE, design, {"y": design.sum(axis=1).to_numpy()}, {"y": target}).validate()
    assert 35 < validation.held_out["kept"][0] < 65
    assert "rules out too many" in validation.warnings[0]


@pytest.mark.parametrize("name", ["moving bump", "bifurcation"])
def test_the_benchmarks_shortcut_decides_as_match_does(name, monkeypatch):
    monkeypatch.setattr(truth, "TRUTHS", 2)
    wave, _, (truths, _, observations) = truth.first_wave(name, 0)
    revised = wave.revise({"y": wave.targets["y"].replace(observed=observations[1])})
    kept, _, share = truth.survival(name, 0)["trials"][1]
    assert kept == revised.contains(truths)[1]
    assert share == pytest.approx(revised.nroy_fraction, abs=4 * np.sqrt(revised.nroy_fraction / 1000))


@pytest.mark.parametrize(("sd", "is_covered"), [(0.01, False), (3, True)])
def test_the_transplanted_residual_exposes_a_tolerance_that_is_too_small(sd, is_covered):
    wave = linear.match(linear.curves(linear.TRUTH) + 0.3 * np.cos(9 * linear.TIME), error={"sd": sd})
    (test,) = wave.validate().transplanted.to_dict("records")
    assert (test["best_run"], test["trials"]) == (wave.get_best_runs(1).index[0], 12)
    assert test["kept"] == 12 * is_covered
    assert (test["coverage"] > 0.9) if is_covered else (test["coverage"] < 0.2)


def test_withheld_cells_are_scored_as_if_they_had_been_blank():
    covariance = linear.exponential(0.3, 0.5) + 0.01 * np.eye(12)
    observed, is_late = linear.observation(covariance), linear.TIME > 0.7
    options = {"error": {"sd": 0.1}, "discrepancy": {"sd": 0.3, "correlation": "exponential", "length": 0.5}}
    validation = linear.match(observed, **options).validate(withhold={"time": {"from": 0.7}})
    forecast = linear.match(np.where(is_late, np.nan, observed), **options).forecast(draws=1000)
    sds = np.hypot(forecast["curve_sd"].values[is_late], 0.1)
    scores = (observed - forecast["curve_mean"].values)[is_late] / sds
    # The closed form for a normal forecast (Gneiting and Raftery 2007).
    crps = sds * (scores * (2 * stats.norm.cdf(scores) - 1) + 2 * stats.norm.pdf(scores) - np.pi**-0.5)
    (test,) = validation.withheld.to_dict("records")
    assert (test["cells"], test["coverage"]) == (4, np.mean(np.abs(scores) < 1.645))
    assert test["crps"] == pytest.approx(crps.mean(), rel=0.1)
    assert "90% forecast intervals hold" in repr(validation)


@pytest.mark.parametrize("withhold", [0, 1.5, "late", {}, {"depth": 3}, {"time": {"from": 0}}, 0.01])
def test_withholding_nothing_or_everything_is_refused(withhold):
    with pytest.raises(nroy.InputError, match="withhold"):
        linear.match(linear.curves(linear.TRUTH), error={"sd": 0.1}).validate(withhold=withhold)
