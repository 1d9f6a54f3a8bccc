"""Dates on any calendar, and when two of them mean the same step."""

import re
from typing import Any

import numpy as np
import pandas as pd

from nroy.arrays import Indices
from nroy.errors import InputError

SEASONS = ("DJF", "MAM", "JJA", "SON")
_FIELDS = ("year", "month", "day", "hour", "minute", "second")
_DATE = re.compile(r"(\d{1,6})(?:-(\d\d?)(?:-(\d\d?)(?:[T ](\d\d?)(?::(\d\d)(?::(\d\d)(?:\.0*)?)?)?)?)?)?")


class DifferentSteps(InputError):
    """Two time axes have no steps in common."""


def is_dates(labels: Any) -> bool:
    labels = np.asarray(labels)
    return labels.dtype.kind == "M" or (labels.size > 0 and hasattr(labels.flat[0], "calendar"))


def fields(dates: Any) -> Indices:
    """A row of year, month, day, hour, minute and second for each date."""
    dates = np.asarray(dates).ravel()
    if dates.dtype.kind == "M":
        index = pd.DatetimeIndex(dates).round("s")
        return np.column_stack([getattr(index, field) for field in _FIELDS]).astype(int)
    return np.array([[getattr(date, field) for field in _FIELDS] for date in dates]).reshape(-1, 6)


def parse(label: Any) -> tuple[int, ...]:
    """The fields that a date like 1990, "1990-07" or "1990-07-15" spells out."""
    if not (match := _DATE.fullmatch(str(label).strip())):
        raise InputError(f'{label!r} is not a date like "1990", "1990-07" or "1990-07-15".')
    return tuple(int(field) for field in match.groups() if field is not None)


def season(months: Any) -> Indices:
    """Positions in SEASONS."""
    return np.asarray(months) % 12 // 3


def calendar(dates: Any) -> str:
    name = getattr(np.asarray(dates).flat[0], "calendar", "standard")
    return "standard" if "gregorian" in name else name


def _step(rows: Indices) -> str:
    """The period of which these dates are a regular series, with or without gaps."""
    months = np.sort(rows[:, 0] * 12 + rows[:, 1])
    if len(rows) < 2:
        return "irregular"
    if np.diff(months).min() > 0:
        return {1: "monthly", 12: "yearly"}.get(int(np.median(np.diff(months))), "several months apart")
    return "daily" if len(np.unique(rows[:, :3], axis=0)) == len(rows) else "irregular"


def comparable(ours: Any, theirs: Any, what: str) -> tuple[Indices, Indices]:
    """Both sets of dates as whole numbers that are equal for the same year, month, day or second."""
    rows = fields(ours), fields(theirs)
    steps = [_step(dates) for dates in rows]
    if len(theirs) == 1:
        steps[1] = steps[0]
    depth = max({"yearly": 1, "daily": 3, "irregular": 6}.get(step, 2) for step in steps)
    if depth > 2 and calendar(ours) != calendar(theirs):
        raise DifferentSteps(
            f"{what} is on the {calendar(theirs)} calendar but the runs are on the {calendar(ours)} one, so "
            "steps finer than a month cannot be matched. Compare monthly means, or set a climatology."
        )
    if steps[0] != steps[1] and depth < 6 and "daily" not in steps:
        mismatched = "yearly" in steps
    else:
        mismatched = steps[0] != steps[1] and bool({"monthly", "yearly"} & set(steps))
    if mismatched:
        raise DifferentSteps(
            f"{what} has {steps[1]} steps but the runs have {steps[0]} ones. "
            "Average them to the same steps, or set mean_over or a climatology."
        )
    scale = 100 ** np.arange(depth)[::-1]
    return rows[0][:, :depth] @ scale, rows[1][:, :depth] @ scale
