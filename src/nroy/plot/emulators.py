"""How the emulators did on runs that they had not seen."""

from typing import TYPE_CHECKING

import numpy as np

from nroy.errors import InputError
from nroy.fit.diagnostics import Z_95
from nroy.fit.surrogate import columns
from nroy.plot import content
from nroy.plot.style import BLUE, GREY, RED, Figure, figure, legend, styled, text

if TYPE_CHECKING:
    from nroy.wave import Wave

MOST_EMULATORS = 24


@styled
def validation(wave: Wave, output: str | None = None) -> Figure:
    """Each run against its prediction from the others, and the errors in sds, for the worst 24 emulators."""
    fit = content.chosen_fit(wave, output, observed=False)
    if not fit.processes:
        raise InputError(f"{fit.name} is the same in every run, so it has no emulator to validate.")
    values, errors, variances = (
        columns(fit.processes, key, len(fit.ensemble.ids)) for key in ("values", "errors", "variances")
    )
    sds = errors / np.sqrt(variances)
    shown = np.sort(np.argsort(-np.abs(sds).max(axis=0), kind="stable")[:MOST_EMULATORS])
    if is_number := len(fit.ensemble.cells) == 1:
        assert fit.scales is not None
        values, errors = fit.ensemble.read(), errors * fit.scales
    else:
        spread = np.where(values.std(axis=0) > 0, values.std(axis=0), 1)
        values, errors = values / spread, errors / spread
    values, errors, sds = values[:, shown], errors[:, shown], sds[:, shown]
    places = np.arange(len(shown)) + wave.rng("pictures").uniform(-0.3, 0.3, sds.shape)

    made = figure(3.2)
    left, right = made.subplots(1, 2, width_ratios=[1, 1 if is_number else 2])
    within = np.abs(sds) <= Z_95
    for chosen, colour, label in ((within, BLUE, "Inside"), (~within, RED, "Outside")):
        style = {
            "linestyle": "none",
            "marker": "o",
            "markersize": 2.5,
            "markeredgewidth": 0,
            "rasterized": sds.size > 300,
        }
        left.plot(
            values[chosen],
            (values - errors)[chosen],
            color=colour,
            label=f"{label} its 95% interval ({chosen.mean():.1%})",
            **style,
        )
        right.plot(places[chosen], sds[chosen], color=colour, **style)
    left.plot(*[[values.min(), values.max()]] * 2, color=GREY, linewidth=0.8)
    measure = text(content.quantity(fit), 40) if is_number else "in sds of the runs"
    left.set(xlabel=f"run: {measure}", ylabel="predicted without it")
    right.axhspan(-Z_95, Z_95, color=GREY, alpha=0.12, linewidth=0)
    right.set_ylabel("error, in the emulator's sds")
    if fit.scales is None:
        right.set_xticks(range(len(shown)), [str(index + 1) for index in shown])
        right.set_xlabel("basis vector")
    else:
        names = [] if is_number else fit.ensemble.grid.names(fit.ensemble.cells[shown])
        right.set_xticks(range(len(names)), [text(name, 18) for name in names], rotation=90, size=7)
    legend(made, left)
    return made
