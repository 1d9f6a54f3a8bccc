"""A wave's design, from its files or, where they are gone, from its result."""

from collections.abc import Callable

lazy import pandas as pd

from nroy.errors import InputError, listing
from nroy.labels.ids import as_ids
from nroy.readers import read_design, read_ids
lazy from nroy.store.reading import read_batch
lazy from nroy.study.inventory import WaveFiles


def read_rows(wave: WaveFiles) -> pd.DataFrame:
    """It has no column for a parameter that was added later."""
    parts = [_read(read_design, wave, name) for name in wave.designs]
    if wave.record and set(wave.record.designs) - set(wave.designs):
        parts.insert(0, _stored(wave, [run for part in parts for run in part.index]))
    if len(parts) == 1:
        return parts[0]
    if any("row_numbers" in part.attrs for part in parts):
        raise InputError(f"{listing(wave.designs)} make one design, so each needs a column of run ids.")
    names = [name for name in wave.folder.parameters if any(name in part for part in parts)]
    design = pd.concat([_completed(wave, part, names) for part in parts])
    as_ids(design.index, listing(wave.designs))
    return design


def ids_of(wave: WaveFiles) -> list[str]:
    if len(wave.designs) == 1 and not wave.record:
        return _read(read_ids, wave, wave.designs[0])
    return list(wave.design.index)


def next_id(wave: WaveFiles | None) -> int:
    """The number after the highest that this wave or an earlier one has used as an id."""
    highest = 0
    while wave:
        highest = max([highest, *(int(run) for run in wave.ids if run.isdecimal() and len(run) < 19)])
        wave = wave.previous
    return highest + 1


def _read[Result](read: Callable[..., Result], wave: WaveFiles, name: str) -> Result:
    # The files that `design --add` writes have the usual id column.
    column = wave.stage.id if name == wave.folder.name(wave.folder.design(wave.number)) else None
    return read(wave.folder.path(name), wave.folder.parameters, column, next_id(wave.previous))


def _stored(wave: WaveFiles, present: list[str]) -> pd.DataFrame:
    design = read_batch(wave.folder.result(wave.number)).design
    return design.loc[~design.index.isin(present), design.columns.intersection(list(wave.folder.parameters))]


def _completed(wave: WaveFiles, part: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    defaults = {name: wave.folder.parameters[name].default for name in names if name not in part}
    if lacking := [name for name, default in defaults.items() if default is None]:
        raise InputError(f"Only some of {listing(wave.designs)} have {lacking[0]}, so it needs a default.")
    return part.assign(**defaults)[names]
