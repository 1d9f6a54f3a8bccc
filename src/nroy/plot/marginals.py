"""Where NROY and the posterior lie along each parameter."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from nroy.arrays import Floats
from nroy.plot.scales import chosen_scales
from nroy.plot.style import BLUE, GREY, PALE, RED, SKY, Figure, figure, legend, panels, styled, text

if TYPE_CHECKING:
    from nroy.wave import Wave

_BINS = 40


def heights(along: Floats, edges: Floats) -> Floats:
    """A histogram whose highest bar is 1."""
    density = np.histogram(along, edges)[0] / np.diff(edges)
    return density / (density.max() or 1)


@styled
def parameters(wave: Wave, parameters: Iterable[str] | None = None) -> Figure:
    """NROY's density across each parameter's whole range."""
    scales = chosen_scales(wave, parameters)
    across = 1 if len(scales) < 4 else 2 if len(scales) < 13 else 3
    rows = -(-len(scales) // across)
    made = figure(0.62 * rows + 0.4)
    axes = made.add_subplot(xlim=(-0.06, 1.16 * across - 0.1), ylim=(-rows, 0))
    axes.set_axis_off()
    for index, scale in enumerate(scales):
        left, bottom = 1.16 * (index // rows), -0.7 - index % rows
        edges = scale.edges(_BINS)
        bars = bottom + 0.42 * heights(wave.survey.points[:, scale.column], edges)
        axes.stairs(bars, left + edges, baseline=bottom, fill=True, color=SKY, label="NROY" * (not index))
        ticks = scale.ticks(8 - 2 * across + 1)
        places = left + np.array(list(ticks))
        axes.plot([left, left + 1], [bottom] * 2, color=GREY, linewidth=0.6)
        axes.vlines(places, bottom - 0.04, bottom, color=GREY, linewidth=0.6)
        axes.text(left, bottom + 0.48, text(scale.name, 36))
        for place, label in zip(places, ticks.values(), strict=True):
            axes.text(place, bottom - 0.07, text(label, 14), ha="center", va="top", size=7, color=GREY)
        if scale.default is not None:
            axes.plot(left + scale.default, bottom, "D", color=RED, markersize=4.5, label="Default")
    handles = dict(zip(*axes.get_legend_handles_labels()[::-1], strict=True))
    made.legend(handles.values(), handles.keys(), loc="outside upper center", ncols=2)
    return made


@styled
def posterior(
    wave: Wave, result: xr.DataTree | None = None, parameters: Iterable[str] | None = None
) -> Figure:
    """Each parameter's posterior, from `Wave.calibrate`, in front of NROY."""
    variables = (wave.calibrate() if result is None else result)["posterior"].data_vars.values()
    draws = {variable.attrs["long_name"]: variable.values.ravel() for variable in variables}
    scales = chosen_scales(wave, parameters)
    made, grid = panels(len(scales), min(len(scales), 3 if len(scales) in (5, 6, 9) else 4), 1.4)
    for axes, whole in zip(grid, scales, strict=True):
        along = whole.unit(draws[whole.name])
        scale = whole.around(along)
        edges = scale.edges(30)
        axes.stairs(
            heights(wave.survey.points[:, scale.column], edges), edges, fill=True, color=PALE, label="NROY"
        )
        axes.stairs(heights(along, edges), edges, fill=True, color=BLUE, alpha=0.75, label="Posterior")
        ticks = scale.ticks(4)
        axes.set_xticks(list(ticks), [text(label, 14) for label in ticks.values()], size=8)
        axes.set(
            xlabel=text(scale.name, 24) + " (zoomed)" * scale.is_zoomed,
            yticks=[],
            xlim=(scale.low, scale.high),
        )
        axes.spines["left"].set_visible(False)
    legend(made, grid[0])
    return made
