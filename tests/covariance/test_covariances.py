import tracemalloc

import numpy as np
import pytest
from scipy import linalg
from sklearn.gaussian_process.kernels import RBF, Matern

from benchmarks.covariances import cells, smooth_fields, terms_on
from nroy import InputError
from nroy.covariance import MOST_DENSE, Correlated, Correlation, Large, Terms, factor
from nroy.covariance.rescaling import Rescaling

KERNELS = {
    "gaussian": RBF(np.sqrt(0.5)),
    "exponential": Matern(nu=0.5),
    "matern32": Matern(nu=1.5),
    "matern52": Matern(nu=2.5),
}
JUST_LARGE = MOST_DENSE + 150


def gram(covariance, rows):
    short = covariance.embed(lambda block: rows[:, block])
    return short @ short.T


def dense_gram(matrix, rows):
    return rows @ linalg.cho_solve(linalg.cho_factor(matrix), rows.T)


def assert_close_in_every_direction(found, exact, within):
    assert linalg.eigvalsh(found, exact) == pytest.approx(1, abs=within)


@pytest.mark.parametrize("kernel", KERNELS)
def test_correlations_are_those_of_scikit_learn(kernel):
    places = np.random.default_rng(0).normal(size=(150, 2))
    assert Correlation(kernel, places).among(np.arange(150)) == pytest.approx(
        KERNELS[kernel](places), abs=1e-12
    )


@pytest.mark.parametrize("correlated", [False, True])
def test_small_covariances_solve_embed_and_draw_as_their_matrix_does(correlated):
    rng = np.random.default_rng(0)
    terms = Terms(rng.uniform(0.1, 1, 6))
    if correlated:
        terms += terms_on(rng.random((6, 2)), "matern32", 0.5, 0) + Terms(np.zeros(6), (), (np.ones((6, 6)),))
    covariance, matrix, rows = factor(terms), terms.dense(), rng.normal(size=(3, 6))
    assert covariance.solve(rows) @ matrix == pytest.approx(rows)
    assert gram(covariance, rows) == pytest.approx(dense_gram(matrix, rows))
    for source in (covariance, terms):
        assert_close_in_every_direction(np.cov(source.draw(20_000, rng).T), matrix, 0.06)


@pytest.mark.parametrize("count", [2, 41_000])
def test_independent_cells_are_embedded_a_block_at_a_time(count):
    rng = np.random.default_rng(0)
    rows, variances = rng.normal(size=(5, count)), rng.uniform(1, 2, count)
    assert gram(factor(Terms(variances)), rows) == pytest.approx(rows / variances @ rows.T)


@pytest.mark.parametrize(
    ("kind", "kernel", "length", "noise"),
    [
        ("masked map", "exponential", 0.2, 0.3),
        ("masked map", "gaussian", 0.3, 0.1),
        ("sphere", "matern52", 0.2, 0.1),
        ("mesh", "matern32", 0.1, 0.0),
    ],
)
def test_large_covariances_are_within_one_per_cent_of_dense(kind, kernel, length, noise):
    places = cells(kind, JUST_LARGE)
    terms = terms_on(places, kernel, length, noise)
    covariance, sd = factor(terms), terms.correlated[0].sd
    assert isinstance(covariance, Large)
    rows = np.vstack([smooth_fields(places), covariance.draw(2, np.random.default_rng(0))])
    exact = dense_gram(np.outer(sd, sd) * KERNELS[kernel](places / length) + np.diag(terms.independent), rows)
    assert_close_in_every_direction(gram(covariance, rows), exact, 0.01)
    assert_close_in_every_direction(rows @ covariance.solve(rows).T, exact, 0.01)
    assert exact.diagonal()[-2:] == pytest.approx(len(places), rel=0.1)


def test_a_correlated_error_and_a_correlated_discrepancy_add_and_rescale():
    places = cells("masked map", JUST_LARGE)
    error, discrepancy = terms_on(places, "exponential", 0.02, 0.2), terms_on(places, "matern32", 0.2, 0)
    covariance, matrices = factor(error + discrepancy), (error.dense(), discrepancy.dense())
    rows = np.vstack([smooth_fields(places), np.random.default_rng(0).normal(size=len(places))])
    assert_close_in_every_direction(gram(covariance, rows), dense_gram(sum(matrices), rows), 0.01)
    rescaling = Rescaling(covariance.guide, error, rows)
    for multiple in (0.4, 3):
        short = rescaling.embed(multiple)
        exact = dense_gram(matrices[0] + multiple**2 * matrices[1], rows)
        assert_close_in_every_direction(short @ short.T, exact, 0.03)


def test_no_matrix_of_cells_by_cells_is_made():
    places = cells("sphere", 8000)
    tracemalloc.start()
    gram(factor(terms_on(places, "matern32", 0.1, 0.3)), smooth_fields(places))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(places) ** 2 / 5


@pytest.mark.parametrize("count", [200, JUST_LARGE])
def test_a_covariance_that_demands_an_exact_match_is_refused(count):
    smooth = Correlated(np.ones(count), Correlation("gaussian", cells("mesh", count)))
    with pytest.raises(InputError, match="singular"):
        factor(Terms(np.zeros(count), (smooth,)))
