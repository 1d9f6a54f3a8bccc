"""One input of the simulator: the values it may take, and what is believed about them."""

import math
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import PositiveFloat, field_validator, model_validator

from nroy.errors import InputError, suggestion
from nroy.settings.base import Settings

_LARGEST_INTEGER = 10**12  # Beyond this, an integer's slice of the unit interval is lost to rounding.


class Normal(Settings):
    mean: float
    sd: PositiveFloat


class Beta(Settings):
    """A beta distribution, stretched over the parameter's range."""

    a: PositiveFloat
    b: PositiveFloat


class Uniform(Settings):
    """Flat in the user's units, even for a parameter on the log scale."""


class Prior(Settings):
    """A distribution in the user's units, cut to the range. `lognormal` describes the natural log."""

    normal: Normal | None = None
    lognormal: Normal | None = None
    beta: Beta | None = None
    uniform: Uniform | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(value is not None for _, value in self) != 1:
            raise InputError(f"give exactly one of {', '.join(type(self).model_fields)}.")
        return self


class Parameter(Settings):
    """A range (`min` = `max` fixes it) or a list of `choices`."""

    min: float | None = None
    max: float | None = None
    default: Any = None
    scale: Literal["linear", "log"] = "linear"
    integer: bool = False
    choices: tuple[Any, ...] | None = None
    prior: Prior | None = None

    def __init__(self, /, min: float | None = None, max: float | None = None, **options: Any) -> None:
        limits = {key: value for key, value in (("min", min), ("max", max)) if value is not None}
        super().__init__(**limits, **options)

    @classmethod
    def of(cls, value: Any) -> Parameter:
        """A Parameter from itself, a table of its options, or a pair (min, max)."""
        if isinstance(value, Parameter):
            return value
        if isinstance(value, Mapping):
            return cls(**{str(key): option for key, option in value.items()})
        if not isinstance(value, str) and hasattr(value, "__len__") and len(value) == 2:
            return cls(*value)
        raise InputError(f"expected (min, max) or a table such as {{min = 0, max = 1}}, not {value!r:.60}.")

    @property
    def limits(self) -> tuple[float, float]:
        """The range; for choices, that of their positions in the list."""
        if self.choices:
            return 0, len(self.choices) - 1
        return self.min or 0.0, self.max or 0.0

    @property
    def fixed(self) -> bool:
        return self.limits[0] == self.limits[1]

    @field_validator("prior", mode="before")
    @classmethod
    def _read_prior(cls, prior: Any) -> Any:
        return {prior: {}} if isinstance(prior, str) else prior

    @field_validator("default")
    @classmethod
    def _read_default(cls, default: Any) -> Any:
        return default if default is None else _plain(default)

    @field_validator("choices")
    @classmethod
    def _read_choices(cls, choices: tuple[Any, ...] | None) -> tuple[Any, ...] | None:
        return choices and tuple(map(_plain, choices))

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.choices is None:
            self._check_range()
            self._check_within_range()
        else:
            self._check_choices(self.choices)
        return self

    def _check_range(self) -> None:
        if self.min is None or self.max is None:
            raise InputError("give min and max, or choices.")
        if self.min > self.max:
            raise InputError(f"min ({self.min}) is above max ({self.max}).")
        if self.scale == "log" and self.min <= 0:
            raise InputError(f'scale = "log" needs min above 0, not {self.min}.')
        if not math.isfinite(self.max / self.min if self.scale == "log" else self.max - self.min):
            raise InputError("the range is too wide to compute with.")
        if self.integer and any(limit % 1 or abs(limit) > _LARGEST_INTEGER for limit in self.limits):
            raise InputError(
                f"integer = true needs whole numbers within {_LARGEST_INTEGER:.0e} for min and max."
            )

    def _check_within_range(self) -> None:
        low, high = self.limits
        if self.default is not None:
            if isinstance(self.default, str | bool) or not low <= self.default <= high:
                raise InputError(f"default must be a number from {low} to {high}, not {self.default!r}.")
            if self.integer and self.default % 1:
                raise InputError(f"default must be a whole number, not {self.default}.")
        if self.prior and self.prior.lognormal and (low < 0 or high <= 0):
            raise InputError("a lognormal prior needs a range with no negative values.")

    def _check_choices(self, choices: tuple[Any, ...]) -> None:
        if others := sorted(self.model_dump(exclude_defaults=True).keys() - {"choices", "default"}):
            raise InputError(f"{others[0]} does not apply to a parameter with choices.")
        if not choices:
            raise InputError("choices cannot be empty.")
        if min(len(set(choices)), len({str(choice).strip() for choice in choices})) < len(choices):
            raise InputError("choices must all differ.")
        if self.default is not None and self.default not in choices:
            hint = suggestion(str(self.default), choices)
            raise InputError(f"default {self.default!r} is not one of the choices. {hint}")


def _plain(value: Any) -> str | float:
    """Text, a truth value or a finite number, as Python's own type."""
    value = value.item() if getattr(value, "shape", None) == () else value
    if isinstance(value, str) and value.strip():
        return value
    if isinstance(value, int | float) and abs(value) < 1e308:
        return value
    raise InputError(f"expected a number or some text, not {value!r:.60}.")
