"""Run ids, and how runs join their design rows."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
lazy import pandas as pd

from nroy.errors import InputError, listing

ID_NAMES = ("id", "run", "member", "eval_id")


class RowNumbers(tuple[str, ...]):
    """Ids given to the rows of a design that had none."""


def id_key(text: str) -> str:
    """What two spellings of one id share: 007, 7 and 7.0 are the same run."""
    whole = re.fullmatch(r"([0-9]+)(?:\.0+)?", text)
    return (whole[1].lstrip("0") or "0") if whole else folded(text)


def folded(text: str) -> str:
    """What two spellings of a name share, whatever their letter case and the way their accents are stored."""
    return unicodedata.normalize("NFC", text).casefold()


def id_name(names: Iterable[Any]) -> Any:
    """The one of these columns or dimensions that holds run ids, or None."""
    by_lower_case = {str(name).lower(): name for name in names}
    return next((by_lower_case[name] for name in ID_NAMES if name in by_lower_case), None)


def as_text(label: Any) -> str:
    if isinstance(label, bytes):
        return label.decode(errors="replace").strip()
    if isinstance(label, float | np.floating) and float(label).is_integer():
        return str(int(label))
    return "" if not isinstance(label, str) and pd.isna(label) is True else str(label).strip()


def as_ids(labels: Iterable[Any], what: str) -> tuple[str, ...]:
    # A spreadsheet may save 12 as 12.0.
    ids = tuple(re.sub(r"^(\d+)\.0+$", r"\1", as_text(label)) for label in labels)
    if "" in ids:
        raise InputError(f"{what}: row {ids.index('') + 1} has no run id. Give it one, or delete it.")
    counts = Counter(map(id_key, ids))
    if repeated := [run for run in dict.fromkeys(ids) if counts[id_key(run)] > 1]:
        raise InputError(f"{what}: the id {listing(repeated)} is repeated. Give each run an id of its own.")
    return ids


def table_ids(frame: pd.DataFrame, what: str) -> tuple[str, ...] | None:
    """The ids in a table's id column or index, or None if it has only row numbers."""
    if id_name(frame.index.names) is None and (column := id_name(frame.columns)) is not None:
        return as_ids(frame[column], what)
    if frame.index.name is None and frame.index.equals(pd.RangeIndex(len(frame))):
        return None
    return as_ids(frame.index, what)


def design_ids(design: Any, start: int = 1) -> tuple[str, ...]:
    """A design's ids as text. Rows without any are numbered from `start`, and join runs by position."""
    ids = table_ids(design, "the design") if isinstance(design, pd.DataFrame) else None
    if ids is None:
        return RowNumbers(str(start + row) for row in range(len(design)))
    # A reader numbers the rows of a file without ids, and says so here.
    return RowNumbers(ids) if design.attrs.get("row_numbers") == ids else ids


def join(design: Sequence[str], runs: Sequence[str] | None, count: int, what: str) -> dict[str, int]:
    """For each design row that has a run, the position of that run among the `count` given."""
    if runs is None:
        if count != len(design):
            raise InputError(
                f"{what}: {count:,} runs without ids cannot join the design's {len(design):,} rows. "
                "Give one run for each row, with runs along the first axis, or label the runs with their ids."
            )
        return {run: position for position, run in enumerate(design)}
    positions = {id_key(run): position for position, run in enumerate(runs)}
    if isinstance(design, RowNumbers):
        if positions.keys() == {str(row) for row in range(len(design))}:  # As pandas labels the rows.
            return {run: positions[str(row)] for row, run in enumerate(design)}
        raise InputError(
            f"{what}: the runs have ids ({listing(runs, 3)}) but the design has none. Give it a column id."
        )
    _refuse_slip(set(map(id_key, design)), set(positions), what)
    joined = {run: positions[id_key(run)] for run in design if id_key(run) in positions}
    if runs and not joined:
        raise InputError(
            f"{what}: no run's id ({listing(runs, 3)}) is in the design ({listing(design, 3)}). "
            "Give the runs the design's ids."
        )
    return joined


def _refuse_slip(design: set[str], runs: set[str], what: str) -> None:
    """Counting from 0 on one side and from 1 on the other would give every run its neighbour's parameters."""
    if runs <= design or not all(re.fullmatch(r"[0-9]{1,18}", run) for run in runs):
        return
    for shift, first, other in ((1, 0, 1), (-1, 1, 0)):
        if "0" in (runs if shift > 0 else design) and {str(int(run) + shift) for run in runs} <= design:
            raise InputError(
                f"{what}: the runs seem to be numbered from {first} but the design from {other}, as it "
                f"has no row for run {min(runs - design)}. Give the runs the design's ids."
            )
