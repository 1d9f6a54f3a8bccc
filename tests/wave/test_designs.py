import numpy as np
import pytest
from scipy import stats
from simulators import anywhere, matched

METHODS = ["auto", "uniform", "stratified"]


def radius(points):
    return np.hypot(*(np.asarray(points)[:, :2] - 0.5).T)


@pytest.fixture(scope="module")
def ring():
    return matched(lambda x: radius(x) ** 2, 0.1, sd=0.003)


@pytest.fixture(scope="module")
def blobs():
    def simulate(x):
        return (x - [0.5, 0, 0]) ** [2, 1, 1]

    return matched(simulate, np.array([0.16, 0.5, 0.5]), sd=0.01, kind="scalars")


@pytest.mark.parametrize("method", METHODS)
def test_a_design_goes_round_a_ring_and_not_into_its_hole(ring, method):
    design = ring.design(50, method=method)
    assert len(design.drop_duplicates()) == 50
    assert np.abs(radius(design) ** 2 - 0.1).max() < 0.0091
    assert design.groupby([design["a"] > 0.5, design["b"] > 0.5]).size().min() >= 5


@pytest.mark.parametrize("method", METHODS)
def test_two_equal_blobs_get_about_half_each(blobs, method):
    design = blobs.design(60, method=method)
    assert blobs.contains(design).all()
    assert 20 <= (design["a"] > 0.5).sum() <= 40


def test_a_uniform_design_is_uniform(ring):
    assert (
        stats.kstest(radius(ring.design(400, method="uniform")) ** 2, stats.uniform(0.091, 0.018).cdf).pvalue
        > 0.01
    )


def test_a_stratified_design_fills_each_band_of_implausibility(ring):
    squares = ring.screen(ring.design(50, method="stratified"))["implausibility_y"] ** 2
    assert np.abs(np.histogram(squares, np.linspace(0, 9, 11))[0] - 5).max() <= 1


def test_too_few_surviving_candidates_are_a_stated_shortfall(blobs, caplog):
    candidates = anywhere(10_000)
    survivors = candidates[blobs.contains(candidates)]
    assert 0 < len(survivors) < 50
    design = blobs.design(50, candidates=np.vstack([candidates, survivors]))
    assert sorted(design.to_numpy().tolist()) == sorted(survivors.tolist())
    assert f"only {len(survivors)} new points" in caplog.text


def test_the_seed_fixes_the_design(ring):
    assert ring.design(10).equals(ring.design(10))
    assert not ring.design(10).equals(ring.design(10, seed=2))
