"""Which figures and tables the report holds, and what is said under each."""

import base64
import warnings
from collections.abc import Iterable, Iterator, Mapping
from io import BytesIO
from typing import TYPE_CHECKING, Any, NamedTuple

import matplotlib
lazy import xarray as xr

from nroy import plot, progress
from nroy.errors import describe_discrepancy, listing
from nroy.fit.discrepancy_summary import summarise_discrepancy
from nroy.fit.output import OutputFit
from nroy.labels.results import netcdf_name
from nroy.plot import content
from nroy.plot.agreement import MOST_SCALARS
from nroy.plot.answers import forecast_outputs
from nroy.plot.pairwise import MOST_PARAMETERS
from nroy.plot.style import WIDTH, Figure
from nroy.report import tables
from nroy.report.tables import Table

if TYPE_CHECKING:
    from nroy.wave import Wave

MOST_OUTPUTS = 8
# Text stays text, which the browser sets sharply and in any script. The salt makes the file repeatable.
_SVG: dict[Any, Any] = {"svg.fonttype": "none", "svg.hashsalt": "nroy", "svg.image_inline": True}
_DPI = 150


class Picture(NamedTuple):
    title: str
    caption: str
    source: str
    width: float
    """As a share of the page's."""


class Folded(NamedTuple):
    """A table that is shown on request."""

    label: str
    table: Table


class Section(NamedTuple):
    title: str
    parts: list[Picture | Table | Folded | str]
    is_output: bool = False


def sections(
    wave: Wave, ruled_out: Mapping[str, float], outputs: Iterable[str] | None, answers: Mapping[str, Any]
) -> list[Section]:
    if outputs is None:
        names = list(dict.fromkeys([*ruled_out, *wave.fits]))[:MOST_OUTPUTS]
    else:
        named = [outputs] if isinstance(outputs, str) else dict.fromkeys(outputs)
        names = [content.chosen_fit(wave, name, observed=False).name for name in named]
    # The parts are generators, so nothing is drawn before the loop below.
    planned = [
        ("How much is left", _volumes(wave, bool(ruled_out)), False),
        ("Where it is", _whereabouts(wave), False),
        ("Outputs", _outputs(wave, ruled_out, names), False),
        *((name, _output(wave, name), True) for name in names),
        ("Failed and missing runs", [lost] if (lost := tables.lost_runs(wave)).rows else [], False),
        *(
            (kind.capitalize(), draw(wave, answers[kind]), False)
            for kind, draw in _ANSWERS.items()
            if kind in answers
        ),
    ]
    made = []
    with progress.task("Drawing the report", len(planned)) as advance, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        for title, parts, is_output in planned:
            made.append(Section(title, list(parts), is_output))
            advance(1)
    return [section for section in made if section.parts]


def _picture(figure: Figure, title: str, caption: str) -> Picture:
    # Laid out here, since savefig would draw everything once more to do it.
    figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
    figure.set_layout_engine(None)
    with matplotlib.rc_context(_SVG):
        figure.savefig(
            svg := BytesIO(),
            format="svg",
            dpi=_DPI,
            metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]),
        )
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
    return Picture(title, caption, source, min(figure.get_figwidth() / WIDTH, 1))


def _volumes(wave: Wave, is_tested: bool) -> Iterator[Any]:
    yield _picture(
        plot.shares(wave),
        "NROY by wave",
        "NROY is what is not ruled out yet. It can grow when new runs correct an emulator.",
    )
    if is_tested:
        caption = "What other tolerances would leave. If it is steep at 1, the result rests on the stated sd."
        yield _picture(plot.tolerance(wave), "Tolerance curve", caption)
    yield Folded("The waves", tables.waves(wave))


def _whereabouts(wave: Wave) -> Iterator[Any]:
    yield tables.parameters(wave)
    if wave.status == "ok":
        yield _picture(plot.parameters(wave), "Each parameter", "NROY's density across the whole range.")
    if (count := wave.space.dimensions) > 1:
        caption = (
            "Below the diagonal is the optical depth: the share that is left of all the points behind a "
            "pixel. Above it is the minimum implausibility found behind the pixel: blue passes, orange fails."
        )
        fewer = f" These are the {MOST_PARAMETERS} of {count} parameters that are narrowed most."
        yield _picture(plot.pairs(wave), "Pairs of parameters", caption + fewer * (count > MOST_PARAMETERS))


def _outputs(wave: Wave, ruled_out: Mapping[str, float], shown: list[str]) -> Iterator[Any]:
    yield tables.outputs(wave, ruled_out)
    if (count := sum(test.in_sds for fit in wave.fits.values() for test in fit.tests)) > 1:
        fewer = f" Of {count:,}, these are the ones whose runs stray most." * (count > MOST_SCALARS)
        yield _picture(
            plot.scalars(wave), "Scalars", f"A line that misses the band means that no run matches.{fewer}"
        )
    if others := [name for name in wave.fits if name not in shown]:
        yield f"For figures of {listing(others, 3)}, type nroy report --output NAME."


def _output(wave: Wave, name: str) -> Iterator[Any]:
    fit = wave.fits[name]
    has_basis = fit.reduction is not None and bool(fit.processes)
    if fit.fitted:
        yield _describe_fitted(fit)
    if fit.tests:
        yield from _against_the_observation(wave, name)
    if fit.tests and has_basis:
        caption = "The basis must bring the observation under the threshold, and explain the runs."
        yield _picture(plot.varmse(wave, name), "VarMSE plot", caption)
    if has_basis:
        yield _picture(
            plot.basis(wave, name),
            "Basis vectors",
            "Those with the largest shares of the runs' variance, each times the sd of its coefficient.",
        )
    if fit.processes:
        caption = "Each run, predicted by an emulator that had not seen it. About 5% should fall outside."
        yield _picture(plot.validation(wave, name), "Cross-validation", caption)
        yield Folded("The emulators", tables.emulators(wave, name))


def _describe_fitted(fit: OutputFit) -> str:
    assert fit.comparison is not None
    summary = summarise_discrepancy(fit.comparison)
    words = f"The discrepancy was estimated from the runs. Its sd is {describe_discrepancy(summary)}."
    if "length" not in fit.fitted:
        return words
    if fit.fitted["independent_share"] < 1:
        lengths = listing([f"{name} {length}" for name, length in fit.fitted["length"].items()])
        words += f" Its correlation is {fit.fitted['correlation']}, with lengths: {lengths}."
    return f"{words} Implausibility and reconstruction error leave out what lies beyond the runs' span."


def _against_the_observation(wave: Wave, name: str) -> Iterator[Any]:
    fit = wave.fits[name]
    if len(fit.ensemble.cells) > 1:
        caption = "The best prediction is at the likeliest point. The tolerance is error plus discrepancy."
        basis = "The reconstruction is the nearest that the basis comes to the observation. "
        yield _picture(
            plot.field(wave, name), "Against the observation", basis * bool(fit.reduction) + caption
        )
    yield _picture(
        plot.runs(wave, name),
        "Runs by wave",
        "The simulator's own runs, with no emulator. They should close in from wave to wave.",
    )
    caption = "What the latest emulators expect of runs made over the whole space, and over each wave's NROY."
    yield _picture(plot.composition(wave, name), "What NROY is made of", caption)


def _posterior(wave: Wave, result: xr.DataTree) -> Iterator[Any]:
    yield result.attrs["verdict"]
    yield _picture(plot.posterior(wave, result), "Each parameter", "The heights are scaled to match.")
    yield tables.posterior(wave, result)


def _forecast(wave: Wave, result: xr.Dataset) -> Iterator[Any]:
    over = "NROY" if result.attrs["over"] == "nroy" else "the posterior"
    yield f"Over {over}. {result.attrs.get('verdict', '')}"
    held = {
        name: [result[netcdf_name(f"{name}_{kind}")] for kind in ("mean", "sd", "quantile")]
        for name in forecast_outputs(wave, result)
    }
    if numbers := {name: statistics for name, statistics in held.items() if statistics[0].size == 1}:
        yield tables.forecast_numbers(numbers)
    fields = [name for name in held if name not in numbers]
    for name in fields[:MOST_OUTPUTS]:
        yield _picture(plot.forecast(wave, result, name), name, "")
    if others := fields[MOST_OUTPUTS:]:
        yield f"Not drawn: {listing(others)}."


def _sensitivity(wave: Wave, result: xr.Dataset) -> Iterator[Any]:
    caption = "The share of an output's variance, over the whole space, that involves each parameter."
    yield _picture(plot.sensitivity(wave, result), "Sobol' indices", caption)


_ANSWERS: dict[str, Any] = {"posterior": _posterior, "forecast": _forecast, "sensitivity": _sensitivity}
