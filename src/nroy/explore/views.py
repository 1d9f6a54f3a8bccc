"""The explorer's plots. Each is built once, and then given new values."""

from typing import Any

import matplotlib
import numpy as np
from bokeh.models import (
    ColorBar,
    ColumnDataSource,
    FixedTicker,
    LinearColorMapper,
    PlainText,
    PrintfTickFormatter,
    Range1d,
)
from bokeh.plotting import figure
from matplotlib.colors import to_hex

from nroy.arrays import Floats
from nroy.fit.output import OutputFit
from nroy.plot import canvas, content
from nroy.plot.layout import Axis, Layout
from nroy.plot.scales import Scale
from nroy.plot.style import ANOMALIES, BLANK, BLUE, PALE, RED, SKY, VALUES, shortened
from nroy.wave import Wave

WIDTH = 960


class FieldView:
    """An output's prediction beside its observation, and the anomaly."""

    def __init__(self, wave: Wave, fit: OutputFit) -> None:
        self._wave, self._fit, self._source = wave, fit, ColumnDataSource(name="field")
        blank: Floats = np.full(fit.ensemble.grid.size, np.nan)
        self._observed, self._sd = content.observation(fit) if fit.tests else (blank, blank)
        best, sd = content.prediction(wave, fit, content.likeliest(wave))
        self._layout = Layout.of(
            fit.ensemble.grid, ((best - self._observed) / self._sd) ** 2 if fit.tests else sd
        )
        self.show(content.likeliest(wave))
        self.plots = self._maps(best) if self._layout.y else self._series()

    def show(self, unit: Floats) -> None:
        mean, sd = content.prediction(self._wave, self._fit, unit)
        values = {"predicted": mean, "anomaly": mean - self._observed}
        if self._layout.y:
            self._source.data = {
                key: [self._layout.take(one).astype(np.float32)] for key, one in values.items()
            }
        else:
            values |= {"low": mean - 2 * sd, "high": mean + 2 * sd}
            self._source.data = {"x": self._layout.x.positions} | {
                key: self._layout.take(one) for key, one in values.items()
            }

    def _maps(self, best: Floats) -> list[Any]:
        layout, observed = self._layout, self._observed
        assert layout.y is not None
        usual = content.on_grid(self._fit, self._fit.surrogate.centre)
        values = _colours(VALUES, *canvas.limits(layout.take(best), layout.take(observed)))
        anomalies = _colours(
            ANOMALIES, *canvas.limits(*(layout.take(one - observed) for one in (best, usual)), centred=True)
        )
        seen = ColumnDataSource({"observed": [layout.take(observed).astype(np.float32)]})
        shown = [("Prediction", "predicted", self._source, values)]
        if self._fit.tests:
            shown = [
                ("Observation", "observed", seen, values),
                *shown,
                ("Anomaly", "anomaly", self._source, anomalies),
            ]
        width = int(min(WIDTH / 3 - 85, 380 / layout.proportions))
        ranges = {"x_range": Range1d(*layout.x.positions), "y_range": Range1d(*layout.y.positions)}
        plots = []
        for title, key, source, colours in shown:
            plot = _plot(title, width, max(int(width * layout.proportions), 60), **ranges)
            (left, right), (bottom, top) = layout.x.positions, layout.y.positions
            plot.image(
                key, x=left, y=bottom, dw=right - left, dh=top - bottom, source=source, color_mapper=colours
            )
            plot.add_layout(ColorBar(color_mapper=colours, width=10, padding=4), "right")
            plot.axis.visible = False
            plots.append(plot)
        return plots

    def _series(self) -> list[Any]:
        layout, along = self._layout, self._layout.x.positions
        observed, sd = layout.take(self._observed), layout.take(self._sd)
        width = WIDTH - 100 if len(along) > 3 else WIDTH // 2
        above = _plot(
            "Prediction (blue) and observation (black), each with two sds",
            width,
            200,
        )
        below = _plot("Anomaly", width, 110, x_range=above.x_range)
        for plot, centre, key in ((above, observed, "predicted"), (below, observed * 0, "anomaly")):
            seen = ColumnDataSource(
                {"x": along, "centre": centre, "low": centre - 2 * sd, "high": centre + 2 * sd}
            )
            self._band(plot, seen, PALE)
            if plot is above:
                self._band(plot, self._source, SKY)
            for source, column, colour in ((seen, "centre", "black"), (self._source, key, BLUE)):
                draw = plot.scatter if layout.x.is_named else plot.line
                draw("x", column, source=source, color=colour, line_width=2)
        _label(below.xaxis[0] if self._fit.tests else above.xaxis[0], layout.x)
        above.xaxis.visible = not self._fit.tests
        return [above, below] if self._fit.tests else [above]

    def _band(self, plot: Any, source: ColumnDataSource, colour: str) -> None:
        if self._layout.x.is_named:
            plot.segment("x", "low", "x", "high", source=source, color=colour, line_width=6, alpha=0.7)
        else:
            plot.varea("x", "low", "high", source=source, color=colour, alpha=0.6)

    @property
    def is_map(self) -> bool:
        return self._layout.y is not None

    @property
    def caption(self) -> str:
        return content.quantity(self._fit) + f", at {self._layout.where}" * bool(self._layout.where)


class RegionView:
    """NROY's optical depth along two parameters, with the sliders' point."""

    def __init__(self) -> None:
        self._depth = ColumnDataSource({"depth": [np.full((1, 1), np.nan)]}, name="depth")
        self._point = ColumnDataSource({"x": [], "y": []})
        self._colours = _colours(VALUES, 0, 100)
        self.plot = _plot(
            "Share that is NROY (grey: none), and the sliders' point",
            330,
            330,
            x_range=(0, 1),
            y_range=(0, 1),
        )
        self.plot.image("depth", x=0, y=0, dw=1, dh=1, source=self._depth, color_mapper=self._colours)
        self.plot.scatter("x", "y", source=self._point, size=11, color=RED, line_color="white")
        bar = ColorBar(color_mapper=self._colours, width=10, formatter=PrintfTickFormatter(format="%.3g%%"))
        self.plot.add_layout(bar, "right")

    def label(self, across: Scale, up: Scale) -> None:
        for drawn, scale in ((self.plot.xaxis[0], across), (self.plot.yaxis[0], up)):
            _label(drawn, Axis(scale.name, np.array([0.0, 1.0]), scale.ticks(5)))

    def show(self, depth: Floats) -> None:
        self._colours.high = 100 * np.nan_to_num(depth).max() or 100
        self._depth.data = {"depth": [100 * depth]}

    def mark(self, x: float, y: float) -> None:
        self._point.data = {"x": [x], "y": [y]}


def _plot(title: str, width: int, height: int, **options: Any) -> Any:
    plot = figure(
        title=title,
        frame_width=width,
        frame_height=height,
        tools="box_zoom,reset",
        toolbar_location="above",
        **options,
    )
    plot.toolbar.update(logo=None, autohide=True)
    plot.grid.visible = False
    return plot


def _colours(name: str, low: float, high: float) -> LinearColorMapper:
    palette = [to_hex(colour) for colour in matplotlib.colormaps[name](np.linspace(0, 1, 128))]
    return LinearColorMapper(palette=palette, low=low, high=high, nan_color=BLANK)


def _label(drawn: Any, axis: Axis) -> None:
    """Bokeh would typeset a bare string that holds dollar signs."""
    drawn.axis_label = PlainText(shortened(axis.label))
    if axis.ticks:
        drawn.ticker = FixedTicker(ticks=list(axis.ticks))
        drawn.major_label_overrides = {float(place): PlainText(name) for place, name in axis.ticks.items()}
        drawn.major_label_orientation = "vertical" if axis.is_named and len(axis.ticks) > 8 else "horizontal"
