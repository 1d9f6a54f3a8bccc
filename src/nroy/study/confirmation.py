"""The record of which rows of a design are confirmation runs. A design's own table has no column for it."""

from collections.abc import Sequence
from pathlib import Path

from nroy.study.folder import Folder
from nroy.study.writing import write_text


def read_confirmation_ids(study_directory: Folder, wave_number: int) -> list[str]:
    path = _get_path(study_directory, wave_number)
    return path.read_text(encoding="utf-8-sig").split() if path.exists() else []


def write_confirmation_ids(study_directory: Folder, wave_number: int, ids: Sequence[str]) -> None:
    path = _get_path(study_directory, wave_number)
    if ids:
        write_text("".join(f"{run_id}\n" for run_id in ids), path)
    else:
        path.unlink(missing_ok=True)


def _get_path(study_directory: Folder, wave_number: int) -> Path:
    return study_directory.work(wave_number).with_name(".confirmation-ids")
