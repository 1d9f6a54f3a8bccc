"""Files that several outputs are read from, each opened once."""

from collections.abc import Callable, Hashable
from typing import Any

MOST_BYTES = 1 << 28


class Shelf:
    """Without it, 300 outputs in each run's file would mean parsing that file 300 times."""

    def __init__(self, room: int = MOST_BYTES) -> None:
        self._room = room
        self._kept: dict[Hashable, Any] = {}

    def get[Contents](
        self, key: Hashable, read: Callable[[], Contents], keep: Callable[[Contents], int]
    ) -> Contents:
        """`keep` readies the contents for later use, and gives the bytes that they take."""
        if key in self._kept:
            return self._kept[key]
        contents = read()
        if self._room > 0:
            self._room -= keep(contents)
            self._kept[key] = contents
        return contents

    def __reduce__(self) -> Any:
        """Another machine gets one that keeps nothing."""
        return Shelf, (0,)
