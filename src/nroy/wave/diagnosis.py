"""Why nothing is left: which outputs, which cells, and what tolerance would admit something."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from nroy.arrays import Floats
from nroy.emulation.predictor import moments
from nroy.errors import listing
from nroy.fit.output import OutputFit
from nroy.fit.reweighing import with_tolerance_times
from nroy.implausibility import Round, Screen
from nroy.inference.search import search
from nroy.space import Space

_WORST_CELLS = 5
_MOST_DESCRIBED = 5
_TRIED = 2000


def obstacles(space: Space, fits: Mapping[str, OutputFit], best: Floats) -> dict[str, dict[str, Any]]:
    """The outputs that the least implausible point fails, the worst first."""
    found = {name: _obstacle(fit, fit.features(space, best[None])) for name, fit in fits.items() if fit.tests}
    failing = {
        name: obstacle | {"passes_alone": len(found) > 1 and _passes_alone(space, fits[name])}
        for name, obstacle in found.items()
        if obstacle
    }
    return dict(sorted(failing.items(), key=lambda entry: -entry[1]["admitting_multiple"]))


def in_words(status: str, found: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    if not found:
        yield f"NROY is {status}: no point passes this wave's tests and the earlier waves' together."
    elif blamed := {name: obstacle for name, obstacle in found.items() if not obstacle["passes_alone"]}:
        found = blamed
    else:
        yield f"The outputs conflict: {listing(list(found))} can pass, but not together with the others."
    for name, obstacle in list(found.items())[:_MOST_DESCRIBED]:
        cause = (
            f"{name} is terminal: no mix of its runs comes near enough to the observation."
            if obstacle["terminal"]
            else f"Even the best parameter values fail {obstacle['test']}."
        )
        lowest, threshold, multiple = (
            _figure(obstacle[key]) for key in ("lowest_implausibility", "threshold", "admitting_multiple")
        )
        yield (
            f"{cause} The lowest implausibility is {lowest} and the threshold is {threshold}. "
            f"{describe_worst_cells(obstacle['worst_cells'])} Check the observation and its units. If "
            f"they are right, the sds of error and discrepancy must be about {multiple} times as large for "
            "anything to pass."
        )
    if others := list(found)[_MOST_DESCRIBED:]:
        yield f"The best parameter values also fail {listing(others)}."


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e12 else f"{value:.3g}"


def describe_worst_cells(cells: Sequence[Mapping[str, Any]]) -> str:
    sizes = [f"{_figure(abs(cell['sds']))} sds {'above' if cell['sds'] > 0 else 'below'}" for cell in cells]
    if len(cells) == 1:
        return f"The observation is {sizes[0]} the best prediction."
    worst = "; ".join(f"{cell['cell']} ({size})" for cell, size in zip(cells[:3], sizes, strict=False))
    return f"The observation is furthest from the best prediction at {worst}."


def _obstacle(fit: OutputFit, features: Floats) -> dict[str, Any] | None:
    predicted = moments(fit.predictors, features)

    def ratios(multiple: float) -> Floats:
        return with_tolerance_times(fit, multiple)(*predicted)[0]

    if (now := ratios(1.0)).max() <= 1:
        return None
    low, high = 1.0, 2.0
    while ratios(high).max() > 1 and high < 1e100:
        low, high = high, high**2
    while high > 1.005 * low:
        middle = float(np.sqrt(low * high))
        low, high = (middle, high) if ratios(middle).max() > 1 else (low, middle)
    test = fit.tests[int(now.argmax())]
    return {
        "test": test.name,
        "terminal": bool(fit.terminal),
        "lowest_implausibility": float(test.reported(float(now.max()) * test.threshold)),
        "threshold": float(test.reported(test.threshold)),
        "admitting_multiple": 1.005 * high,
        "worst_cells": find_worst_cells(fit, features),
    }


def _passes_alone(space: Space, fit: OutputFit) -> bool:
    if fit.terminal:
        return False
    screen, rng = (
        Screen(space, [Round(tuple((fit.space, test) for test in fit.tests))]),
        np.random.default_rng(0),
    )
    scores = screen.score(points := rng.random((_TRIED, space.dimensions)))
    return bool(scores.min() <= 1 or search(screen, points[scores.argmin()], rng)[1] <= 1)


def find_worst_cells(fit: OutputFit, features: Floats) -> list[dict[str, Any]]:
    assert fit.comparison is not None
    columns, mean = fit.comparison.columns, fit.surrogate.predict(features)[0][0]
    sds = (fit.comparison.observed - mean[columns]) / fit.comparison.sds
    worst = np.argsort(-np.abs(sds), kind="stable")[:_WORST_CELLS]
    names = fit.ensemble.grid.names(fit.ensemble.cells[columns[worst]])
    return [{"cell": name, "sds": float(sds[index])} for name, index in zip(names, worst, strict=True)]
