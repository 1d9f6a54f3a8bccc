"""A wave's result as plain data, with warnings in plain words."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from nroy.errors import listing
from nroy.fit.diagnostics import emulator_warning, unexplored_warning
from nroy.fit.discrepancy_summary import summarise_discrepancy
from nroy.fit.fitting import Training
from nroy.fit.output import OutputFit
from nroy.fit.record import Plan
from nroy.implausibility import Screen
from nroy.inference.region import Survey
from nroy.wave import diagnosis
from nroy.wave.confirmation import compare_with_predictions, describe_disagreements
from nroy.wave.stages import Stage, latest_fits, rounds
from nroy.wave.tolerance import cliff_warning

_NOTABLE_SHARE, _ROUTINE_SHARE = 0.2, 0.5


def summarise(
    stages: Sequence[Stage], trainings: Mapping[str, Training], found: Survey, fraction_before: float
) -> dict[str, Any]:
    plan, fits = stages[-1]
    in_force = latest_fits(stages)
    is_terminal = sum(fit.terminal for fit in in_force.values()) > plan.rules.allowed_failures
    status = "ok" if len(found.points) else "terminal" if is_terminal else "empty"
    summary = {
        "wave": len(stages),
        "status": status,
        "runs": _runs([earlier for earlier, _ in stages]),
        "nroy_fraction": found.fraction,
        "nroy_fraction_se": found.standard_error,
        "outputs": {name: _output(fit, trainings[name]) for name, fit in fits.items()},
        "least_implausible": plan.space.from_unit(found.best).to_dict("records")[0],
    }
    warnings: list[str | None] = []
    if status != "ok":
        summary["diagnosis"] = diagnosis.obstacles(plan.space, in_force, found.best)
        warnings += diagnosis.in_words(status, summary["diagnosis"])
    if confirmation := compare_with_predictions(latest_fits(stages[:-1]), plan):
        summary["confirmation"] = confirmation
        warnings += describe_disagreements(confirmation)
    warnings += _outside_the_ranges(plan)
    for name, training in trainings.items():
        warnings += [*training.ensemble.notes, *(training.comparison.notes if training.comparison else ())]
        warnings += [emulator_warning(fits[name]), unexplored_warning(fits[name])]
    warning, note = _looser(stages, found, fraction_before)
    warnings += [cliff_warning(stages, found), warning]
    if plan.rules.cutoff and not any(test.in_sds for fit in fits.values() for test in fit.tests):
        warnings.append("cutoff applies to scalars, and this wave has none. A field takes probability.")
    if note:
        summary["notes"] = [note]
    return summary | {"warnings": [warning for warning in warnings if warning]}


def _newly_accepted(stages: Sequence[Stage], found: Survey) -> float:
    """The share of what this wave accepts that the one before had ruled out."""
    plan = stages[-1][0]
    if len(stages) == 1:
        return 0.0
    points = found.points[:1000]
    if plan.rules.nested:
        anywhere = np.random.default_rng(0).random((20_000, plan.space.dimensions))
        points = anywhere[Screen(plan.space, rounds(stages)[:1]).score(anywhere, 1.0) <= 1][:1000]
    if not len(points):
        return 0.0
    return float(np.mean(Screen(plan.space, rounds(stages[:-1])).score(points, 1.0) > 1))


def _looser(stages: Sequence[Stage], found: Survey, fraction_before: float) -> tuple[str, str]:
    """A warning or, where NROY has only shifted as it shrank, a note."""
    number, share = len(stages), _newly_accepted(stages, found)
    if share < _NOTABLE_SHARE:
        return "", ""
    if stages[-1][0].rules.nested:
        return (
            f"Wave {number} is looser than an earlier one: {share:.0%} of what it accepts was ruled out "
            "before, and stays out because the waves are nested."
        ), ""
    fact = f"{share:.0%} of its NROY was ruled out in wave {number - 1}"
    if share < _ROUTINE_SHARE and found.fraction < fraction_before:
        return "", f"Wave {number} shrinks NROY and gives a little space back at its edge: {fact}."
    return (
        f"Wave {number} gives space back: {fact}. Either the tolerances have grown, or the new runs show "
        "that an emulator was too sure."
    ), ""


def _output(fit: OutputFit, training: Training) -> dict[str, Any]:
    ensemble, comparison, reduction = training.ensemble, training.comparison, fit.reduction
    summary: dict[str, Any] = {
        "runs": len(ensemble.ids),
        "cells": len(comparison.columns if comparison else ensemble.cells),
        "vectors": len(fit.processes),
        "basis": "none" if reduction is None else "rotated" if reduction.rotated else "svd",
        "tests": len(fit.tests),
    }
    if comparison is None:
        return summary
    test = fit.tests[0]
    return summary | {
        "threshold": float(test.reported(test.threshold)),
        "reconstruction_error": reduction.coordinates.reconstruction_error(reduction.basis)
        if reduction
        else 0.0,
        "best_reconstruction_error": reduction.coordinates.outside if reduction else 0.0,
        "terminal": fit.terminal,
        "covariance": comparison.matching_covariance.method,
        **summarise_discrepancy(comparison),
    }


def _runs(plans: Sequence[Plan]) -> dict[str, Any]:
    used, missing, failed, seen = 0, [], {}, set[str]()
    for number, plan in enumerate(plans, 1):
        outputs = plan.batch.runs.values()
        usable = {run for runs in outputs for run in runs.ids}
        absent = [set(runs.missing) for runs in outputs]
        used += len(usable)
        for run in plan.batch.design.index:
            label = f"{run} of wave {number}" if run in seen else run
            reasons = [runs.failed[run] for runs in outputs if run in runs.failed]
            lacking = [name for name, ids in zip(plan.batch.runs, absent, strict=True) if run in ids]
            if run not in usable and not reasons:
                missing.append(label)
            elif reasons or lacking:
                failed[label] = "; ".join(
                    dict.fromkeys([*reasons, *(f"{name} is absent" for name in lacking)])
                )
        seen.update(plan.batch.design.index)
    return {"used": used, "missing": missing, "failed": failed}


def _outside_the_ranges(plan: Plan) -> Iterator[str]:
    design = plan.batch.design
    for name, beyond in plan.space.outside(design).items():
        values = [f"{run} ({value})" for run, value in design[name][beyond].items()]
        yield f"{name} is outside its range in run {listing(values, 3)}. The emulators still learn from it."
