"""Tables and netCDF files, written whole or not at all."""

import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic_core import to_json
lazy import numpy as np

from nroy.files import atomic
lazy from nroy.readers.spreadsheet import inert

_BLOCK_ROWS = 10_000
_NEEDS_QUOTES = re.compile('[,"\r\n]')


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Explain a failed write. netCDF calls a full disk an "HDF error", or "permission denied"."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        raise OSError(
            f"Could not write {path}: {getattr(error, 'strerror', None) or error}. Is the disk or your quota "
            f"full ({shutil.disk_usage(folder).free / 1e6:,.0f} MB are free), or the folder read-only? "
            "What was stored before is whole."
        ) from error


def write_text(text: str, path: Path) -> None:
    with writing(path), atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="\n")


def write_table(frame: Any, path: Path) -> None:
    """CSV with exact numbers, in which no text is a formula. A named index is the first column."""
    if frame.index.name is not None and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    with writing(path), atomic(path) as partial, partial.open("wb") as file:
        file.write(_line(map(_field, frame.columns)))
        for start in range(0, len(frame), _BLOCK_ROWS):
            columns = (_fields(column) for _, column in frame.iloc[start : start + _BLOCK_ROWS].items())
            file.writelines(map(_line, zip(*columns, strict=True)))


def _line(fields: Iterable[bytes]) -> bytes:
    """A lone blank is quoted, or it would be an empty line."""
    return (b",".join(fields) or b'""') + b"\n"


def _fields(column: Any) -> list[bytes]:
    if column.dtype.kind == "b":
        column = column.map({True: "true", False: "false"})
    cells = column.astype(object).where(column.notna(), None).tolist()
    if column.dtype.kind not in "fiu":
        return list(map(_field, cells))
    # This finds the digits ten times as fast as `repr`, but spells exponents and infinities differently.
    fields = to_json(cells)[1:-1].replace(b"null", b"").split(b",")
    sizes = np.abs(column.to_numpy(float, na_value=np.nan))
    for row in np.flatnonzero(((sizes > 0) & (sizes < 1e-4)) | (sizes >= 1e16)).tolist():
        fields[row] = repr(cells[row]).encode()
    return fields


def _field(cell: object) -> bytes:
    text = "" if cell is None else str(inert(cell))
    return ('"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text).encode()


def write_netcdf(data: Any, path: Path) -> None:
    with writing(path), atomic(path) as partial:
        data.to_netcdf(partial, engine="netcdf4")
