import numpy as np
import pytest
from comparing import comparison
from scipy.linalg import block_diag

from nroy.covariance import MOST_DENSE

RUNS = np.random.default_rng(0).normal(size=(5, 4))


def product(observed, **error):
    return {"observed": np.array(observed, dtype=float), "error": error}


def test_products_combine_by_precision_and_the_discrepancy_counts_once():
    products = [product([1, 2, np.nan, np.nan], sd=1), product([2, np.nan, 4, np.nan], sd=1, times=2)]
    found = comparison(RUNS, products, discrepancy={"sd": 3})
    assert found.columns.tolist() == [0, 1, 2]
    assert found.observed == pytest.approx([1.2, 2, 4])
    assert found.sds**2 == pytest.approx(np.array([0.8, 1, 4]) + 9)
    assert not found.notes


def test_correlated_products_leave_the_same_misfit_as_both_side_by_side():
    first, second = np.array([0.1, 0.5, -0.2, 0.3]), np.array([0.4, np.nan, 0.1, 0.9])
    found = comparison(
        RUNS, [product(first, sd=1, correlation="exponential", length=2), product(second, sd=0.5)]
    )
    both = block_diag(np.exp(-np.abs(np.subtract.outer(range(4), range(4))) / 2), 0.25 * np.eye(3))
    stacked = np.hstack([first - RUNS, (second - RUNS)[:, [0, 2, 3]]])
    expected = np.sum(stacked * np.linalg.solve(both, stacked.T).T, axis=1)
    combined = np.sum((found.observed - RUNS) * found.covariance.solve(found.observed - RUNS), axis=1)
    assert combined - combined[0] == pytest.approx(expected - expected[0])


def test_large_products_keep_their_correlations():
    count = MOST_DENSE + 2
    first, second = np.zeros(count), np.ones(count)
    first[-1] = second[0] = np.nan
    products = [product(first, sd=1, correlation="exponential", length=2), product(second, sd=2)]
    found = comparison(np.random.default_rng(0).normal(size=(3, count)), products)
    assert found.observed[[0, 1, -1]] == pytest.approx([0, 0.2, 1])
    near = 0.8 * np.exp(-0.5)
    expected = np.array([[1, near, 0], [near, 0.8, 0], [0, 0, 4]])
    assert found.error.dense(np.array([0, 1, count - 1])) == pytest.approx(expected)


def test_disagreement_is_reported_with_its_size_and_place():
    (note,) = comparison(RUNS, [product([0, 0, 0, 0], sd=3), product([0, 0, 50, 0], sd=4)]).notes
    assert "products 1 and 2 disagree by 5 times" in note
    assert "cell=2" in note
