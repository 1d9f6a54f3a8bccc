"""One parameter's axis of the unit cube.

Between the user's values and the cube stand *numbers*: the values themselves, or for choices their
positions in the list.
"""

import math
from typing import Any

import numpy as np
import pandas as pd
from array_api_compat import array_namespace

from nroy.arrays import DeviceArray, Floats, Mask
from nroy.errors import InputError, listing, suggestion
from nroy.settings.parameters import Parameter


def is_discrete(parameter: Parameter) -> bool:
    return parameter.integer or parameter.choices is not None


def edges(parameter: Parameter) -> tuple[float, float]:
    """The numbers at 0 and 1. A whole number owns all that rounds to it."""
    low, high = parameter.limits
    return (low - 0.5, high + 0.5) if is_discrete(parameter) else (low, high)


def to_unit(parameter: Parameter, numbers: DeviceArray) -> DeviceArray:
    low, high = edges(parameter)
    if parameter.scale == "log":
        return array_namespace(numbers).log(numbers / low) / math.log(high / low)
    return (numbers - low) / (high - low)


def from_unit(parameter: Parameter, unit: DeviceArray) -> DeviceArray:
    xp = array_namespace(unit)
    low, high = edges(parameter)
    numbers = (
        low * xp.exp(unit * math.log(high / low)) if parameter.scale == "log" else low + unit * (high - low)
    )
    if is_discrete(parameter):
        numbers = xp.floor(numbers + 0.5)
    # Rounding must not carry a point of the cube out of the range.
    lowest, highest = map(float, parameter.limits)
    return xp.where((unit >= 0) & (unit <= 1), xp.clip(numbers, lowest, highest), numbers)


def features(parameter: Parameter, unit: DeviceArray) -> list[DeviceArray]:
    """The emulator's inputs for this axis."""
    if not is_discrete(parameter):
        return [unit]
    numbers = from_unit(parameter, unit)
    if parameter.choices is None:
        return [to_unit(parameter, numbers)]
    xp = array_namespace(unit)
    return [xp.astype(numbers == position, unit.dtype) for position in range(len(parameter.choices))]


def within(parameter: Parameter, numbers: Floats, limits: tuple[float, float] | None = None) -> Mask:
    """Which numbers lie in the range, give or take rounding."""
    low, high = limits or parameter.limits
    return (numbers >= low - 1e-14 * abs(low)) & (numbers <= high + 1e-14 * abs(high))


def to_values(parameter: Parameter, numbers: Floats) -> Any:
    if parameter.choices:
        alike = len({type(choice) for choice in parameter.choices}) == 1
        return np.array(parameter.choices, dtype=None if alike else object)[numbers.astype(int)]
    return numbers.astype(np.int64) if parameter.integer else numbers


def to_numbers(name: str, parameter: Parameter, values: pd.Series) -> Floats:
    """The numbers for a column of the user's values, refusing any that the parameter cannot take."""

    def refuse(bad: Mask, problem: str) -> None:
        if bad.any():
            first = values[bad].tolist()[0]
            raise InputError(f"{name} is {first!r:.60} in row {listing(list(values.index[bad]))}: {problem}")

    numbers = numbers_or_nan(parameter, values)
    if parameter.choices:
        unknown = np.isnan(numbers)
        if unknown.any():
            refuse(unknown, f"not a choice. {suggestion(str(values[unknown].iloc[0]), parameter.choices)}")
        return numbers
    refuse(~np.isfinite(numbers), "it needs a finite number.")
    if parameter.integer:
        refuse((numbers % 1 != 0) | (np.abs(numbers) > 2.0**62), "it needs a whole number.")
    if parameter.scale == "log":
        refuse(numbers <= 0, "on the log scale it needs a number above 0.")
    return numbers


def numbers_or_nan(parameter: Parameter, values: pd.Series) -> Floats:
    if not parameter.choices and values.dtype.kind in "fiu":
        return np.ascontiguousarray(values.to_numpy(float, na_value=np.nan))
    codes, distinct = pd.factorize(values)
    found = [
        position_of(value, parameter.choices) if parameter.choices else _number(value) for value in distinct
    ]
    return np.array([*found, np.nan])[codes]  # A blank has the code -1.


def position_of(value: Any, choices: tuple[Any, ...]) -> float:
    """Where a value stands among the choices, or NaN. Tables change letter case and turn "1" into 1.0."""
    for key in (lambda item: str(item).strip(), lambda item: str(item).strip().casefold(), _number):
        matches = [position for position, choice in enumerate(choices) if key(choice) == key(value)]
        if len(matches) == 1:
            return matches[0]
    return math.nan


def _number(value: Any) -> float:
    # Unlike pandas.to_numeric, float() reads all 17 digits exactly.
    try:
        return float(value)
    except TypeError, ValueError, OverflowError:
        return math.nan
