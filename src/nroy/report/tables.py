"""The tables, as rows of text."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
lazy import xarray as xr

from nroy.errors import listing
from nroy.fit.diagnostics import emulator_rows, emulator_warning
from nroy.plot.content import likeliest
from nroy.plot.numbers import number_text, percent, range_text, share_text, value_text
from nroy.report.verdict import middle_range
from nroy.settings.parameters import Parameter
from nroy.space import axes

if TYPE_CHECKING:
    from nroy.wave import Wave

_MOST_MISSING = 1000


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    is_prose: bool = False


def waves(wave: Wave) -> Table:
    rows = [
        [
            str(one.number),
            f"{one.summary()['runs']['used']:,}",
            one.status,
            percent(one.nroy_fraction),
            percent(float(f"{one.nroy_fraction_se:.1g}")),
        ]
        for one in wave.history
    ]
    return Table(["wave", "runs so far", "result", "NROY share", "standard error"], rows)


def parameters(wave: Wave) -> Table:
    narrowing, rows = wave.narrowing(), []
    for name, unit in zip(wave.space.free, likeliest(wave), strict=True):
        parameter = wave.space.parameters[name]
        width, low, high = narrowing.loc[name, ["nroy_width", "nroy_min", "nroy_max"]]
        span = high - low if high > low else float(np.ptp(parameter.limits))
        cells = [
            _whole_range(parameter),
            range_text(parameter, low, high) if np.isfinite(low) else "",
            middle_range(wave, name) if wave.status == "ok" else "",
            percent(float(f"{width:.2g}")) if np.isfinite(width) else "",
            value_text(parameter, axes.from_unit(parameter, np.array([unit]))[0], span),
            "" if parameter.default is None else str(parameter.default),
        ]
        rows.append([name, *cells])
    header = [
        "parameter",
        "range",
        "all of NROY",
        "95% of NROY",
        "width left",
        "best fit",
        "default",
    ]
    return _without_blank_columns(Table(header, rows))


def _whole_range(parameter: Parameter) -> str:
    if parameter.choices:
        return listing(parameter.choices)
    return "{:.10g} to {:.10g}".format(*parameter.limits) + " (log)" * (parameter.scale == "log")


def outputs(wave: Wave, ruled_out: Mapping[str, float] | None = None) -> Table:
    summaries = {name: row for one in wave.history for name, row in one.summary()["outputs"].items()}
    fits, rows = wave.fits, []
    for name in dict.fromkeys([*(ruled_out or ()), *fits]):
        summary, fit = summaries[name], fits[name]
        share = (
            "" if ruled_out is None else share_text(ruled_out[name]) if name in ruled_out else "not observed"
        )
        sizes = [f"{summary['runs']:,}", f"{summary['cells']:,}"]
        errors = [
            _number(summary.get("threshold")) + " sds" * bool(fit.tests and fit.tests[0].in_sds),
            _number(summary.get("reconstruction_error")) if fit.reduction else "",
        ]
        basis = f"{summary['vectors']}, {summary['basis']}" if fit.reduction else ""
        check = "" if ruled_out is None else "fail" if emulator_warning(fit) else "pass"
        rows.append([name, share, *sizes, basis, *errors, check])
    header = [
        "output",
        "rules out",
        "runs",
        "cells",
        "basis vectors",
        "threshold",
        "reconstruction error",
        "emulators",
    ]
    return _without_blank_columns(Table(header, rows))


def emulators(wave: Wave, output: str) -> Table:
    rows = [
        [
            row["emulator"],
            row["kernel"],
            f"{row['error_over_sd']:.2g}",
            f"{row['coverage']:.0%}",
            ", ".join(f"{run['run']} ({run['sds']:+.1f})" for run in row["worst_runs"]),
        ]
        for row in emulator_rows(wave.fits[output])
    ]
    return Table(
        ["emulator", "kernel", "error ÷ sd of the runs", "in 95% interval", "worst runs (sds)"], rows
    )


def lost_runs(wave: Wave) -> Table:
    runs = wave.summary()["runs"]
    missing = [[f"{len(runs['missing']):,} missing", listing(runs["missing"], _MOST_MISSING)]] * bool(
        runs["missing"]
    )
    return Table(["run", "what happened"], [*map(list, runs["failed"].items()), *missing], is_prose=True)


def posterior(wave: Wave, result: xr.DataTree) -> Table:
    rows = []
    for name, row in result["summary"].to_dataset().to_dataframe().iterrows():
        if (parameter := wave.space.parameters[name]).fixed:
            continue
        if parameter.choices:  # They have no order, and so no quantiles.
            drawn = result["posterior"].to_dataset().filter_by_attrs(long_name=name).to_dataarray().values
            shares = [f"{choice} {np.mean(drawn == at):.0%}" for at, choice in enumerate(parameter.choices)]
            rows.append([name, "", value_text(parameter, row["best"], 0), listing(shares)])
        else:
            span = row["q975"] - row["q025"]
            rows.append(
                [
                    name,
                    *(value_text(parameter, row[key], span) for key in ("median", "best")),
                    range_text(parameter, row["q025"], row["q975"]),
                ]
            )
    return Table(["parameter", "median", "most probable", "95% interval"], rows)


def forecast_numbers(statistics: Mapping[str, Any]) -> Table:
    """For outputs of one cell, each with its mean, sd and quantiles."""
    rows = []
    for name, (mean, sd, quantiles) in statistics.items():
        levels, values = quantiles[quantiles.dims[0]].values[[0, -1]], quantiles.values.ravel()[[0, -1]]
        ends = " to ".join(
            f"{number_text(value, sd.item())} ({percent(level)})"
            for level, value in zip(levels, values, strict=True)
        )
        rows.append(
            [name, mean.attrs.get("units", ""), number_text(mean.item(), sd.item()), f"{sd.item():.3g}", ends]
        )
    return _without_blank_columns(Table(["output", "units", "mean", "sd", "quantiles"], rows))


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if value >= 1000 else f"{round(value, 3):.3g}"


def _without_blank_columns(table: Table) -> Table:
    kept = [index for index in range(len(table.header)) if any(row[index] for row in table.rows)]
    return Table(
        [table.header[index] for index in kept], [[row[index] for index in kept] for row in table.rows]
    )
