"""From runs as they come to a matrix: join, find the failed ones, share one mask, average."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nroy.arrays import Indices, Mask
from nroy.errors import InputError, listing
from nroy.labels.average import Averaging
from nroy.labels.axes import preview
from nroy.labels.failures import MOST_BLANK, gap, lost_steps
from nroy.labels.grid import Grid
from nroy.labels.ids import RowNumbers, join
from nroy.labels.observed import observed_values
from nroy.labels.order import natural
from nroy.labels.reading import Loader, Reading
from nroy.labels.runs import Runs
from nroy.labels.sources import RunSource, as_source
from nroy.settings.observation import Observation


def prepare_runs(
    name: str, data: Any, design_ids: Sequence[str], observation: Observation, earlier: Runs | None = None
) -> Runs:
    """One wave's runs of one output. `earlier` is that output in the wave before, whose grid they take."""
    if earlier is not None and not earlier.cells.size:
        earlier = None
    if isinstance(data, Runs):
        return data.on(earlier.grid, f"the new runs of {name}") if earlier and data.ids else data
    source = as_source(data, name, observation, observed_values(observation))
    loader = Loader(name, source, _join(design_ids, source, name), observation, earlier)
    missing = tuple(run for run in design_ids if run not in loader.joined)
    reading, failed = loader.read()
    if reading is None:
        return Runs(Grid.of(0.0), (), np.empty(0, dtype=int), np.empty((0, 0)), failed, missing)
    shared, notes = _share_mask(name, reading, earlier, failed)
    masks = {run: mask for mask, runs in reading.masks.items() for run in runs}
    support = None
    if reading.averaging:
        support = reading.allowed if reading.is_fixed else shared & reading.allowed
        cells = _averaged_cells(loader, reading, reading.averaging, support, failed)
    else:
        cells = np.flatnonzero(shared)
    ids = tuple(run for run in loader.joined if run not in failed)
    return Runs(
        reading.grid,
        ids,
        cells,
        reading.rows.matrix(
            ids, len(cells), lambda run: cells if reading.averaging else shared[reading.unpack(masks[run])]
        ),
        {run: failed[run] for run in loader.joined if run in failed},
        missing,
        (*_unjoined(loader), *notes, *_unobserved_steps(name, reading, shared)),
        observation.preparation(),
        reading.fine if reading.averaging else None,
        support,
    )


def _join(design_ids: Sequence[str], source: RunSource, name: str) -> dict[str, int]:
    what = source.origins[0] if source.origins else name
    if source.could_have_ids and source.ids is None and not isinstance(design_ids, RowNumbers):
        raise InputError(
            f"{what} has no run ids, but the design has. Give it a column or coordinate called id, "
            "since runs are never joined to ids by their order."
        )
    if source.has_row_numbers and list(design_ids) != sorted(design_ids, key=natural):
        raise InputError(
            f"{what} have only row numbers, and the design's ids ({listing(design_ids, 3)}) are out of "
            "order, so it is unclear which run is which. Index the runs by id or, if they follow the "
            "design's rows, pass them as an array."
        )
    return join(design_ids, source.ids, len(source.origins), what)


def _unjoined(loader: Loader) -> list[str]:
    used = set(loader.joined.values())
    spare = [run for position, run in enumerate(loader.source.ids or ()) if position not in used]
    return (
        [f"{loader.name}: the design has no row for run {listing(spare)}, so it is not used."]
        if spare
        else []
    )


def _share_mask(
    name: str, reading: Reading, earlier: Runs | None, failed: dict[str, str]
) -> tuple[Mask, list[str]]:
    """The cells that all sound runs have, and a note of those lost. Runs with large gaps join `failed`."""
    usual = _usual_cells(reading, earlier)
    shared, gapped = usual.copy(), []
    for mask, runs in reading.masks.items():
        if not (blank := usual & ~reading.unpack(mask)).any():
            continue
        if reason := gap(name, reading.fine, blank, usual):
            failed |= dict.fromkeys(runs, reason)
        else:
            shared &= ~blank
            gapped += runs
    notes = _fuller_runs(name, reading, int(usual.sum()), failed)
    if gapped:
        lost = np.flatnonzero(usual & ~shared)
        notes.append(
            f"{name}: {len(lost):,} {'cell is' if len(lost) == 1 else 'cells are'} left out, being "
            f"blank in run {listing(gapped)}: {reading.fine.listing(lost)}."
        )
    return shared, notes


def _fuller_runs(name: str, reading: Reading, usual: int, failed: dict[str, str]) -> list[str]:
    """When most runs stop early, it is the finished ones that stand out."""
    if reading.is_fixed:
        return []
    fuller = [
        run for run, count in reading.counts.items() if count > (1 + MOST_BLANK) * usual and run not in failed
    ]
    if not fuller:
        return []
    return [
        f"{name}: only the {usual:,} cells that most runs have are used, though run {listing(fuller)} "
        f"has up to {max(reading.counts[run] for run in fuller):,}. If the others stopped early, finish them."
    ]


def _unobserved_steps(name: str, reading: Reading, shared: Mask) -> list[str]:
    if reading.is_fixed or not len(steps := lost_steps(reading.fine, shared & ~reading.allowed, shared)):
        return []
    return [f"{name}: {len(steps):,} time steps are left out, being unobserved: {preview(steps)}."]


def _usual_cells(reading: Reading, earlier: Runs | None) -> Mask:
    """The cells that most runs have, counting those of the wave before."""
    votes, voters = np.zeros(reading.fine.size, dtype=np.int32), 0
    for mask, runs in reading.masks.items():
        votes += reading.unpack(mask) * np.int32(len(runs))
        voters += len(runs)
    if earlier is not None:
        weight = max(len(earlier.ids), 1)
        votes[reading.allowed if reading.is_fixed else earlier.cells] += weight
        voters += weight
    return 2 * votes >= max(voters, 1)


def _averaged_cells(
    loader: Loader, reading: Reading, averaging: Averaging, support: Mask, failed: dict[str, str]
) -> Indices:
    """Put every run's average on the same support, and find the averaged cells that all runs have."""
    if not reading.is_fixed:
        wider = [
            runs
            for mask, runs in reading.masks.items()
            if (reading.unpack(mask) & reading.allowed != support).any()
        ]
        for run, values in loader.again(
            [run for runs in wider for run in runs if run not in failed], reading.fine
        ):
            reading.rows[run] = averaging.mean(values, support)
    expected = np.isfinite(averaging.mean(np.zeros(reading.fine.size), support))
    kept = expected.copy()
    for run in [run for run in loader.joined if run not in failed]:
        blank = np.isnan(reading.rows[run])
        if (expected & blank).sum() > MOST_BLANK * expected.sum():
            failed[run] = f"{loader.name} is blank in cells that the earlier waves' means take in"
        else:
            kept &= ~blank
    return np.flatnonzero(kept)
