"""How much of the space is left: by wave, and under other tolerances."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from nroy.arrays import Floats
from nroy.plot.canvas import legend_above
from nroy.plot.numbers import percent
from nroy.plot.style import BLUE, GREY, RED, WIDTH, Figure, figure, log_if_wide, plain_numbers, styled

if TYPE_CHECKING:
    from nroy.wave import Wave

_MOST_LABELS = 12
_TICKS = (0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.4, 2, 3, 5, 10, 20)


@styled
def shares(wave: Wave) -> Figure:
    """The NROY share after each wave."""
    numbers = np.arange(wave.number + 1)
    fractions = np.array([one.nroy_fraction for one in wave.history])
    made = figure(3, WIDTH / 2)
    axes = made.add_subplot(xlabel="wave", xlim=(-0.3, wave.number + 0.7))
    _draw_shares(axes, numbers, np.append(1, fractions))
    step = -(-wave.number // _MOST_LABELS)
    labelled = numbers[:0:-step]
    axes.set_xticks([0, *labelled], ["start", *map(str, labelled)])
    for number in labelled:
        if (fraction := fractions[number - 1]) > 0:
            rises = number < wave.number and fractions[number] > fraction
            offset = (2, -9) if rises else (4, 4)
            axes.annotate(percent(fraction), (number, fraction), offset, textcoords="offset points", size=8)
    return made


@styled
def tolerance(wave: Wave, multiples: Iterable[float] | None = None) -> Figure:
    """The NROY share with the discrepancies' sds multiplied or, where none is stated, the errors'."""
    curve = wave.tolerance_curve(multiples).sort_values("multiple")
    made = figure(3, WIDTH / 2)
    axes = made.add_subplot(xscale="log", xlabel=f"multiple of the {curve.attrs['multiplied']}'s sd")
    along = curve["multiple"].to_numpy(float)
    axes.axvline(1, color=GREY, linewidth=0.8, linestyle=":")
    _draw_shares(axes, along, curve["nroy_fraction"].to_numpy())
    if along.max() <= 20 * along.min():
        axes.set_xticks([tick for tick in _TICKS if along.min() <= tick <= along.max()] or along)
    axes.xaxis.set_major_formatter(plain_numbers)
    axes.minorticks_off()
    return made


def _draw_shares(axes: Axes, along: Any, fractions: Floats) -> None:
    """A logarithmic axis has no place for nothing, so that is marked on the frame."""
    is_log, empty = log_if_wide(axes, fractions), fractions <= 0
    axes.plot(along, np.where(empty & is_log, np.nan, fractions), "o-", color=BLUE, markersize=4)
    if is_log:
        axes.set_ylim(float(fractions[~empty].min()) / 1.9, 1.9 * float(fractions.max()))
    else:
        axes.set_ylim(0, 1.1 * float(fractions.max()) or 1)
    if empty.any():
        on_frame: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "clip_on": False, "zorder": 3}
        axes.plot(along[empty], np.zeros(empty.sum()), "X", color=RED, label="nothing left", **on_frame)
        legend_above(axes)
    axes.yaxis.set_major_formatter(lambda share, _: percent(share))
    axes.set_ylabel("share of the space that is NROY")
    axes.grid(axis="y", linewidth=0.4, alpha=0.6)
