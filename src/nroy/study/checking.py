"""Read everything and fit nothing, to find every problem at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from nroy.errors import InputError, listing
from nroy.fit.comparison import compare
from nroy.fit.fitting import Training, check_enough_runs
from nroy.fit.pilot import RunDesign
from nroy.labels import Runs, pool
from nroy.settings.selection import Selection
from nroy.settings.target import Target
from nroy.study.folder import Folder
from nroy.study.gathering import Gathering
from nroy.study.inventory import WaveFiles, inventory, refuse_runs_without_design
from nroy.study.running.plan import plan
from nroy.study.targets import read_target

_Part = tuple[WaveFiles, Runs]


@dataclass
class Check:
    """What `nroy check` found."""

    waves: list[dict[str, Any]] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        return (
            f"<Check: {len(self.waves)} waves, {len(self.problems)} problems, {len(self.warnings)} warnings>"
        )

    @property
    def ok(self) -> bool:
        return not self.problems

    @contextmanager
    def trying(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.problems += [str(error)] * (str(error) not in self.problems)

    def warn(self, *messages: str) -> None:
        self.warnings += [message for message in dict.fromkeys(messages) if message not in self.warnings]


def check(folder: Folder) -> Check:
    found, so_far = Check(), dict[str, list[_Part]]()
    with found.trying():
        example = folder.space.design(1)
        if folder.settings.simulator:
            plan(folder, max(folder.waves(), default=1), example)
    if not folder.settings.outputs:
        found.warn("study.toml has no outputs yet, so there is nothing to match.")
    waves = inventory(folder)
    if not waves:
        _targets(found, folder, 1)
    for wave in waves:
        with found.trying():
            _check_wave(found, wave, so_far)
    with found.trying():
        refuse_runs_without_design(folder)
    return found


def _targets(found: Check, folder: Folder, number: int) -> dict[str, Target]:
    stage, targets = folder.settings.stage(number), {}
    for name in stage.outputs:
        with found.trying():
            targets[name] = read_target(folder, stage, name)
    return targets


def _check_wave(found: Check, wave: WaveFiles, so_far: dict[str, list[_Part]]) -> None:
    targets = _targets(found, wave.folder, wave.number)
    entry: dict[str, Any] = {"wave": wave.number, "designed": len(wave.design), "outputs": {}}
    found.waves.append(entry)
    with found.trying():
        for name, beyond in wave.space.outside(wave.design).items():
            found.warn(f"{name} is outside its range in run {listing(list(wave.design.index[beyond]))}.")
    if wave.pending:
        found.warn(f"Wave {wave.number} is waiting for run {listing(wave.pending)}.")
    if wave.state == "designed":
        found.warn(wave.no_runs)
        return
    gathering = Gathering(wave)
    for name, output in wave.stage.outputs.items():
        with found.trying():
            # Where the observation cannot be read, the runs can still be checked.
            target = targets.get(name) or Target(
                **{key: getattr(output, key) for key in Selection.model_fields}
            )
            parts = so_far.setdefault(name, [])
            runs = gathering.runs(name, target, next((runs for _, runs in reversed(parts) if runs.ids), None))
            gathering.refuse_if_fewer(name, runs)
            if runs:
                parts.append((wave, runs))
                counts = {"runs": len(runs.ids), "missing": runs.missing, "failed": runs.failed}
                entry["outputs"][name] = counts
                if name in wave.stage.tested:
                    counts["cells"] = _cells(found, name, parts, target)


def _cells(found: Check, name: str, parts: list[_Part], target: Target) -> int:
    """How many are compared, once all that `match` would refuse before fitting has been tried."""
    space, ensemble = parts[-1][0].space, pool(name, [runs for _, runs in parts], target)
    found.warn(*ensemble.notes)
    design = pd.concat([space.complete(wave.design.loc[list(runs.ids)], wave.space) for wave, runs in parts])
    inputs = space.features(unit_points := space.to_unit(design))
    with found.trying():
        check_enough_runs(ensemble, inputs, space)
    if target.observed is None or not ensemble.ids:
        return len(ensemble.cells)
    comparison = compare(target, ensemble, RunDesign(space, unit_points), dry=True)
    found.warn(*comparison.notes)
    Training(target, space, ensemble, inputs, comparison)
    return len(comparison.columns)
