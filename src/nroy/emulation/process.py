"""One fitted emulator, with a variance that cross-validation has corrected."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from nroy import progress
from nroy.arrays import Floats, Indices
from nroy.emulation.conditioned import Conditioned
from nroy.emulation.folds import UNSTRUCTURED, DesignStructure
from nroy.emulation.levels import choose_for_levels, cross_validate_levels
from nroy.emulation.likelihood import Model
from nroy.emulation.selection import choose, cross_validate, replicate_groups
from nroy.parallel import spread

# With fewer runs a fit is mostly Python, and threads only queue for the interpreter.
_FEWEST_FOR_THREADS = 130


@dataclass(frozen=True, eq=False)
class Process:
    inputs: Floats
    values: Floats
    model: Model
    errors: Floats
    """Each run's value less its prediction by a model that was fitted without it."""
    variances: Floats
    """The corrected variance of each of those predictions."""
    inflation: float = 1.0
    validated: float = np.inf
    """The largest variance that cross-validation has tested. Beyond it, doubt grows with its square."""

    @classmethod
    def fit(
        cls,
        inputs: Floats,
        values: Floats,
        groups: Indices,
        kernel: str,
        mean: str,
        structure: DesignStructure = UNSTRUCTURED,
    ) -> Self:
        if structure.level_inputs:
            model = choose_for_levels(inputs, values, groups, kernel, mean, structure)
            errors, variances, inflation = cross_validate_levels(inputs, values, model, structure)
            process, own = cls(inputs, values, model, errors, variances), variances
        else:
            (groups,), inflation = structure.partitions or (groups,), 1.0
            model, mean = choose(inputs, values, groups, kernel, mean)
            errors, variances = cross_validate(inputs, values, groups, model, mean)
            process = cls(inputs, values, model, errors, variances)
            # The lengths suit the runs they were fitted to, so the final model is surer than any fold's.
            own = process.conditioned.left_out(groups)[1] * process.conditioned.scale
        tiny = 1e-28 * np.mean(values**2) + 1e-300
        own, variances = own + tiny, variances + tiny
        inflation = max(inflation, float(np.mean(errors**2 / variances)), float(np.mean(errors**2 / own)))
        validated = float(np.sort(own)[-max(2, len(own) // 10) :].mean())
        return replace(process, variances=inflation * own, inflation=inflation, validated=validated)

    @cached_property
    def groups(self) -> Indices:
        return replicate_groups(self.inputs)

    @cached_property
    def conditioned(self) -> Conditioned:
        return Conditioned.on(self.inputs, self.values, self.model)


def fit_processes(
    inputs: Floats, columns: Floats, kernel: str, mean: str, name: str, structure: DesignStructure
) -> tuple[Process, ...]:
    """An emulator for each column."""
    fit = partial(
        Process.fit, inputs, groups=replicate_groups(inputs), kernel=kernel, mean=mean, structure=structure
    )
    with progress.task(f"Emulating {name}", columns.shape[1]) as advance:
        return tuple(
            spread(fit, list(np.ascontiguousarray(columns.T)), advance, len(inputs) >= _FEWEST_FOR_THREADS)
        )
