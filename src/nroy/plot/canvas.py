"""Values drawn on a layout."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator

from nroy.arrays import Floats
from nroy.plot.layout import Axis, Layout
from nroy.plot.style import ANOMALIES, BLANK, VALUES, WIDTH, Figure, plain_numbers, text

_TAIL = 0.005


def limits(*fields: Floats, centred: bool = False) -> tuple[float, float]:
    """The ends of a colour scale that a few wild cells do not wash out."""
    values = np.concatenate([field[np.isfinite(field)] for field in fields])
    if not values.size:
        return -1.0, 1.0
    low, high = np.quantile(values, [_TAIL, 1 - _TAIL], method="nearest")
    if low == high:
        low, high = values.min(), values.max()
    if centred:
        return -(reach := float(max(-low, high)) or 1.0), reach
    return float(low), float(high if high > low else low + (abs(low) or 1))


def map_height(layout: Layout, across: int) -> float:
    """The inches for one row of maps."""
    return float(np.clip((WIDTH - 1.6) / across * layout.proportions, 1.0, 3.6)) + 0.45


def draw_map(
    axes: Axes, layout: Layout, values: Floats, ends: tuple[float, float], colours: str = VALUES
) -> AxesImage:
    assert layout.y is not None
    axes.set_facecolor(BLANK)
    axes.spines[:].set_visible(False)
    return axes.imshow(
        layout.take(values),
        matplotlib.colormaps[colours],
        vmin=ends[0],
        vmax=ends[1],
        origin="lower",
        extent=(*layout.x.positions, *layout.y.positions),
        aspect=layout.aspect or "auto",
        interpolation="none",
    )


def draw_maps(
    made: Figure,
    row: Sequence[Axes],
    layout: Layout,
    fields: Mapping[str, Floats],
    label: str,
    *,
    centred: bool = False,
    side: str = "right",
) -> None:
    """Titled maps on one colour scale."""
    ends = limits(*map(layout.take, fields.values()), centred=centred)
    for axes, (title, values) in zip(row, fields.items(), strict=True):
        image = draw_map(axes, layout, values, ends, ANOMALIES if centred else VALUES)
        axes.set(title=title, xticks=[], yticks=[])
    made.colorbar(image, ax=row, label=text(label, 44), location=side, extend="both", shrink=0.85, pad=0.03)


def label_map(axes: Axes, layout: Layout) -> None:
    assert layout.y is not None
    for drawn, axis, most in ((axes.xaxis, layout.x, 3), (axes.yaxis, layout.y, 6)):
        label_axis(drawn, axis, most)
        if not axis.ticks:
            drawn.set_major_formatter(plain_numbers)


def label_axis(drawn: Any, axis: Axis, most: int = 100) -> None:
    drawn.set_label_text(text(axis.label))
    if not axis.ticks:
        drawn.set_major_locator(MaxNLocator(min(most, 7), steps=[1, 2, 3, 5, 10]))
        return
    ticks = list(axis.ticks.items())[:: -(-len(axis.ticks) // most)]
    drawn.set_ticks([place for place, _ in ticks], [text(name) for _, name in ticks])
    is_crowded = sum(len(name) + 2 for _, name in ticks) > min(most * 10, 100)
    if drawn.axis_name == "x" and is_crowded:
        drawn.set_tick_params(labelrotation=90, labelsize=7)


def draw_line(axes: Axes, layout: Layout, values: Floats, **style: Any) -> None:
    """Named cells have no order, so no line joins them."""
    marks: dict[str, Any] = {"linestyle": "none", "marker": "_", "markersize": 8, "markeredgewidth": 1.6}
    axes.plot(
        layout.x.positions,
        layout.take(values),
        **(marks if layout.x.is_named else {"linewidth": 1.2}) | style,
    )


def draw_band(axes: Axes, layout: Layout, low: Floats, high: Floats, **style: Any) -> None:
    along, low, high = layout.x.positions, layout.take(low), layout.take(high)
    if layout.x.is_named:
        axes.vlines(along, low, high, linewidth=float(np.clip(400 / len(along), 1, 14)), **style)
    else:
        axes.fill_between(along, low, high, linewidth=0, rasterized=len(along) > 2000, **style)


def say_where(made: Figure, layout: Layout) -> Figure:
    if layout.where:
        made.supxlabel(f"At {text(layout.where, 80)}", fontsize="medium")
    return made


def legend_above(axes: Axes) -> None:
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.98), borderaxespad=0, ncols=2)
