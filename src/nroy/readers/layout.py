"""Where the table lies in a text file: its separator, its header and its rows."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from nroy.labels.ids import ID_NAMES
from nroy.readers.numerals import is_text

_SAMPLE_LINES = 60
_COMMENT = re.compile(r"\s*(#(?![A-Z/0]+[!?]|N/A)|%|!|//|```)")
_LEAD = re.compile(r"(parameter|label|column|field|variable)s?:?", re.IGNORECASE)


class Layout(NamedTuple):
    separator: str
    header: list[str] | None
    start: int
    """The number of lines above the first row of data."""


def split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def is_comment(line: str) -> bool:
    return bool(_COMMENT.match(line))


def is_filled(line: str) -> bool:
    return bool(re.search(r'[^\s,;"]', line)) and not is_comment(line)


def find_layout(lines: list[str], is_known: Callable[[str], bool]) -> Layout:
    """`is_known` recognises the column names that are looked for, which tell a header from a title."""
    if all(map(is_known, names := cells_of(lines[0], ","))) and names:
        return Layout(",", names, 1)
    sample = list(islice((at for at, line in enumerate(lines) if is_filled(line)), _SAMPLE_LINES))
    if not sample:
        return Layout(",", None, len(lines))
    separator = find_separator([lines[at] for at in sample])
    rows = {at: cells_of(lines[at], separator) for at in sample}
    if (at := _header_line(rows, is_known)) is not None:
        return Layout(separator, rows[at], at + 1)
    start = _first_full(rows)
    return Layout(separator, _commented_header(lines[:start], separator, rows[start], is_known), start)


def cells_of(line: str, separator: str) -> list[str]:
    cells = [cell.strip() for cell in next(split([line], separator), [])]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def find_separator(lines: list[str]) -> str:
    """Of the separators that most lines have, the one that leaves the most numbers standing alone."""
    scores = {}
    for separator in ";\t,= ":
        with suppress(csv.Error):  # With the wrong separator, a long line is too long for one cell.
            rows = [next(split([line[:20_000]], separator), []) for line in lines]
            if 2 * sum(len(row) > 1 for row in rows) > len(rows):
                scores[separator] = _tidiness(rows, separator)
    if not scores.keys() - {" "} and not any(
        re.search(r"(^|\s)[-+.]*\d\S*\s|\s[-+.]*\d", s.strip()) for s in lines
    ):
        return ","  # One column of words.
    return max(scores, key=lambda separator: scores[separator], default=",")


def _tidiness(rows: list[list[str]], separator: str) -> tuple[bool, bool]:
    """Whether no cell looks like several, and whether the last rows are equally wide."""
    last = rows[len(rows) // 2 :]
    if separator == " ":
        whole = not any(re.search(r",$|;|,.*[,.]|\..*,|[^\d+-],", cell) for row in last for cell in row[:50])
    else:
        cells = (cell.split() for row in rows for cell in row[:50])
        whole = separator != "\t" or not any(
            len(words) > 1 and not any(map(is_text, words)) for words in cells
        )
    return whole, len({len(row) for row in last}) == 1


def _first_full(rows: dict[int, list[str]]) -> int:
    """The first row that is as wide as most are, or wider: narrower ones above it are titles."""
    widths = Counter(len(row) for row in rows.values())
    width = max(widths, key=lambda width: (widths[width], width))
    return next(at for at, row in rows.items() if len(row) >= width or not any(map(is_text, row)))


def _header_line(rows: dict[int, list[str]], is_known: Callable[[str], bool]) -> int | None:
    first = _first_full(rows)
    above_data: list[int] = []
    for at, row in rows.items():
        if at >= first and not all(is_text(cell) or not cell for cell in row):
            break
        above_data.append(at)
    known = {at: sum(map(is_known, rows[at])) for at in above_data if len(rows[at]) >= len(rows[first]) - 1}
    wide = [at for at in above_data if at >= first]
    if any(known.values()) and (wide or len(rows[first]) > 2):
        return max(known, key=lambda at: (known[at], len(rows[at]), at))
    if wide:
        return max(wide, key=lambda at: (sum(map(bool, rows[at])), -at))
    return first if _has_numeric_names(first, rows) else None


def _has_numeric_names(first: int, rows: dict[int, list[str]]) -> bool:
    """Whether this row names columns by times or positions, as in `id,0.5,1.0` or pandas' `0,1,2`."""
    row, below = rows[first], [row for at, row in rows.items() if at > first]
    if not below or len(row) < 2:
        return False
    if row == [str(column) for column in range(len(row))]:
        return True
    if is_text(row[0]) and is_text(below[0][0]):
        return row[0].lower() in ID_NAMES
    return not row[0] or is_text(row[0])


def _commented_header(
    above: list[str], separator: str, row: list[str], is_known: Callable[[str], bool]
) -> list[str] | None:
    """The header in a comment, as NumPy and Dakota write it, or after a word, as in `# Parameter a b`."""
    for line in reversed([line for line in above if is_comment(line)]):
        text = line.strip().lstrip("#%!/ \t")
        for names in (cells_of(text, separator), cells_of(text, " ")):
            known = any(map(is_known, names))
            if len(names) == len(row) and (known or (len(row) > 1 and all(map(is_text, names)))):
                return names
            if len(names) == len(row) + 1 and not is_known(names[0]) and (known or _LEAD.fullmatch(names[0])):
                return names[1:]
    return None
