"""A study's folder: its settings as they are now, and where each wave's files belong."""

import glob
from dataclasses import dataclass
from functools import cached_property
from itertools import count, takewhile
from pathlib import Path
from typing import Self

from nroy.errors import InputError
from nroy.settings.parameters import Parameter
from nroy.settings.study import LAST_WAVE, StudySettings
lazy from nroy.readers import read_parameter_table
lazy from nroy.space import Space
lazy from nroy.wave import Wave

SETTINGS_FILE = "study.toml"

type InMemory = dict[str | None, Wave]
"""The last wave that was matched or loaded, by the identity of its result."""


@dataclass(frozen=True)
class Folder:
    root: Path
    settings: StudySettings
    in_memory: InMemory

    @classmethod
    def read(cls, root: Path, in_memory: InMemory) -> Self:
        if not (root / SETTINGS_FILE).exists():
            raise InputError(f"There is no {SETTINGS_FILE} in {root}. `nroy init` writes one.")
        return cls(root, StudySettings.read(root / SETTINGS_FILE), in_memory)

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        if not isinstance(given := self.settings.parameters, str):
            return given
        return read_parameter_table(self.path(given))

    @cached_property
    def space(self) -> Space:
        parameters = self.parameters
        try:
            return Space(parameters, self.settings.constraints)
        except InputError as error:
            raise InputError(f"{self.root / SETTINGS_FILE}: {error}") from None

    @property
    def results(self) -> Path:
        return self.root / "results"

    def path(self, name: str) -> Path:
        """A path as study.toml gives it."""
        return self.root / name

    def name(self, path: Path) -> str:
        """The reverse of `path`: a name that stays true when the folder moves."""
        # For thousands of run files, `relative_to` would take most of the time of `nroy status`.
        return path.as_posix().removeprefix(self.root.as_posix().rstrip("/") + "/")

    def result(self, wave: int) -> Path:
        return self.results / f"wave-{wave}.nc"

    def work(self, wave: int) -> Path:
        """Where the simulator is run."""
        return self.root / "waves" / str(wave) / "work"

    def design(self, wave: int, added: int = 0) -> Path:
        first = self.path(self.settings.design_of(wave))
        return first.with_name(f"{first.stem}-added-{added}.csv") if added else first

    def designs(self, wave: int) -> list[Path]:
        """The wave's design files that are present, in the order of their making."""
        first = self.design(wave)
        added = first.parent.glob(f"{glob.escape(first.stem)}-added-[0-9]*.csv")
        return [first] * first.exists() + sorted(added, key=lambda path: (len(path.name), path.name))

    def waves(self) -> list[int]:
        """The waves that have a design or a result."""
        numbers = takewhile(lambda wave: wave <= LAST_WAVE, count(1))
        return list(takewhile(lambda wave: self.designs(wave) or self.result(wave).exists(), numbers))
