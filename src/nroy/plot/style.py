"""What all figures share: colours that are safe for the colour-blind, sizes, and labels that stay text."""

import re
from collections.abc import Callable, Sequence
from io import BytesIO
from typing import Any

import matplotlib
import matplotlib.figure
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

# Okabe and Ito's palette.
BLUE, SKY, ORANGE, RED, GREEN = "#0072b2", "#56b4e9", "#e69f00", "#d55e00", "#009e73"
GREY, PALE, BLANK = "#777777", "#cccccc", "#e8e8e8"
VALUES, ANOMALIES = "viridis", "RdBu_r"
WIDTH = 9.0

_RC: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    # Left to itself, Matplotlib measures every tick again to place a title.
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 6),
    "legend.frameon": False,
}
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]")


class Figure(matplotlib.figure.Figure):
    """A figure that a notebook shows, although pyplot knows nothing of it."""

    def _repr_png_(self) -> bytes:
        self.savefig(png := BytesIO(), format="png")
        return png.getvalue()


def styled[**Arguments, Drawn](draw: Callable[Arguments, Drawn]) -> Callable[Arguments, Drawn]:
    return matplotlib.rc_context(_RC)(draw)


def figure(height: float, width: float = WIDTH) -> Figure:
    return Figure((width, height), layout="constrained")


def panels(count: int, across: int, height: float, width: float = WIDTH) -> tuple[Figure, list[Axes]]:
    """`count` axes in rows, each row `height` inches high."""
    rows = -(-count // across)
    made = figure(rows * height + 0.3, width)
    grid = made.add_gridspec(rows, across)
    return made, [made.add_subplot(grid[index]) for index in range(count)]


def legend(made: Figure, axes: Axes, across: int = 4) -> None:
    """One legend above the whole figure, where it hides nothing."""
    made.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=across)


def shortened(name: object, most: int = 32) -> str:
    """Long names tend to differ at their ends, so the middle goes."""
    whole = _UNPRINTABLE.sub(" ", str(name))
    return whole if len(whole) <= most else f"{whole[: most // 2]}…{whole[1 - most // 2 :]}"


def text(name: object, most: int = 32) -> str:
    """A user's name, which Matplotlib must not take for mathematics."""
    return shortened(name, most).replace("$", r"\$")


def wave_colours(waves: int) -> Sequence[Any]:
    """From pale to dark, ending on the same colour however many there are."""
    return list(matplotlib.colormaps["viridis"](np.linspace(0.2, 0.9, waves + 1)[:-1][::-1]))


def plain_numbers(value: float, _: Any = None) -> str:
    """For logarithmic axes, whose usual labels are slow to typeset."""
    return f"{value:,.10g}"


def log_if_wide(axes: Axes, values: Any) -> bool:
    """Make the vertical axis logarithmic if the positive values span more than a decade."""
    positive = np.asarray(values)[np.asarray(values) > 0]
    if is_wide := bool(positive.size and positive.max() > 10 * positive.min()):
        axes.set_yscale("log")
        if positive.max() < 200 * positive.min():
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter(plain_numbers)
        axes.minorticks_off()
    return is_wide
