"""The ranges that a wave speaks for. An edit of [parameters] cannot stretch it to values it never ran."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

import pandas as pd

from nroy.errors import InputError, listing
from nroy.settings.parameters import Parameter
from nroy.space import Space
lazy from nroy.readers import read_design
lazy from nroy.study.inventory import WaveFiles


def space_of(wave: WaveFiles) -> Space:
    """A matched wave keeps its ranges and constraints, unless its own design lies beyond them."""
    now, design = wave.folder.space, wave.design
    then = Space(**wave.record.space) if wave.record else now
    before, parameters = then.parameters, {}
    for name, parameter in now.parameters.items():
        if name in design:
            parameters[name] = _parameter(parameter, before.get(name, parameter), design[name])
        elif parameter.fixed:
            parameters[name] = parameter
        elif name in before and before[name].fixed:
            parameters[name] = before[name]
        else:
            _check_added_later(wave, name, is_new=name not in before)
    kept = [text for text in then.constraints if text in now.constraints or _met(parameters, text, design)]
    return _constrained(parameters, kept)


def _check_added_later(wave: WaveFiles, name: str, is_new: bool) -> None:
    """Without a sign that the parameter came later, its absence is more likely a misspelt column."""
    folder = wave.folder
    later = (path for number in folder.waves()[wave.number :] for path in folder.designs(number))
    where = f"{listing(wave.designs) or f'The design of wave {wave.number}'} has no column for {name}"
    if not is_new and not any(name in read_design(path, folder.parameters) for path in later):
        raise InputError(f"{where}. Add one, with the values that those runs used.")
    if folder.parameters[name].default is None:
        raise InputError(f"{where}, so {name} needs a default in study.toml: the value that those runs used.")


def fits_alike(one: Space, other: Space) -> bool:
    """Whether they give the same emulators. Priors serve calibration only."""
    return set(one.constraints) == set(other.constraints) and _without_priors(one) == _without_priors(other)


def _without_priors(space: Space) -> list[tuple[str, dict[str, object]]]:
    return [(name, parameter.model_dump(exclude={"prior"})) for name, parameter in space.parameters.items()]


def _parameter(now: Parameter, then: Parameter, values: pd.Series) -> Parameter:
    changes: dict[str, Any]
    if now == then:
        return now
    if now.choices and then.choices:
        choices = [*then.choices, *(new for new in now.choices if new in set(values) - set(then.choices))]
        changes = {"choices": choices, "default": now.default if now.default in choices else then.default}
    elif now.choices or then.choices:
        return now
    else:
        low, high = then.limits
        low = min(low, now.limits[0]) if values.min() < low else low
        high = max(high, now.limits[1]) if values.max() > high else high
        inside = now.default is None or low <= now.default <= high
        changes = {"min": low, "max": high, "default": now.default if inside else then.default}
    try:
        return now.replace(**changes)
    except InputError:  # The new scale cannot hold the old range.
        return then


def _met(parameters: dict[str, Parameter], constraint: str, design: pd.DataFrame) -> bool:
    space = _constrained(parameters, [constraint])
    return bool(space.allows(space.to_unit(design).clip(0, 1)).all())


def _constrained(parameters: dict[str, Parameter], constraints: Collection[str]) -> Space:
    usable = []
    for text in constraints:
        with suppress(InputError):
            Space(parameters, [text])
            usable.append(text)
    return Space(parameters, usable)
