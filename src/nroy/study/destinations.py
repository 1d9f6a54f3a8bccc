"""Keep a command's --out away from the files that a study is made of."""

import re
from collections.abc import Iterator
from pathlib import Path

from nroy.errors import InputError
from nroy.study.folder import SETTINGS_FILE, Folder
from nroy.study.record import sources_in
lazy from nroy.readers import run_files


def check_destination(folder: Folder, path: Path) -> None:
    if (path.exists() and not path.is_file()) or path.parent == Path("/dev"):
        raise InputError(f"{path} is a folder or a device. Name a file to write.")
    target = path.resolve()
    if any(target == own.resolve() for own in _named_files(folder)) or _is_run_or_result(folder, target):
        raise InputError(f"{path} belongs to the study, and is never overwritten. Write to another file.")


def _named_files(folder: Folder) -> Iterator[Path]:
    settings = folder.settings
    others = [SETTINGS_FILE, settings.parameters]
    if simulator := settings.simulator:
        others += [simulator.template or SETTINGS_FILE, *(simulator.command or ())]
    yield from (folder.path(name) for name in others if isinstance(name, str))
    for wave in {*folder.waves(), *settings.waves, 1}:
        yield from (folder.design(wave), *folder.designs(wave))
        yield from map(folder.path, sources_in(settings.stage(wave).outputs))


def _is_run_or_result(folder: Folder, target: Path) -> bool:
    if target.parent == folder.results.resolve() and re.fullmatch(r"wave-\d+\.nc", target.name):
        return True
    if not target.exists():
        return False
    patterns = {pattern for wave in {*folder.waves(), 1} for pattern in folder.settings.runs_of(wave)}
    runs = (
        path for pattern in patterns for paths in run_files(folder.root, pattern).values() for path in paths
    )
    return any(target.is_relative_to(path.resolve()) for path in runs)
