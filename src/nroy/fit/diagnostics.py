"""How well an output's emulators predicted the runs that they had not seen."""

from typing import Any

import numpy as np
from scipy import special

from nroy.emulation.explored import Unexplored
from nroy.emulation.kernels import lift
from nroy.emulation.process import Process
from nroy.errors import listing
from nroy.fit.output import OutputFit

Z_95 = 1.959964
_WORST_RUNS = 3
_SIGNIFICANCE = 0.005
_MOST_UNEXPLAINED = 0.5


def emulator_rows(fit: OutputFit) -> list[dict[str, Any]]:
    cells = fit.ensemble.cells
    names = fit.ensemble.grid.names(cells) if fit.scales is not None and len(cells) > 1 else None
    rows = []
    for index, process in enumerate(fit.processes):
        sds = process.errors / np.sqrt(process.variances)
        worst = np.argsort(-np.abs(sds), kind="stable")[:_WORST_RUNS]
        coverage, p_value = _coverage(process)
        rows.append(
            {
                "emulator": names[index] if names else str(index + 1),
                "kernel": process.model.kernel,
                "error_over_sd": float(np.sqrt(_unexplained((process,)))),
                "coverage": coverage,
                "p_value": p_value,
                "passes": p_value >= _SIGNIFICANCE / len(fit.processes),
                "variance_inflation": process.inflation,
                "worst_runs": [{"run": fit.ensemble.ids[run], "sds": float(sds[run])} for run in worst],
            }
        )
    return rows


def emulator_warning(fit: OutputFit) -> str | None:
    if not fit.processes:
        return None
    # A scalar must be emulated in its own right; a field's patterns count by their size.
    groups = [(process,) for process in fit.processes] if fit.target.kind == "scalars" else [fit.processes]
    if (share := max(map(_unexplained, groups))) > _MOST_UNEXPLAINED:
        return (
            f"An emulator of {fit.name} fails validation: on unseen runs it misses {min(share, 1):.0%} of "
            "the variance. That is allowed for, so it rules out little. More runs, or a transform, may help."
        )
    coverage, p_value = min(map(_coverage, fit.processes), key=lambda pair: pair[1])
    if p_value < _SIGNIFICANCE / len(fit.processes):
        return (
            f"An emulator of {fit.name} fails validation: its 95% intervals hold only {coverage:.0%} of "
            "unseen runs. Look at the runs that validate lists, and try a transform or more runs."
        )
    return None


def unexplored_warning(fit: OutputFit) -> str | None:
    if not (fit.tests and fit.processes):
        return None
    space, unexplored = fit.space, Unexplored(fit.processes[0].inputs)
    unit, others = np.random.default_rng(0).random((2, 500, space.dimensions))
    distances = unexplored.distances(lift(space.features(unit)))
    if not distances[space.allows(unit)].any():
        return None
    moved = (np.where(np.arange(space.dimensions) == axis, others, unit) for axis in range(space.dimensions))
    changes = np.array([np.ptp(unexplored.distances(lift(space.features(one))) - distances) for one in moved])
    names = [name for name, change in zip(space.free, changes, strict=True) if change > changes.max() / 10]
    return (
        f"The runs of {fit.name} leave some values of {listing(names)} untried, so nothing is ruled out "
        "there. Make runs there, or narrow the parameters to what the runs cover."
    )


def _unexplained(processes: tuple[Process, ...]) -> float:
    variance = sum(process.values.var() for process in processes)
    return float(sum(np.mean(process.errors**2) for process in processes) / variance) if variance else 0.0


def _coverage(process: Process) -> tuple[float, float]:
    """The share of the runs inside their 95% intervals, and the binomial chance of so few."""
    inside = process.errors**2 <= Z_95**2 * process.variances
    return float(inside.mean()), float(special.bdtr(inside.sum(), len(inside), 0.95))
