"""Where jobs are done. Each executor yields outcomes as they come."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from threading import Event
from typing import Any

lazy import distributed

from nroy.study.running.function import Function
from nroy.study.running.job import Job, Outcome
from nroy.study.scheduler import connect


def on_this_machine(jobs: Sequence[Job], function: Function | None, at_once: int) -> Iterator[Outcome]:
    stop, pool = Event(), ThreadPoolExecutor(at_once)
    try:
        for future in as_completed([pool.submit(job.execute, function, stop) for job in jobs]):
            yield future.result()
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def on_dask(
    jobs: Sequence[Job],
    function: Function | None,
    at_once: int,
    scheduler: Any,
    while_waiting: Callable[[], None] = lambda: None,
) -> Iterator[Outcome]:
    """`scheduler` is an address or a cluster. It gives the job of a worker that dies to another."""
    with connect(scheduler) as client:
        waiting, started = list(reversed(jobs)), dict[Any, Job]()
        futures = distributed.as_completed(loop=client.loop)
        while waiting or started:
            while waiting and len(started) < at_once:
                job = waiting.pop()
                started[future := client.submit(Job.execute, job, function, pure=False)] = job
                futures.add(future)
            while not futures.has_ready():
                while_waiting()
                time.sleep(0.05)
            future = next(futures)
            job = started.pop(future)
            try:
                yield future.result()
            except distributed.KilledWorker:
                job.record(failure := "lost several workers in turn. Is their walltime or memory too small?")
                yield Outcome(job.run, failure)
