"""What all settings share: they are frozen, refuse unknown keys, and fail with an InputError."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator
lazy import numpy as np

from nroy.errors import InputError, suggestion

Problem = tuple[tuple[str | int, ...], str]


class SettingsError(InputError):
    """Every problem in a table of settings, each with the keys that lead to it."""

    def __init__(self, problems: list[Problem]) -> None:
        super().__init__(problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(
            f"{'.'.join(map(str, keys))}: {message}" if keys else message for keys, message in self.problems
        )


class Settings(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", arbitrary_types_allowed=True, allow_inf_nan=False, defer_build=True
    )

    # Pydantic calls this for nested tables too, so each level explains its own keys.
    def __init__(self, /, **options: Any) -> None:
        try:
            super().__init__(**options)
        except ValidationError as error:
            raise SettingsError(list(self._problems(error))) from None

    @field_validator("*", mode="wrap")
    @classmethod
    def _no_truth_as_number(cls, value: Any, validate: Any) -> Any:
        validated = validate(value)
        if isinstance(value, bool) and type(validated) in (int, float):
            raise InputError(f"expected a number, not {str(value).lower()}.")
        return validated

    @classmethod
    def _problems(cls, error: ValidationError) -> Iterator[Problem]:
        for detail in error.errors():
            keys, cause = detail["loc"], detail.get("ctx", {}).get("error")
            if isinstance(cause, SettingsError):
                yield from (((*keys, *inner), message) for inner, message in cause.problems)
            elif detail["type"] == "extra_forbidden":
                yield keys, f"unknown key. {suggestion(str(keys[-1]), cls.model_fields)}"
            elif detail["type"] == "model_type":
                example = ", as in { sd = 0.5 }" * (detail["ctx"]["class_name"] == "Covariance")
                yield keys, f"give a table of settings{example}, not {detail['input']!r:.60}."
            elif detail["type"] == "missing":
                yield keys, "this key is required."
            else:
                yield keys, str(cause or f"{detail['msg']}, not {detail['input']!r:.60}.")

    def given(self) -> dict[str, Any]:
        """The options that the user set, without the defaults."""
        return {key: value for key, value in self if key in self.model_fields_set}

    def replace(self, **changes: Any) -> Self:
        """A copy with some options changed, validated again."""
        return type(self)(**self.given() | changes)

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        for key, value in self.given().items():
            yield key, f"array{value.shape}" if getattr(value, "shape", ()) else value


class Source(Settings):
    """A variable in a file. A study reads it, and puts the array in its place."""

    file: str
    variable: str | None = None


def array_or_source(value: Any) -> Any:
    """Validate a setting that holds data: a number or array in Python, a file in study.toml."""
    if isinstance(value, str):
        return Source(file=value)
    if isinstance(value, Mapping):
        return Source(**value)
    if isinstance(value, Source):
        return value
    if np.asarray(value).dtype.kind not in "fiu":
        raise InputError(f"expected a number, an array of numbers or a file, not {value!r:.60}.")
    # A copy, so that a wave does not change when the user's array does.
    if np.ndim(value) == 0 and not hasattr(value, "attrs"):
        return float(value)
    return value.copy() if hasattr(value, "copy") and hasattr(value, "shape") else np.array(value)
