"""Locks that the system releases when their process ends, however it ends."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

lazy from filelock import FileLock, Timeout

from nroy.study.writing import writing


class Busy(Exception):
    """Another process is at this work."""


@contextmanager
def locked(path: Path, message: str) -> Iterator[None]:
    lock = FileLock(path)
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(timeout=0.25)  # Long enough to outlast a look by `is_locked`.
            except Timeout:
                raise Busy(message) from None
        yield
    finally:
        lock.release()


def is_locked(path: Path) -> bool:
    if not path.exists():
        return False
    try:
        with FileLock(path, blocking=False):
            return False
    except OSError as error:  # Timeout is one; the others mean that the folder is not ours to write.
        return isinstance(error, Timeout)
