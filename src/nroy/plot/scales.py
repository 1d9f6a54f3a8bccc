"""A stretch of one parameter's range, on the unit cube but labelled in the user's units."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.ticker import MaxNLocator

from nroy.arrays import Floats
from nroy.errors import InputError, suggestion
from nroy.plot.numbers import value_text
from nroy.settings.parameters import Parameter
from nroy.space import axes

if TYPE_CHECKING:
    from nroy.wave import Wave

_MOST_LEVELS = 24
_NARROW = 0.25


@dataclass(frozen=True)
class Scale:
    name: str
    parameter: Parameter
    column: int
    """The parameter's axis of the cube."""
    low: float = 0.0
    high: float = 1.0

    @property
    def is_zoomed(self) -> bool:
        return (self.low, self.high) != (0, 1)

    @property
    def levels(self) -> Floats | None:
        """The whole numbers, or positions of choices, where they are few enough to have a bin each."""
        first, last = self.parameter.limits
        return (
            np.arange(first, last + 1.0)
            if axes.is_discrete(self.parameter) and last - first < _MOST_LEVELS
            else None
        )

    @property
    def default(self) -> float | None:
        """On the cube."""
        if (value := self.parameter.default) is None:
            return None
        choices = self.parameter.choices
        return float(self.unit([choices.index(value) if choices else value])[0])

    def around(self, along: Floats) -> Scale:
        """Zoomed in on these places on its axis, if they fill little of it."""
        if self.levels is not None or not len(along) or not 0 < (span := np.ptp(along)) < _NARROW:
            return self
        return Scale(
            self.name,
            self.parameter,
            self.column,
            max(float(along.min() - span / 3), 0),
            min(float(along.max() + span / 3), 1),
        )

    def unit(self, numbers: Iterable[float]) -> Floats:
        return axes.to_unit(self.parameter, np.array(list(numbers), dtype=float))

    def place(self, unit: Floats | float) -> Floats:
        """From 0 to 1 along the stretch."""
        return (np.asarray(unit) - self.low) / (self.high - self.low)

    def edges(self, bins: int) -> Floats:
        if (levels := self.levels) is not None:
            return np.clip(self.unit([*(levels - 0.5), levels[-1] + 0.5]), 0, 1)
        return np.linspace(self.low, self.high, bins + 1)

    def ticks(self, most: int) -> dict[float, str]:
        """Round values by their positions on the cube."""
        if self.parameter.choices:
            return dict(
                zip(
                    self.unit(range(len(self.parameter.choices))),
                    map(str, self.parameter.choices),
                    strict=False,
                )
            )
        low, high = axes.from_unit(self.parameter, np.array([self.low, self.high]))
        if self.parameter.scale == "log" and high > 100 * low:
            numbers = np.power(10.0, MaxNLocator(most, integer=True).tick_values(*np.log10([low, high])))
        else:
            numbers = np.array(
                MaxNLocator(most, steps=[1, 2, 5, 10], integer=self.parameter.integer).tick_values(low, high)
            )
        numbers = numbers[axes.within(self.parameter, numbers, (low, high))]
        return {
            place: value_text(self.parameter, number, high - low)
            for place, number in zip(self.unit(numbers), numbers, strict=True)
        }


def chosen_scales(wave: Wave, names: Iterable[str] | None, most: int | None = None) -> list[Scale]:
    """The named parameters or, by default, the `most` that NROY narrows most, in the space's order."""
    space = wave.space
    if names is None:
        narrowest = (
            wave.narrowing()["nroy_width"].sort_values(kind="stable").index[:most] if most else space.free
        )
        names = [name for name in space.free if name in narrowest]
    names = [names] if isinstance(names, str) else list(dict.fromkeys(names))
    for name in names:
        if name not in space.free:
            raise InputError(f"No parameter {name!r} is free to vary. {suggestion(str(name), space.free)}")
    if not names:
        raise InputError("Name at least one parameter.")
    return [Scale(name, space.parameters[name], space.free.index(name)) for name in names]
