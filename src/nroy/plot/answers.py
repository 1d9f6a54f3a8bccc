"""Forecasts and sensitivity indices."""

from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from nroy.errors import InputError
from nroy.labels.results import netcdf_name
from nroy.plot import canvas, content
from nroy.plot.layout import Layout
from nroy.plot.style import BLUE, PALE, SKY, WIDTH, Figure, figure, legend, panels, styled, text

if TYPE_CHECKING:
    from nroy.wave import Wave

MOST_PARAMETERS = 30


def forecast_outputs(wave: Wave, result: xr.Dataset) -> list[str]:
    return [name for name in wave.fits if netcdf_name(f"{name}_mean") in result]


@styled
def forecast(wave: Wave, result: xr.Dataset | None = None, output: str | None = None) -> Figure:
    """One output of `Wave.forecast`: maps of its mean and sd, or its mean between the outermost quantiles."""
    if result is None:
        result = wave.forecast(outputs=None if output is None else [output])
    held = forecast_outputs(wave, result)
    fit = content.chosen_fit(wave, next(iter(held), None) if output is None else output, observed=False)
    if fit.name not in held:
        raise InputError(f"This forecast does not hold {fit.name}.")
    mean, sd, quantiles = (result[netcdf_name(f"{fit.name}_{kind}")] for kind in ("mean", "sd", "quantile"))
    layout, label = Layout.of(fit.ensemble.grid, sd.values.ravel()), content.quantity(fit, raw=True)
    if layout.y:
        made, grid = panels(2, 2, canvas.map_height(layout, 2))
        for axes, title, values in zip(grid, ("Mean", "Standard deviation"), (mean, sd), strict=True):
            canvas.draw_maps(made, [axes], layout, {title: values.values.ravel()}, label)
        canvas.label_map(grid[0], layout)
    else:
        made = figure(3, WIDTH if len(layout.cells) > 1 else WIDTH / 2)
        axes = made.add_subplot(ylabel=text(label, 40))
        levels, bounds = quantiles[quantiles.dims[0]].values, quantiles.values.reshape(len(quantiles), -1)
        canvas.draw_band(
            axes,
            layout,
            bounds[0],
            bounds[-1],
            color=SKY,
            label=f"From the {100 * levels[0]:g}% to the {100 * levels[-1]:g}% quantile",
        )
        canvas.draw_line(axes, layout, mean.values.ravel(), color="black", label="Mean")
        canvas.label_axis(axes.xaxis, layout.x)
        legend(made, axes)
    return canvas.say_where(made, layout)


@styled
def sensitivity(wave: Wave, result: xr.Dataset | None = None) -> Figure:
    """The Sobol' indices of `Wave.sensitivity`: bars for one output, and a table in colour for several."""
    result = wave.sensitivity() if result is None else result
    total, first = (
        result[kind].transpose("output", "parameter").to_pandas() for kind in ("total", "first_order")
    )
    names = total.max().sort_values(ascending=False, kind="stable").index[:MOST_PARAMETERS]
    if len(total) == 1:
        made = figure(1 + 0.24 * len(names))
        axes = made.add_subplot(
            xlabel=f"share of the variance of {text(total.index[0])}", ylim=(len(names) - 0.4, -0.6)
        )
        axes.barh(range(len(names)), total[names].iloc[0], color=PALE, label="With its interactions (total)")
        axes.barh(range(len(names)), first[names].iloc[0], 0.5, color=BLUE, label="By itself (first order)")
        axes.set_yticks(range(len(names)), map(text, names))
        legend(made, axes)
        return made
    made = figure(1.8 + 0.22 * len(names))
    axes = made.add_subplot()
    image = axes.imshow(total[names].T, "Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    labelled = np.arange(0, len(total), -(-len(total) // 60))
    is_crowded = sum(len(name) + 2 for name in total.index) > 90
    axes.set_xticks(
        labelled, map(text, total.index[labelled]), rotation=90 * is_crowded, size=7 if is_crowded else 9
    )
    axes.set_yticks(range(len(names)), map(text, names))
    made.colorbar(image, label="total index", pad=0.02)
    return made
