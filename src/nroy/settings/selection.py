"""How a simulator's raw output becomes the quantity that is compared."""

import datetime
import math
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import field_validator, model_validator

from nroy.errors import InputError
from nroy.settings.base import Settings


class Valid(Settings):
    """A run with a value outside this range has failed."""

    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise InputError(f"min ({self.min:g}) is above max ({self.max:g}).")
        return self


class Selection(Settings):
    select: dict[str, Any] = {}  # noqa: RUF012
    mean_over: tuple[str, ...] = ()
    climatology: Literal["monthly", "seasonal"] | None = None
    valid: Valid | None = None
    floor: float | None = None
    transform: Literal["none", "log", "log10", "sqrt", "logit"] = "none"

    @field_validator("select")
    @classmethod
    def _plain_choices(cls, select: dict[str, Any]) -> dict[str, Any]:
        return {key: _choice(key, choice) for key, choice in select.items()}

    @field_validator("mean_over", mode="before")
    @classmethod
    def _one_name_or_several(cls, names: Any) -> Any:
        return (names,) if isinstance(names, str) else names

    def preparation(self) -> dict[str, Any]:
        """The settings, as JSON, that are applied to runs before they are stored."""
        return {
            "select": self.select,
            "mean_over": sorted(set(self.mean_over)),
            "climatology": self.climatology,
            "valid": self.valid and self.valid.model_dump(),
        }


def _choice(key: str, choice: Any) -> Any:
    """One label, a list of labels, or a range as {"from": ..., "to": ...}."""
    if isinstance(choice, slice) and choice.step is None:
        choice = {"from": choice.start, "to": choice.stop}
    if isinstance(choice, Mapping):
        ends = {end: _label(key, label) for end, label in choice.items() if label is not None}
        if not ends or ends.keys() - {"from", "to"}:
            raise InputError(f"the range of {key} takes the keys from and to, not {list(choice)}.")
        return ends
    if isinstance(choice, list | tuple | range) or getattr(choice, "ndim", 0) > 0:
        if len(choice) == 0:
            raise InputError(f"the list for {key} is empty.")
        return [_label(key, label) for label in choice]
    return _label(key, choice)


def _label(key: str, label: Any) -> str | float:
    if isinstance(label, datetime.date):
        return label.isoformat()
    if hasattr(label, "dtype"):
        label = str(label) if label.dtype.kind == "M" else label.item()
    if isinstance(label, str) or (type(label) in (int, float) and math.isfinite(label)):
        return label
    raise InputError(f"{key} needs a number, text, a date, a list or a range, not {label!r:.60}.")
