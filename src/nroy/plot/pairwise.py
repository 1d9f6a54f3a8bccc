"""The pairs plot."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import FuncNorm, ListedColormap, LogNorm, Normalize
from matplotlib.ticker import MaxNLocator

from nroy.arrays import Floats
from nroy.plot import content, marginals
from nroy.plot.mosaic import Mosaic
from nroy.plot.numbers import percent
from nroy.plot.projections import Bins, Minima, Pair, depths, depths_by_trial
from nroy.plot.scales import chosen_scales
from nroy.plot.style import BLANK, RED, VALUES, Figure, styled

if TYPE_CHECKING:
    from nroy.wave import Wave

MOST_PARAMETERS = 8
_TRIALS, _STARTS = 16_384, 500
_LARGE_SHARE = 0.2


@styled
def pairs(wave: Wave, parameters: Iterable[str] | None = None, *, zoom: bool = True) -> Figure:
    """Optical depth below the diagonal, and minimum implausibility above it.

    By default it shows the 8 parameters that NROY narrows most, and zooms in on those that it narrows much.
    """
    inside, best, region = wave.survey.points, wave.survey.best, wave.region()
    scales = chosen_scales(wave, parameters, MOST_PARAMETERS)
    if len(scales) == 1:
        return marginals.parameters(wave, [scales[0].name])
    scales = [scale.around(inside[:, scale.column]) if zoom else scale for scale in scales]
    edges = [scale.edges(16 if len(scales) <= 6 else 12) for scale in scales]
    bins, rng = Bins([scale.column for scale in scales], edges), wave.rng("pictures")
    cube = rng.random((_TRIALS, wave.space.dimensions))
    mosaic = Mosaic(scales, edges)
    if wave.nroy_fraction > _LARGE_SHARE and not any(scale.is_zoomed for scale in scales):
        _draw_depths(mosaic, depths_by_trial(bins, region, cube))
    else:
        _draw_depths(mosaic, depths(bins, inside, wave.nroy_fraction))
    minima = Minima(bins, region).search(np.vstack([best, bins.covering(inside), cube[:_STARTS]]), rng)
    _draw_minima(mosaic, minima, {test.in_sds for fit in wave.fits.values() for test in fit.tests})
    mosaic.histograms(inside)
    mosaic.mark(content.likeliest(wave)[bins.columns].tolist(), "Best fit", "o", "white")
    mosaic.mark([np.nan if one.default is None else one.default for one in scales], "Default", "D", RED)
    if mosaic.axes.get_legend_handles_labels()[0]:
        mosaic.figure.legend(loc="outside upper center", ncols=2)
    return mosaic.figure


def _draw_depths(mosaic: Mosaic, depth: Mapping[Pair, Floats]) -> None:
    found = np.concatenate([values[values > 0] for values in depth.values()])
    is_skewed = found.size and found.max() > 15 * np.median(found)
    norm = LogNorm(found.min(), found.max()) if is_skewed else Normalize(0, found.max(initial=0) or 1)
    colours = ScalarMappable(norm, colormaps[VALUES].with_extremes(bad=BLANK))
    for (i, j), values in depth.items():
        mosaic.picture(i, j, np.where(values > 0, values, np.nan), colours)
    label = "Below: share that is NROY (grey: none)"
    mosaic.colour_bar(colours, above=False, label=label, format=lambda share, _: percent(share))


def _draw_minima(mosaic: Mosaic, minima: Mapping[Pair, Floats], in_sds: set[bool]) -> None:
    """Scores are quadratic forms, but a scalar's implausibility is the square root."""
    minima = {pair: np.sqrt(values) if in_sds == {True} else values for pair, values in minima.items()}
    found = np.concatenate([[1], *(values[np.isfinite(values)] for values in minima.values())])
    low, high = max(found.min(), 0.01), float(np.quantile(found, 0.95))
    low, high = low if low < 1 else 0.5, high if high > 1 else max(found.max(), 1 / min(low, 0.99))
    colours = _split_colours(low, high)
    for (i, j), values in minima.items():
        mosaic.picture(j, i, values.T, colours)
    label = "Above: lowest implausibility ÷ threshold" + "\n(squared, for scalars)" * (len(in_sds) > 1)
    ticks = [*_round_between(low, 1), 1, *_round_between(1, high)]
    mosaic.colour_bar(colours, above=True, label=label, ticks=ticks, format="{x:,g}")


def _split_colours(low: float, high: float) -> ScalarMappable:
    """The colours jump at 1, so that what passes cannot be mistaken for what fails."""
    knots, places = np.log([low, 1, high]), [0, 0.5, 1]

    def forward(scores: Floats) -> Floats:
        return np.interp(np.log(np.maximum(scores, low)), knots, places)

    def back(shades: Floats) -> Floats:
        return np.exp(np.interp(shades, places, knots))

    passing = colormaps["Blues"](np.linspace(0.95, 0.45, 128))
    failing = colormaps["Oranges"](np.linspace(0.1, 0.9, 128))
    colours = ListedColormap(np.vstack([passing, failing])).with_extremes(bad=BLANK)
    return ScalarMappable(FuncNorm((forward, back), low, high), colours)


def _round_between(low: float, high: float) -> list[float]:
    if high > 5 * low:
        return [float(f"{value:.1g}") for value in np.geomspace(low, high, 7)[1::2]]
    ticks = MaxNLocator(3).tick_values(low, high)
    return [tick for tick in ticks if low <= tick <= high and abs(tick - 1) > 0.15 * (high - low)]
