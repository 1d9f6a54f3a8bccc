"""How an observation's error or a model's discrepancy is stated."""

import math
import re
from collections.abc import Mapping
from numbers import Real
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, field_validator, model_validator

from nroy.errors import InputError
from nroy.settings.base import Settings, array_or_source

Kernel = Literal["gaussian", "exponential", "matern32", "matern52"]

METRES = {"m": 1.0, "km": 1000.0}
DAYS = {"second": 1 / 86400, "minute": 1 / 1440, "hour": 1 / 24, "day": 1.0, "month": 30.4375, "year": 365.25}
_QUANTITY = re.compile(r"\s*((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(%|[a-zA-Z]*)\s*")


def quantity(text: Any) -> tuple[float, str] | None:
    """The number and singular unit in text like "10%", "500 km" or "3 days"."""
    match = _QUANTITY.fullmatch(text) if isinstance(text, str) else None
    return (float(match[1]), re.sub(r"(?<=...)s$", "", match[2].lower())) if match else None


class Structural(Settings):
    """`factor` times the variance wherever this quantile of the runs' absolute biases exceeds `threshold`."""

    threshold: NonNegativeFloat
    quantile: Annotated[float, Field(ge=0, le=1)] = 0.5
    factor: Annotated[float, Field(ge=1)] = 100.0


class Covariance(Settings):
    """The size of an error or a discrepancy, and how it is correlated between cells."""

    sd: Any = None
    variance: Any = None
    matrix: Any = None
    correlation: Kernel | None = None
    length: Any = None
    units: Literal["raw", "transformed"] | None = None
    scale: Literal["fit"] | None = None
    level: Annotated[float, Field(gt=0, lt=1)] | None = None
    structural: Structural | None = None
    times: Annotated[float, Field(gt=0, lt=1e100)] = 1.0
    """Multiplies the sd, however that is given or fitted."""

    @field_validator("sd", "variance", "matrix")
    @classmethod
    def _size(cls, value: Any, field: Any) -> Any:
        if value is None:
            return None
        if isinstance(value, str) and (quantity(value) or value.strip().endswith("%")):
            if field.field_name != "sd" or (quantity(value) or (0, ""))[1] != "%":
                raise InputError(f'give a number without quotes or units, or sd = "10%", not {value!r}.')
            return value
        value = array_or_source(value)
        if isinstance(value, float) and field.field_name == "matrix":
            raise InputError("this takes a square matrix. For one number, use variance.")
        if isinstance(value, float) and not 0 <= value < math.inf:
            raise InputError(f"this must be finite and not negative, but it is {value:g}.")
        return value

    @field_validator("length")
    @classmethod
    def _lengths(cls, length: Any) -> Any:
        if length is None or (isinstance(length, str) and length == "fit"):
            return length
        if isinstance(length, Mapping) and length:
            return {str(name): _length(one, zero=True) for name, one in length.items()}
        return _length(length, zero=False)

    @model_validator(mode="after")
    def _check(self) -> Self:
        sizes = [key for key in ("sd", "variance", "matrix") if getattr(self, key) is not None]
        if len(sizes) > 1:
            raise InputError(f"give {sizes[0]} or {sizes[1]}, not both.")
        if not sizes and not self.is_fitted:
            raise InputError('give its size: sd, variance, matrix or, for a discrepancy, scale = "fit".')
        if self.matrix is not None and (self.correlation or self.length):
            raise InputError("a matrix holds the correlations already, so leave out correlation and length.")
        if self.correlation and self.length is None:
            raise InputError("correlation needs a length.")
        if self.length not in (None, "fit") and not self.correlation:
            raise InputError("length needs a correlation: gaussian, exponential, matern32 or matern52.")
        if self.level and not self.scale:
            raise InputError('level applies to scale = "fit" only.')
        if self.level and self.length == "fit":
            raise InputError(
                'length = "fit" estimates the size too, so leave out level. To enlarge it, use times.'
            )
        return self

    @property
    def is_fitted(self) -> bool:
        return self.scale == "fit" or self.length == "fit"

    def check_as_error(self) -> None:
        if self.is_fitted or self.structural:
            key = "structural" if self.structural else 'scale = "fit"' if self.scale else 'length = "fit"'
            raise InputError(f"{key} is for the discrepancy only. State the observation's error.")


def _length(length: Any, zero: bool) -> float | str:
    """A number, or text with a unit. Zero, where allowed, means independent along that coordinate."""
    number, unit = quantity(length) or (length, None)
    if isinstance(number, Real) and not isinstance(number, bool) and unit in (None, *METRES, *DAYS):
        if 0 < float(number) < math.inf or (zero and number == 0):
            return length if unit and number else float(number)
        raise InputError(f"a length must be finite and above 0, not {length!r}.")
    raise InputError(
        'a length is a number, text like "500 km" or "30 days", a table of those, or "fit", '
        f"not {length!r:.60}."
    )
