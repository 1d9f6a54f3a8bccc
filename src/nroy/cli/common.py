"""What all commands share: their options, their reply, and the frame that runs them."""

import inspect
from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from nroy.errors import InputError
lazy from nroy.cli.terminal import perform
lazy from nroy.study import Study
lazy from nroy.wave import Wave


class DeviceName(StrEnum):
    cpu = "cpu"
    cuda = "cuda"


Folder = Annotated[Path, typer.Argument(help="The folder that holds study.toml.")]
WaveNumber = Annotated[
    int | None, typer.Option("--wave", min=1, metavar="N", help="Which wave. Default: the latest that fits.")
]
Device = Annotated[DeviceName, typer.Option(help="Where to evaluate the emulators.")]
Seed = Annotated[int | None, typer.Option(min=0, metavar="N", help="Default: the study's seed.")]
Points = Annotated[Path, typer.Option(help="A table of parameter values, one row for each point.")]
Out = Annotated[Path, typer.Option(help="The file to write.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Spread the work over this Dask scheduler's workers.")
]
_FORMATS = {".csv": "a table", ".nc": "netCDF", ".html": "HTML"}
_OTHER_SUFFIXES = (
    ".xlsx",
    ".xls",
    ".ods",
    ".tsv",
    ".json",
    ".parquet",
    ".npy",
    ".npz",
    ".zarr",
    ".pdf",
    ".png",
)
HERE = Path()

_FRAME_OPTIONS = {
    "as_json": Annotated[bool, typer.Option("--json", help="Print one JSON object.")],
    "debug": Annotated[bool, typer.Option("--debug", help="Show the traceback of an error.")],
}


class Table:
    """Rows under a header. Numbers are rounded for reading; text is shown as it is."""

    def __init__(self, header: list[str], rows: Any) -> None:
        self.header, self.rows = header, list(rows)

    @classmethod
    def of(cls, frame: Any) -> Table:
        """A DataFrame's columns, without its index."""
        return cls([str(name) for name in frame.columns], frame.itertuples(index=False))


class Reply:
    """A command's answer: `data` for --json, and lines and tables for people."""

    def __init__(self, data: dict[str, Any], *parts: str | Table, exit_status: int = 0) -> None:
        self.data, self.parts, self.exit_status = data, parts, exit_status


def command(app: typer.Typer, name: str | None = None) -> Callable[[Callable[..., Reply]], None]:
    """Register a function as a command, with --json, --debug, progress bars and the exit statuses."""

    def register(function: Callable[..., Reply]) -> None:
        @wraps(function)
        def framed(as_json: bool, debug: bool, **arguments: Any) -> None:
            raise typer.Exit(perform(lambda: function(**arguments), as_json=as_json, debug=debug))

        added = [
            inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=False, annotation=annotation)
            for key, annotation in _FRAME_OPTIONS.items()
        ]
        signature = inspect.Signature([*inspect.signature(function).parameters.values(), *added])
        framed.__signature__ = signature  # type: ignore[attr-defined]
        framed.__annotations__ = function.__annotations__ | _FRAME_OPTIONS
        app.command(name)(framed)

    return register


def open_study(folder: Path) -> Study:
    return Study.open(folder)


def open_wave(folder: Path, number: int | None, out: Path | None = None) -> Wave:
    """An up-to-date wave. `out`, the file that the command will write, is checked before the slow work."""
    study = open_study(folder)
    if out is not None:
        study.check_destination(out)
    return study.wave(number)


def check_out(out: Path | None, suffix: str, points: Path | None = None) -> None:
    """Refuse a name that promises another format than the one written."""
    if out and out.suffix.lower() in {*_FORMATS, *_OTHER_SUFFIXES} - {suffix}:
        raise InputError(
            f"This command writes {_FORMATS[suffix]}, so name the file {out.with_suffix(suffix)}."
        )
    if out and points and out.resolve() == points.resolve():
        raise InputError(f"{out} holds the points. Write to another file.")


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
