"""The commands that turn a wave into answers: best, calibrate, forecast and sensitivity."""

import json
from collections.abc import Callable
from enum import StrEnum
from operator import methodcaller
from pathlib import Path
from typing import Annotated, Any

import typer
lazy import xarray as xr

from nroy.cli.common import (
    HERE,
    Device,
    DeviceName,
    Folder,
    Reply,
    Seed,
    Table,
    WaveNumber,
    check_out,
    command,
    counted,
    open_study,
    open_wave,
    percent,
)
from nroy.errors import InputError
lazy from nroy.labels.results import netcdf_name
lazy from nroy.study.kept import Kind
lazy from nroy.study.writing import write_netcdf

Result = Annotated[Path | None, typer.Option(help="A netCDF file for the full result.")]
Outputs = Annotated[
    list[str] | None, typer.Option("--output", metavar="NAME", help="Only this output. May be repeated.")
]


class Over(StrEnum):
    posterior = "posterior"
    nroy = "nroy"


def register(app: typer.Typer) -> None:
    for function in (best, calibrate, forecast, sensitivity):
        command(app)(function)


def best(
    folder: Folder = HERE,
    count: Annotated[int, typer.Option(min=1, metavar="N", help="How many runs.")] = 10,
    wave: WaveNumber = None,
) -> Reply:
    """Show the runs that fit best, and the recommended parameter values."""
    matched = open_wave(folder, wave)
    runs, recommended = matched.get_best_runs(count), matched.get_recommended_values()
    names, row = list(matched.space.names), recommended.to_dict("records")[0]
    misfit_names = [str(name) for name in recommended if name not in names]
    data = {
        "wave": matched.number,
        "runs": json.loads(runs.reset_index().to_json(orient="records", double_precision=15)),
        "recommended": {name: row[name] for name in names},
        "predicted": {name: row[name] for name in misfit_names},
    }
    # With one output, its misfit is the total.
    shown = runs.drop(columns=misfit_names[1:] if len(misfit_names) == 2 else [])
    return Reply(
        data,
        Table.of(shown.reset_index()),
        "A misfit is the root mean square of the residuals, in sds of error plus discrepancy.",
        "",
        Table(
            ["parameter", "recommended"],
            (
                [name, f"{value:.6g}" if isinstance(value, float) else value]
                for name, value in data["recommended"].items()
            ),
        ),
        f"Their predicted misfit is {row[misfit_names[0]]:.4g}. To check it, type "
        "`nroy design --method posterior --runs N`, whose first run has these values.",
    )


def calibrate(
    folder: Folder = HERE,
    out: Result = None,
    wave: WaveNumber = None,
    draws: Annotated[int | None, typer.Option(metavar="N", help="From each chain. Default: 500.")] = None,
    chains: Annotated[int | None, typer.Option(metavar="N", help="Independent runs. Default: 8.")] = None,
    seed: Seed = None,
    device: Device = DeviceName.cpu,
) -> Reply:
    """Sample the posterior of the parameters within NROY, for ArviZ."""
    options = _given(draws=draws, chains=chains, seed=seed, device=device.value)
    tree = _kept(folder, wave, out, "posterior", methodcaller("calibrate", **options))
    summary = tree["summary"].to_dataset().to_dataframe().to_dict("index")
    rows, lines = [], []
    for variable in tree["posterior"].data_vars.values():
        name = variable.attrs["long_name"]
        if "choices" in variable.attrs:
            summary[name] = _choice_summary(variable, summary[name])
            chances = ", ".join(f"{key} {percent(share)}" for key, share in summary[name]["chances"].items())
            lines.append(f"{name}: {chances}; best {summary[name]['best']}")
        else:
            rows.append([name, *_parameter_row(summary[name])])
    table = Table(["parameter", "mean", "sd", "2.5%", "97.5%", "best", "effective draws"], rows)
    data = _header(tree) | {
        "parameters": summary,
        "best": {name: row["best"] for name, row in summary.items()},
    }
    return _reply(tree, out, data, table, *lines, tree.attrs["verdict"])


def forecast(
    folder: Folder = HERE,
    out: Result = None,
    wave: WaveNumber = None,
    over: Annotated[Over, typer.Option(help="How to weigh the parameters.")] = Over.posterior,
    outputs: Outputs = None,
    quantiles: Annotated[
        list[float] | None, typer.Option("--quantile", metavar="P", help="From 0 to 1. May be repeated.")
    ] = None,
    exceed: Annotated[
        list[str] | None,
        typer.Option(metavar="OUTPUT=VALUE", help="Add the chance of exceeding this. May be repeated."),
    ] = None,
    draws: Annotated[
        int | None, typer.Option(metavar="N", help="Default: 4,000; fewer of big fields.")
    ] = None,
    keep_draws: Annotated[bool, typer.Option("--keep-draws", help="Write the draws too.")] = False,
    seed: Seed = None,
    device: Device = DeviceName.cpu,
) -> Reply:
    """Forecast the outputs and cells that have no observation."""
    if keep_draws and out is None:
        raise InputError("--keep-draws needs --out, the file to keep them in.")
    options = _given(outputs=outputs, quantiles=quantiles, draws=draws, exceed=_thresholds(exceed or []))
    options |= _given(over=over.value, keep_draws=keep_draws, seed=seed, device=device.value)
    result = _kept(folder, wave, out, "forecast", methodcaller("forecast", **options))
    summary = {name: _forecast_summary(result, name) for name in json.loads(result.attrs["outputs"])}
    rows = [
        [name, row["cells"], row["mean"], row["sd"], *row["quantiles"].values()]
        for name, row in summary.items()
    ]
    levels = map(percent, next(iter(summary.values()))["quantiles"])
    lines = [
        f"Chance that {name} exceeds {threshold:g}: {percent(chance)}"
        for name, row in summary.items()
        for threshold, chance in row["exceedance"].items()
    ]
    source = "NROY" if over is Over.nroy else "the posterior"
    averaged = " For a field, each figure is the average of its cells'." * any(row[1] > 1 for row in rows)
    lines.append(f"From {counted(result.attrs['draws'], 'draw')} over {source}.{averaged}")
    table = Table(["output", "cells", "mean", "sd", *levels], rows)
    return _reply(result, out, _header(result) | {"outputs": summary}, table, *lines)


def sensitivity(
    folder: Folder = HERE,
    out: Result = None,
    wave: WaveNumber = None,
    outputs: Outputs = None,
    samples: Annotated[int | None, typer.Option(metavar="N", help="Base points. Default: 8,192.")] = None,
    seed: Seed = None,
) -> Reply:
    """Sobol indices by output, and how far NROY constrains each parameter."""
    options = _given(outputs=outputs, samples=samples, seed=seed)
    result = _kept(folder, wave, out, "sensitivity", methodcaller("sensitivity", **options))
    kinds = ["first_order", "total"]
    indices = result[kinds].to_dataframe(["output", "parameter"])[kinds]
    narrowing = result[["nroy_width", "nroy_min", "nroy_max"]].to_dataframe().filter(like="nroy_")
    by_output = {name: indices.loc[name].to_dict() for name in result["output"].values.tolist()}
    data = _header(result) | {"outputs": by_output, "parameters": narrowing.to_dict("index")}
    tables: list[str | Table] = [
        Table(["output", "parameter", "first order", "total"], indices.round(3).reset_index().values),
        "",
        Table(
            ["parameter", "share left in NROY", "from", "to"], narrowing.round({"nroy_width": 3}).itertuples()
        ),
    ]
    return _reply(result, out, data, *tables[: 1 if narrowing["nroy_width"].isna().all() else None])


def _kept(folder: Path, wave: int | None, out: Path | None, kind: Kind, compute: Callable[..., Any]) -> Any:
    """The answer, which the report will show too. `out` is checked before the slow work."""
    check_out(out, ".nc")
    study = open_study(folder)
    if out is not None:
        study.check_destination(out)
    return study.keep(kind, compute, wave)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _header(result: xr.Dataset | xr.DataTree) -> dict[str, Any]:
    return {str(key): bool(value) if key == "converged" else value for key, value in result.attrs.items()}


def _reply(result: Any, out: Path | None, data: dict[str, Any], *parts: str | Table) -> Reply:
    if out is None:
        return Reply(data, *parts)
    write_netcdf(result, out)
    return Reply(data | {"file": str(out)}, *parts, f"Wrote {out}.")


def _parameter_row(summary: dict[str, float]) -> list[Any]:
    """Enough digits to tell the ends of a narrow interval apart. A fixed parameter has no effective size."""
    digits = next((n for n in range(4, 17) if 10.0 ** (2 - n) * abs(summary["mean"]) <= summary["sd"]), 6)
    mean, *rest = (f"{summary[key]:.{digits}g}" for key in ("mean", "q025", "q975", "best"))
    return [mean, summary["sd"], *rest, round(summary["ess"]) if summary["ess"] > 0 else None]


def _choice_summary(positions: xr.DataArray, summary: dict[str, float]) -> dict[str, Any]:
    choices = json.loads(positions.attrs["choices"])
    chances = {str(choice): float((positions == index).mean()) for index, choice in enumerate(choices)}
    return {"chances": chances, "best": choices[int(summary["best"])], "ess": summary["ess"]}


def _thresholds(given: list[str]) -> dict[str, list[float]]:
    thresholds: dict[str, list[float]] = {}
    for text in given:
        name, equals, value = text.rpartition("=")
        try:
            thresholds.setdefault(name.strip(), []).append(float(value if equals else ""))
        except ValueError:
            raise InputError(f"--exceed takes an output and a number, like melt=2.5, not {text!r}.") from None
    return thresholds


def _forecast_summary(result: xr.Dataset, name: str) -> dict[str, Any]:
    def by_level(kind: str) -> dict[float, float]:
        found = result.get(netcdf_name(f"{name}_{kind}"))
        return {} if found is None else found.mean(found.dims[1:]).to_series().to_dict()

    mean, sd = (result[netcdf_name(f"{name}_{kind}")] for kind in ("mean", "sd"))
    return {
        "cells": int(mean.count()),
        "mean": float(mean.mean()),
        "sd": float(sd.mean()),
        "quantiles": by_level("quantile"),
        "exceedance": by_level("exceedance"),
    }
