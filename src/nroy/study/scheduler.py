"""Work spread over the workers of a Dask scheduler."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any

lazy import distributed

from nroy.errors import InputError
lazy from nroy.parallel import on_cluster


def require_dask() -> None:
    if not (find_spec("distributed") and find_spec("dask_jobqueue")):
        raise InputError(
            'Many machines need Dask. In the folder of nroy itself, type: pip install ".[cluster]"'
        )


def connect(scheduler: Any) -> Any:
    """A client of an address, or of a Dask cluster object."""
    require_dask()
    try:
        return distributed.Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}: {error}") from error


@contextmanager
def on_scheduler(scheduler: Any) -> Iterator[None]:
    """Send reading, fitting and screening to the scheduler's workers. None keeps them here."""
    if scheduler is None:
        yield
        return
    with connect(scheduler) as client, on_cluster(partial(_map, client)):
        yield


def _map(client: Any, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
    # The function may hold whole emulators, so it is sent once. As a task, it outlives the loss of a worker.
    # Each partial keeps Dask from looking into tuples and lists for tasks of its own.
    shared = client.submit(partial(_itself, function), pure=False)
    futures = [client.submit(partial(_apply, item), shared, pure=False) for item in items]
    futures.reverse()
    while futures:
        yield futures.pop().result()


def _itself(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return function


def _apply(item: Any, function: Callable[[Any], Any]) -> Any:
    return function(item)
