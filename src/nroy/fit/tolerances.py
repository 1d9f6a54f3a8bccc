"""A stated error or discrepancy as a covariance over some cells, in the units that are compared."""

import numpy as np
from scipy import linalg

from nroy.arrays import Floats, Indices, Mask
from nroy.covariance import CellCovariance, Correlated, Correlation, Singular, Terms, factor
from nroy.errors import InputError
from nroy.fit.places import places
from nroy.labels import Ensemble, transforms
from nroy.settings.covariance import Covariance, quantity

# A matrix that was saved with few digits is symmetric and positive only to within this.
_ROUNDING = 1e-3
_BLOCK = 8192


def stated_terms(
    stated: Covariance, ensemble: Ensemble, columns: Indices, raw: Floats, what: str, seen: Mask | bool = True
) -> Terms:
    """`raw` is the observation at the columns, or a stand-in where they are not `seen`.

    Without a size the sd is 1, and `times` and a length that is to be fitted are left out.
    """
    cells = ensemble.cells[columns]
    if stated.matrix is not None:
        terms = _matrix_terms(stated, ensemble, cells, what, np.broadcast_to(seen, len(cells)))
    else:
        sd = _sd(stated, ensemble, cells, raw, what, seen)
        terms = Terms(sd**2)
        if stated.correlation and stated.length != "fit":
            correlation = Correlation(stated.correlation, places(ensemble.grid, cells, stated.length, what))
            terms = Terms(np.zeros(len(cells)), (Correlated(sd, correlation),))
    if stated.units != "raw":
        return terms
    slope = transforms.slope(raw, ensemble.selection)
    problem = "has no transformed size, as the transform is vertical there. Set a floor."
    refuse_cells(~np.isfinite(slope), ensemble, cells, what, problem)
    return terms.times(slope)


def factored(terms: Terms, what: str) -> CellCovariance:
    try:
        return factor(terms)
    except Singular:
        raise Singular(what) from None


def refuse_cells(bad: Mask, ensemble: Ensemble, cells: Indices, what: str, problem: str) -> None:
    if bad.any():
        place = f" at {ensemble.grid.listing(cells[bad])}" if ensemble.grid.dims else ""
        raise InputError(f"{what}{place} {problem}")


def refuse_exact(terms: Terms, ensemble: Ensemble, columns: Indices) -> None:
    problem = "has zero variance, which demands an exact match. Give error or discrepancy an sd above 0."
    refuse_cells(terms.diagonal <= 0, ensemble, ensemble.cells[columns], ensemble.name, problem)


def blocks(count: int) -> list[slice]:
    """Few enough cells at a time for all their runs to fit in memory."""
    return [slice(start, start + _BLOCK) for start in range(0, count, _BLOCK)]


def _unit_power(stated: Covariance, ensemble: Ensemble, power: int) -> int:
    """Transformed values have no units to convert."""
    return 0 if stated.units == "transformed" and ensemble.selection.transform != "none" else power


def _sd(
    stated: Covariance, ensemble: Ensemble, cells: Indices, raw: Floats, what: str, seen: Mask | bool
) -> Floats:
    if relative := quantity(stated.sd):
        scale = transforms.apply if stated.units == "transformed" else transforms.floored
        return relative[0] / 100 * np.abs(scale(raw, ensemble.selection))
    key, power = ("sd", 1) if stated.variance is None else ("variance", 2)
    size = 1.0 if getattr(stated, key) is None else getattr(stated, key)
    what = f"the {key} of {what}"
    values = ensemble.by_cell(size, what, _unit_power(stated, ensemble, power))[cells]
    if (given := np.isfinite(values)).any():
        values = np.where(given | seen, values, values[given].mean())
    problem = "is blank, though there is an observation. Give it a value, or blank the observation too."
    refuse_cells(~np.isfinite(values), ensemble, cells, what, problem)
    refuse_cells(
        values < 0, ensemble, cells, what, "is negative. Correct it, or blank the observation there."
    )
    return values ** (1 / power)


def _matrix_terms(stated: Covariance, ensemble: Ensemble, cells: Indices, what: str, seen: Mask) -> Terms:
    """A matrix need cover only the observed cells. The rest are then independent, at its mean variance."""
    try:
        return _whole_matrix(stated, ensemble, cells, what)
    except InputError:
        if seen.all() or not seen.any():
            raise
    known = _whole_matrix(stated, ensemble, cells[seen], what)
    matrix = np.diag(np.full(len(cells), known.diagonal.mean()))
    matrix[np.ix_(seen, seen)] = known.dense()
    return Terms(np.zeros(len(cells)), matrices=(matrix,))


def _whole_matrix(stated: Covariance, ensemble: Ensemble, cells: Indices, what: str) -> Terms:
    what = f"the matrix of {what}"
    matrix = ensemble.grid.align_matrix(stated.matrix, what, cells, _unit_power(stated, ensemble, 2))
    refuse_cells(
        ~np.isfinite(matrix.sum(axis=1)), ensemble, cells, what, "has blanks. Give the whole matrix."
    )
    variances = matrix.diagonal().copy()
    refuse_cells(variances < 0, ensemble, cells, what, "has a negative variance.")
    if np.count_nonzero(matrix) == np.count_nonzero(variances):
        return Terms(variances)
    lopsided = np.abs(matrix - matrix.T) > _ROUNDING * np.sqrt(np.outer(variances, variances))
    refuse_cells(
        lopsided.sum(axis=1) > 0, ensemble, cells, what, "is not symmetric. Give both of its halves."
    )
    matrix = (matrix + matrix.T) / 2
    lifted = matrix + np.diag(_ROUNDING * np.where(variances > 0, variances, variances.max()))
    if linalg.lapack.dpotrf(lifted, overwrite_a=True)[1]:
        raise InputError(f"{what} is not positive definite: it gives some sum of cells a negative variance.")
    return Terms(np.zeros(len(cells)), matrices=(matrix,))
