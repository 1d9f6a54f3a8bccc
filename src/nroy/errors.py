"""The error that bad input raises, and help with wording it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any


class InputError(ValueError):
    """The user's files, settings or arguments cannot be used. The message names the cause."""


def listing(items: Sequence[object], most: int = 8) -> str:
    """The first few items, and a count of the rest."""
    shown = ", ".join(str(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def describe_discrepancy(output: Mapping[str, Any]) -> str:
    """A fitted discrepancy's size in words, from an output's summary."""
    if "discrepancy_factor" in output:
        return f"a factor of {output['discrepancy_factor']:.3g}"
    return f"{output['discrepancy_sd']:.3g} {output['discrepancy_units']}".strip()


def by_cause(reasons: Mapping[str, str]) -> list[list[str]]:
    """Failed runs, grouped where their reasons differ only in the paths of their own files."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for run, reason in reasons.items():
        groups.setdefault(tuple(word for word in reason.split() if os.sep not in word), []).append(run)
    return list(groups.values())


def suggestion(name: str, known: Iterable[object]) -> str:
    """A sentence that points from an unknown name to the nearest known one."""
    by_lower_case = {str(option).lower(): str(option) for option in known}
    if nearest := get_close_matches(name.lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[nearest[0]]!r}?"
    return f"The choices are: {listing(list(by_lower_case.values()), most=20)}."
