"""Whether a posterior is consistent with the observation and the runs, and whether the ranges confine it."""

from collections.abc import Iterator

import numpy as np

from nroy.arrays import Floats
from nroy.basis.coordinates import held_out_residuals
from nroy.fit import caution
from nroy.fit.output import OutputFit
from nroy.implausibility.tests import BEST_RUN_COUNT
from nroy.space import Space
from nroy.wave import diagnosis
from nroy.wave.confirmation import describe_disagreements
from nroy.wave.likelihood import OutputLikelihood
lazy from nroy.wave import Wave

# The mean distance from a bound over its sd: 1 for an exponential density, 1.32 for a half-normal one, and
# 1.73 for a uniform one.
_MAX_MEAN_OVER_SD = 1.45
_MAX_MEDIAN_DISTANCE = 0.3
# A new run near the best ones may lie this much further from the basis than they do, in squared distance.
_TRUNCATION_MARGIN = 2.0


def find_fit_failures(wave: Wave, best_point: Floats, device: str) -> list[str]:
    """A sentence for each cause. `best_point` is the posterior's mode."""
    outputs = wave.get_likelihood(device).outputs
    failures = [_check_tolerance(output, wave.space, best_point, len(outputs)) for output in outputs]
    return [*filter(None, failures), *describe_disagreements(wave.record.summary.get("confirmation", {}))]


def find_active_bounds(space: Space, points: Floats) -> Iterator[str]:
    """The ends of ranges at which the density of the points is highest."""
    for name, values in zip(space.free, points.T, strict=True):
        for end, distances in (("minimum", values), ("maximum", 1 - values)):
            is_pressed = distances.mean() < _MAX_MEAN_OVER_SD * distances.std()
            if (
                is_pressed
                and np.median(distances) < _MAX_MEDIAN_DISTANCE
                and not space.parameters[name].choices
            ):
                yield f"the {end} of {name}"


def _compute_unemulated_squares(fit: OutputFit) -> float:
    """The misfit off the basis. NROY excuses what any run could have; this, only what the best runs have."""
    constant = fit.tests[0].constant
    if (reduction := fit.reduction) is None:
        return constant
    coordinates, basis = reduction.coordinates, reduction.basis
    residuals = held_out_residuals(coordinates.runs @ basis, coordinates.runs, reduction.groups)
    rows = np.argsort(fit.tests[0].run_misfits, kind="stable")[:BEST_RUN_COUNT]
    allowance = _TRUNCATION_MARGIN * float(np.sum(residuals[rows] ** 2, axis=1).max())
    return max(constant, coordinates.discounted_error(basis) - allowance - reduction.structural_novelty)


def _check_tolerance(output: OutputLikelihood, space: Space, point: Floats, output_count: int) -> str | None:
    fit, test = output.fit, output.best_test
    cell_count = fit.reduction.coordinates.cells if fit.reduction else len(test.observed)
    squares = test.compute_plain_squares(output.predict_coefficients(point[None])[0][0])
    squares += _compute_unemulated_squares(fit)
    if squares <= caution.default_threshold(cell_count, output_count):
        return None
    where = diagnosis.describe_worst_cells(diagnosis.find_worst_cells(fit, fit.features(space, point[None])))
    remedy = "a larger times" if fit.fitted else 'a larger discrepancy, or discrepancy = { scale = "fit" }'
    return (
        f"The tolerance of {fit.name} is too small for the best fit, whose residuals are "
        f"{np.sqrt(squares / cell_count):.3g} times the sd of error, discrepancy and emulator together. "
        f"{where} Unless further runs come closer, give {remedy}."
    )
