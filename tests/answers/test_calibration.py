import logging

import linear
import numpy as np
import pytest
from scipy import stats

import nroy
from benchmarks.coverage import BEND, ranks
from nroy.inference.misfits import overconfidence

COVARIANCE = linear.exponential(0.3, 0.5) + 0.01 * np.eye(12)
OBSERVED = linear.observation(COVARIANCE)
TOLERANCES = {
    "error": nroy.Covariance(sd=0.1),
    "discrepancy": nroy.Covariance(sd=0.3, correlation="exponential", length=0.5),
}
QUICK = {"draws": 250, "chains": 4}


def pooled(tree):
    return tree["posterior"].to_dataset().to_dataframe().to_numpy()


def assert_follows(tree, mean, covariance):
    white = np.linalg.solve(np.linalg.cholesky(covariance), (pooled(tree) - mean).T)
    np.testing.assert_allclose(white.mean(axis=1), 0, atol=0.15)
    np.testing.assert_allclose(np.cov(white), np.eye(3), atol=0.17)


@pytest.fixture(scope="module")
def wave():
    return linear.match(OBSERVED, **TOLERANCES, probability=1 - 1e-9)


@pytest.fixture(scope="module")
def tree(wave):
    return wave.calibrate(**QUICK)


def test_the_posterior_of_a_linear_gaussian_problem(tree):
    mean, covariance = linear.posterior(OBSERVED, COVARIANCE)
    assert_follows(tree, mean, covariance)
    summary, sds = tree["summary"], np.sqrt(covariance.diagonal())
    np.testing.assert_allclose((summary["best"] - mean) / sds, 0, atol=0.02)
    np.testing.assert_allclose((summary["q975"] - summary["q025"]) / sds, 2 * 1.96, rtol=0.1)
    assert tree.attrs["converged"]
    assert tree.attrs["widening"] == pytest.approx(1, abs=1e-3)


def test_scalars_keep_the_correlation_of_their_errors():
    wave = linear.match(OBSERVED, **TOLERANCES, kind="scalars", cutoff=6)
    assert_follows(wave.calibrate(**QUICK), *linear.posterior(OBSERVED, COVARIANCE))


def test_a_prior_pulls_the_posterior(wave):
    prior = nroy.Parameter(0, 10, prior={"normal": {"mean": 4.5, "sd": 0.3}})
    tree = wave.within(nroy.Space(linear.SPACE.parameters | {"b": prior})).calibrate(**QUICK)
    assert_follows(tree, *linear.posterior(OBSERVED, COVARIANCE, 4.5, [0, 0.3**-2, 0]))


def test_a_second_wave_does_not_count_the_observation_again(wave):
    design = wave.design(8, method="uniform")
    later = wave.refocus(design, {"curve": linear.labelled(linear.curves(design))})
    points = later.survey.points[:50]
    misfits = linear.curves(linear.SPACE.from_unit(points)) - OBSERVED
    exact = stats.multivariate_normal(cov=COVARIANCE).logpdf(misfits)
    assert np.ptp(later.log_likelihood(points) - exact) < 1e-3


@pytest.mark.parametrize("cut_by", ["test", "constraint", "earlier wave"])
def test_the_posterior_is_cut_to_nroy(cut_by):
    space = nroy.Space({"a": (0, 1)}, ["a > 0.45", "a < 0.55"] if cut_by == "constraint" else [])
    design = space.design(12, seed=0)
    tight = {"y": nroy.Target(0.5, error=nroy.Covariance(sd=0.1), cutoff=0.5, emulator=linear.PLANE)}
    loose = {"y": tight["y"].replace(cutoff=5)}
    first = loose if cut_by == "constraint" else tight
    wave = nroy.match(space, design[:8], {"y": design["a"][:8]}, first, nested=cut_by == "earlier wave")
    if cut_by == "earlier wave":
        wave = wave.refocus(design[8:], {"y": design["a"][8:]}, loose)
    exact = stats.truncnorm(-0.5, 0.5, 0.5, 0.1)
    draws = pooled(wave.calibrate(draws=100, chains=2))[:, 0]
    assert stats.kstest(draws, exact.cdf).pvalue > 0.001
    assert wave.contains(draws[:, None]).all()


def test_two_modes_share_the_draws():
    space = nroy.Space({"a": (-1, 1), "b": (0, 1)})
    design = space.design(14, seed=0)
    options = {"error": nroy.Covariance(sd=0.01), "emulator": {"kernel": "none", "mean": "quadratic"}}
    targets = {"square": nroy.Target(0.36, **options), "b": nroy.Target(0.5, **options)}
    tree = nroy.match(space, design, {"square": design["a"] ** 2, "b": design["b"]}, targets).calibrate(
        **QUICK
    )
    a = pooled(tree)[:, 0]
    assert (a > 0).mean() == pytest.approx(0.5, abs=0.08)
    assert np.abs(a).std() == pytest.approx(0.01 / 1.2, rel=0.1)


def test_simulation_based_calibration():
    """The truth's rank among the draws is uniform when truths come from the prior."""
    shares = ranks(BEND, trials=24, rng=np.random.default_rng(0), draws=40)
    assert stats.ks_1samp(shares, stats.uniform.cdf).pvalue.min() > 0.005
    assert 0.8 < shares.std() * np.sqrt(12) < 1.2


def test_disagreement_is_said_plainly(wave, monkeypatch, caplog):
    monkeypatch.setattr("nroy.inference.posterior.effective_sizes", lambda points: np.array([900, 3, 900]))
    monkeypatch.setattr("nroy.inference.posterior.EFFORTS", (1,))
    with caplog.at_level(logging.WARNING):
        tree = wave.calibrate(draws=50, chains=2)
    assert not tree.attrs["converged"]
    assert "not converged: independent chains disagree about b," in caplog.text


def test_the_file_opens_in_arviz(tree, tmp_path):
    arviz = pytest.importorskip("arviz")
    tree.to_netcdf(tmp_path / "posterior.nc", engine="netcdf4")
    table = arviz.summary(arviz.from_netcdf(tmp_path / "posterior.nc"), round_to="none")
    np.testing.assert_allclose(table.loc[["a", "b", "c"], "mean"], tree["summary"]["mean"])
    assert (table["r_hat"] < 1.02).all()


def test_the_seed_decides_the_draws(wave):
    first, again, other = (pooled(wave.calibrate(20, 2, seed=seed)) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.isin(first, other).any()


@pytest.mark.parametrize("options", [{"chains": 1}, {"draws": 0}, {"draws": 10**7}, {"seed": -1}])
def test_bad_options_are_refused(wave, options):
    with pytest.raises(nroy.InputError, match="whole number"):
        wave.calibrate(**options)


def test_an_empty_wave_has_no_posterior():
    wave = linear.match(OBSERVED + 50 * (-1) ** np.arange(12), **TOLERANCES)
    for question in (wave.calibrate, wave.forecast, lambda: wave.forecast(over="nroy")):
        with pytest.raises(nroy.InputError, match="rules out every point"):
            question()


@pytest.mark.parametrize(("sd", "factor"), [(0, 1), (1, 5.5), (100, 10)])
def test_ten_emulators_that_err_as_one(sd, factor):
    """The mean of ten has variance 1/10 + sd², where independence claims (1 + sd²)/10."""
    slopes, errors = np.full((6, 10, 1), 1e5), np.ones((6, 10)) * (-1) ** np.arange(6)[:, None]
    assert overconfidence(slopes, slopes / (1 + sd**2), errors, np.full(10, sd)) == pytest.approx(
        factor, 1e-3
    )


def test_independent_errors_call_for_no_widening():
    rng = np.random.default_rng(0)
    slopes, errors = rng.normal(0, 100, (2000, 10, 3)), rng.normal(size=(2000, 10))
    assert overconfidence(slopes, slopes / 26, errors, np.full(10, 5.0)) < 1.1


def test_copies_of_a_rough_output_add_no_certainty():
    space = nroy.Space({"a": (0, 1)})
    design = space.design(30, seed=0)
    noisy = np.random.default_rng(0).normal(design["a"], 0.05)
    target = nroy.Target(0.5, error=nroy.Covariance(sd=1e-3), emulator=linear.PLANE)
    copies = [f"y{copy}" for copy in range(9)]
    wave = nroy.match(space, design, dict.fromkeys(copies, noisy), dict.fromkeys(copies, target))
    line = stats.linregress(design["a"], noisy)
    from_one_copy = np.std(noisy - line.slope * design["a"], ddof=2) / line.slope
    # The widening errs on the safe side. Without it the ratio would be a third.
    assert 0.9 < pooled(wave.calibrate(200, 2)).std() / from_one_copy < 1.5
