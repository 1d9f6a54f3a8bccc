"""The commands that ask a matched wave about points."""

import logging
from pathlib import Path
from typing import Annotated, Any

import typer
lazy import pandas as pd

from nroy.cli.common import (
    HERE,
    Device,
    DeviceName,
    Folder,
    Out,
    Points,
    Reply,
    Scheduler,
    Seed,
    Table,
    WaveNumber,
    check_out,
    command,
    counted,
    open_wave,
    percent,
)
from nroy.errors import InputError, listing
lazy from nroy.readers import read_points
lazy from nroy.study.scheduler import on_scheduler
lazy from nroy.study.writing import write_netcdf, write_table
lazy from nroy.wave import Wave

logger = logging.getLogger(__name__)

_SHOWN = 20


def register(app: typer.Typer) -> None:
    for function in (screen, sample, predict, validate, tolerance):
        command(app)(function)


def screen(
    points: Points,
    folder: Folder = HERE,
    out: Annotated[Path | None, typer.Option(help="The CSV file to write.")] = None,
    wave: WaveNumber = None,
    device: Device = DeviceName.cpu,
    scheduler: Scheduler = None,
) -> Reply:
    """Say which points are ruled out, and by which test."""
    check_out(out, ".csv", points)
    matched = open_wave(folder, wave, out)
    given = _read_points(points, matched)
    with on_scheduler(scheduler):
        screened = matched.screen(given, device=device.value)
    # The user's columns, ids for one, keep their order.
    table = screened[list(dict.fromkeys([*(name for name in given if name in screened), *screened]))]
    kept = int(table["nroy"].sum())
    causes = table.loc[~table["nroy"], "ruled_out_by"].value_counts().to_dict()
    parts: list[str | Table] = [f"Wave {matched.number} keeps {kept:,} of {counted(len(table), 'point')}."]
    if out:
        write_table(table, out)
        parts += [Table(["ruled out by", "points"], list(causes.items())[:_SHOWN])] * bool(causes)
        parts.append(f"Wrote {out}")
    else:
        parts.append(Table.of(table.head(_SHOWN)))
        parts += ["Add --out FILE.csv for all the rows."] * (len(table) > _SHOWN)
    data = {"wave": matched.number, "points": len(table), "nroy": kept, "ruled_out_by": causes, "file": out}
    return Reply(data, *parts)


def sample(
    out: Out,
    folder: Folder = HERE,
    count: Annotated[int, typer.Option(min=1, metavar="N", help="How many points.")] = 1000,
    wave: WaveNumber = None,
    seed: Seed = None,
    device: Device = DeviceName.cpu,
) -> Reply:
    """Write points that are uniform over NROY."""
    check_out(out, ".csv")
    matched = open_wave(folder, wave, out)
    points = matched.sample(count, seed, device=device.value)
    write_table(points, out)
    data = {"wave": matched.number, "status": matched.status, "points": len(points), "file": out}
    return Reply(
        data, f"Wrote {counted(len(points), 'point')} from the NROY of wave {matched.number} to {out}"
    )


def predict(
    points: Points,
    out: Out,
    folder: Folder = HERE,
    draws: Annotated[int, typer.Option(min=0, metavar="N", help="Add N coherent random fields a point.")] = 0,
    wave: WaveNumber = None,
    seed: Seed = None,
) -> Reply:
    """Write each output's predicted mean and sd at some points."""
    check_out(out, ".nc", points)
    matched = open_wave(folder, wave, out)
    given = _read_points(points, matched)
    prediction = matched.predict(given, draws=draws, seed=seed)
    write_netcdf(prediction, out)
    names = list(map(str, prediction.data_vars))
    data = {"wave": matched.number, "points": len(given), "variables": names, "file": out}
    return Reply(data, f"Wrote {listing(names)} at {counted(len(given), 'point')} to {out}")


def validate(
    folder: Folder = HERE,
    wave: WaveNumber = None,
    withhold: Annotated[
        str | None,
        typer.Option(metavar="CELLS", help="Score forecasts of a fraction, like 0.2, or of time=2015..2016."),
    ] = None,
    seed: Seed = None,
    scheduler: Scheduler = None,
) -> Reply:
    """Test the emulators, and the whole match, on held-out runs."""
    cells = None if withhold is None else _parse_withheld(withhold)
    matched = open_wave(folder, wave)
    with on_scheduler(scheduler):
        validation = matched.validate(seed, withhold=cells)
    for warning in validation.warnings:
        logger.warning("%s", warning)
    data = {"wave": matched.number, **validation.summary()}
    return Reply(data, Table.of(validation.emulators), "", *validation.describe_tests())


def _parse_withheld(text: str) -> Any:
    name, equals, choice = (part.strip() for part in text.partition("="))
    if not equals:
        try:
            return float(text)
        except ValueError:
            raise InputError(
                f"--withhold takes a fraction, or a range like time=2015..2016, not {text!r}."
            ) from None
    start, dots, end = (part.strip() for part in choice.partition(".."))
    return {name: {"from": start or None, "to": end or None} if dots else start}


def tolerance(
    folder: Folder = HERE,
    multiples: Annotated[
        list[float] | None, typer.Option("--multiple", metavar="X", help="Try this one. May be repeated.")
    ] = None,
    wave: WaveNumber = None,
) -> Reply:
    """Show the NROY share at multiples of the discrepancy's sd."""
    matched = open_wave(folder, wave)
    curve = matched.tolerance_curve(multiples or None)
    rows = zip(curve["multiple"], map(percent, curve["nroy_fraction"]), strict=True)
    table = Table([f"multiple of the {curve.attrs['multiplied']}'s sd", "NROY"], rows)
    return Reply({"wave": matched.number, **curve.attrs, "curve": curve.to_dict("records")}, table)


def _read_points(path: Path, wave: Wave) -> pd.DataFrame:
    points = read_points(path, wave.space.parameters)
    try:
        wave.space.frame(points.set_axis(range(1, len(points) + 1)))  # As people count rows.
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return points
