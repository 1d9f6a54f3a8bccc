"""Threads or a cluster for independent pieces of work, with results that do not depend on their number."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, cached_property, partial
from typing import Any

from threadpoolctl import ThreadpoolController

from nroy.errors import InputError

Cluster = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
"""Like `map`, on other machines: the function and the items must pickle."""

_thread = threading.local()
_cluster: ContextVar[Cluster | None] = ContextVar("cluster", default=None)


class shared_property[Value](cached_property[Value]):
    """A cached property that one thread works out while the others wait. All share one lock."""

    _lock = threading.RLock()

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        with self._lock:
            return super().__get__(instance, owner)


def worker_count() -> int:
    """NROY_WORKERS if it is set, else the cores that this process may use."""
    if asked := os.environ.get("NROY_WORKERS"):
        if not asked.isdecimal() or int(asked) < 1:
            raise InputError(f"NROY_WORKERS must be a positive whole number, not {asked!r}.")
        return int(asked)
    return os.process_cpu_count() or 1


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (SciPy has its own BLAS, and only loaded ones are found)

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread: its rounding depends on the count, and its threads would fight ours."""
    if getattr(_thread, "is_worker", False):
        yield
    else:
        with _blas().limit(limits=1):
            yield


def thread_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], threaded: bool = True
) -> list[Result]:
    """`function` of each item, in order. A call from within another runs on its caller's thread."""
    items = list(items)
    workers = min(worker_count(), len(items)) if threaded and not getattr(_thread, "is_worker", False) else 1
    with serial_blas():
        if workers <= 1:
            return [function(item) for item in items]
        with ThreadPoolExecutor(workers, initializer=lambda: setattr(_thread, "is_worker", True)) as pool:
            return list(pool.map(function, items))


def cluster() -> Cluster | None:
    return _cluster.get()


@contextmanager
def on_cluster(mapper: Cluster) -> Iterator[None]:
    token = _cluster.set(mapper)
    try:
        yield
    finally:
        _cluster.reset(token)


def spread[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    advance: Callable[[int], None] = lambda _: None,
    threaded: bool = True,
) -> list[Result]:
    """As `thread_map`, but on the cluster if there is one. `advance` hears of each result."""

    def counted(result: Result) -> Result:
        advance(1)
        return result

    if (mapper := cluster()) and not getattr(_thread, "is_worker", False):
        return [counted(result) for result in mapper(partial(_on_one_thread, function), list(items))]
    return thread_map(lambda item: counted(function(item)), items, threaded)


def _on_one_thread[Item, Result](function: Callable[[Item], Result], item: Item) -> Result:
    # The limit is not lifted afterwards, since the worker's other threads may be relying on it.
    _blas().limit(limits=1)
    _thread.is_worker = True
    return function(item)
