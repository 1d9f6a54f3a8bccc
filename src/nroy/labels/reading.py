"""One pass over a wave's runs, which puts them all on one grid."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nroy import progress
from nroy.arrays import Floats, Indices, Mask
from nroy.errors import InputError
from nroy.labels import axes, observed
from nroy.labels.align import OtherShape, locate
from nroy.labels.average import averages, averaging
from nroy.labels.failures import fault
from nroy.labels.grid import Grid, take
from nroy.labels.limits import check_size
from nroy.labels.runs import Runs
from nroy.labels.sources import Loaded, RunSource
from nroy.labels.spill import Rows
from nroy.labels.units import conversion, units_of
from nroy.settings.observation import Observation

# A few grids are enough to find the usual one, and comparing with all would take quadratic time.
_MOST_GRIDS = 20


class Reading:
    """Runs on one fine grid. Each is kept as a packed mask and its values, averaged if that is asked."""

    def __init__(self, fine: Grid, name: str, observation: Observation, earlier: Runs | None) -> None:
        self.fine = fine
        self.averaging = averaging(fine, observation, name) if averages(observation) else None
        self.grid = self.averaging.grid if self.averaging else fine
        self.rows = Rows()
        self.masks: dict[bytes, list[str]] = {}
        """The runs that have each set of cells."""
        self._cells: dict[bytes, Indices] = {}
        self.counts: dict[str, int] = {}
        """How many values each run came with, on its own grid."""
        self.is_fixed = earlier is not None and earlier.support is not None
        self.allowed: Mask = np.ones(fine.size, dtype=bool)
        """The cells that an average may draw on. After the first wave they are fixed."""
        if earlier is not None and earlier.support is not None:
            self.allowed = earlier.support
        elif self.averaging:
            for values in observed.observed_arrays(observation):
                self.allowed &= observed.coverage(values, fine, self.grid, observation, name)

    def add(self, run: str, values: Floats) -> None:
        present = ~np.isnan(values)
        self.counts.setdefault(run, int(np.count_nonzero(present)))
        self.masks.setdefault(mask := np.packbits(present).tobytes(), []).append(run)
        if self.averaging is None:
            # Runs mostly share a mask, and positions select several times faster than it does.
            self._cells = {mask: self._cells[mask] if mask in self._cells else np.flatnonzero(present)}
            self.rows[run] = values.take(self._cells[mask], mode="clip")
        else:
            self.rows[run] = self.averaging.mean(
                values, self.allowed if self.is_fixed else self.allowed & present
            )

    def unpack(self, mask: bytes) -> Mask:
        return np.unpackbits(np.frombuffer(mask, np.uint8), count=self.fine.size).view(bool)


@dataclass(frozen=True)
class Loader:
    name: str
    source: RunSource
    joined: dict[str, int]
    """Each run's position in the source."""
    observation: Observation
    earlier: Runs | None

    def read(self) -> tuple[Reading | None, dict[str, str]]:
        """The runs on the earlier waves' grid, or on the one that most came on, and those that failed."""
        if self.earlier is not None:
            return self._read_onto(self.earlier.fine or self.earlier.grid)
        reading, failed, counts = None, dict[str, str](), dict[Grid, int]()
        for run, loaded in self._sound(list(self.joined), failed):
            grid = next((known for known in counts if known.same_as(loaded[0])), loaded[0])
            if grid in counts or len(counts) < _MOST_GRIDS:
                counts[grid] = counts.get(grid, 0) + 1
            reading = reading or self._start(grid)
            if len(counts) == 1:
                self._add(reading, run, loaded[1], failed)
        if len(counts) > 1:
            return self._read_onto(max(counts, key=lambda grid: (counts[grid], grid.size)))
        return reading, failed

    def again(self, runs: Sequence[str], fine: Grid) -> Iterator[tuple[str, Floats]]:
        for run, loaded in self._load(runs):
            if isinstance(loaded, str):
                raise InputError(f"run {run} changed while it was being read: {loaded}")
            yield run, self._onto(fine, *loaded, run)

    def _start(self, fine: Grid) -> Reading:
        reading = Reading(fine, self.name, self.observation, self.earlier)
        check_size(f"the runs of {self.name}", reading.grid.size, len(self.joined))
        return reading

    def _read_onto(self, fine: Grid) -> tuple[Reading, dict[str, str]]:
        reading, failed, misfits = self._start(fine), dict[str, str](), []
        for run, (grid, values) in self._sound(list(self.joined), failed):
            reading.counts[run] = int(np.count_nonzero(~np.isnan(values)))
            try:
                self._add(reading, run, self._onto(fine, grid, values, run), failed)
            except OtherShape:
                shapes = axes.describe_dims(grid.template), axes.describe_dims(fine.template)
                failed[run] = "{} is {}, where the other runs are {}".format(self.name, *shapes)
                misfits.append(run)
        if len(misfits) > 1 and not reading.masks:
            raise InputError(
                f"In {self._origin(misfits[0])}, {failed[misfits[0]]}. Give all waves the same cells."
            )
        return reading, failed

    def _add(self, reading: Reading, run: str, values: Floats, failed: dict[str, str]) -> None:
        valid = self.observation.valid
        if reason := valid and fault(self.name, reading.fine, values, valid):
            failed[run] = reason
        else:
            reading.add(run, values)

    def _sound(
        self, runs: Sequence[str], failed: dict[str, str]
    ) -> Iterator[tuple[str, tuple[Grid, Floats]]]:
        """The runs that can be read and have finite values. The rest are added to `failed`."""
        for run, loaded in self._load(runs):
            if isinstance(loaded, str):
                failed[run] = loaded
            elif reason := fault(self.name, *loaded, None):
                failed[run] = reason
            else:
                yield run, loaded

    def _load(self, runs: Sequence[str]) -> Iterator[tuple[str, Loaded]]:
        if not runs:
            return
        with progress.task(f"Reading {self.name}", len(runs)) as advance:
            for run, loaded in zip(runs, self.source.load([self.joined[run] for run in runs]), strict=True):
                yield run, loaded if isinstance(loaded, str) else (loaded[0], loaded[1].ravel())
                advance(1)

    def _origin(self, run: str) -> str:
        return f"run {run} in {self.source.origins[self.joined[run]]}"

    def _onto(self, fine: Grid, grid: Grid, values: Floats, run: str) -> Floats:
        if fine.same_as(grid):
            return values
        what = self._origin(run)
        if axes.time_dim(fine.template) is not None and axes.time_dim(grid.template) is None:
            raise OtherShape(what)
        scale, offset = conversion(units_of(grid.template), units_of(fine.template), what)
        return take(values, locate(fine.template, grid.template, what)) * scale + offset
