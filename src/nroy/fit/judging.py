"""From emulators and an observation to tests."""

from dataclasses import replace

import numpy as np

from nroy.arrays import Floats
from nroy.basis.rotation import residual_axes
from nroy.emulation.process import Process
from nroy.fit import caution
from nroy.fit.output import Reduction
from nroy.fit.surrogate import columns
from nroy.implausibility import Test
from nroy.settings.target import Target

_MIN_NOISE_DIRECTIONS = 10


def threshold(target: Target, cells: int, tests: int, wave_cutoff: float | None) -> float:
    """For the quadratic form."""
    if target.probability:
        return caution.chi_squared(cells, 1 - target.probability)
    cutoff = target.cutoff or wave_cutoff
    return cutoff**2 if cutoff else caution.default_threshold(cells, tests)


def scalar_test(threshold: float, name: str, process: Process, observed: float) -> Test:
    radius = caution.scalar_radius(process.errors, process.variances, process.groups)
    test = _test(name, (process,), np.array([observed]), threshold, radius, caution.LEAST_CUTOFF**2)
    return replace(test, in_sds=True)


def cells_test(name: str, processes: tuple[Process, ...], observed: Floats, threshold: float) -> Test:
    """For a field whose cells are emulated one by one."""
    isolations = caution.isolation(
        columns(processes, "values", len(processes[0].values)), observed, processes[0].groups
    )
    return _field_test(name, processes, observed, len(observed), threshold, isolations)


def basis_test(
    name: str, reduction: Reduction, processes: tuple[Process, ...], threshold: float
) -> tuple[Test, bool]:
    """The test, and whether the output is terminal."""
    coordinates = reduction.coordinates
    least = _compute_least_possible(reduction)
    is_terminal = bool(least > threshold)
    constant = least if is_terminal else max(least, unemulated_misfit(reduction))
    observed = coordinates.observed @ reduction.basis
    if not processes:
        return Test(name, (), observed, np.ones(0), 1.0, constant, threshold), is_terminal
    strangeness = 1.0 if is_terminal else caution.strangeness(coordinates, len(processes), reduction.groups)
    test = _field_test(
        name, processes, observed, coordinates.cells, threshold, _isolation(reduction), strangeness
    )
    noise = caution.unseen_noise(coordinates, reduction.groups) * len(processes) / _room(coordinates.cells)
    return replace(test, constant=constant, floors=test.floors + noise), is_terminal


def _compute_least_possible(reduction: Reduction) -> float:
    vector_count = reduction.basis.shape[1]
    return caution.least_possible(
        reduction.coordinates, vector_count, reduction.groups, reduction.structural_novelty
    )


def _field_test(
    name: str,
    processes: tuple[Process, ...],
    observed: Floats,
    cells: int,
    threshold: float,
    isolations: Floats,
    strangeness: float = 1.0,
) -> Test:
    errors, variances = (columns(processes, field, len(isolations)) for field in ("errors", "variances"))
    radius = caution.field_radius(errors, variances, processes[0].groups, isolations, strangeness)
    return _test(name, processes, observed, threshold, radius, _room(cells))


def _test(
    name: str, processes: tuple[Process, ...], observed: Floats, threshold: float, radius: float, room: float
) -> Test:
    """Errors up to the radius must fit into the room."""
    runs, inputs = processes[0].inputs.shape
    values, errors, variances = (
        columns(processes, field, runs) for field in ("values", "errors", "variances")
    )
    radius = max(
        radius,
        caution.student_radius(processes[0].groups, inputs),
        caution.matching_radius(values - observed, errors, variances, room),
    )
    beyond = caution.beyond_the_runs(observed, values, errors)
    return Test(name, processes, observed, 1 + beyond**2 / room, radius**2 / room, 0.0, threshold)


def _room(cells: int) -> float:
    """What the threshold leaves above the usual noise."""
    return caution.default_threshold(cells, 1) - cells


def _isolation(reduction: Reduction) -> Floats:
    """Along the leading principal axes, since a rotated basis depends on the observation."""
    coordinates, vectors = reduction.coordinates, reduction.basis.shape[1]
    return caution.isolation(coordinates.runs[:, :vectors], coordinates.observed[:vectors], reduction.groups)


def unemulated_misfit(reduction: Reduction) -> float:
    """The part of the implausibility that does not depend on the parameters."""
    coordinates, basis = reduction.coordinates, reduction.basis
    misfit = coordinates.discounted_error(basis)
    if not basis.size:
        return misfit
    allowance = caution.truncation_allowance(
        coordinates.runs @ basis, coordinates.runs, reduction.groups, _isolation(reduction)
    )
    return caution.forgiven(misfit, allowance + reduction.structural_novelty, reduction.unfitted_cells)


def needs_rotation(reduction: Reduction, threshold: float) -> bool:
    """Whether the basis misses the observation by more than the threshold, where another need not."""
    coordinates = reduction.coordinates
    error = coordinates.reconstruction_error(reduction.basis)
    if _compute_least_possible(reduction) > threshold:
        # No basis is good enough, but one that holds the observation shows what tolerance would be.
        unused = coordinates.rank - reduction.basis.shape[1]
        return unused > 0 and error - coordinates.outside > caution.chi_squared(unused, caution.RISK)
    misfit = unemulated_misfit(reduction)
    if misfit <= reduction.unfitted_cells and _is_remainder_noise(reduction):
        return False
    return coordinates.outside < threshold < error or misfit > threshold


def _is_remainder_noise(reduction: Reduction) -> bool:
    """Whether what the basis leaves of the runs is spread over too many directions for any to be emulated.

    Rotating towards one would only blunt the test, so that NROY would grow as the tolerance shrinks.
    """
    squares = residual_axes(reduction.coordinates.runs, reduction.basis)[1]
    return bool(squares.sum() ** 2 > _MIN_NOISE_DIRECTIONS * np.sum(squares**2))
