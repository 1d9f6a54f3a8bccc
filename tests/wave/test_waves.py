import numpy as np
import pandas as pd
import pytest
from scipy import stats
from simulators import CELLS, SPACE, TRUTH, anywhere, curves, matched, observation

import nroy
from benchmarks import campaigns
from benchmarks.problems import FIELDS
from nroy.examples import toy

POINTS = anywhere(5000)


@pytest.fixture(scope="module")
def wave():
    return matched(runs=14)


def test_the_toys_truth_survives_while_nroy_closes_in():
    problem = campaigns.spatial_toy(seed=0)
    waves = list(problem.matches(seed=0))
    points, true_share = problem.true_nroy(seed=0)
    assert all(wave.contains(pd.DataFrame([toy.TRUTH]))[0] for wave in waves)
    assert waves[-1].contains(points).mean() > 0.95
    assert waves[-1].nroy_fraction < 3 * true_share


def test_a_later_wave_leaves_the_earlier_one_as_it_was(wave):
    before, design = wave.contains(POINTS), wave.design(12)
    later = wave.refocus(design, {"y": curves(design)})
    assert design.index.tolist() == [str(run) for run in range(15, 27)]
    assert (later.number, later.summary()["runs"]["used"]) == (2, 26)
    assert later.contains(TRUTH)[0]
    assert later.nroy_fraction < wave.nroy_fraction
    np.testing.assert_array_equal(wave.contains(POINTS), before)
    with pytest.raises(nroy.InputError, match="in wave 2 already"):
        later.refocus(design, {"y": curves(design)})


@pytest.mark.parametrize("nested", [False, True])
def test_only_nesting_stops_a_looser_wave_giving_space_back(nested):
    first, design = (
        matched(rules={"nested": nested}),
        SPACE.design(10, seed=3).reset_index(drop=True).to_numpy(),
    )
    later = first.refocus(design, {"y": curves(design)}, {"y": first.targets["y"].replace(error={"sd": 0.5})})
    assert (later.contains(POINTS) & ~first.contains(POINTS)).any() != nested
    assert any(("is looser" if nested else "gives space back") in warning for warning in later.warnings)


@pytest.mark.parametrize("factor", [1e-12, 1e12])
def test_the_outputs_units_change_no_decision(wave, factor):
    scaled = matched(lambda x: factor * curves(x), factor * observation(), runs=14, sd=0.05 * factor)
    np.testing.assert_array_equal(scaled.contains(POINTS), wave.contains(POINTS))


@pytest.mark.parametrize(
    "shift", [np.ones(30), np.cos(40 * CELLS), np.eye(30)[7]], ids=["even", "rough", "a cell"]
)
@pytest.mark.parametrize("runs", [12, 50])
def test_an_observation_far_from_every_run_leaves_nothing(shift, runs):
    far = matched(observed=observation() + shift * 5, runs=runs)
    assert far.status in ("terminal", "empty")
    assert far.nroy_fraction == 0
    assert far.summary()["outputs"]["y"]["threshold"] == pytest.approx(stats.chi2.ppf(0.995, 30))
    assert far.sample(5).empty


@pytest.mark.parametrize("options", [{}, {"basis": "none"}, {"kind": "scalars"}], ids=str)
@pytest.mark.parametrize("varies", [True, False])
def test_what_never_varies_is_still_compared(options, varies):
    def simulate(x):
        return np.column_stack([varies * curves(x)[:, 5::10], np.full(len(x), 7.0)])

    agrees = matched(simulate, simulate(TRUTH)[0], runs=14, **options)
    assert agrees.contains(TRUTH)[0]
    assert (agrees.nroy_fraction < 1) == varies
    predicted = agrees.predict(POINTS[:5])
    np.testing.assert_allclose(predicted["y_mean"][:, -1], 7)
    assert np.isfinite(predicted["y_sd"]).all()
    assert matched(simulate, simulate(TRUTH)[0] + [0, 0, 0, 1], runs=14, **options).nroy_fraction == 0


@pytest.mark.parametrize(("options", "sds"), [({}, 3), ({"cutoff": 2}, 2), ({"rules": {"cutoff": 4}}, 4)])
def test_a_scalar_is_cut_at_its_number_of_sds(options, sds):
    wave = matched(lambda x: 2 * x[:, 0], 1.0, **options)
    screened = wave.screen(POINTS)
    np.testing.assert_allclose(screened["implausibility_y"], np.abs(2 * POINTS[:, 0] - 1) / 0.05, atol=1e-6)
    assert screened["ruled_out_by"].tolist() == np.where(screened["implausibility_y"] > sds, "y", "").tolist()
    assert wave.nroy_fraction == pytest.approx(0.05 * sds, abs=4 * wave.nroy_fraction_se)


def test_many_tests_share_the_risk_and_some_may_fail():
    options = {"observed": np.full(3, 0.5), "kind": "scalars"}
    strict, lenient = (matched(lambda x: x, rules={"allowed_failures": count}, **options) for count in (0, 1))
    failures = np.sum(np.abs(POINTS - 0.5) > 0.05 * stats.norm.isf(0.005 / 3 / 2), axis=1)
    np.testing.assert_array_equal(strict.contains(POINTS), failures == 0)
    np.testing.assert_array_equal(lenient.contains(POINTS), failures <= 1)


def test_nothing_is_ruled_out_beyond_the_ranges(wave):
    assert wave.contains([[0.99, 0.01, 0.99], [1.5, 0.01, 0.99]]).tolist() == [False, True]


@pytest.mark.parametrize("spread", [0, 0.02])
def test_nothing_is_ruled_out_where_no_run_has_varied_an_input(spread):
    def simulate(x):
        return curves(x) + np.outer(np.asarray(x)[:, 2] > 0.3, np.cos(30 * CELLS))

    design = SPACE.design(20, seed=1).assign(c=lambda x: 0.1 + spread * x["c"])
    target = nroy.Target(simulate(TRUTH)[0], error={"sd": 0.05})
    wave = nroy.match(SPACE, design, {"y": simulate(design)}, {"y": target})
    points = np.vstack([TRUTH, design[:1]])
    assert wave.contains(points).tolist() == wave.screen(points)["nroy"].tolist() == [True, False]
    assert any("values of c untried" in warning for warning in wave.warnings)


def test_repeating_every_run_takes_no_caution_away():
    problem, rng = FIELDS["moving bump"], np.random.default_rng(0)
    design, truth = rng.random((20, 4)), rng.random((1, 4))
    target = {"y": nroy.Target(rng.normal(problem.simulate(truth)[0], 0.01), error={"sd": 0.01})}
    once, twice = (
        nroy.match(campaigns.unit_space(4), x, {"y": problem.simulate(x)}, target)
        for x in (design, np.tile(design, (2, 1)))
    )
    assert once.contains(truth)[0]
    assert twice.contains(truth)[0]
    assert twice.fits["y"].tests[0].constant == pytest.approx(once.fits["y"].tests[0].constant, rel=0.01)


@pytest.mark.parametrize("is_field", [False, True])
@pytest.mark.parametrize("run", [1, 4])
def test_the_only_one_of_many_runs_that_matches_is_kept(run, is_field):
    truth = SPACE.design(320, seed=1).to_numpy()[[run]]

    def spiky(x):
        spike = 100 * np.exp(-np.sum((x - truth) ** 2, axis=1) / 0.02**2)
        spike += np.random.default_rng(run).normal(0, 0.1, len(x))
        return curves(x) + np.outer(spike, np.cos(9 * CELLS)) / 10 if is_field else spike

    assert matched(spiky, spiky(truth)[0], runs=320, sd=1.0).contains(truth)[0]


def test_runs_far_outside_the_ranges_still_train():
    first, space = (
        matched(),
        nroy.Space({name: (x - 0.03, x + 0.05) for name, x in zip("abc", TRUTH[0], strict=True)}),
    )
    design = np.vstack([space.design(10), first.batch.design[:1]])
    assert first.refocus(design, {"y": curves(design)}, space=space).contains(TRUTH)[0]


@pytest.mark.parametrize("value", [1e100, -1e160])
def test_a_parameter_value_that_would_overflow_is_named(value):
    design = SPACE.design(30, seed=1)
    runs = curves(design)
    design.loc["4", "b"] = value
    with pytest.raises(nroy.InputError, match="Run 4 is too far beyond the range of b "):
        nroy.match(SPACE, design, {"y": runs}, {"y": nroy.Target(observation(), error={"sd": 0.1})})


@pytest.mark.parametrize("cells", [slice(None), 9], ids=["field", "scalar"])
def test_a_run_that_blew_up_has_failed(cells):
    wave = matched(
        lambda x: (curves(x).T * np.where(np.arange(30) == 7, 1e200, 1)).T[:, cells], observation()[cells]
    )
    assert list(wave.summary()["runs"]["failed"]) == ["8"]
    assert wave.contains(TRUTH)[0]


@pytest.mark.parametrize("run", [0, 7])
def test_a_wild_value_is_kept_until_it_would_drown_the_other_runs(run):
    def with_value(value):
        return matched(lambda x: curves(x) + value * np.outer(np.eye(30)[run], np.eye(30)[4]))

    assert with_value(1e8).contains(TRUTH)[0]
    with pytest.raises(nroy.InputError, match=f"run {run + 1} is over a billion"):
        with_value(1e20)


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("cells", [slice(None), 9], ids=["field", "scalar"])
def test_a_space_of_a_few_choices_can_be_matched(count, cells):
    space = nroy.Space({"scheme": {"choices": list("pqr"[:count])}})
    design = space.design(12)
    runs = curves(TRUTH + 0.3 * design["scheme"].map("pqr".index).to_numpy(dtype=float)[:, None])[:, cells]
    wave = nroy.match(
        space, design, {"y": runs}, {"y": nroy.Target(observation()[cells], error={"sd": 0.05})}
    )
    assert wave.contains(pd.DataFrame({"scheme": list("pq")})).tolist() == [True, False]
