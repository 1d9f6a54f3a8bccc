"""Waves kept in a folder."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

lazy import pandas as pd

from nroy.errors import InputError
from nroy.study import kept, matching
from nroy.study.folder import Folder, InMemory
from nroy.study.inventory import inventory
from nroy.study.scheduler import on_scheduler
from nroy.study.status import status, usual_size
lazy from nroy.report import write_report
lazy from nroy.space import Space
lazy from nroy.study.checking import Check, check
lazy from nroy.study.designing import Request, write_design
lazy from nroy.study.destinations import check_destination
lazy from nroy.study.running.launch import Machines, RunReport, launch, write_script
lazy from nroy.study.simulating import Campaign, check_ready, reason_to_stop, unfinished
lazy from nroy.study.writing import writing
lazy from nroy.wave import Wave

Simulate = Callable[[dict[str, Any]], Any]


@dataclass(frozen=True, repr=False)
class Study:
    """A folder with a study.toml. Each method sees the folder as it is when called."""

    path: Path
    _in_memory: InMemory = field(default_factory=dict, init=False, compare=False)

    @classmethod
    def open(cls, folder: str | os.PathLike[str] = ".") -> Self:
        path = Path(folder).expanduser().absolute()
        study = cls(path.parent if path.name == "study.toml" and path.is_file() else path)
        study._folder()
        return study

    def __repr__(self) -> str:
        return f"<Study in {self.path}>"

    @property
    def space(self) -> Space:
        return self._folder().space

    def check(self, *, strict: bool = True) -> Check:
        """Read everything and fit nothing. Problems are raised together or, if not `strict`, returned."""
        found = check(self._folder())
        if strict and found.problems:
            raise InputError("\n".join(found.problems))
        return found

    def status(self) -> dict[str, Any]:
        """The waves so far, which are stale, and the next command."""
        return status(self._folder())

    def design(
        self,
        n: int,
        *,
        wave: int | None = None,
        add: bool = False,
        method: str = "auto",
        candidates: Any = None,
        seed: int | None = None,
        partial: bool = False,
    ) -> pd.DataFrame:
        """Write and return the next wave's design or, with `add`, more rows for the latest."""
        request = Request(n, method, candidates, seed)
        return write_design(self._folder(), request, wave, add=add, partial=partial)

    def run(
        self,
        function: Simulate | None = None,
        *,
        wave: int | None = None,
        jobs: int | None = None,
        scheduler: Any = None,
        local: bool = False,
    ) -> RunReport:
        """Make the design's unfinished runs with [simulator], or with a function of a dict of parameters.

        `scheduler` is a Dask address or cluster. Without one, [cluster] is used unless `local` is set.
        """
        folder = self._folder()
        machines = Machines.chosen(folder.settings.cluster, jobs, scheduler, local)
        return launch(folder, *unfinished(folder, wave, called=function is not None), machines, function)

    def script(self, kind: str, *, wave: int | None = None, jobs: int | None = None) -> RunReport:
        """Write a job array of the unfinished runs, for "slurm" or "pbs"."""
        folder = self._folder()
        return write_script(folder, *unfinished(folder, wave, called=False), kind, jobs)

    def match(
        self,
        wave: int | None = None,
        *,
        partial: bool = False,
        allow_fewer: bool = False,
        device: str = "cpu",
        scheduler: Any = None,
    ) -> Wave:
        """Match each wave, up to `wave`, that has runs and no up-to-date result. Returns the last."""
        folder = self._folder()
        with on_scheduler(scheduler):
            return matching.match_waves(folder, wave, matching.Request(partial, allow_fewer, device))

    def run_waves(
        self, waves: int, function: Simulate | None = None, *, runs: int | None = None, **machines: Any
    ) -> Campaign:
        """Design, run and match until the study has this many waves, or NROY is empty or stops shrinking."""
        check_ready(self._folder(), waves, called=function is not None)
        while True:
            listed = inventory(folder := self._folder())
            if listed and not listed[-1].record:
                self.run(function, **machines).require_some()
            wave = self.match(scheduler=machines.get("scheduler")) if listed else None
            if wave and (reason := reason_to_stop(wave, waves, is_new=not listed[-1].record)):
                return Campaign(wave, reason)
            self.design(runs or usual_size(folder, listed))

    def wave(self, n: int | None = None) -> Wave:
        """Wave `n`, or the latest that is matched. A stale one is refused."""
        return matching.open_wave(self._folder(), n)

    def keep(self, kind: kept.Kind, compute: Callable[[Wave], Any], wave: int | None = None) -> Any:
        """Work out a wave's "posterior", "forecast" or "sensitivity", and keep it for the report."""
        return kept.keep(self._folder(), kind, compute, wave)

    def report(
        self,
        wave: int | None = None,
        out: str | os.PathLike[str] | None = None,
        *,
        outputs: list[str] | None = None,
    ) -> Path:
        """Write one self-contained HTML file, by default results/report.html."""
        path = Path(out) if out else self._folder().results / "report.html"
        self.check_destination(path)
        matched = self.wave(wave)
        answers = kept.kept(self._folder(), matched)
        with writing(path):
            write_report(matched, path, outputs=outputs, answers=answers, title=self.path.resolve().name)
        return path

    def check_destination(self, path: Path) -> None:
        """Refuse a file to write that is one of the study's own."""
        check_destination(self._folder(), path)

    def _folder(self) -> Folder:
        return Folder.read(self.path, self._in_memory)
