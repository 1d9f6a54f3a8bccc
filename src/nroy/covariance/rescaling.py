"""Inner products under fixed + m² (W - fixed), for many multiples m, from one factor of W.

Whitened by W, the fixed part is a matrix B with eigenvalues from 0 to 1, and the inverse that is wanted is
1 / (m² + (1 - m²) B). That is close to a polynomial in B, whose terms do not depend on m.
"""

import numpy as np
from numpy.polynomial import chebyshev

from nroy.arrays import Floats
from nroy.covariance.factored import cholesky
from nroy.covariance.large import in_threads
from nroy.covariance.terms import Terms
from nroy.covariance.vecchia import Vecchia

WIDEST_MULTIPLE = 3.0
"""From the reciprocal of this to this, the polynomial errs by under half a per cent."""
_PRODUCTS = 4


class Rescaling:
    def __init__(self, factor: Vecchia, fixed: Terms, rows: Floats) -> None:
        def centred(columns: Floats) -> Floats:
            """Times 2B - 1."""
            return 2 * factor.whiten(fixed.multiply(factor.whiten_transposed(columns))) - columns

        before, self._upper = np.linalg.qr(factor.whiten(rows.T))
        now = in_threads(centred, before)
        # Each Chebyshev polynomial of the columns gives the moments of two.
        self._moments = [np.eye(before.shape[1]), before.T @ now]
        for _ in range(_PRODUCTS - 1):
            before, now = now, 2 * in_threads(centred, now) - before
            self._moments += [2 * before.T @ before - self._moments[0], 2 * before.T @ now - self._moments[1]]
        self._moments.append(2 * now.T @ now - self._moments[0])

    def embed(self, multiple: float) -> Floats:
        """As `CellCovariance.embed`."""
        nodes = chebyshev.chebpts2(50)
        variances = multiple**2 + (1 - multiple**2) * (nodes + 1) / 2
        weights = chebyshev.chebfit(nodes, 1 / variances, 2 * _PRODUCTS, w=variances)
        return self._upper.T @ cholesky(np.tensordot(weights, self._moments, 1))
