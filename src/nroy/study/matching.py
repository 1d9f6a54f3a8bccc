"""Bring the results up to date, and open them."""

import logging
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

from nroy.errors import InputError, listing
from nroy.study.confirmation import read_confirmation_ids
from nroy.study.folder import Folder
from nroy.study.inventory import WaveFiles, inventory, refuse_runs_without_design
from nroy.study.locks import locked
from nroy.study.record import Record, RunFiles, declared_in, readings_of, settings_of
from nroy.study.stamps import Stamp
from nroy.study.writing import writing
lazy from nroy import devices
lazy from nroy.labels import Runs
lazy from nroy.study.gathering import Gathering
lazy from nroy.study.targets import read_target
lazy from nroy.wave import Wave, load, match

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    partial: bool
    allow_fewer: bool
    device: str


def sole_writer(folder: Folder) -> AbstractContextManager[None]:
    busy = f"Another nroy command is writing to the study in {folder.root}. Try again when it has ended."
    return locked(folder.results / ".lock", busy)


def match_waves(folder: Folder, last: int | None, request: Request) -> Wave:
    """Match, in order, each wave that has runs and no up-to-date result. Returns the last that has one."""
    if not folder.settings.outputs:
        raise InputError("study.toml has no outputs to match. Add one, as in [outputs.temperature].")
    devices.find(request.device)
    if last is None:
        refuse_runs_without_design(folder)
    with sole_writer(folder):
        for left in folder.results.glob(".wave-*.partial"):
            left.unlink(missing_ok=True)
        return _seen_from_now(
            folder, _match_in_order(up_to(inventory(folder), last), last is not None, request)
        )


def _match_in_order(waves: list[WaveFiles], needs_all: bool, request: Request) -> Wave:
    done: WaveFiles | None = None
    for listed in waves:
        files = replace(listed, previous=done)
        if files.state == "current" and not files.has_older_format:
            done = files
            continue
        if not request.partial:
            files.refuse_if_pending()
        if files.state == "designed":
            if done is None or needs_all:
                raise InputError(f"{files.no_runs} Make them, or set runs under [waves.{files.number}].")
            logger.info("%s", files.no_runs)
            break
        if files.staleness:
            logger.info("Wave %s is stale: %s.", files.number, files.staleness)
        wave = _match(files, _load(done) if done else None, request)
        done = replace(files)  # A fresh look, which finds the new result.
        _remember(done, wave)
        logger.info("Wave %s: %s", files.number, _outcome(wave))
    assert done is not None
    return _load(done)


def open_wave(folder: Folder, number: int | None) -> Wave:
    """An up-to-date wave, seen from the parameters as they are now."""
    waves = up_to(inventory(folder), number)
    files = waves[-1] if number else next((files for files in reversed(waves) if files.record), waves[0])
    if not files.record:
        raise InputError(f"Wave {files.number} has not been matched. Once it has runs, type `nroy match`.")
    if cause := next((one for one in waves[: files.number] if one.state != "current"), None):
        reason = cause.staleness or f"the result of wave {cause.number} is absent"
        raise InputError(f"Wave {files.number} is stale: {reason}. Type `nroy match` to bring it up to date.")
    if files.has_older_format:
        logger.warning(
            "An earlier release matched wave %s. Type `nroy match` for today's safer method.", files.number
        )
    if waves[-1].state == "ready":
        logger.info("This is wave %s. Wave %s has runs, but is not matched yet.", files.number, len(waves))
    return _seen_from_now(folder, _load(files))


def _outcome(wave: Wave) -> str:
    return (
        f"{100 * wave.nroy_fraction:.3g}% of the space is NROY." if wave.status == "ok" else f"{wave.status}."
    )


def _seen_from_now(folder: Folder, wave: Wave) -> Wave:
    return wave if wave.space == folder.space else wave.within(folder.space)


def up_to(waves: list[WaveFiles], last: int | None) -> list[WaveFiles]:
    if not waves:
        raise InputError(
            "The study has no design yet. Type `nroy design --runs N`, or name your own under [waves.1]."
        )
    if last is not None and not 1 <= last <= len(waves):
        raise InputError(f"There is no wave {last}. The study's latest is wave {len(waves)}.")
    return waves[:last]


def _load(files: WaveFiles) -> Wave:
    if files.identity not in files.folder.in_memory:
        _remember(files, load(files.folder.result(files.number)))
    return files.folder.in_memory[files.identity]


def _remember(files: WaveFiles, wave: Wave) -> None:
    files.folder.in_memory.clear()
    files.folder.in_memory[files.identity] = wave


def _latest_runs(wave: Wave | None) -> dict[str, Runs]:
    batches = [earlier.batch for earlier in wave.history] if wave else []
    return {name: runs for batch in batches for name, runs in batch.runs.items() if runs.ids}


def _match(files: WaveFiles, previous: Wave | None, request: Request) -> Wave:
    folder, stage, rules = files.folder, files.stage, files.stage.rules
    # The stamps come first, so that a file which changes while it is being read leaves the result stale.
    stamps, space, design = dict(files.stamps), files.space, files.design
    if gone := [
        name for name in (files.record.space["parameters"] if files.record else ()) if name not in space.names
    ]:
        logger.warning(
            "%s is no longer a parameter, so its effect on these runs now counts as noise.", listing(gone)
        )
    targets = {name: read_target(folder, stage, name) for name in stage.outputs}
    gathering, earlier, runs = Gathering(files), _latest_runs(previous), {}
    for name, target in targets.items():
        found = gathering.runs(name, target, earlier.get(name))
        if not request.allow_fewer:
            gathering.refuse_if_fewer(name, found)
        if found:
            runs[name] = found
    options: dict[str, Any] = {
        "outputs": stage.tested,
        "cutoff": rules.cutoff,
        "allowed_failures": rules.allowed_failures,
        "device": request.device,
    }
    if previous is None:
        wave = match(space, design, runs, targets, seed=rules.seed, nested=rules.nested, **options)
    else:
        design.attrs["confirmation_ids"] = read_confirmation_ids(folder, files.number)
        wave = previous.refocus(design, runs, targets, space=space, **options)
    record = _record(files, stamps, gathering.archived)
    with writing(path := folder.result(files.number)):
        wave.save(path, alone=True, provenance=record.provenance())
    return wave


def _record(files: WaveFiles, stamps: dict[str, Stamp], archived: RunFiles) -> Record:
    """Absent files stay on record, so that their return is no change."""
    designs = list(dict.fromkeys([*(files.record.designs if files.record else ()), *files.designs]))
    absent = [*designs, *(name for runs in archived.values() for names in runs.values() for name in names)]
    return Record(
        settings=settings_of(files.stage),
        declared=declared_in(files.folder),
        space=files.space.given(),
        designs=designs,
        ids=list(files.design.index),
        run_files={pattern: runs | archived.get(pattern, {}) for pattern, runs in files.run_files.items()},
        readings=readings_of(files.stage),
        stamps={name: files.record.stamps[name] for name in absent if files.record and name not in stamps}
        | stamps,
        previous=files.previous.identity if files.previous else None,
    )
