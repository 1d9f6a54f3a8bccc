"""Whether a file has changed: its size and time say so quickly, and a hash decides when they differ."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
lazy from concurrent.futures import ThreadPoolExecutor

from nroy import progress
from nroy.study.folder import Folder
from nroy.study.writing import write_text


class Stamp(NamedTuple):
    size: int
    time: int
    digest: str


class Stamps:
    """The stamps of a study's files. Each is hashed once, even after a copy has changed its time."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self._cache = folder, folder.results / ".hashes.json"
        self._known: dict[str, Stamp] = {}
        with suppress(OSError, ValueError, TypeError, AttributeError):
            self._known = {
                name: Stamp(*stamp) for name, stamp in json.loads(self._cache.read_bytes()).items()
            }

    def of(self, names: Iterable[str], recorded: dict[str, Stamp]) -> dict[str, Stamp]:
        """The stamps of those that are present."""
        stamps, unknown = {}, {}
        for name in names:
            if state := _size_and_time(self._folder.path(name)):
                same = [
                    old for old in (recorded.get(name), self._known.get(name)) if old and old[:2] == state
                ]
                if same:
                    stamps[name] = same[0]
                else:
                    unknown[name] = state
        return stamps | (self._hashed(unknown) if unknown else {})

    def _hashed(self, states: dict[str, tuple[int, int]]) -> dict[str, Stamp]:
        stamps = {}
        with progress.task("Fingerprinting files", len(states)) as advance, ThreadPoolExecutor(4) as pool:
            for name, digest in zip(states, pool.map(_digest, map(self._folder.path, states)), strict=True):
                stamps[name] = Stamp(*states[name], digest)
                advance(1)
        self._known |= stamps
        if self._cache.parent.exists():
            with suppress(OSError):  # The folder may be someone else's.
                write_text(json.dumps(self._known), self._cache)
        return stamps


def _members(path: Path) -> list[Path]:
    """The file itself, or the files of a Zarr store."""
    return sorted(member for member in path.rglob("*") if member.is_file()) if path.is_dir() else [path]


def _size_and_time(path: Path) -> tuple[int, int] | None:
    try:
        states = [member.stat() for member in _members(path)]
    except OSError:
        return None
    return sum(state.st_size for state in states), max((state.st_mtime_ns for state in states), default=0)


def _digest(path: Path) -> str:
    whole = hashlib.sha256()
    for member in _members(path):
        whole.update(str(member.relative_to(path)).encode(errors="replace"))
        with suppress(OSError), member.open("rb") as file:  # Its reader will say what is wrong with it.
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()[:32]
