"""The lines of a table as a grid of text, with the line that each row came from."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from nroy.arrays import Indices
from nroy.errors import InputError
from nroy.labels.limits import check_table
from nroy.readers.layout import Layout, is_comment, split

_BLOCK_CELLS = 20_000
# Past this many bytes, a slice for each cell costs less than a position for each byte.
_LONG_CELL = 50


class Cells:
    """Rows by columns of text, kept as one string, since an object for each cell takes most of the time."""

    def __init__(self, text: bytes, width: int) -> None:
        """A NUL ends each cell."""
        self._text, self._bytes = text, np.frombuffer(text, np.uint8)
        edges = np.append(0, np.flatnonzero(self._bytes == 0) + 1)
        self._starts, self._stops = edges[:-1].reshape(-1, width), edges[1:].reshape(-1, width)
        self.shape, self.nbytes = self._starts.shape, len(text) + edges.nbytes

    def __len__(self) -> int:
        return len(self._starts)

    def __iter__(self) -> Iterator[str]:
        for rows in self.blocks(self.shape[1]):
            yield from self[rows]

    def column(self, column: int) -> Iterator[str]:
        for rows in self.blocks(1):
            yield from self[rows, column]

    def __getitem__(self, key: Any) -> list[str]:
        """The cells that NumPy would pick, row after row."""
        return parted(self.joined(key))

    def at(self, row: int, column: int) -> str:
        return self._text[self._starts[row, column] : self._stops[row, column] - 1].decode().strip()

    def joined(self, key: Any) -> bytes:
        starts, stops = self._starts[key].ravel(), self._stops[key].ravel()
        sizes = stops - starts
        if sizes.sum() > _LONG_CELL * len(sizes):
            return b"".join(map(self._text.__getitem__, map(slice, starts, stops, strict=True)))
        positions = np.repeat(stops - sizes.cumsum(), sizes)
        positions += np.arange(len(positions))
        return self._bytes.take(positions).tobytes()

    def blocks(self, columns: int) -> list[slice]:
        """Rows, few enough at a time for that many columns of them to stay in the cache."""
        step = max(1, _BLOCK_CELLS // max(columns, 1))
        return [slice(start, start + step) for start in range(0, len(self), step)]


def parted(joined: bytes) -> list[str]:
    return list(map(str.strip, joined.decode().split("\0")[:-1]))


def grid(lines: list[str], layout: Layout, path: Path) -> tuple[Cells, Indices]:
    rows = _rows(lines, layout, path)
    if (first := next(rows, None)) is None:
        raise InputError(f"{path} has no rows of data." if layout.header else f"{path} is empty.")
    line, width = first[0], len(first[1])
    check_table(str(path), width * (len(lines) - layout.start))
    if text := _regular(lines[line - 1 : None if lines[-1] else -1], layout.separator, width):
        return (cells := Cells(text, width)), line + np.arange(len(cells))
    numbers, texts = [line], ["\0".join(first[1])]
    for number, row in rows:
        numbers.append(number)
        texts.append("\0".join(row))
    return Cells("\0".join([*texts, ""]).encode(), width), np.array(numbers)


def _regular(lines: list[str], separator: str, width: int) -> bytes | None:
    """Programs write full rows without quotes or comments, and those need no parsing."""
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    if not all(line.count(separator) == width - 1 and line.partition(separator)[0].strip() for line in lines):
        return None
    text = "\0".join([*lines, ""]).encode()
    is_marked = any(mark in text for mark in b'"#%!`') or (b"/" in text and b"//" in text)
    return None if is_marked else text.replace(separator.encode(), b"\0")


def _rows(lines: list[str], layout: Layout, path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each row of data with its line number, all as wide as the header."""
    reader: Any = split((line + "\n" for line in islice(lines, layout.start, None)), layout.separator)
    width, spaced = len(layout.header or ()), layout.separator == " "
    first, end = True, layout.start
    for cells in reader:
        start, end = end, layout.start + reader.line_num
        if end > start + 1 and (spaced or len(cells) < width or cells[-1].endswith("\n")):
            raise InputError(f"{path}, line {start + 1}: a quote is opened and not closed.")
        if not any(map(str.strip, cells)):
            continue
        if is_comment(lines[start]) and (len(cells) != width or re.match(r"\s*#\s", lines[start])):
            continue
        while len(cells) > width and not cells[-1].strip():
            cells.pop()
        if first and (not width or (spaced and len(cells) == width + 1 and lines[start].startswith('"'))):
            width = len(cells)
        if len(cells) > width or (len(cells) < width and (spaced or not layout.header)):
            raise InputError(
                f"{path}, line {start + 1}: the row has {len(cells)} cells where {width} are expected. "
                "Look for a missing value, a decimal comma or a thousands separator."
            )
        first = False
        yield start + 1, cells + [""] * (width - len(cells))
