"""The runs of one output, from a file or several for each run, or from files that stack them."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched, chain, groupby
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from nroy import parallel
from nroy.arrays import Floats
from nroy.errors import InputError
from nroy.labels.average import averages
from nroy.labels.fields import floats, labelled
from nroy.labels.grid import Grid
from nroy.labels.ids import as_ids
from nroy.labels.limits import TooLarge, check_size
from nroy.labels.observed import observed_values
from nroy.labels.select import NothingSelected
from nroy.labels.sources import Loaded, RunSource, label_like, one_run, stacked
from nroy.readers import stacks
from nroy.readers.arrays import is_table, opened, read_table
from nroy.readers.netcdf import Unreadable, is_gridded, reading
from nroy.readers.parts import join_parts
from nroy.readers.paths import RunFiles
from nroy.readers.request import NoVariable, Request
from nroy.readers.shelf import Shelf
from nroy.settings.observation import Observation
from nroy.settings.selection import Selection

_BYTES_IN_FLIGHT = 1 << 29
_VALUES_IN_A_PIECE = 1 << 23


def read_runs(
    files: RunFiles,
    variable: str,
    output: Observation,
    *,
    parameters: Collection[str] = (),
    id: str | None = None,
    outputs: Collection[str] = (),
    shelf: Shelf | None = None,
) -> RunSource:
    """A way to load each run's selected values. Nothing is read until they are asked for, but tables.

    `outputs` are the variables of all the study's outputs, which should share one `shelf`.
    """
    request = Request(
        (variable,), outputs=tuple(outputs), parameters=tuple(parameters), id=id, extents=averages(output)
    )
    if shelf and len(outputs) > 1:
        request = replace(request, shelf=shelf)
    reader = _Reader(request, Selection(select=output.select), observed_values(output))
    if None in files:
        return _end_to_end([reader.stack(path) for path in files[None]])
    paths = list(files.values())
    check_size(variable, 1, runs=len(paths))
    origins = [str(own[0]) for own in paths]
    ids = as_ids(files, f"the names of the run files, such as {origins[0]}") if files else ()
    return RunSource(ids, origins, lambda positions: _each(reader, [paths[at] for at in positions]))


@dataclass(frozen=True)
class _Reader:
    request: Request
    selection: Selection
    observed: Any

    def run(self, paths: Sequence[Path]) -> Loaded:
        """One run, or why it cannot be read."""
        request = replace(self.request, generic=len(paths) == 1 and is_table(paths[0]))
        with ExitStack() as files:
            parts, lacking = {}, ""
            try:
                for path in paths:
                    try:
                        parts[path] = self._labelled(files.enter_context(opened(path, request)), path)
                    except NoVariable as error:
                        lacking = lacking or str(error)
                if not parts:
                    return lacking
                field = join_parts(parts)
            except TooLarge:
                raise
            except InputError as error:
                return str(error)
            try:
                with reading(paths[0]):
                    return one_run(field, self.selection, str(paths[0]))
            except (Unreadable, NothingSelected) as error:
                return str(error)

    def lone_run(self, paths: Sequence[Path]) -> list[Loaded]:
        return [self.run(paths)]

    def _labelled(self, values: Any, path: Path) -> xr.DataArray:
        if (field := labelled(values, str(path))) is not None:
            return field
        check_size(str(path), values.size)
        return label_like(floats(values, str(path))[np.newaxis], self.observed, str(path))

    def stack(self, path: Path) -> RunSource:
        if is_table(path):
            runs, faults = stacks.stack(read_table(path, self.request), self.request)
            source = self._stacked(runs, path)
            return replace(source, load=partial(_load_stacked, source, path, faults))
        # The file is opened again when it is read.
        with opened(path, self.request) as runs:
            source = self._stacked(runs, path)
        # Other formats are in memory by now, as are the variables that a pattern joins.
        is_on_disk, size = is_gridded(path) and "variable" not in getattr(runs, "dims", ()), runs.size

        def load(positions: Sequence[int]) -> Iterator[Loaded]:
            if not ((mapper := parallel.cluster()) and is_on_disk and size > _VALUES_IN_A_PIECE):
                return _load_stacked(source, path, {}, positions)
            step = max(1, _VALUES_IN_A_PIECE * len(source.origins) // size)
            pieces = list(batched(positions, step, strict=False))
            return _elsewhere(mapper, partial(self._piece, path.absolute()), pieces)

        return replace(source, load=load)

    def _piece(self, path: Path, positions: Sequence[int]) -> list[Loaded]:
        with opened(path, self.request) as runs:
            return list(_load_stacked(self._stacked(runs, path), path, {}, positions))

    def _stacked(self, runs: Any, path: Path) -> RunSource:
        labels = isinstance(runs, xr.DataArray)
        if not labels and runs.ndim == 2 and 1 < len(runs) == np.size(self.observed) != runs.shape[1]:
            runs = runs.T  # A column for each run.
        runs = runs if labels else label_like(runs, self.observed, str(path))
        return replace(stacked(runs, self.selection, str(path), self.request.id), could_have_ids=labels)


def _load_stacked(
    source: RunSource, path: Path, faults: dict[int, str], positions: Sequence[int]
) -> Iterator[Loaded]:
    runs = source.load(positions)
    for position in positions:
        with reading(path):
            run = next(runs)
        yield faults.get(position, run)


def _each(reader: _Reader, runs: list[tuple[Path, ...]]) -> Iterator[Loaded]:
    if (mapper := parallel.cluster()) is None:
        return map(reader.run, runs)
    return _elsewhere(mapper, reader.lone_run, [tuple(map(Path.absolute, paths)) for paths in runs])


def _elsewhere[Piece](
    mapper: parallel.Cluster, read: Callable[[Piece], list[Loaded]], pieces: list[Piece]
) -> Iterator[Loaded]:
    """Reads on the cluster, as many pieces at a time as fit in memory."""
    start, step = 0, 8
    while batch := pieces[start : start + step]:
        loaded = list(mapper(read, batch))
        largest = max(sum(_bytes(*run) for run in runs if not isinstance(run, str)) for runs in loaded)
        start, step = start + step, max(1, _BYTES_IN_FLIGHT // largest) if largest else step
        yield from chain.from_iterable(loaded)


def _bytes(grid: Grid, values: Floats) -> int:
    return values.nbytes + sum(labels.nbytes for labels in grid.template.coords.variables.values())


def _end_to_end(sources: Sequence[RunSource]) -> RunSource:
    if len(sources) == 1:
        return sources[0]
    if unnamed := [source.origins[0] for source in sources if source.ids is None]:
        raise InputError(f"{unnamed[0]} holds no run ids. Mark where its name has one, as in out_{{run}}.nc.")
    ids = as_ids(
        (run for source in sources for run in source.ids or ()), f"{sources[0].origins[0]} and the like"
    )
    places = [(source, at) for source in sources for at in range(len(source.origins))]

    def load(positions: Sequence[int]) -> Iterator[Loaded]:
        for _, group in groupby((places[at] for at in positions), key=lambda place: id(place[0])):
            own = list(group)
            yield from own[0][0].load([at for _, at in own])

    return RunSource(ids, [source.origins[at] for source, at in places], load)
