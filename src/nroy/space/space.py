"""The parameters, their constraints, and the map between their values and the unit cube."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from array_api_compat import array_namespace

from nroy.arrays import DeviceArray, Floats, Mask
from nroy.errors import InputError, listing
from nroy.settings.base import Problem, SettingsError
from nroy.settings.parameters import Parameter
from nroy.space import axes
from nroy.space.constraints import Constraint, Numbers
from nroy.space.design import allowed_points, latin_hypercube
from nroy.space.tables import as_table, column

LARGEST_DESIGN = 1_000_000


class Space:
    """The simulator's inputs. Each is a `Parameter`, a table of its options, or a pair (min, max)."""

    __slots__ = ("_constraints", "_free", "_parameters", "_texts")

    def __init__(self, parameters: Mapping[str, Any], constraints: Iterable[str] = ()) -> None:
        self._parameters = _read_parameters(parameters)
        self._free = {name: parameter for name, parameter in self._parameters.items() if not parameter.fixed}
        if not self._free:
            raise InputError("no parameter is free to vary. Give at least one a range.")
        several = isinstance(constraints, Iterable) and not isinstance(constraints, str)
        self._texts: tuple[Any, ...] = tuple(constraints) if several else (constraints,)
        self._constraints = [Constraint.parse(text, self._parameters) for text in self._texts]

    @property
    def parameters(self) -> dict[str, Parameter]:
        return dict(self._parameters)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._parameters)

    @property
    def free(self) -> tuple[str, ...]:
        """The names of the cube's axes."""
        return tuple(self._free)

    @property
    def constraints(self) -> tuple[str, ...]:
        return self._texts

    @property
    def dimensions(self) -> int:
        return len(self._free)

    def design(self, n: int, seed: int | None = 0) -> pd.DataFrame:
        """A Latin hypercube of low discrepancy or, where constraints bite, Sobol' points that meet them."""
        if not isinstance(n, Integral) or not 1 <= n <= LARGEST_DESIGN:
            raise InputError(
                f"the number of runs must be a whole number from 1 to {LARGEST_DESIGN:,}, not {n!r}."
            )
        if seed is not None and not (isinstance(seed, Integral) and seed >= 0):
            raise InputError(f"seed must be a whole number, 0 or more, not {seed!r}.")
        rng = np.random.default_rng(seed)
        unit = latin_hypercube(int(n), self.dimensions, rng)
        if not self.allows(unit).all():
            unit = allowed_points(int(n), self.dimensions, self.allows, rng)
        return self.from_unit(unit).set_axis(pd.Index([str(run + 1) for run in range(n)], name="id"))

    def frame(self, points: Any) -> pd.DataFrame:
        """The points as a checked table in the space's order. Fixed parameters may be left out."""
        table = as_table(points, self._parameters)
        return self._values(self._read(table)).set_axis(table.index)

    def to_unit(self, points: Any) -> Floats:
        """The points on the unit cube. A value outside its range falls outside [0, 1]."""
        return self._unit(self._read(points))

    def from_unit(self, unit: Floats) -> pd.DataFrame:
        return self._values(self._numbers(unit))

    def features(self, unit: DeviceArray) -> DeviceArray:
        """Emulator inputs: integers are snapped, and each choice has a column of its own."""
        if not any(map(axes.is_discrete, self._free.values())):
            return unit
        parts = [
            axes.features(parameter, unit[:, axis]) for axis, parameter in enumerate(self._free.values())
        ]
        return array_namespace(unit).stack([feature for part in parts for feature in part], axis=1)

    def find_gaps(self, features: Floats) -> Mask:
        """Which columns of `features` could take values that no row has. A choice cannot."""
        gaps: list[bool] = []
        for parameter in self._free.values():
            if parameter.choices:
                gaps += [False] * len(parameter.choices)
            else:
                value_count = np.ptp(parameter.limits) + 1 if parameter.integer else np.inf
                gaps.append(len(np.unique(features[:, len(gaps)])) < value_count)
        return np.array(gaps)

    def allows(self, unit: Floats) -> Mask:
        """Which points of the cube meet the constraints."""
        return self._allows(self._numbers(unit) if self._constraints else {}, len(unit))

    def outside(self, points: Any) -> dict[str, Mask]:
        """For each parameter that some points take out of its range, or off its fixed value, which do."""
        return self._outside(self._read(points))

    def locate(self, points: Any) -> tuple[Floats, dict[str, Mask]]:
        """`to_unit` and `outside`, from one reading of the points."""
        numbers = self._read(points)
        return self._unit(numbers), self._outside(numbers)

    def unit_in(self, earlier: Space, unit: Floats) -> tuple[Floats, Mask]:
        """The same points in an earlier space's cube, and which of them that space covers."""
        covered = np.ones(len(unit), dtype=bool)
        if earlier == self:
            return unit, covered
        numbers, there = self._numbers(unit), {}
        for name, old in earlier._parameters.items():
            there[name] = self._carry_back(name, old, numbers, len(unit))
            inside = axes.within(old, there[name])
            there[name] = np.where(inside, there[name], old.limits[0])
            covered &= inside
        for name in self._parameters.keys() - earlier._parameters.keys():
            default = _default(name, self._parameters[name])
            covered &= axes.within(self._parameters[name], numbers[name], (default, default))
        return earlier._unit(there), covered & earlier._allows(there, len(unit))

    def complete(self, design: pd.DataFrame, earlier: Space) -> pd.DataFrame:
        """An earlier design, with the parameters added since then at their defaults."""
        if earlier == self:
            return self.frame(design)
        added = {
            name: axes.to_values(parameter, np.full(len(design), _default(name, parameter)))
            for name, parameter in self._parameters.items()
            if name not in earlier._parameters
        }
        return self.frame(pd.concat([earlier.frame(design), pd.DataFrame(added, index=design.index)], axis=1))

    def given(self) -> dict[str, Any]:
        """Plain data from which `Space(**given)` builds an equal space."""
        parameters = {
            name: parameter.model_dump(mode="json", exclude_defaults=True)
            for name, parameter in self._parameters.items()
        }
        return {"parameters": parameters, "constraints": list(self._texts)}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Space) and (self.names, self._texts, self._parameters) == (
            other.names,
            other._texts,
            other._parameters,
        )

    def __hash__(self) -> int:
        return hash((self.names, self._texts))

    def __repr__(self) -> str:
        constraints = f"; {listing(self._texts, most=3)}" if self._texts else ""
        return f"<Space of {listing(self.names)}{constraints}>"

    def _read(self, points: Any) -> Numbers:
        table = as_table(points, self._parameters)
        columns = {name: column(table, name, self.names) for name in self._parameters}
        if absent := [name for name in self._free if columns[name] is None]:
            raise InputError(
                f"the points have no column for {listing(absent)}. "
                f"Their columns are: {listing(list(table), 20)}."
            )
        return {
            name: np.full(len(table), float(parameter.limits[0]))
            if columns[name] is None
            else axes.to_numbers(name, parameter, columns[name])
            for name, parameter in self._parameters.items()
        }

    def _outside(self, numbers: Numbers) -> dict[str, Mask]:
        beyond = {
            name: ~axes.within(parameter, numbers[name]) for name, parameter in self._parameters.items()
        }
        return {name: mask for name, mask in beyond.items() if mask.any()}

    def _numbers(self, unit: Floats) -> Numbers:
        along = dict(zip(self._free, np.atleast_2d(np.asarray(unit, dtype=float)).T, strict=True))
        count = len(next(iter(along.values())))
        return {
            name: axes.from_unit(parameter, along[name])
            if name in along
            else np.full(count, float(parameter.limits[0]))
            for name, parameter in self._parameters.items()
        }

    def _unit(self, numbers: Numbers) -> Floats:
        return np.column_stack([axes.to_unit(one, numbers[name]) for name, one in self._free.items()])

    def _values(self, numbers: Numbers) -> pd.DataFrame:
        return pd.DataFrame(
            {name: axes.to_values(parameter, numbers[name]) for name, parameter in self._parameters.items()}
        )

    def _allows(self, numbers: Numbers, count: int) -> Mask:
        allowed = np.ones(count, dtype=bool)
        for constraint in self._constraints:
            allowed &= constraint.holds(numbers)
        return allowed

    def _carry_back(self, name: str, old: Parameter, numbers: Numbers, count: int) -> Floats:
        """A parameter's numbers as an earlier space counts them; NaN where it has no such value."""
        if name not in self._parameters:
            return np.full(count, _default(name, old))
        there = axes.numbers_or_nan(old, pd.Series(axes.to_values(self._parameters[name], numbers[name])))
        return np.where(there % 1 == 0, there, np.nan) if old.integer else there


def _default(name: str, parameter: Parameter) -> float:
    """The number at which runs made without this parameter are taken to have held it."""
    if parameter.fixed:
        return float(parameter.limits[0])
    if parameter.default is None:
        raise InputError(
            f"{name} is not in every wave, so it needs a default: its value in the other waves' runs."
        )
    return float(parameter.choices.index(parameter.default) if parameter.choices else parameter.default)


def _read_parameters(given: Mapping[str, Any]) -> dict[str, Parameter]:
    if not isinstance(given, Mapping):
        raise InputError(f'parameters must be a table such as {{"a": (0, 1)}}, not {given!r:.60}.')
    parameters = {}
    problems: list[Problem] = []
    for name, value in given.items():
        try:
            if not isinstance(name, str) or name != name.strip() or name in ("", "id"):
                raise InputError(
                    'a name must be text with no space at either end, and "id" is kept for runs.'
                )
            parameters[name] = Parameter.of(value)
        except SettingsError as error:
            problems += [((name, *keys), message) for keys, message in error.problems]
        except InputError as error:
            problems.append(((name,), str(error)))
    if problems:
        raise SettingsError(problems)
    return parameters
