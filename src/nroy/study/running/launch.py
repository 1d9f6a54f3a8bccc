"""Carry out a wave's jobs, or write them into a job array."""

import logging
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from nroy import progress
from nroy.errors import InputError, suggestion
from nroy.settings.running import Cluster
from nroy.study.folder import Folder
from nroy.study.locks import locked
from nroy.study.running import executors, queues, records
from nroy.study.running.function import Function
from nroy.study.running.job import Job, Outcome
from nroy.study.running.workers import batch_workers
from nroy.study.scheduler import require_dask
from nroy.study.writing import write_text

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunReport:
    wave: int
    already: int
    """How many runs were finished before this call."""
    finished: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    pending: list[str] = field(default_factory=list)
    script: Path | None = None

    @property
    def has_none(self) -> bool:
        """Whether every run of the wave has failed."""
        return bool(self.failed) and not (self.already or self.finished or self.pending)

    def require_some(self) -> None:
        if self.has_none:
            run, why = next(iter(self.failed.items()))
            raise InputError(f"All {len(self.failed):,} runs of wave {self.wave} failed. Run {run} {why}")


@dataclass(frozen=True)
class Machines:
    """Where to run, and how many runs at once."""

    jobs: int | None = None
    scheduler: Any = None
    cluster: Cluster | None = None

    @classmethod
    def chosen(cls, cluster: Cluster | None, jobs: int | None, scheduler: Any, local: bool) -> Self:
        if jobs is not None and (not isinstance(jobs, int) or jobs < 1):
            raise InputError(f"jobs must be a whole number, 1 or more, not {jobs!r}.")
        if local and scheduler is not None:
            raise InputError("Give --local or --scheduler, not both.")
        return cls(jobs, scheduler, None if local or scheduler is not None else cluster)


def launch(
    folder: Folder,
    wave: int,
    jobs: Sequence[Job],
    already: int,
    machines: Machines,
    function: Function | None,
) -> RunReport:
    report, work = RunReport(wave, already), folder.work(wave)
    busy = f"Another `nroy run` is at work on wave {wave}. Wait for it to end, or stop it."
    with (
        locked(work / records.DRIVER_LOCK, busy),
        progress.task(f"Running wave {wave}", len(jobs)) as advance,
    ):
        for job in jobs:
            job.mark(records.LAUNCHED)
        with closing(_outcomes(jobs, machines, function, work)) as outcomes:
            ended = {}
            for outcome in outcomes:
                ended[outcome.run] = outcome
                if outcome.failure:
                    logger.warning("Run %s %s", outcome.run, outcome.failure)
                advance(1)
    for outcome in (ended[job.run] for job in jobs):
        if outcome.failure:
            report.failed[outcome.run] = outcome.failure
        else:
            (report.pending if outcome.elsewhere else report.finished).append(outcome.run)
    return report


def _outcomes(
    jobs: Sequence[Job], machines: Machines, function: Function | None, work: Path
) -> Generator[Outcome]:
    if not jobs:
        return
    if machines.scheduler is None and machines.cluster is None:
        yield from executors.on_this_machine(jobs, function, machines.jobs or 1)
        return
    require_dask()
    at_once = min(machines.jobs or len(jobs), len(jobs))
    if machines.cluster is None:
        yield from executors.on_dask(jobs, function, at_once, machines.scheduler)
        return
    with batch_workers(machines.cluster, work, at_once) as (workers, watch):
        yield from executors.on_dask(jobs, function, at_once, workers, watch)


def write_script(
    folder: Folder, wave: int, jobs: Sequence[Job], already: int, kind: str, at_once: int | None
) -> RunReport:
    """The runs count as pending from now on, since nroy cannot see the script being submitted."""
    if not jobs:
        return RunReport(wave, already)
    cluster = folder.settings.cluster or Cluster()
    if kind not in queues.SUBMIT:
        raise InputError(f"There is no script for {kind!r}. {suggestion(kind, queues.SUBMIT)}")
    if cluster.kind not in (None, kind):
        raise InputError(
            f"A {kind} script was asked for, but cluster.kind is {cluster.kind!r} in study.toml."
        )
    text = queues.array_script(kind, cluster, jobs, f"nroy-wave-{wave}", at_once)
    for job in jobs:
        job.save()
        job.mark(records.QUEUED)
    write_text(text, script := folder.work(wave).parent / f"run.{kind}")
    return RunReport(wave, already, pending=[job.run for job in jobs], script=script)
