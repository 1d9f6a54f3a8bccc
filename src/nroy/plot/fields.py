"""The observation beside the nearest that the basis, and the emulators, come to it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from nroy.arrays import Floats
from nroy.errors import InputError
from nroy.plot import canvas, content
from nroy.plot.layout import Layout
from nroy.plot.style import BLUE, ORANGE, PALE, Figure, figure, legend, panels, styled, text

if TYPE_CHECKING:
    from nroy.wave import Wave

_ANOMALY, _IN_SDS, _BAND = "less the observation", "in sds of the tolerance", "Two sds of the tolerance"


@styled
def field(
    wave: Wave, output: str | None = None, *, point: Any = None, at: Mapping[str, int] | None = None
) -> Figure:
    """The observation, its reconstruction, the prediction at a point, and their anomalies.

    The point is by default the best fit in NROY. `at` picks a slice by position, as in {"time": 0}.
    """
    fit = content.chosen_fit(wave, output)
    observed, sd = content.observation(fit)
    fields = {"Reconstruction": content.reconstruction(fit)} if fit.reduction else {}
    predicted = content.prediction(wave, fit, _unit(wave, point))[0]
    fields["Best prediction" if point is None else "Prediction"] = predicted
    layout = Layout.of(fit.ensemble.grid, ((predicted - observed) / sd) ** 2, at)
    made = (_maps if layout.y else _series)(layout, observed, sd, fields, content.quantity(fit))
    return canvas.say_where(made, layout)


def _unit(wave: Wave, point: Any) -> Floats:
    if point is None:
        return content.likeliest(wave)
    unit = wave.space.to_unit(point)
    if len(unit) != 1:
        raise InputError(f"A field is drawn at one point, not at {len(unit):,}.")
    return unit[0]


def _maps(layout: Layout, observed: Floats, sd: Floats, fields: dict[str, Floats], label: str) -> Figure:
    across = len(fields) + 1
    made, grid = panels(2 * across, across, canvas.map_height(layout, across) + 0.15)
    canvas.draw_maps(made, grid[:across], layout, {"Observation": observed, **fields}, label)
    canvas.label_map(grid[0], layout)
    anomalies = {f"{title}'s anomaly": values - observed for title, values in fields.items()}
    canvas.draw_maps(made, grid[across + 1 :], layout, anomalies, _ANOMALY, centred=True)
    title, last = list(anomalies.items())[-1]
    canvas.draw_maps(
        made, [grid[across]], layout, {f"{title}, in sds": last / sd}, _IN_SDS, centred=True, side="left"
    )
    return made


def _series(layout: Layout, observed: Floats, sd: Floats, fields: dict[str, Floats], label: str) -> Figure:
    made = figure(5.2 if layout.x.is_named and len(layout.cells) > 12 else 4.4)
    above, below = made.subplots(2, sharex=True, height_ratios=[3, 2])
    # Where the tolerance varies much, the loosest cells would hide the anomalies of all the others.
    is_uneven = np.nanmax(sd) > 3 * np.nanmin(sd)
    unit = sd if is_uneven else 1
    for axes, centre, reach in ((above, observed, 2 * sd), (below, observed * 0, 2 * sd / unit)):
        canvas.draw_band(axes, layout, centre - reach, centre + reach, color=PALE, label=_BAND)
        canvas.draw_line(axes, layout, centre, color="black", label="Observation")
    for (title, values), colour in zip(fields.items(), [ORANGE, BLUE][-len(fields) :], strict=True):
        canvas.draw_line(above, layout, values, color=colour, label=title)
        canvas.draw_line(below, layout, (values - observed) / unit, color=colour)
    above.set_ylabel(text(label, 40))
    below.set_ylabel("anomaly, in sds" if is_uneven else "anomaly")
    canvas.label_axis(below.xaxis, layout.x)
    legend(made, above)
    return made
