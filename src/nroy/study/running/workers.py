"""Dask workers that are batch jobs, each taking one run at a time."""

import logging
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

lazy from dask_jobqueue.pbs import PBSCluster
lazy from dask_jobqueue.slurm import SLURMCluster
lazy from distributed.deploy.spec import ProcessInterface

from nroy.errors import InputError
from nroy.settings.running import Cluster
from nroy.study.running import queues

logger = logging.getLogger(__name__)


@contextmanager
def batch_workers(cluster: Cluster, work: Path, most: int) -> Iterator[tuple[Any, Callable[[], None]]]:
    """A Dask cluster, and a function to call while waiting, which raises if no worker will ever come."""
    if cluster.kind is None:
        raise InputError('study.toml: cluster.kind is needed, as "slurm" or "pbs". Or add --local.')
    start = SLURMCluster if cluster.kind == "slurm" else PBSCluster
    watch = _Watch(work / queues.LOGS / "ended")
    watch.ended.unlink(missing_ok=True)
    with start(
        job_cls=watch.reporting(start.job_cls),
        cores=1,
        processes=1,
        memory=f"{queues.memory_of(cluster) or '2G'}iB",
        nanny=False,
        job_name="nroy",
        job_directives_skip=["--cpus-per-task", "--mem", "-t ", "-l "],
        job_extra_directives=queues.directives(cluster.kind, cluster, work),
        job_script_prologue=[
            f"trap {shlex.quote(shlex.join(['touch', str(watch.ended)]))} EXIT",
            *cluster.setup,
        ],
        python=shlex.quote(sys.executable),
        interface=cluster.interface,
        # Whoever can reach a Dask scheduler can run code as its owner, so it gets keys and no web page.
        security=True,
        shared_temp_directory="~",
        scheduler_options={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_extra_args=["--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    ) as workers:
        # Unlike a fixed size, this replaces workers that reach their walltime, and frees idle ones.
        workers.adapt(maximum_jobs=most, target_duration="100ms")
        logger.info("Asking the queue for up to %s jobs. Their logs go to %s", most, watch.ended.parent)
        yield workers, lambda: watch.check(bool(workers.scheduler.workers))


@dataclass
class _Watch:
    """Dask itself would wait for ever on jobs that the queue refuses, or that die as they start."""

    ended: Path
    refusals: list[str] = field(default_factory=list)
    is_accepted: bool = False
    has_joined: bool = False

    def reporting(self, job_class: Any) -> Any:
        async def start(job: Any) -> None:
            try:
                await job_class.start(job)
                self.is_accepted = True
            except (OSError, RuntimeError) as error:
                self.refusals.append(" ".join(str(error).rpartition("stderr:")[2].split()))
                await ProcessInterface.start(job)

        async def close(job: Any) -> None:
            await job_class.close(job)
            await ProcessInterface.close(job)  # The cluster checks at its end that each job is marked closed.

        return type(job_class.__name__, (job_class,), {"start": start, "close": close})

    def check(self, has_workers: bool) -> None:
        self.has_joined |= has_workers
        if self.refusals and not self.is_accepted:
            raise InputError(f"The queue took no job: {self.refusals[0]}\nMend [cluster], or add --local.")
        if not self.has_joined and self.ended.exists():
            raise InputError(
                f"A batch job ended before its worker had joined. See the logs in {self.ended.parent}, "
                "and check setup and interface under [cluster]."
            )
