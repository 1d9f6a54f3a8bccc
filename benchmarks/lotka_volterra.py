"""sbibm's Lotka-Volterra task against its reference posteriors: `python -m benchmarks.lotka_volterra`."""

import logging
import sys

import numpy as np
import pandas as pd
from scipy.integrate import odeint

import nroy
from benchmarks.ensembles import data_of
from benchmarks.timing import table

LOG_MEANS = {"alpha": -0.125, "beta": -3.0, "gamma": -0.125, "delta": -3.0}
PRIOR_SD, RANGE_SDS, NOISE_SD = 0.5, 3.5, 0.1
SPACE = nroy.Space(
    {
        name: nroy.Parameter(
            *np.exp(mean + RANGE_SDS * PRIOR_SD * np.array([-1, 1])).tolist(),
            scale="log",
            prior={"lognormal": {"mean": mean, "sd": PRIOR_SD}},
        )
        for name, mean in LOG_MEANS.items()
    }
)
WAVE_COUNT, RUN_COUNT = 10, 40


def simulate_populations(design):
    def compute_log_rates(logs, _, alpha, beta, gamma, delta):
        return alpha - beta * np.exp(logs[1]), delta * np.exp(logs[0]) - gamma

    solutions = (
        odeint(compute_log_rates, np.log([30, 1]), 2.1 * np.arange(10), tuple(row), mxstep=100_000)
        for row in design[list(LOG_MEANS)].to_numpy()
    )
    return np.exp([logs.T.ravel() for logs in solutions]).clip(1e-10, 1e4)


def compute_gskl(first, second):
    """The mean of the two KL divergences between Gaussians with the samples' moments."""
    difference, covariances = first.mean(axis=0) - second.mean(axis=0), (np.cov(first.T), np.cov(second.T))
    total = sum(
        np.trace(np.linalg.solve(reference, other + np.outer(difference, difference)))
        for reference, other in (covariances, covariances[::-1])
    )
    return float(total / 4 - len(difference) / 2)


def run_campaign(number, seed):
    observed = pd.read_csv(data_of("lotka_volterra") / f"observation_{number}.csv").to_numpy()[0]
    target = nroy.Target(observed, transform="log", error={"sd": NOISE_SD, "units": "transformed"})
    design = SPACE.design(RUN_COUNT, seed)
    wave = nroy.match(SPACE, design, {"y": simulate_populations(design)}, {"y": target}, seed=seed)
    while wave.number < WAVE_COUNT:
        design = wave.design(RUN_COUNT)
        wave = wave.refocus(design, {"y": simulate_populations(design)})
    return wave


def score_posterior(wave, number):
    reference = pd.read_csv(data_of("lotka_volterra") / f"reference_{number}.csv").to_numpy()
    tree = wave.calibrate()
    draws = tree["posterior"].to_dataset().to_dataframe().to_numpy()
    return (
        compute_gskl(draws, reference),
        float(np.abs((draws.mean(axis=0) - reference.mean(axis=0)) / reference.std(axis=0)).max()),
        float((draws.std(axis=0) / reference.std(axis=0)).max()),
        tree.attrs["converged"],
        tree.attrs.get("fit_check"),
    )


def main(*seeds):
    logging.disable(logging.WARNING)
    header = ["seed", "observation", "gsKL", "worst mean error, sds", "largest sd ratio", "converged"]
    cases = ((seed, number) for seed in seeds or [1] for number in (1, 2, 3))
    rows = ((seed, number, *score_posterior(run_campaign(number, seed), number)) for seed, number in cases)
    table([*header, "fit check"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
