"""How near the runs, and the points of NROY, come to the observation."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.ndimage import gaussian_filter1d

from nroy.arrays import Floats, Indices
from nroy.errors import InputError
from nroy.fit.output import OutputFit
from nroy.plot import canvas, content
from nroy.plot.layout import Layout
from nroy.plot.style import (
    BLUE,
    GREY,
    ORANGE,
    PALE,
    RED,
    WIDTH,
    Figure,
    figure,
    legend,
    log_if_wide,
    plain_numbers,
    styled,
    text,
    wave_colours,
)

if TYPE_CHECKING:
    from nroy.wave import Wave

MOST_SCALARS = 40
_POINTS, _MOST_WAVES = 600, 5
_MOST_LINES, _MOST_VERTICES = 300, 600
_LEAST_EFFECTIVE_POINTS = 20


@styled
def runs(wave: Wave, output: str | None = None) -> Figure:
    """Each run's distance from the observation, by wave. A series is also drawn run by run."""
    fit = content.chosen_fit(wave, output)
    numbers = content.run_waves(wave, fit)
    colours = np.array(wave_colours(wave.number))[numbers - 1]
    layout = Layout.of(fit.ensemble.grid, content.observation(fit)[0])
    is_series = layout.y is None and len(layout.cells) > 1
    made = figure(3.4 + layout.x.is_named if is_series else 3, WIDTH if is_series else WIDTH / 2)
    if is_series:
        lines, axes = made.subplots(1, 2, width_ratios=[2, 1])
        _draw_series(lines, fit, layout, colours)
    else:
        axes = made.add_subplot()
    values = fit.ensemble.read()[:, 0] if _is_number(fit) else content.run_distances(fit)
    jitter = wave.rng("pictures").uniform(-0.25, 0.25, len(numbers))
    axes.scatter(numbers + jitter, values, 9, colours, linewidths=0)
    _draw_goal(axes, fit, values)
    axes.set(
        xlabel="runs of wave",
        xlim=(0.4, numbers.max() + 0.6),
        xticks=np.unique(numbers)[:: -(-numbers.max() // 12)],
    )
    return made


@styled
def composition(wave: Wave, output: str | None = None) -> Figure:
    """What NROY is made of: draws from the latest emulators over the space, and over each wave's NROY."""
    fit = content.chosen_fit(wave, output)
    samples = {"whole\nspace": content.anywhere(wave, _POINTS)}
    for one in wave.history[-_MOST_WAVES:]:
        if one.space == wave.space:
            samples[f"wave\n{one.number}"] = one.survey.points[:_POINTS]
    groups = {label: (_predicted(wave, fit, unit), None) for label, unit in samples.items() if len(unit)}
    groups |= _weighted(wave, groups.get(f"wave\n{wave.number}"))
    made = figure(3, WIDTH / 2)
    axes = made.add_subplot(xlim=(-0.6, len(groups) - 0.4))
    is_log = _draw_goal(axes, fit, np.concatenate([values for values, _ in groups.values()]))
    for place, (label, (values, weights)) in enumerate(groups.items()):
        colour = PALE if label.startswith("whole") else BLUE if weights is None else ORANGE
        _draw_density(axes, place, values, weights, is_log, colour)
    axes.set_xticks(range(len(groups)), list(groups), size=8)
    return made


@styled
def scalars(wave: Wave) -> Figure:
    """For the 40 scalar tests whose runs stray most: the runs, and the predictions over NROY."""
    rows = [
        row
        for fit in wave.fits.values()
        if fit.tests and fit.tests[0].in_sds
        for row in _scalar_rows(wave, fit)
    ]
    if not rows:
        raise InputError("No scalar is compared with an observation.")
    rows = sorted(rows, key=lambda row: -np.abs(row[2]).max())[:MOST_SCALARS]
    names, cutoffs, of_runs, of_nroy, best = (np.array(column) for column in zip(*rows, strict=True))
    made, places = figure(1.1 + 0.2 * len(rows)), np.arange(len(rows))
    axes = made.add_subplot(xlabel="sds of the tolerance from the observation", ylim=(len(rows) - 0.4, -0.6))
    axes.barh(places, 2 * cutoffs, 1, -cutoffs, color="#fdf0d5", label="Within the cutoff")
    axes.axvline(0, color="black", linewidth=0.8)
    axes.hlines(places, *of_runs.T, color=GREY, linewidth=1.2, label="All the runs")
    axes.hlines(places, *of_nroy.T, color=BLUE, linewidth=5, label="95% of NROY, as predicted")
    axes.plot(
        best,
        places,
        "o",
        color="white",
        markeredgecolor="black",
        markersize=4,
        label="Best fit",
    )
    if np.abs(of_runs).max() > 30:
        axes.set_xscale("symlog", linthresh=10)
        axes.xaxis.set_major_formatter(plain_numbers)
    axes.use_sticky_edges = False
    axes.set_yticks(places, [text(name) for name in names], size=8)
    legend(made, axes)
    return made


def _scalar_rows(wave: Wave, fit: OutputFit) -> list[tuple[Any, ...]]:
    assert fit.comparison is not None
    columns = fit.comparison.columns
    observed, sd = (values[fit.ensemble.cells[columns]] for values in content.observation(fit))
    unit = np.vstack([content.likeliest(wave), wave.survey.points[:300]])
    predicted = (fit.surrogate.predict(wave.features(fit, unit))[0][:, columns] - observed) / sd
    of_runs = np.quantile((fit.ensemble.read(columns) - observed) / sd, [0, 1], axis=0).T
    of_nroy = np.quantile(predicted, [0.025, 0.975], axis=0).T
    names, cutoffs = [test.name for test in fit.tests], [np.sqrt(test.threshold) for test in fit.tests]
    return list(zip(names, cutoffs, of_runs, of_nroy, predicted[0], strict=True))


def _is_number(fit: OutputFit) -> bool:
    return len(fit.ensemble.cells) == 1


def _predicted(wave: Wave, fit: OutputFit, unit: Floats) -> Floats:
    rng = wave.rng("pictures")
    if _is_number(fit):
        return fit.surrogate.draws(wave.features(fit, unit), rng)[:, 0]
    return fit.tests[0].reported(content.imagined_runs(wave, fit, unit, rng).max(axis=1))


def _weighted(wave: Wave, latest: Any) -> dict[str, Any]:
    """The last NROY weighted by likelihood (Salter 2017, 3.4.3), unless a few points would carry it all."""
    if latest is None:
        return {}
    logs = wave.log_likelihood(wave.survey.points[:_POINTS])
    weights = np.exp(logs - logs.max())
    is_enough = weights.sum() ** 2 >= _LEAST_EFFECTIVE_POINTS * np.sum(weights**2)
    return {"by\nlikelihood": (latest[0], weights)} if is_enough else {}


def _draw_goal(axes: Axes, fit: OutputFit, values: Floats) -> bool:
    """The observation, or the threshold. Returns whether the axis is logarithmic."""
    if not _is_number(fit):
        axes.axhline(1, color=RED, linewidth=1, label="threshold")
        axes.set_ylabel("implausibility ÷ threshold")
        canvas.legend_above(axes)
        return log_if_wide(axes, np.append(values, 1))
    observed, sd = (float(np.nansum(part)) for part in content.observation(fit))
    reach = sd * np.sqrt(fit.tests[0].threshold)
    axes.axhline(observed, color=RED, linewidth=1, label="observation")
    axes.axhspan(
        observed - reach, observed + reach, color=RED, alpha=0.12, linewidth=0, label="within the cutoff"
    )
    axes.set_ylabel(text(content.quantity(fit), 40))
    canvas.legend_above(axes)
    return False


def _draw_density(
    axes: Axes, place: int, values: Floats, weights: Floats | None, is_log: bool, colour: str
) -> None:
    counts, edges = np.histogram(np.log(np.maximum(values, 1e-6)) if is_log else values, 40, weights=weights)
    widths = gaussian_filter1d(counts.astype(float), 1.5)
    widths *= 0.42 / widths.max()
    middles = (edges[1:] + edges[:-1]) / 2 if np.ptp(values) else np.full(40, edges.mean())
    axes.fill_betweenx(
        np.exp(middles) if is_log else middles, place - widths, place + widths, color=colour, linewidth=0.6
    )


def _draw_series(axes: Axes, fit: OutputFit, layout: Layout, colours: Any) -> None:
    thinned = slice(None, None, -(-len(layout.cells) // _MOST_VERTICES))
    cells, along = layout.cells[thinned], layout.x.positions[thinned]
    present = np.isin(cells, fit.ensemble.cells)
    shown: Indices = np.unique(np.linspace(0, len(colours) - 1, _MOST_LINES).astype(int))
    values = np.full((len(shown), len(cells)), np.nan)
    values[:, present] = fit.ensemble.read(np.searchsorted(fit.ensemble.cells, cells[present]))[shown]
    lines = np.stack([np.broadcast_to(along, values.shape), values], axis=-1)
    axes.add_collection(
        LineCollection(list(lines), colors=colours[shown], linewidths=0.4, alpha=0.6, rasterized=True)
    )
    canvas.draw_line(axes, layout, content.observation(fit)[0], color=RED, label="observation")
    canvas.label_axis(axes.xaxis, layout.x, 22)
    axes.set_ylabel(text(content.quantity(fit), 40))
    canvas.legend_above(axes)
