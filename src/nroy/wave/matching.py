"""Matching one wave: fit each output on all the runs so far, then measure what is left."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from nroy import progress
from nroy.devices import Device
from nroy.errors import InputError
from nroy.fit.comparison import compare
from nroy.fit.fitting import Training, check_enough_runs
from nroy.fit.pilot import RunDesign
from nroy.fit.record import Plan, Record, pooled, pooled_design
from nroy.implausibility import Screen
from nroy.inference.region import Survey, survey
from nroy.parallel import serial_blas
from nroy.space import Space
from nroy.wave.stages import latest_fits, rounds, stages_of
from nroy.wave.summary import summarise

logger = logging.getLogger(__name__)

MOST_MEASURED = 10**12


def match_wave(earlier: Sequence[Record], plan: Plan, device: Device) -> Record:
    plans = [*(record.plan for record in earlier), plan]
    with serial_blas():
        trainings = {name: _training(earlier, plans, name) for name in plan.outputs}
        tests = _count_tests(earlier, plan, trainings)
        fits = {}
        with progress.task("Fitting outputs", len(trainings)) as advance:
            for name, training in trainings.items():
                fits[name] = training.fit(tests, plan.rules.cutoff)
                advance(1)
        stages = [*stages_of(earlier), (plan, fits)]
        found = measure(Screen(plan.space, rounds(stages), device), seeded(plan, len(plans), "survey"))
        summary = summarise(stages, trainings, found, earlier[-1].survey.fraction if earlier else 1.0)
    for warning in () if plan.withheld_cells else summary["warnings"]:
        logger.warning(warning)
    return Record(plan, fits, found, summary)


def seeded(plan: Plan, number: int, purpose: str, seed: int | None = None) -> np.random.Generator:
    """A stream of its own for each wave and purpose."""
    if seed is not None and (not isinstance(seed, int | np.integer) or seed < 0):
        raise InputError(f"seed must be a whole number, 0 or more, not {seed!r}.")
    return np.random.default_rng([plan.rules.seed if seed is None else seed, number, *purpose.encode()])


def measure(screen: Screen, rng: np.random.Generator) -> Survey:
    """NROY as a share of what the constraints allow."""
    found = survey(screen, rng)
    allowed = _allowed_share(screen.space, rng)
    return replace(
        found, fraction=min(found.fraction / allowed, 1.0), standard_error=found.standard_error / allowed
    )


def measure_by_counting(screen: Screen, points: int, rng: np.random.Generator) -> tuple[float, float]:
    share, allowed = screen.count_passing(points, rng) / points, _allowed_share(screen.space, rng)
    # With no hit at all, the share could still be about one point's worth.
    error = float(np.sqrt(max(share * (1 - share), 1 / points) / points))
    return min(share / allowed, 1.0), error / allowed


def _allowed_share(space: Space, rng: np.random.Generator) -> float:
    if not space.constraints:
        return 1.0
    share = float(np.mean([space.allows(rng.random((50_000, space.dimensions))) for _ in range(8)]))
    if share > 0.005 or (share := survey(Screen(space, []), rng).fraction):
        return share
    raise InputError("No parameter values meet all the constraints. Check that they can hold together.")


def _training(earlier: Sequence[Record], plans: Sequence[Plan], name: str) -> Training:
    space, target = plans[-1].space, plans[-1].targets[name]
    ensemble, unit = pooled(plans, name), space.to_unit(pooled_design(plans, name))
    inputs = space.features(unit)
    check_enough_runs(ensemble, inputs, space)
    comparison = None if target.observed is None else compare(target, ensemble, RunDesign(space, unit))
    in_nroy = None
    if earlier and target.basis.variance == "nroy":
        in_nroy = Screen(space, rounds(stages_of(earlier))).score(unit, 1.0) <= 1
    return Training(target, space, ensemble, inputs, comparison, in_nroy)


def _count_tests(earlier: Sequence[Record], plan: Plan, trainings: Mapping[str, Training]) -> int:
    counts = {name: len(fit.tests) for name, fit in latest_fits(stages_of(earlier)).items()}
    tests = sum((counts | {name: training.test_count for name, training in trainings.items()}).values())
    if 0 < tests <= plan.rules.allowed_failures:
        raise InputError(f"allowed_failures must be below the number of tests, which is {tests}.")
    return tests
