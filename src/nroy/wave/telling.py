"""The runs that would teach the emulators most: about all of NROY, and about its likeliest parts."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from nroy import progress
from nroy.arrays import Floats, Indices
from nroy.emulation.learning import Learner
from nroy.implausibility import Test
lazy from nroy.wave.wave import Wave

_MOST_TIERS = 3
_TIER_SHARE = 0.05
_OFFSPRING = 2000
_REFERENCES, _TIER_REFERENCES = 300, 60
_CANDIDATES = 800
_MOST_LEARNERS = 12
_MOST_LEARNT = 400
_LEAST_GAIN = 1e-5
# A tier skips its turn when it would gain less than this share of what all NROY just did.
_GIVE_WAY = 0.5


def likeliest(
    wave: Wave, pool: pd.DataFrame, rng: np.random.Generator, may_add: bool
) -> tuple[pd.DataFrame, Indices]:
    """The pool and each point's tier. Each tier is the likeliest twentieth of the one before.

    They stop where the likelihood is as flat as it is across a posterior. Points are bred to fill them.
    """
    space = wave.space
    unit, tiers = space.to_unit(pool), np.zeros(len(pool), dtype=int)
    for tier in range(1, 1 + (_MOST_TIERS if may_add else 1)):
        logs = wave.region().summed(unit, _promise)
        best = np.argsort(-logs, kind="stable")[: int(_TIER_SHARE * len(unit))]
        if len(best) < 3 or logs.max() - np.median(logs) < 1 + space.dimensions / 2:
            break
        if tier == 1:
            tiers[best] = tier
        else:
            pool = pd.concat([pool, space.from_unit(unit[best])])
            tiers = np.append(tiers, np.full(len(best), tier))
        if len(unit := _offspring(wave, unit[best], rng)) < 100:
            break
    return pool, tiers


def _promise(test: Test, means: Floats, variances: Floats) -> Floats:
    """A hopeful log likelihood. The true one would chase variance alone while every prediction is far off."""
    misfits = np.maximum(np.abs(means - test.observed) - np.sqrt(variances), 0)
    return -np.sum(misfits**2 / (1 + np.median(variances, axis=0)), axis=1) / 2


def _offspring(wave: Wave, parents: Floats, rng: np.random.Generator) -> Floats:
    """Points of NROY that are spread a little more widely than the parents, by differential evolution."""
    base, one, other = parents[rng.integers(len(parents), size=(3, _OFFSPRING))]
    moved = base + rng.uniform(0.1, 0.8, (_OFFSPRING, 1)) * (one - other)
    reflected = 1 - np.abs(1 - np.abs(moved))
    snapped = wave.space.to_unit(wave.space.from_unit(reflected))
    return snapped[wave.region().score(snapped, 1.0) <= 1]


def most_telling(wave: Wave, unit: Floats, tiers: Indices, count: int, pending: Floats) -> Iterator[int]:
    """One by one, the run that removes most emulator variance. It stops when there is none worth removing."""
    count, present = min(count, _MOST_LEARNT), np.unique(tiers)
    judged = [np.flatnonzero(tiers == tier)[: _TIER_REFERENCES if tier else _REFERENCES] for tier in present]
    references = np.concatenate(judged)
    rows = np.concatenate([references, np.setdiff1d(np.arange(len(unit)), references)])
    rows = rows[: max(_CANDIDATES, 3 * count)]
    learners = _learners(wave, np.vstack([unit[rows], pending]), len(references))
    for index in range(len(rows), len(rows) + min(len(pending), _MOST_LEARNT)):
        for learner in learners:
            learner.add(index)
    is_open = np.ones(len(rows), dtype=bool)
    turns = [tier for inner in present[1:] for tier in (present[0], inner)] or list(present)
    least = _LEAST_GAIN
    with progress.task("Choosing runs", count) as advance:
        while turns and np.sum(~is_open) < count:
            tier = turns.pop(0)
            weights = (tiers[references] == tier) / np.sum(tiers[references] == tier)
            gains = (is_open & (tiers[rows] >= tier)) * sum(
                learner.gains(weights)[: len(rows)] for learner in learners
            )
            if (gain := gains[index := int(np.argmax(gains))]) < _LEAST_GAIN:
                continue
            turns.append(tier)
            if tier == present[0]:
                least = _GIVE_WAY * gain
            elif gain < least and present[0] in turns:
                continue
            is_open[index] = False
            for learner in learners:
                learner.add(index)
            advance(1)
            yield int(rows[index])


def _learners(wave: Wave, unit: Floats, references: int) -> list[Learner]:
    """Those of the tested emulators that have most to learn. None if some have never seen this space."""
    tests = [(fit, test) for fit in wave.fits.values() for test in fit.tests]
    if any(fit.space != wave.space for fit, _ in tests):
        return []
    features, learners = wave.space.features(unit), list[Learner]()
    for _, test in tests:
        for process in test.processes:
            learners.append(Learner(process, features, references, 1 / test.weight))
            learners = sorted(learners, key=lambda learner: -learner.doubt)[:_MOST_LEARNERS]
    return [learner for learner in learners if learner.doubt > learners[0].doubt / 30]
