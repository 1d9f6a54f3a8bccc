"""Draw the README's picture from a finished demo: `nroy demo DIR && python docs/images/toy.py DIR`."""

import sys
from pathlib import Path

import numpy as np

import nroy
from nroy.plot import content
from nroy.plot.numbers import percent
from nroy.plot.style import BLUE, figure, styled


@styled
def picture(wave):
    fit, first = wave.fits["field"], wave.history[0].fits["field"]
    fields = {
        "The observation": content.observation(fit)[0],
        "A typical first run": np.median(first.ensemble.read(), axis=0),
        f"The best fit after wave {wave.number}": content.prediction(wave, fit, content.likeliest(wave))[0],
    }
    made = figure(2.3, 9.4)
    *maps, curve = made.subplots(1, 4, width_ratios=[1, 1, 1, 1.5])
    low, high = fields["The observation"].min(), fields["The observation"].max()
    for axes, (title, values) in zip(maps, fields.items(), strict=True):
        axes.imshow(values.reshape(fit.ensemble.grid.shape), vmin=low, vmax=high, origin="lower")
        axes.set_title(title)
        axes.set_axis_off()
    shares = [1, *(one.nroy_fraction for one in wave.history)]
    curve.semilogy(shares, "o-", color=BLUE, markersize=4)
    curve.annotate(
        percent(shares[-1]), (wave.number, shares[-1]), (0, 7), textcoords="offset points", ha="center"
    )
    curve.set(title="Parameter space not ruled out", xlabel="wave", xticks=range(len(shares)))
    curve.yaxis.set_major_formatter(lambda share, _: percent(share))
    curve.margins(0.1)
    curve.minorticks_off()
    return made


if __name__ == "__main__":
    picture(nroy.Study.open(sys.argv[1]).wave()).savefig(Path(__file__).with_suffix(".png"), dpi=140)
