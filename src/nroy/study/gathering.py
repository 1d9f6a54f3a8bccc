"""A wave's runs: from their files, and from its result where the files have gone to tape."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from nroy.errors import InputError, listing
from nroy.labels import Runs, design_ids, id_key, prepare_runs
from nroy.readers import Shelf, read_runs
from nroy.settings.target import Target
from nroy.study.inventory import WaveFiles
from nroy.study.record import STACKED, RunFiles, readings_of
from nroy.study.targets import variables_of
lazy from nroy.store.reading import read_batch

logger = logging.getLogger(__name__)


class Gathering:
    def __init__(self, wave: WaveFiles) -> None:
        self.wave, self._shelf = wave, Shelf()
        self.archived: RunFiles = {}
        """The absent files for which stored runs have stood in."""

    def runs(self, name: str, target: Target, earlier: Runs | None) -> Runs | None:
        """One output's runs, or None if this wave has none. Only a tested output has to be readable."""
        if name in self.wave.stage.tested:
            if not (runs := self._gathered(name, target, earlier)):
                self._note_absence(name, is_trained=earlier is not None)
            elif earlier and runs.failed and not runs.ids:
                run, why = next(iter(runs.failed.items()))
                raise InputError(
                    f"Wave {self.wave.number} has no usable run of {name}: {len(runs.failed):,} failed. "
                    f"Run {run}: {why.rstrip('.')}. Mend the runs, or leave {name} out of outputs in "
                    f"[waves.{self.wave.number}]."
                )
            return runs
        try:
            runs = self._gathered(name, target, earlier)
        except InputError as error:
            logger.info("Wave %s neither tests nor stores %s: %s", self.wave.number, name, error)
            return None
        return runs if runs and runs.ids else None

    def refuse_if_fewer(self, name: str, runs: Runs | None) -> None:
        record, stored = self.wave.record, self._stored[1].get(name)
        if not record or not stored or len(ids := runs.ids if runs else ()) >= len(stored.ids):
            return
        failed, lost = runs.failed if runs else {}, [run for run in stored.ids if run not in set(ids)]
        then, now = record.readings[name], readings_of(self.wave.stage)[name]
        if then["valid"] != now["valid"] and all(run in failed for run in lost):
            return  # Leaving runs out is what `valid` is for.
        if lost[0] in failed:
            cause = f"Run {lost[0]} now fails: {failed[lost[0]]}"
        elif changed := [key for key in now if now[key] != then.get(key)]:
            cause = f"The stored runs cannot stand in for absent files, since {changed[0]} has changed"
        else:
            cause = "Their rows in the design, or in the file of runs, are gone or have changed"
        raise InputError(
            f"Wave {self.wave.number} would have fewer runs of {name} than its result has "
            f"({len(ids):,} against {len(stored.ids):,}), losing run {listing(lost)}. {cause}. "
            "The result is kept. Bring the runs back, or type `nroy match --allow-fewer`."
        )

    def _note_absence(self, name: str, is_trained: bool) -> None:
        path = self.wave.folder.path(str(self.wave.stage.outputs[name].runs))
        message = f"Wave {self.wave.number} has no runs of {name} at {path}."
        if self._stored[1].get(name):
            return  # `refuse_if_fewer` has more to say.
        if not is_trained:
            raise InputError(
                f"{message} Put them there, or leave {name} out of outputs in [waves.{self.wave.number}]."
            )
        logger.warning("%s Its emulators learn from the earlier waves only.", message)

    @cached_property
    def _stored(self) -> tuple[pd.DataFrame, Mapping[str, Runs]]:
        if not self.wave.record:
            return pd.DataFrame(), {}
        batch = read_batch(self.wave.folder.result(self.wave.number))
        return batch.design, batch.runs

    def _gathered(self, name: str, target: Target, earlier: Runs | None) -> Runs | None:
        pattern = str(self.wave.stage.outputs[name].runs)
        gone = self._gone(pattern)
        stored = self._stored_like(name) if gone else None
        files = {
            run: names for run, names in self.wave.run_files[pattern].items() if not stored or run not in gone
        }
        if not stored:
            return self._read(name, files, target, earlier)
        self.archived[pattern] = gone
        keys = set(map(id_key, gone))
        kept = {run for run in self._unchanged_rows() if STACKED in gone or id_key(run) in keys}
        logger.info("Wave %s: runs whose files are absent are taken from its result.", self.wave.number)
        return _merged(stored, kept, self._read(name, files, target, stored), list(self.wave.design.index))

    def _read(
        self, name: str, files: dict[str, list[str]], target: Target, earlier: Runs | None
    ) -> Runs | None:
        if not files:
            return None
        folder, stage = self.wave.folder, self.wave.stage
        source = read_runs(
            {run or None: tuple(map(folder.path, names)) for run, names in files.items()},
            str(stage.outputs[name].variable),
            target,
            parameters=tuple(folder.parameters),
            id=stage.id,
            outputs=variables_of(stage),
            shelf=self._shelf,
        )
        return prepare_runs(name, source, design_ids(self.wave.design), target, earlier)

    def _gone(self, pattern: str) -> dict[str, list[str]]:
        """The recorded runs with files that are absent, and none that is new or changed."""
        if not (record := self.wave.record):
            return {}
        present = {id_key(run): names for run, names in self.wave.run_files[pattern].items()}
        return {
            run: names
            for run, names in record.run_files.get(pattern, {}).items()
            if set(left := present.get(id_key(run), [])) < set(names) and not self.wave.changed(left)
        }

    def _stored_like(self, name: str) -> Runs | None:
        """Stored runs that were read as this output's would be, whatever the output was called then."""
        wanted, readings = (
            readings_of(self.wave.stage)[name],
            self.wave.record.readings if self.wave.record else {},
        )
        return next((runs for old, runs in self._stored[1].items() if readings[old] == wanted), None)

    def _unchanged_rows(self) -> list[str]:
        """An id that now has other parameter values belongs to another run."""
        space, then, now = self.wave.folder.space, self._stored[0], self.wave.design
        ids = then.index.intersection(now.index)
        same = np.ones(len(ids), dtype=bool)
        for name in then.columns.intersection(now.columns):
            old, new = then.loc[ids, name].to_numpy(), now.loc[ids, name].to_numpy()
            if space.parameters[name].choices:
                same &= old.astype(str) == new.astype(str)
            else:  # A spreadsheet may have rounded them.
                same &= np.isclose(old, new, rtol=1e-12, atol=1e-4 * np.ptp(space.parameters[name].limits))
        return list(ids[same])


def _merged(stored: Runs, kept: set[str], fresh: Runs | None, order: list[str]) -> Runs:
    """The stored runs that are `kept`, and the fresh ones, on the cells that all of them have."""
    failed = {run: why for run, why in stored.failed.items() if run in kept} | dict(
        fresh.failed if fresh else {}
    )
    rows = {run: (stored, row) for row, run in enumerate(stored.ids) if run in kept}
    rows |= {run: (fresh, row) for row, run in enumerate(fresh.ids)} if fresh else {}
    ids = tuple(run for run in order if run in rows)
    cells, values = stored.cells, stored.values
    if ids != stored.ids or (fresh and fresh.ids):
        cells = np.intersect1d(cells, fresh.cells) if fresh and fresh.ids else cells
        values = np.empty(
            (len(ids), len(cells)),
            np.result_type(values.dtype, *([fresh.values.dtype] if fresh and fresh.ids else [])),
        )
        for position, (part, row) in enumerate(map(rows.__getitem__, ids)):
            values[position] = part.values[row : row + 1, :][0, np.searchsorted(part.cells, cells)]
    return replace(
        stored,
        ids=ids,
        cells=cells,
        values=values,
        failed={run: failed[run] for run in order if run in failed},
        missing=tuple(run for run in order if run not in rows and run not in failed),
        notes=tuple(dict.fromkeys([*stored.notes, *(fresh.notes if fresh else ())])),
    )
