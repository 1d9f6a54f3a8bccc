"""Numbers as programs and spreadsheets write them."""

import io
import math
import re
from collections.abc import Iterable

import numpy as np
lazy import pandas as pd

from nroy.arrays import Floats

_BLANKS = {"", "na", "n/a", "#n/a", "<na>", "null", "none", "missing"}
_SPELLINGS = str.maketrans({"\N{MINUS SIGN}": "-", "d": "e", "D": "e", ",": "."})
_WITH_COMMA = re.compile(r"[-+\N{MINUS SIGN}]?\d*,\d+([eEdD][-+]?\d+)?")
_WITHOUT_E = re.compile(r"([-+]?\d?\.\d+)([-+]\d{3})")
_GROUPED = re.compile(r"[-+\N{MINUS SIGN}]?[1-9]\d{0,2}[,.]\d{3}")
# pandas would also read words such as True, which these letters cannot spell.
_PLAIN = b"0123456789+-.eE nNaA\0"
_BYTES_FOR_PANDAS = 100_000


def number(text: str) -> float | None:
    """NaN for a blank, and None for what is not a number. A comma is a decimal mark, and D an exponent."""
    if text.lower() in _BLANKS:
        return math.nan
    try:
        return None if "_" in text else float(text.translate(_SPELLINGS))
    except ValueError:
        # Fortran drops the E before an exponent of three digits.
        short = _WITHOUT_E.fullmatch(text)
        return float(f"{short[1]}e{short[2]}") if short else None


def plain(text: bytes) -> Floats | None:
    """As `number`, and far faster, for cells that each end in NUL. None unless all are spelled simply."""
    if text.translate(None, _PLAIN):
        return None
    try:
        if len(text) < _BYTES_FOR_PANDAS:
            return np.array(list(map(float, text.split(b"\0")[:-1])))
        lines = io.BytesIO(text.replace(b"\0", b"\n"))
        return pd.read_csv(lines, names=[0], dtype=float, skip_blank_lines=False)[0].to_numpy()
    except ValueError:
        return None


def is_text(cell: str) -> bool:
    return number(cell) is None


def is_word(cell: str) -> bool:
    """Whether a cell is not even meant as a number, as 1,234.5 and 12% are."""
    return is_text(cell) and not re.fullmatch(r"[-+(]?\d[\d\s.,']*[-)%]?", cell)


def doubtful(cells: Iterable[str], commas_expected: bool) -> str | None:
    """A cell like 1,234 or 1.234 whose mark may be grouping thousands, to judge by the other cells."""
    numerals = [cell for cell in cells if not is_text(cell)]
    commas = [cell for cell in numerals if _WITH_COMMA.fullmatch(cell)]
    points = [cell for cell in numerals if "." in cell]
    if not commas:
        return None
    if all(map(_GROUPED.fullmatch, commas)) and (points or not commas_expected):
        return commas[0]
    return next(filter(_GROUPED.fullmatch, points), None)
