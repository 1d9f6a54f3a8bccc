"""Long steps say how far they are; the command line listens and draws bars."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[int], None]
Listener = Callable[[str, int | None], AbstractContextManager[Advance]]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def task(description: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """A step of `total` parts. It yields a function, safe in any thread, to call with the parts just done."""
    listener = _listener.get()
    return listener(description, total) if listener else nullcontext(lambda parts: None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
