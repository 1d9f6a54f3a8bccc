"""A square of small pictures, one for each pair of parameters.

They share one set of axes, since a grid of many is very slow to draw.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable

from nroy.arrays import Floats
from nroy.plot.marginals import heights
from nroy.plot.scales import Scale
from nroy.plot.style import BLUE, GREY, SKY, WIDTH, figure, text

_GAP = 0.09
_MOST_TICKS = 8


class Mosaic:
    def __init__(self, scales: Sequence[Scale], edges: Sequence[Floats]) -> None:
        self._scales, self._edges = scales, edges
        side = max(WIDTH - 1.2, 0.7 * len(scales)) if len(scales) > 3 else 2.2 * len(scales)
        self.figure = figure(side, side + 1.2)
        self.axes = self.figure.add_subplot(xlim=(0, len(scales) - _GAP), ylim=(0, len(scales) - _GAP))
        self.axes.spines[:].set_visible(False)
        self._label(side / len(scales))

    def picture(self, across: int, up: int, values: Floats, colours: Any) -> None:
        x, y = self._x(across, self._edges[across]), self._y(up, self._edges[up])
        self.axes.pcolormesh(x, y, values.T, cmap=colours.cmap, norm=colours.norm, rasterized=True)

    def colour_bar(self, colours: ScalarMappable, *, above: bool, **options: Any) -> None:
        bar = self.axes.inset_axes((1.025, 0.54 * above, 0.02, 0.46))
        self.figure.colorbar(colours, bar, **options).minorticks_off()

    def histograms(self, points: Floats) -> None:
        for index, (scale, edges) in enumerate(zip(self._scales, self._edges, strict=True)):
            bottom = len(self._scales) - 1 - index
            tops = bottom + 0.8 * heights(points[:, scale.column], edges)
            self.axes.stairs(tops, self._x(index, edges), baseline=bottom, fill=True, color=SKY)
            self.axes.hlines(bottom, index, index + 1 - _GAP, color=BLUE, linewidth=0.6)

    def mark(self, units: Sequence[float], label: str, marker: str, colour: str) -> None:
        """One point in every picture that it falls in."""
        shown = [i for i, scale in enumerate(self._scales) if scale.low <= units[i] <= scale.high]
        places = [(self._x(i, units[i]), self._y(j, units[j])) for i in shown for j in shown if i != j]
        if places:
            x, y = np.transpose(places)
            self.axes.plot(x, y, marker, c=colour, ms=4, mec="black", mew=0.6, label=label, clip_on=False)

    def _x(self, index: int, unit: Any) -> Floats:
        return index + (1 - _GAP) * self._scales[index].place(unit)

    def _y(self, index: int, unit: Any) -> Floats:
        return self._x(index, unit) + len(self._scales) - 1 - 2 * index

    def _label(self, inches: float) -> None:
        """Values are the minor ticks' labels, and names the major ticks'."""
        axes, scales = self.axes, self._scales
        names = [_wrapped(scale.name, int(12 * inches)) + "\n(zoomed)" * scale.is_zoomed for scale in scales]
        middles = [(scale.low + scale.high) / 2 for scale in scales]
        ticks = [(i, *tick) for i, scale in enumerate(scales) for tick in _ticks(scale, inches)]
        labels = [text(label, 14) for _, _, label in ticks]
        axes.tick_params(length=0, pad=9 + 4.3 * max(map(len, labels), default=0), labelsize=8.5)
        axes.tick_params(which="minor", labelsize=7, labelcolor=GREY, color=GREY, pad=1.5)
        for axis, place in ((axes.xaxis, self._x), (axes.yaxis, self._y)):
            axis.remove_overlapping_locs = False
            axis.set_ticks([float(place(*entry)) for entry in enumerate(middles)], names)
            axis.set_ticks([float(place(index, unit)) for index, unit, _ in ticks], labels, minor=True)
        for name in axes.get_yticklabels():
            name.set(rotation=90, va="center", multialignment="center")
        # Labels at a picture's ends lean inwards, away from its neighbour's.
        sides = np.digitize([scales[index].place(unit) for index, unit, _ in ticks], [0.05, 0.95])
        for side, x, y in zip(sides, axes.get_xticklabels(True), axes.get_yticklabels(True), strict=True):
            x.set(rotation=90, ha=("left", "center", "right")[side])
            y.set(va=("bottom", "center", "top")[side])


def _ticks(scale: Scale, inches: float) -> list[tuple[float, str]]:
    ticks = list(scale.ticks(4 if inches > 1.2 else 3).items())
    return ticks[:: -(-len(ticks) // _MOST_TICKS) or 1]


def _wrapped(name: str, letters: int) -> str:
    """On two lines if need be, broken between words where there are any."""
    if len(name) <= letters:
        return text(name)
    words = re.match(rf".{{{letters // 3},{letters - 1}}}[\W_]", name)
    cut = words.end() if words else letters
    return f"{text(name[:cut])}\n{text(name[cut:], letters)}"
