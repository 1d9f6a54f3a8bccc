"""The volume of NROY and points uniform over it, however small it is."""

import logging
import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nroy import progress
from nroy.arrays import Floats
from nroy.errors import InputError
from nroy.inference.chains import FEWEST_FAMILIES, Chains
from nroy.inference.levels import Descent, Region
from nroy.inference.search import Window, search
from nroy.parallel import serial_blas

__all__ = ["Region", "Survey", "check_count", "locate", "sample", "survey"]

logger = logging.getLogger(__name__)

MOST_POINTS = 1_000_000
SURVEY_POINTS = 4000
FEW_CHAINS, CHAINS = 1000, 4000
WORST_ERROR, USUAL_ERROR = 0.125, 0.09
MOST_CHAINS = 20_000
MOST_DESCENTS = 6
MOST_STEPS_TO_FORGET = 800


@dataclass(frozen=True)
class Survey:
    fraction: float
    standard_error: float
    best: Floats
    """The least implausible point found."""
    best_score: float
    points: Floats
    """Points uniform over NROY, in random order; none if it is empty.

    A chain that stood still repeats its point. Dropping those would thin out the edges.
    """


def survey(region: Region, rng: np.random.Generator) -> Survey:
    """Measure the region to a tenth, or far better if it is large.

    It is empty only if searches for its lowest score all fail.
    """
    attempt = partial(locate, region, rng, wanted=600, budget=150_000, least_draws=20_000)
    with serial_blas(), progress.task("Measuring NROY"):
        window, found = attempt(width=FEW_CHAINS)
        share, error = found.volume()
        if error > WORST_ERROR * share:
            width = min(round(FEW_CHAINS * (error / share / USUAL_ERROR) ** 2), CHAINS)
            window, found = max(
                attempt(width=width), (window, found), key=lambda pair: pair[1].volume()[0] > 0
            )
        fraction, error = np.array(found.volume()) * window.sides.prod()
        points = window.outward(rng.permutation(found.inside.points)[:SURVEY_POINTS])
        return Survey(float(fraction), float(error), window.outward(found.best), found.best_score, points)


def sample(region: Region, count: int, rng: np.random.Generator, hint: Floats | None = None) -> Floats:
    """`count` distinct points uniform over the region, or none if it is empty.

    A `hint`, such as a survey's best point, keeps a region that is hard to find from being missed.
    """
    check_count(count, "points", MOST_POINTS)

    parts: list[tuple[Chains, float]] = []
    worth, width = 0.0, int(np.clip(count // 2, FEW_CHAINS, CHAINS))
    with serial_blas(), progress.task("Sampling NROY"):
        # Where chains cannot travel, as along a very thin curved sheet, only fresh descents add information.
        while worth < count and len(parts) < MOST_DESCENTS:
            window, found = locate(
                region, rng, wanted=count, budget=100_000 + 300 * count, width=width, hint=hint
            )
            if not len(found.inside):
                break
            chains, mixed = (found.inside, True) if found.independent else _scatter(found, count, rng)
            own = count if mixed else found.inside.effective_families / 2
            parts.append((replace(chains, points=window.outward(chains.points)), own))
            worth += own
            width = MOST_CHAINS if count - worth > 100 else CHAINS
    if not parts:
        return np.empty((0, region.dimensions))
    if 2 * worth < count:
        logger.warning(
            "NROY is so thin that these points come in clusters. They are worth about "
            f"{2 * worth:,.0f} independent ones."
        )
    # Each descent gives points in proportion to its worth, from as many families as it can.
    chosen = [
        chains.resampled(min(math.ceil(count * own / worth), len(chains)), rng) for chains, own in parts
    ]
    return rng.permutation(Chains.joined(chosen).points)[:count]


def locate(
    region: Region,
    rng: np.random.Generator,
    *,
    wanted: int,
    budget: int,
    width: int,
    least_draws: int = 0,
    hint: Floats | None = None,
) -> tuple[Window, Descent]:
    """A finished descent, and the window that it was made in: the whole cube, unless that seemed empty."""
    whole = Window.around(region, np.full(region.dimensions, 0.5), 0.5)
    found = Descent(region, rng)
    found.run(wanted, budget, width, least_draws)
    if len(found.inside):
        return whole, found
    best, score = search(region, found.best if hint is None else hint, rng)
    found.best, found.best_score = best, score
    for reach in 0.25 ** np.arange(1, 12) if score <= 1 else ():
        window = Window.around(region, best, reach)
        near = Descent(window, rng)
        near.run(wanted, budget, width, least_draws)
        if len(near.inside):
            return window, near
    return whole, found


def check_count(count: object, what: str, most: int, least: int = 1) -> None:
    if isinstance(count, bool) or not isinstance(count, int | np.integer) or not least <= count <= most:
        raise InputError(
            f"The number of {what} must be a whole number from {least:,} to {most:,}, not {count!r}."
        )


def _scatter(found: Descent, count: int, rng: np.random.Generator) -> tuple[Chains, bool]:
    """Distinct points from chains that walk inside the region, and whether the chains forgot their starts."""
    chains = found.walker.start(found.inside, int(np.clip(1.1 * count, 500, MOST_CHAINS)))
    # From few families, a long walk is cheaper than a wider descent. From many, it adds little.
    steps = MOST_STEPS_TO_FORGET // (1 if found.inside.effective_families < FEWEST_FAMILIES else 4)
    rounds, mixed = list[Chains](), True
    while True:
        if mixed:
            chains, mixed = found.walker.forget(chains, steps, only_kin=not rounds)
        else:
            chains = found.walker.trail(chains, 1)
        rounds.append(chains)
        if len(rounds) * len(chains) >= count:
            distinct = _distinct(Chains.joined(rounds))
            if len(distinct) >= count or len(rounds) > 10 + 4 * count / len(chains):
                return distinct, mixed


def _distinct(chains: Chains) -> Chains:
    return chains[np.unique(chains.points, axis=0, return_index=True)[1]]
