import numpy as np
import pytest

from nroy.emulation.conditioned import Conditioned
from nroy.emulation.likelihood import Model, factorise
from nroy.lapack import factor_of, inverse_from_factor, inverse_of_factor, triangle


@pytest.mark.parametrize("size", [1, 2, 7, 150])
def test_the_routines_agree_with_numpy(size):
    root = np.random.default_rng(size).standard_normal((size, size + 3))
    matrix = root @ root.T
    factor = factor_of(np.tril(matrix).copy("F"))
    np.testing.assert_allclose(factor, np.linalg.cholesky(matrix), atol=1e-10)
    np.testing.assert_allclose(inverse_of_factor(factor.copy("F")), np.linalg.inv(factor), atol=1e-10)
    np.testing.assert_allclose(inverse_from_factor(factor), np.tril(np.linalg.inv(matrix)), atol=1e-10)


@pytest.mark.parametrize("shape", [(1, 1), (5, 1), (1, 5), (300, 70), (70, 300), (0, 3), (3, 0)])
@pytest.mark.parametrize("order", ["C", "F"])
def test_the_triangle_is_numpys_and_leaves_its_input_alone(shape, order):
    columns = np.random.default_rng(0).standard_normal(shape).copy(order)
    found = triangle(columns)
    np.testing.assert_allclose(found, np.linalg.qr(columns, mode="r"), atol=1e-11, strict=True)


def test_a_singular_matrix_is_refused():
    with pytest.raises(np.linalg.LinAlgError):
        factor_of(np.ones((3, 3), order="F"))
    with pytest.raises(np.linalg.LinAlgError):
        inverse_of_factor(np.zeros((3, 3), order="F"))


@pytest.mark.parametrize("matrix", [np.eye(3), np.eye(3, dtype=int, order="F"), np.eye(6, order="F")[:3, :3]])
def test_memory_that_lapack_would_misread_is_refused(matrix):
    with pytest.raises((TypeError, ValueError)):
        factor_of(matrix)


@pytest.mark.parametrize("size", [1, 2, 5])
def test_the_nugget_grows_until_identical_runs_can_be_factorised(size):
    factor = factorise(np.ones(size * (size - 1) // 2), nugget=0.0)
    np.testing.assert_allclose(factor @ factor.T, 1, atol=1e-9)
    assert (factor.diagonal() > 0).all()


def test_a_factor_that_is_not_finite_never_becomes_an_emulator():
    inputs = np.random.default_rng(0).random((6, 2))
    with pytest.raises(ValueError, match=r"NaN|dtrtri"):
        Conditioned.on(inputs, inputs[:, 0], Model("matern52", np.zeros((1, 3), int), np.ones(2), np.nan))
