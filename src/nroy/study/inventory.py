"""What a study's folder holds for each wave, and whether its result is still true of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

lazy import pandas as pd

from nroy.errors import InputError, listing
from nroy.settings.study import Stage
from nroy.study.folder import Folder
from nroy.study.record import STACKED, Record, RunFiles, declared_in, digest_of, settings_of, sources_in
from nroy.study.running import records
from nroy.study.stamps import Stamp, Stamps
lazy from nroy.labels.ids import id_key
lazy from nroy.readers import run_files
lazy from nroy.space import Space
lazy from nroy.store.header import FORMAT, read_header
lazy from nroy.study.designs import ids_of, read_rows
lazy from nroy.study.ranges import fits_alike, space_of

State = Literal["designed", "ready", "stale", "current"]


def inventory(folder: Folder) -> list[WaveFiles]:
    waves: list[WaveFiles] = []
    stamps = Stamps(folder)
    for number in folder.waves():
        waves.append(WaveFiles(folder, number, waves[-1] if waves else None, stamps))
    return waves


def refuse_runs_without_design(folder: Folder) -> None:
    number, runs_of = len(folder.waves()) + 1, folder.settings.runs_of
    for later in (number + 1, *folder.settings.waves):
        if later > number and (folder.designs(later) or folder.result(later).exists()):
            raise InputError(
                f"Wave {later} is there, but wave {number} has no design at {folder.design(number)}. "
                "Number the waves from 1, with no gaps."
            )
    for pattern in (
        set(runs_of(number)) - set(runs_of(number + 1)) - set(runs_of(number - 1) if number > 1 else ())
    ):
        if run_files(folder.root, pattern):
            raise InputError(
                f"Wave {number} has runs ({pattern}) but no design at {folder.design(number)}. "
                f"Put it there, or name it under [waves.{number}]."
            )


@dataclass(eq=False)
class WaveFiles:
    """One wave as it was when first looked at."""

    folder: Folder
    number: int
    previous: WaveFiles | None
    _stamps: Stamps

    @cached_property
    def stage(self) -> Stage:
        return self.folder.settings.stage(self.number)

    @cached_property
    def header(self) -> dict[str, Any] | None:
        if not (path := self.folder.result(self.number)).exists():
            return None
        try:
            return read_header(path)
        except InputError as error:
            raise InputError(f"{error} Restore it, or move it away and type `nroy match`.") from None

    @cached_property
    def record(self) -> Record | None:
        return Record.of(self.header["provenance"], self.folder.result(self.number)) if self.header else None

    @cached_property
    def identity(self) -> str | None:
        """The next wave records this, to know whether it was built on this very result."""
        if not (self.header and self.record):
            return None
        return digest_of([self.record.fingerprint, self.header["summary"]])

    @cached_property
    def designs(self) -> list[str]:
        return [self.folder.name(path) for path in self.folder.designs(self.number)]

    @cached_property
    def design(self) -> pd.DataFrame:
        return read_rows(self)

    @cached_property
    def space(self) -> Space:
        return space_of(self)

    @cached_property
    def ids(self) -> list[str]:
        if self.record and not self.changed(self.designs):
            return self.record.ids
        return ids_of(self)

    @cached_property
    def run_files(self) -> RunFiles:
        return {pattern: self._run_files(pattern) for pattern in self.folder.settings.runs_of(self.number)}

    @cached_property
    def stamps(self) -> dict[str, Stamp]:
        """Of all the files that the wave is made from, and that are present."""
        runs = (name for files in self.run_files.values() for names in files.values() for name in names)
        return self._stamped([*self.designs, *sources_in(self.stage.outputs), *runs])

    @cached_property
    def pending(self) -> list[str]:
        """The runs that nroy has launched, and that have neither finished nor failed."""
        launched = records.pending(self.folder.work(self.number))
        return [run for run in launched if not self.has_run(run)]

    @cached_property
    def staleness(self) -> str | None:
        """Why the result is no longer true of the folder, if it is not."""
        return next(self._changes(self.record), None) if self.record else None

    @property
    def state(self) -> State:
        if self.record:
            return "stale" if self.staleness else "current"
        return "ready" if any(self.run_files.values()) else "designed"

    @property
    def has_older_format(self) -> bool:
        """Such a result still opens, but `match` fits it again."""
        return bool(self.header and self.header["format"] < FORMAT)

    @property
    def no_runs(self) -> str:
        paths = [self.folder.path(pattern) for pattern in self.run_files]
        return f"Wave {self.number} has a design, but none of its runs is at {listing(paths)} yet."

    def has_run(self, run: str) -> bool:
        """A run is known by its id however its file spells it, and one that is stored may be on tape."""
        return all(id_key(run) in keys for keys in self._made)

    @cached_property
    def _made(self) -> list[set[str]]:
        failed = set(map(id_key, self.header["summary"]["runs"]["failed"])) if self.header else set()
        stored = self.record.run_files if self.record else {}
        return [
            set(map(id_key, files)) | (set(map(id_key, stored.get(pattern, ()))) - failed)
            for pattern, files in self.run_files.items()
        ]

    def refuse_if_pending(self) -> None:
        if self.pending:
            raise InputError(
                f"Wave {self.number} has {len(self.pending):,} pending (launched, but not finished): run "
                f"{listing(self.pending)}. Wait for them, or add --partial to go on without them."
            )

    def _changes(self, record: Record) -> Iterator[str]:
        if (before := self.previous) and (before.state != "current" or before.identity != record.previous):
            yield f"wave {before.number} has changed"
        now = settings_of(self.stage)
        if keys := [key for key in now | record.settings if now.get(key) != record.settings.get(key)]:
            yield f"{listing(keys, 4)} changed in study.toml"
        if changed := self.changed(list(self.stamps)):
            yield f"{listing(changed, 4)} {'is' if len(changed) == 1 else 'are'} new or changed"
        if declared_in(self.folder) != record.declared and not fits_alike(self.space, Space(**record.space)):
            yield "the parameters have changed"

    def _stamped(self, names: list[str]) -> dict[str, Stamp]:
        return self._stamps.of(names, self.record.stamps if self.record else {})

    def changed(self, names: list[str]) -> list[str]:
        digests = {name: stamp.digest for name, stamp in self.record.stamps.items()} if self.record else {}
        return [name for name, stamp in self._stamped(names).items() if digests.get(name) != stamp.digest]

    def _run_files(self, pattern: str) -> dict[str, list[str]]:
        found = run_files(self.folder.root, pattern)
        files = {run or STACKED: [self.folder.name(path) for path in paths] for run, paths in found.items()}
        neighbours = (self.folder.settings.runs_of(other) for other in (self.number - 1, self.number + 1))
        if not files or STACKED in files or not any(pattern in patterns for patterns in neighbours):
            return files
        # Waves share this folder, so each must leave the others' runs alone.
        own = set(map(id_key, self.ids))
        return {run: names for run, names in files.items() if id_key(run) in own}
