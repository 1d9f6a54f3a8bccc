"""Whole history matches on simulators whose true NROY space is known."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

import nroy
from benchmarks.problems import SCALARS
from nroy.examples import toy

TRUE_POINTS = 1000


@dataclass(frozen=True)
class Campaign:
    space: nroy.Space
    simulate: callable
    """From a design and a generator to runs."""
    target: nroy.Target
    is_true: callable
    """Which points a perfect emulator would keep."""
    runs: int
    waves: int

    def matches(self, seed):
        rng, design = np.random.default_rng([seed, 1]), self.space.design(self.runs, seed)
        wave = nroy.match(
            self.space, design, {"y": self.simulate(design, rng)}, {"y": self.target}, seed=seed
        )
        yield wave
        while wave.number < self.waves and wave.status == "ok":
            design = wave.design(self.runs)
            yield (wave := wave.refocus(design, {"y": self.simulate(design, rng)}))

    def true_nroy(self, seed):
        """Points uniform over it, and its share of the space."""
        rng, found, drawn = np.random.default_rng([seed, 2]), [], 0
        low, high = np.array([parameter.limits for parameter in self.space.parameters.values()]).T
        while sum(map(len, found)) < TRUE_POINTS and drawn < 50_000_000:
            points = low + (high - low) * rng.random((100_000, len(low)))
            found.append(points[self.is_true(points)])
            drawn += len(points)
        return np.vstack(found), sum(map(len, found)) / drawn


def spatial_toy(seed, **options):
    """Each seed has an observation of its own."""
    observed = toy.observation(np.random.default_rng([seed, 0]))
    precision = np.linalg.inv(toy.ERROR + toy.DISCREPANCY)
    offset = observed.values.ravel() - toy.BACKGROUND
    among, along = toy.PATTERNS @ precision @ toy.PATTERNS.T, toy.PATTERNS @ precision @ offset
    room = stats.chi2.ppf(0.995, offset.size) - offset @ precision @ offset

    def is_true(points):
        weights = toy.weights(points)
        return np.vecdot(weights @ among - 2 * along, weights) <= room

    error, discrepancy = nroy.Covariance(matrix=toy.ERROR), nroy.Covariance(matrix=toy.DISCREPANCY)
    target = nroy.Target(observed, error=error, discrepancy=discrepancy, **options)
    return Campaign(toy.SPACE, toy.simulate, target, is_true, runs=60, waves=5)


def scalar(name, **options):
    """The simulator's noise is not stated: the emulator has to find it."""
    problem = SCALARS[name]
    reach = 3 * np.sqrt(problem.error_variance + problem.noise_sd**2)
    return Campaign(
        unit_space(problem.inputs),
        lambda design, rng: rng.normal(problem.simulate(design.to_numpy()), problem.noise_sd),
        nroy.Target(problem.observed, error=nroy.Covariance(variance=problem.error_variance), **options),
        lambda points: np.abs(problem.simulate(points) - problem.observed) <= reach,
        problem.runs,
        waves=4,
    )


def unit_space(inputs):
    return nroy.Space({f"x{number + 1}": (0, 1) for number in range(inputs)})
