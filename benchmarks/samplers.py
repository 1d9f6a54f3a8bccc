"""nroy's sampler beside other libraries': `python -m benchmarks.samplers`, with NROY_DATA set.

surmise gets the same runs and observation, whitened since it takes independent errors only. Each side samples
over its own emulators, and fitting those is not timed. nautilus gets the very same functions as nroy.
"""

import logging
import tempfile
import time
import warnings

import arviz
import nautilus
import numpy as np
import surmise
from scipy import linalg

from benchmarks.ensembles import matched
from benchmarks.shapes import Ball, Slab
from benchmarks.timing import table
from nroy.inference.posterior import Posterior, draw_posterior
from nroy.inference.region import survey
from nroy.parallel import serial_blas

MOST_SECONDS = 60
SURMISE_CHAINS = 4
# On pulmonary, PTLMC needs over 24 GB.
SURMISE_SAMPLERS = {"jetscape": ["Metropolis, tuned", "PTLMC"], "pulmonary": ["Metropolis, tuned"]}
METROPOLIS = {
    "sampler": "metropolis_hastings",
    "nSamples": 500,
    "nBurnSamples": 50,
    "stepType": "normal",
    "verbose": False,
}
LANGEVIN = {
    "sampler": "PTLMC",
    "samplesPerChain": 400,
    "nChains": SURMISE_CHAINS,
    "nSamples": 400 * SURMISE_CHAINS,
    "nTemperatures": 4,
    "maxTemperature": 30,
    "theta0": None,
    "verbose": False,
}


def timed(work):
    """BLAS gets one thread, or its idle ones would count as the peers' processor time."""
    with serial_blas():
        start = time.process_time()
        return work(), time.process_time() - start


class Cube:
    """A uniform prior, as surmise takes it."""

    def __init__(self, dimensions):
        self.dimensions, self.rng = dimensions, np.random.default_rng(0)

    def lpdf(self, points):
        return np.where(((points >= 0) & (points <= 1)).all(axis=1, keepdims=True), 0.0, -np.inf)

    def lpdf_grad(self, points):
        return np.zeros(points.shape)

    def rnd(self, count):
        return self.rng.random((count, self.dimensions))


def whitened(fit):
    """The runs, and then the observation, as columns."""
    comparison = fit.comparison
    lower = np.linalg.cholesky((comparison.error + comparison.discrepancy).dense())
    rows = np.vstack([fit.ensemble.read(comparison.columns), comparison.observed])
    return linalg.solve_triangular(lower, rows.T, lower=True)


def surmise_sampler(wave):
    """A function from a sampler's settings to its draws."""
    surmise.set_RNG(np.random.default_rng(0))
    columns = np.vstack([whitened(fit) for fit in wave.fits.values()])
    unit = np.vstack([wave.space.to_unit(past.batch.design) for past in wave.history])
    cells, prior = np.arange(len(columns), dtype=float)[:, None], Cube(wave.space.dimensions)
    emulator = surmise.emulator(x=cells, theta=unit, f=columns[:, :-1], method="PCGPwM")

    def draws(settings):
        arguments = cells, columns[:, -1], np.ones(len(cells)), prior, settings, emulator
        return surmise.calibrator(*arguments, method="directbayeswoodbury").info["thetarnd"]

    return draws


def beside_surmise(wave, samplers):
    tree, seconds = timed(wave.calibrate)
    ours = tree.attrs["effective_sample_size"] / seconds
    yield "nroy", tree.attrs["effective_sample_size"], seconds, ours, ""
    draws = surmise_sampler(wave)
    # A user would tune the steps on a pilot. surmise is handed their best size, and a start, for nothing.
    points = wave.space.to_unit(tree["posterior"].to_dataset().to_dataframe().to_numpy())
    tuned = {"stepParam": 2.38 * points.std(axis=0) / np.sqrt(points.shape[1]), "theta0": points[:1]}
    works = {
        "Metropolis, tuned": lambda: [draws(METROPOLIS | tuned) for _ in range(SURMISE_CHAINS)],
        "PTLMC": lambda: np.split(draws(LANGEVIN), SURMISE_CHAINS),
    }
    for name in samplers:
        chains, seconds = timed(works[name])
        size = min(float(arviz.ess(along)) for along in np.moveaxis(chains, 2, 0))
        yield f"surmise, {name}", size, seconds, size / seconds, ours * seconds / size


def with_nautilus(log_density, dimensions):
    sampler = nautilus.Sampler(lambda unit: unit, log_density, dimensions, vectorized=True, seed=0)
    return sampler if sampler.run(n_eff=1000, discard_exploration=True, timeout=MOST_SECONDS) else None


def volume_rows(shape):
    def log_density(unit):
        # Flat inside, so that the evidence is the volume, and falling steeply outside, to lead the way in.
        return -1e3 * np.log(np.maximum(shape.score(unit), 1))

    problem = f"{type(shape).__name__.lower()}, {shape.dimensions} inputs, {shape.volume:.0e}"
    sampler, seconds = timed(lambda: with_nautilus(log_density, shape.dimensions))
    result = f"{np.exp(sampler.log_z) / shape.volume:.2f} of the volume" if sampler else "unfinished"
    yield problem, "nautilus", result, seconds
    found, seconds = timed(lambda: survey(shape, np.random.default_rng(0)))
    yield problem, "nroy", f"{found.fraction / shape.volume:.2f} of the volume", seconds


def beside_nautilus():
    def log_density(unit):
        return -0.5 * (((unit - 0.48) / [0.003, 0.01, 0.02, 0.05]) ** 2).sum(axis=1)

    problem, region, rng = "Gaussian, 4 inputs", Ball(4, 0.2), np.random.default_rng(0)
    sampler, seconds = timed(lambda: with_nautilus(log_density, 4))
    yield problem, "nautilus", f"{sampler.n_eff:,.0f} effective draws" if sampler else "unfinished", seconds
    known = survey(region, rng).points
    found, seconds = timed(lambda: draw_posterior(Posterior.of(log_density, region), known, 8, 500, rng))
    yield problem, "nroy", f"{found.effective_sizes.min():,.0f} effective draws", seconds
    yield from volume_rows(Ball(10, 1e-9))
    yield from volume_rows(Slab(10, 1e-9))


def main():
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        for name, samplers in SURMISE_SAMPLERS.items():
            header = [name, "effective draws, worst parameter", "CPU s", "a second", "nroy's lead"]
            table(header, beside_surmise(matched(name, scratch), samplers))
    table(["problem", "sampler", "result", "CPU s"], beside_nautilus())


if __name__ == "__main__":
    main()
