import numpy as np
from scipy import stats

from nroy.inference.sobol import sobol_variances


def coefficients(unit):
    a, b, c = unit.T
    return np.column_stack([1e3 + a + b * c, np.sin(5 * a) * b, a - c**2])


def test_maps_match_scipy_on_the_cells_themselves():
    patterns = np.random.default_rng(0).normal(size=(3, 6))
    found = sobol_variances(coefficients, patterns, 3, 4096, np.random.default_rng(0))
    reference = stats.sobol_indices(
        func=lambda x: (coefficients(x.T) @ patterns).T, n=16384, dists=[stats.uniform()] * 3, rng=1
    )
    np.testing.assert_allclose(found.first_order / found.whole, reference.first_order.T, atol=0.01)
    np.testing.assert_allclose(found.total / found.whole, reference.total_order.T, atol=0.01)


def test_no_patterns_are_the_identity():
    plain, explicit = (
        sobol_variances(coefficients, patterns, 3, 256, np.random.default_rng(0))
        for patterns in (None, np.eye(3))
    )
    for kind in ("whole", "first_order", "total"):
        np.testing.assert_allclose(getattr(plain, kind), getattr(explicit, kind), atol=1e-14)
