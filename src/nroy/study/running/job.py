"""One run of the simulator. A job holds all that it needs, so any process on any machine can do it."""

import errno
import json
import shutil
import signal
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase
from itertools import count
from pathlib import Path
from threading import Event
from typing import Any

from nroy.files import atomic
from nroy.study.locks import Busy, locked
from nroy.study.running import handover, records
from nroy.study.running.function import Function, call
from nroy.study.running.process import Stopped, run_command
from nroy.study.writing import write_text, writing

JOB_FILE = "job.json"
_COMPLETE = "complete.json"


@dataclass(frozen=True)
class Outcome:
    run: str
    failure: str | None = None
    elsewhere: bool = False
    """Another process is running it."""


@dataclass(frozen=True)
class Job:
    run: str
    folder: str
    parameters: dict[str, Any]
    places: dict[str, str]
    """The values of {study}, {run} and {wave}."""
    input_name: str
    input_text: str
    is_template: bool
    command: list[str]
    destinations: list[str]
    """The run's final paths. The last part of each may have wildcards."""
    output_name: str | None
    """What the simulator calls its output, if it cannot be told."""
    variable: str
    time_limit: float | None
    retries: int

    def execute(self, function: Function | None = None, stop: Event | None = None) -> Outcome:
        folder = Path(self.folder)
        try:
            with locked(folder / ".lock", ""):
                failure = self._finish(function, stop or Event())
                self.record(failure)
        except Busy:
            return Outcome(self.run, elsewhere=True)
        return Outcome(self.run, failure)

    def record(self, failure: str | None) -> None:
        folder = Path(self.folder)
        if failure:
            write_text(failure + "\n", folder / records.FAILED)
        for mark in (records.QUEUED, records.LAUNCHED, *([] if failure else [records.FAILED])):
            (folder / mark).unlink(missing_ok=True)

    @property
    def is_publishing(self) -> bool:
        """Whether the run is complete, with some of its files yet to be moved."""
        return (Path(self.folder) / _COMPLETE).exists()

    def mark(self, state: str) -> None:
        with writing(Path(self.folder)):
            Path(self.folder).mkdir(parents=True, exist_ok=True)
            (Path(self.folder) / state).touch()

    def save(self) -> None:
        write_text(json.dumps(asdict(self), indent=1), Path(self.folder) / JOB_FILE)

    def _finish(self, function: Function | None, stop: Event) -> str | None:
        _publish(Path(self.folder))
        if all(any(_matching(path.parent, path.name)) for path in map(Path, self.destinations)):
            return None
        for _ in range(self.retries + 1):
            log = self._new_attempt() / "log.txt"
            if not (failure := self._attempt(log, function, stop)):
                _publish(Path(self.folder))
                return None
        return f"{failure}; its log is {log}"

    def _new_attempt(self) -> Path:
        """Never a used folder: the simulator of a killed command may still be writing there."""
        attempts = (Path(self.folder) / f"attempt-{number}" for number in count(1))
        attempt = next(attempt for attempt in attempts if not attempt.exists())
        attempt.mkdir()
        return attempt

    def _attempt(self, log: Path, function: Function | None, stop: Event) -> str | None:
        attempt, first = log.parent, Path(self.destinations[0])
        single = len(self.destinations) == 1 and not set(first.name) & set("*?[")
        output = attempt / (self.output_name or "output" + (first.suffix if single else ""))
        (output.parent if single else output).mkdir(parents=True, exist_ok=True)
        values = self.parameters | self.places | {"parameters": attempt / self.input_name, "output": output}
        text = handover.fill(self.input_text, values) if self.is_template else self.input_text
        (attempt / self.input_name).write_text(text, encoding="utf-8")
        if function:
            failure = call(function, self.parameters, output, self.variable, log)
        else:
            command = [handover.fill(argument, values) for argument in self.command]
            failure = run_command(command, log, self.time_limit, stop)
        return failure or self._accept(output, single)

    def _accept(self, output: Path, single: bool) -> str | None:
        """Note where the files are to go. From then on the run is never done again."""
        moves: dict[str, str] = {}
        for destination in map(Path, self.destinations):
            wanted = output if single else output / destination.name
            if not (files := [file for file in _matching(wanted.parent, wanted.name) if _size(file)]):
                return f"did not write {wanted}"
            moves |= {
                str(file): str(destination if single else destination.with_name(file.name)) for file in files
            }
        write_text(json.dumps(moves), Path(self.folder) / _COMPLETE)
        return None


def _matching(folder: Path, name: str) -> Iterator[Path]:
    if (folder / name).exists():
        yield folder / name
    elif set(name) & set("*?[") and folder.is_dir():
        yield from (path for path in folder.iterdir() if fnmatchcase(path.name, name))


def _size(path: Path) -> int:
    return len(list(path.iterdir())) if path.is_dir() else path.stat().st_size


def _publish(folder: Path) -> None:
    """Give a complete run's files their final names. An interrupted call can be repeated."""
    if not (folder / _COMPLETE).exists():
        return
    for source, destination in json.loads((folder / _COMPLETE).read_text(encoding="utf-8")).items():
        if Path(source).exists() and not Path(destination).exists():
            _move(Path(source), Path(destination))
    (folder / _COMPLETE).unlink()


def _move(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    source = source.resolve() if source.is_symlink() and not source.readlink().is_absolute() else source
    try:
        source.rename(destination)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        with atomic(destination) as partial:
            shutil.copyfile(source, partial)
        source.unlink()


def main(folder: str) -> int:
    """One task of a job array."""
    job = Job(**json.loads((Path(folder) / JOB_FILE).read_text(encoding="utf-8")))
    stop = Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    try:
        failure = job.execute(stop=stop).failure
    except Stopped:
        job.record(failure := "was stopped by the scheduler: it was cancelled, or passed its walltime")
    if failure:
        sys.stderr.write(f"Run {job.run} {failure}\n")
    return 1 if failure else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
