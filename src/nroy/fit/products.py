"""The observation and its error, from one product or from several."""

from functools import reduce
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from nroy.arrays import Floats, Indices
from nroy.covariance import MOST_DENSE, Terms
from nroy.errors import InputError
from nroy.fit.tolerances import factored, refuse_cells, stated_terms
from nroy.labels import Ensemble, transforms
from nroy.settings.covariance import Covariance
from nroy.settings.observation import Observation

_SURPRISE = 0.005


class Measured(NamedTuple):
    columns: Indices
    """Those of the ensemble's cells that are observed."""
    raw: Floats
    values: Floats
    """Floored and transformed."""
    error: Terms
    notes: tuple[str, ...] = ()


def unmeasured() -> Measured:
    return Measured(np.arange(0), np.zeros(0), np.zeros(0), Terms(np.zeros(0)))


def measure(observation: Observation, ensemble: Ensemble) -> Measured:
    if not observation.products:
        return _one(observation.observed, observation.error, ensemble, f"the observation of {ensemble.name}")
    names = [f"product {number} of {ensemble.name}" for number in range(1, len(observation.products) + 1)]
    products = [
        _one(one.observed, one.error, ensemble, name)
        for one, name in zip(observation.products, names, strict=True)
    ]
    for product, name in zip(products, names, strict=True):
        problem = "has zero variance, so it cannot be weighed against the others. Give it an sd above 0."
        refuse_cells(
            product.error.diagonal <= 0,
            ensemble,
            ensemble.cells[product.columns],
            f"the error of {name}",
            problem,
        )
    columns = reduce(np.union1d, (product.columns for product in products))
    error_is_dense = any(
        product.error.matrices or (product.error.correlated and len(columns) <= MOST_DENSE)
        for product in products
    )
    if error_is_dense:
        values, error = _weighed_as_fields(products, names, columns)
    else:
        values, error = _weighed_by_cell(
            products, [one.error for one in observation.products], ensemble, columns
        )
    pairs = combinations(enumerate(products, 1), 2)
    notes = tuple(note for first, second in pairs if (note := _disagreement(first, second, ensemble)))
    return Measured(columns, transforms.invert(values, ensemble.selection), values, error, notes)


def _one(observed: Any, error: Covariance | None, ensemble: Ensemble, what: str) -> Measured:
    raw = ensemble.observation(observed, what)[ensemble.cells]
    if ensemble.withheld_cells is not None:
        raw[np.isin(ensemble.cells, ensemble.withheld_cells)] = np.nan
    columns = np.flatnonzero(~np.isnan(raw))
    if not columns.size:
        raise InputError(f"{what} is blank in every cell that the runs have. Check its file, and select.")
    raw, cells = raw[columns], ensemble.cells[columns]
    values = transforms.apply(raw, ensemble.selection)
    refuse_cells(np.isinf(raw), ensemble, cells, what, "is infinite. Leave it blank.")
    problem = f"cannot be used: {transforms.requirement(ensemble.selection)}"
    refuse_cells(~np.isfinite(values), ensemble, cells, what, problem)
    if error is None:
        return Measured(columns, raw, values, Terms(np.zeros(len(columns))))
    terms = stated_terms(error, ensemble, columns, raw, f"the error of {what}")
    return Measured(columns, raw, values, terms.times(error.times))


def _weighed_as_fields(products: list[Measured], names: list[str], columns: Indices) -> tuple[Floats, Terms]:
    """Generalised least squares: the precision matrices add."""
    precision, weighted = np.zeros((len(columns), len(columns))), np.zeros(len(columns))
    for product, name in zip(products, names, strict=True):
        own = np.searchsorted(columns, product.columns)
        inverse = factored(product.error, f"the error of {name}").solve(np.eye(len(own)))
        precision[np.ix_(own, own)] += inverse
        weighted[own] += inverse @ product.values
    matrix = np.linalg.inv(precision)
    return matrix @ weighted, Terms(np.zeros(len(columns)), matrices=((matrix + matrix.T) / 2,))


def _weighed_by_cell(
    products: list[Measured], errors: list[Covariance], ensemble: Ensemble, columns: Indices
) -> tuple[Floats, Terms]:
    """Each cell's mean by precision. Its error keeps the products' correlations."""
    precisions, values, raw = np.zeros((3, len(products), len(columns)))
    for row, product in enumerate(products):
        own = np.searchsorted(columns, product.columns)
        precisions[row, own], values[row, own] = 1 / product.error.diagonal, product.values
        raw[row] = np.interp(columns, product.columns, product.raw)
    weights, total = precisions / precisions.sum(axis=0), Terms(np.zeros(len(columns)))
    for row, (product, error) in enumerate(zip(products, errors, strict=True)):
        if product.error.is_diagonal:
            total += Terms(weights[row] / precisions.sum(axis=0))
        else:
            terms = stated_terms(error, ensemble, columns, raw[row], ensemble.name, weights[row] > 0)
            total += terms.times(error.times * weights[row])
    return np.sum(weights * values, axis=0), total


def _disagreement(
    first: tuple[int, Measured], second: tuple[int, Measured], ensemble: Ensemble
) -> str | None:
    (number, one), (other_number, other) = first, second
    shared, ours, theirs = np.intersect1d(one.columns, other.columns, return_indices=True)
    if not shared.size:
        return None
    difference = one.values[ours] - other.values[theirs]
    noise = factored(
        one.error.over(ours) + other.error.over(theirs), f"the error of {ensemble.name}'s products"
    )
    misfit, allowed = difference @ noise.solve(difference), special.chdtri(len(shared), _SURPRISE)
    if misfit <= allowed:
        return None
    worst = ensemble.grid.names([ensemble.cells[shared[np.argmax(difference**2 / noise.diagonal)]]])[0]
    return (
        f"{ensemble.name}: observed products {number} and {other_number} disagree by "
        f"{np.sqrt(misfit / len(shared)):.3g} times what their errors explain"
        + f", most at {worst}" * bool(ensemble.grid.dims)
        + ". Their combination is trusted too much: enlarge the errors, or the discrepancy."
    )
