"""A field's basis: how well it holds the runs and the observation, and what its vectors look like."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from nroy.arrays import Floats
from nroy.errors import InputError
from nroy.fit.output import OutputFit, Reduction
from nroy.inference.region import check_count
from nroy.plot import canvas, content
from nroy.plot.layout import Layout
from nroy.plot.numbers import share_text
from nroy.plot.style import (
    ANOMALIES,
    BLUE,
    GREEN,
    GREY,
    RED,
    WIDTH,
    Figure,
    figure,
    panels,
    plain_numbers,
    styled,
)

if TYPE_CHECKING:
    from nroy.wave import Wave


@styled
def varmse(wave: Wave, output: str | None = None) -> Figure:
    """The observation's reconstruction error, and the share of the runs' variance, as vectors are added."""
    fit = content.chosen_fit(wave, output)
    reduction = _reduction(fit)
    coordinates, threshold = reduction.coordinates, fit.tests[0].threshold
    errors, explained = coordinates.varmse(reduction.basis[:, np.argsort(-_shares(reduction), kind="stable")])
    counts = np.arange(len(errors))
    made = figure(3, WIDTH / 2)
    axes = made.add_subplot(xlabel="basis vectors")
    axes.plot(counts, errors, "o-", color=BLUE, markersize=3.5)
    axes.axhline(threshold, color=RED, linewidth=1, label="threshold")
    if coordinates.outside > threshold / 100:
        axes.axhline(coordinates.outside, color=GREY, linewidth=1, linestyle=":", label="best possible")
    if errors[0] > 10 * threshold:
        # Linear near 0, which a rotated basis can reach.
        axes.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(threshold)))
        axes.yaxis.set_major_formatter(plain_numbers)
    axes.set_ylabel("reconstruction error", color=BLUE)
    axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)  # type: ignore[call-arg]
    canvas.legend_above(axes)
    twin = axes.twinx()
    twin.plot(counts, 100 * explained, "s--", color=GREEN, markersize=3)
    twin.set_ylim(0, 103)
    twin.set_ylabel("variance explained (%)", color=GREEN)
    twin.spines["right"].set_visible(True)
    return made


@styled
def basis(
    wave: Wave, output: str | None = None, *, vectors: int = 6, at: Mapping[str, int] | None = None
) -> Figure:
    """The vectors that vary most, each times the sd of its coefficient over the runs."""
    check_count(vectors, "vectors", 100)
    fit = content.chosen_fit(wave, output, observed=False)
    reduction = _reduction(fit)
    scores, shares = reduction.coordinates.runs @ reduction.basis, _shares(reduction)
    shown = np.argsort(-shares, kind="stable")[:vectors]
    sds = scores.std(axis=0)[shown, None]
    patterns = content.basis_vectors(fit)[shown] * np.where(sds > 0, sds, 1)
    layout = Layout.of(fit.ensemble.grid, patterns[0], at)
    if layout.y:
        across = 6 if layout.proportions > 0.8 else 3
        made, grid = panels(len(shown), across, min(WIDTH / across * layout.proportions, 3) + 0.4)
    else:
        made, grid = panels(len(shown), 3, 1.3)
    for axes, index, pattern in zip(grid, shown, patterns, strict=True):
        axes.set(title=f"{index + 1}: {share_text(shares[index])}", xticks=[])
        (_draw_vector_map if layout.y else _draw_vector_line)(axes, layout, pattern)
    return canvas.say_where(made, layout)


def _draw_vector_map(axes: Axes, layout: Layout, pattern: Floats) -> None:
    ends = canvas.limits(layout.take(pattern), centred=True)
    canvas.draw_map(axes, layout, pattern, ends, ANOMALIES)
    axes.set(yticks=[], xlabel=f"blue to red: ±{ends[1]:.2g}")


def _draw_vector_line(axes: Axes, layout: Layout, pattern: Floats) -> None:
    axes.axhline(0, color=GREY, linewidth=0.6)
    axes.plot(layout.x.positions, layout.take(pattern), color=BLUE, linewidth=1.2)
    axes.locator_params("y", nbins=3)


def _shares(reduction: Reduction) -> Floats:
    runs = reduction.coordinates.runs
    return np.sum((runs @ reduction.basis) ** 2, axis=0) / (np.sum(runs**2) or 1)


def _reduction(fit: OutputFit) -> Reduction:
    if fit.reduction is None or not fit.processes:
        raise InputError(f"{fit.name} is emulated without a basis.")
    return fit.reduction
