"""How much a test forgives, so that the true parameters survive what the emulators get wrong.

Every allowance is measured on the runs. docs/method.md gives the reason for each.
"""

import numpy as np
from scipy import special
from scipy.spatial import KDTree

from nroy.arrays import Floats, Indices
from nroy.basis.coordinates import Coordinates, held_out_residuals, representatives

RISK = 0.005
LEAST_CUTOFF = 3.0

_FIELD_TAIL, _SCALAR_TAIL = 0.4, 0.3
# The powers of a run's isolation with which its emulation error and its truncation error grow.
_ERROR_GROWTH, _TRUNCATION_GROWTH = 0.6, 1.5
_NEIGHBOURS = 3
_LEAST_RADIUS_TAIL = 0.1
_MOST_ISOLATION, _MOST_GROWTH, _MOST_NOVELTY = 4, 4, 200


def chi_squared(cells: int, tail: float) -> float:
    return float(special.chdtri(cells, tail))


def default_threshold(cells: int, tests: int) -> float:
    """The tests share the risk, so that adding outputs does not erode the promise."""
    return max(chi_squared(cells, RISK / tests), LEAST_CUTOFF**2)


def isolation(values: Floats, observed: Floats, groups: Indices) -> Floats:
    """For each run, how much further the observation is from its nearest runs than that run is.

    Emulators err most at runs whose output is unlike the others', and the truth's is like the observation.
    """
    scales = np.sqrt(values.var(axis=0) + 4)
    points = np.vstack([values, observed]) / scales
    squares = (
        KDTree(points[representatives(groups)]).query(points, k=min(_NEIGHBOURS, int(groups.max())) + 1)[0]
        ** 2
    )
    # The observation carries noise, so the runs are given the same.
    of_runs = squares[:-1, 1:].mean(axis=1) + np.sum(scales**-2)
    return np.minimum(np.sqrt(squares[-1, :-1].mean() / of_runs), _MOST_ISOLATION)


def field_radius(
    errors: Floats, variances: Floats, groups: Indices, isolations: Floats, strangeness: float
) -> float:
    """The size, in emulator sds, that the errors of all the coefficients together exceed only at the risk."""
    growth = np.minimum(strangeness * isolations**_ERROR_GROWTH, _MOST_GROWTH)
    distances = np.sqrt(np.sum(errors**2 / variances, axis=1)) * growth
    return max(
        _extrapolated(distances, groups, _FIELD_TAIL), chi_squared(errors.shape[1], _LEAST_RADIUS_TAIL) ** 0.5
    )


def scalar_radius(errors: Floats, variances: Floats, groups: Indices) -> float:
    return _extrapolated(np.abs(errors) / np.sqrt(variances), groups, _SCALAR_TAIL)


def matching_radius(misfits: Floats, errors: Floats, variances: Floats, room: float) -> float:
    """The radius that the runs which match the observation need, at the risk.

    Among hundreds of runs the worst error is taken for bad luck, even if it is the only run that matches.
    """
    matches = np.sum(misfits**2, axis=1) <= room + misfits.shape[1]
    distances = np.sqrt(np.sum(errors**2 / variances, axis=1))[matches]
    return float(np.quantile(distances, 1 - RISK, method="inverted_cdf")) if matches.any() else 0.0


def student_radius(groups: Indices, inputs: int) -> float:
    """The least radius. With few runs to spare, the variances are themselves uncertain."""
    return float(special.stdtrit(max((groups.max() - inputs) / 2, 1), special.ndtr(LEAST_CUTOFF)))


def truncation_allowance(scores: Floats, runs: Floats, groups: Indices, isolations: Floats) -> float:
    """The squared distance from the basis at which the true parameters' run might lie."""
    distances = np.linalg.norm(held_out_residuals(scores, runs, groups), axis=1)
    return _extrapolated(distances * isolations**_TRUNCATION_GROWTH, groups, _FIELD_TAIL) ** 2


def _extrapolated(distances: Floats, groups: Indices, tail: float) -> float:
    """The distance that is exceeded at the risk. With too few runs to show it, a Pareto tail leads there."""
    rank, distinct = max(1, round(len(distances) * RISK)), groups.max() + 1
    return float(np.sort(distances)[-rank] * min(distinct * RISK, len(distances) * RISK / rank) ** -tail)


def strangeness(coordinates: Coordinates, vectors: int, groups: Indices) -> float:
    """At least 1: how much further than the runs the observation lies from their leading principal axes.

    Such an observation comes from parameters unlike any that cross-validation has tried.
    """
    runs = coordinates.runs
    usual = np.quantile(np.sum(held_out_residuals(runs[:, :vectors], runs, groups) ** 2, axis=1), 0.9)
    misfit = coordinates.discounted_error(np.eye(coordinates.rank)[:, :vectors])
    # Misfit outside the runs' whole span speaks of an understated tolerance instead.
    understated = max(coordinates.outside - (coordinates.cells - coordinates.rank), 0)
    excess = misfit - 2 * understated - chi_squared(coordinates.cells, RISK)
    return float(np.sqrt(max(excess / max(usual, 1.0), 1)))


def beyond_the_runs(observed: Floats, values: Floats, errors: Floats) -> Floats:
    """The misfit allowed to a coefficient whose observed value no run, and so no validation, comes near.

    A coefficient that has never surprised its emulator gets little.
    """
    gap = np.maximum(observed - values.max(axis=0), values.min(axis=0) - observed) - LEAST_CUTOFF
    return 4 * np.clip(gap, 0, 4 * np.abs(errors).max(axis=0))


def unseen_noise(coordinates: Coordinates, groups: Indices) -> float:
    """The variance along any one direction of what is new in the most novel run.

    A basis that was fitted to the runs' noise has directions that look quieter than a new run will find them.
    """
    directions = coordinates.cells - coordinates.rank
    return float(coordinates.novelties(groups).max()) / (directions + 1) if directions > 0 else 0.0


def forgiven(misfit: float, allowance: float, expected: float) -> float:
    """The misfit that no parameter can mend, less the allowance, but not below what noise would give."""
    return min(misfit, max(misfit - allowance, expected, 0))


def least_possible(
    coordinates: Coordinates, vectors: int, groups: Indices, structural_novelty: float
) -> float:
    """The implausibility that remains whatever the emulators say. Above the threshold, the wave is terminal.

    A new run leaves the span of the old ones: about as far as they leave each other's, or further if it
    also lies far along the axes that are not emulated.
    """
    novelties, minor = coordinates.novelties(groups), coordinates.observed[vectors:]
    unusual = min(2 * (float(minor @ minor) - len(minor)), _MOST_NOVELTY * float(novelties.max()))
    allowance = max(
        _extrapolated(np.sqrt(novelties), np.arange(len(novelties)), _FIELD_TAIL) ** 2,
        unusual,
        structural_novelty,
    )
    return forgiven(coordinates.outside, allowance, coordinates.cells - coordinates.rank)
