"""Write the next wave's design, or more rows for the latest."""

import logging
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nroy.errors import InputError
from nroy.inference.region import check_count
from nroy.readers import read_points
from nroy.settings.study import LAST_WAVE
from nroy.space import Space
from nroy.space.spreading import spread_out
from nroy.study.confirmation import read_confirmation_ids, write_confirmation_ids
from nroy.study.designs import next_id
from nroy.study.folder import Folder
from nroy.study.inventory import WaveFiles, inventory, refuse_runs_without_design
from nroy.study.matching import open_wave, sole_writer
from nroy.study.writing import write_table
from nroy.wave.designing import MOST_RUNS

logger = logging.getLogger(__name__)

_POOL = 1000


@dataclass(frozen=True)
class Request:
    runs: int
    method: str
    candidates: Any
    seed: int | None


def write_design(
    folder: Folder, request: Request, wave: int | None, *, add: bool, partial: bool
) -> pd.DataFrame:
    """The new rows. Their `attrs` give the wave and the file."""
    check_count(request.runs, "runs", MOST_RUNS)
    with sole_writer(folder):
        waves = inventory(folder)
        number = _number(waves, wave, add)
        refuse_runs_without_design(folder)  # A new design would claim them for its own rows.
        if not add and waves:
            _check_finished(waves[-1], partial)
        own = waves[-1] if add else None
        taken = own and _rows_to_add_to(own)
        rows = _rows(folder, number, request, taken)
        first = next_id(waves[-1] if waves else None)
        rows = rows.set_axis(pd.Index([str(first + row) for row in range(len(rows))], name="id"))
        path = _unused(own) if own else folder.design(number)
        earlier_ids = read_confirmation_ids(folder, number) if add else []
        write_confirmation_ids(
            folder, number, [*earlier_ids, *(rows.index if request.method == "posterior" else ())]
        )
        write_table(rows.rename_axis("id" if own else folder.settings.stage(number).id or "id"), path)
    rows.attrs = {"wave": number, "file": str(path)}
    return rows


def _number(waves: list[WaveFiles], asked: int | None, add: bool) -> int:
    if add and not waves:
        raise InputError("There is no design to add to. Leave out --add.")
    number = len(waves) + (not add)
    if asked not in (None, number):
        raise InputError(
            f"The design of wave {asked} cannot be written: a design is never replaced, the next one is wave "
            f"{len(waves) + 1}'s, and --add extends the latest only."
        )
    if number > LAST_WAVE:
        raise InputError(f"A study has at most {LAST_WAVE} waves.")
    return number


def _check_finished(latest: WaveFiles, partial: bool) -> None:
    if not partial:
        latest.refuse_if_pending()
    if not latest.record:
        step = "Type `nroy match`" if latest.state == "ready" else "Run it and type `nroy match`"
        raise InputError(
            f"Wave {latest.number} has a design ({latest.designs[0]}) but no result, and a design is never "
            f"replaced. {step}, or give it more runs with --add."
            + " If none of it has been run, you may delete it and design again."
            * (latest.state != "ready")
        )


def _rows_to_add_to(wave: WaveFiles) -> pd.DataFrame:
    if "row_numbers" in wave.design.attrs:
        raise InputError(f"{wave.designs[0]} needs a column of run ids before rows can be added to it.")
    return wave.folder.space.complete(wave.design, wave.space)


def _unused(wave: WaveFiles) -> Path:
    used = {*wave.designs, *(wave.record.designs if wave.record else ())}
    paths = (wave.folder.design(wave.number, added) for added in count(1))
    return next(path for path in paths if wave.folder.name(path) not in used)


def _rows(folder: Folder, number: int, request: Request, taken: pd.DataFrame | None) -> pd.DataFrame:
    candidates, seed = request.candidates, request.seed
    if isinstance(candidates, str | Path):
        candidates = read_points(Path(candidates), folder.parameters)
    if seed is None and taken is not None:
        seed = folder.settings.seed + len(taken)
    if number == 1:
        if request.method not in ("auto", "uniform"):
            raise InputError(
                f"Nothing is matched before wave 1, so method {request.method!r} does not apply."
            )
        return _first_rows(
            folder.space, request.runs, folder.settings.seed if seed is None else seed, candidates, taken
        )
    wave = open_wave(folder, number - 1)
    rows = wave.design(request.runs, seed, method=request.method, candidates=candidates, pending=taken)
    if rows.empty:
        advice = (
            "`nroy tolerance` shows what would leave more" if candidates is None else "Give other candidates"
        )
        raise InputError(f"No design was written, as wave {number - 1} leaves no point to choose. {advice}.")
    return rows[list(folder.space.names)]


def _first_rows(
    space: Space, runs: int, seed: int, candidates: Any, taken: pd.DataFrame | None
) -> pd.DataFrame:
    if candidates is None and taken is None:
        return space.design(runs, seed)
    pool = space.design(max(_POOL, 3 * runs), seed) if candidates is None else space.frame(candidates)
    beyond = np.logical_or.reduce([np.zeros(len(pool), dtype=bool), *space.outside(pool).values()])
    pool = pool[~beyond & space.allows(space.to_unit(pool))].sample(
        frac=1, random_state=np.random.default_rng(seed)
    )
    made = space.features(space.to_unit(pool.iloc[:0] if taken is None else taken))
    rows = pool.iloc[spread_out(space.features(space.to_unit(pool)), runs, made)]
    if rows.empty:
        raise InputError("No design was written, as no new point lies within the ranges and constraints.")
    if len(rows) < runs:
        logger.warning(
            f"Only {len(rows):,} new points lie within the ranges and constraints, of {runs:,} wanted."
        )
    return rows
