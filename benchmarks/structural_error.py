"""Wrong simulators under `scale = "fit"`: `python -m benchmarks.structural_error [seed] [parts]`.

The parts are random, structural, exact and forecast. The defaults were developed on seeds 1 and 100,
without the mesh and the spring.
"""

import logging
import sys

import numpy as np

import nroy
from benchmarks.campaigns import unit_space
from benchmarks.timing import table
from benchmarks.wrong_simulators import EXACT_SIMULATORS, RANDOM_DISCREPANCIES, STRUCTURAL_ERRORS

TRIAL_COUNT = 16
TRIAL_COUNTS = {"AR(1) series": 80, "map with a bias where its signal is": 96}
FITTED = {"scale": "fit"}


def generate_trials(name, problem, seed, count=None):
    """Each has a fresh design, truth and observation. The wave is under a fitted discrepancy."""
    rng, space = np.random.default_rng([seed, *name.encode()]), unit_space(problem.input_count)
    for _ in range(count or TRIAL_COUNTS.get(name, TRIAL_COUNT)):
        design, truth = (
            space.design(problem.run_count, int(rng.integers(1e9))),
            rng.random((1, space.dimensions)),
        )
        target = nroy.Target(problem.observe(truth, rng), error={"sd": problem.error_sd}, discrepancy=FITTED)
        runs = problem.label(problem.simulate(design.to_numpy()))
        yield nroy.match(space, design, {"y": runs}, {"y": target}), truth


def summarise_posterior(wave):
    tree = wave.calibrate(200, 2)
    return tree["summary"].to_dataset().to_dataframe(), tree.attrs["fit_check"]


def score_trial(wave, truth):
    """Whether the truth is kept, the fraction covered, NROY, the posterior's sd, and a failed check."""
    if wave.status != "ok":
        return 0, 0, 0, np.nan, 1
    summary, fit_check = summarise_posterior(wave)
    covered = np.mean((summary["q025"] <= truth[0]) & (truth[0] <= summary["q975"]))
    return wave.contains(truth)[0], covered, wave.nroy_fraction, summary["sd"].mean(), fit_check == "fail"


def compute_row(name, problem, seed):
    scores = [score_trial(*trial) for trial in generate_trials(name, problem, seed)]
    kept, covered, fractions, sds, failures = np.transpose(scores)
    percentages = 100 * np.array([covered.mean(), np.median(fractions), np.nanmedian(sds) * 12**0.5])
    return name, f"{kept.sum():.0f} of {len(kept)}", *percentages.tolist(), int(failures.sum())


def compute_exact_row(name, problem, seed):
    ratios, fractions = [], []
    for wave, _ in generate_trials(name, problem, seed):
        stated = wave.revise({"y": wave.targets["y"].replace(discrepancy=None)})
        if stated.status == "ok":
            ratios.append((summarise_posterior(wave)[0]["sd"] / summarise_posterior(stated)[0]["sd"]).mean())
            fractions.append([wave.nroy_fraction, stated.nroy_fraction])
    return (
        name,
        float(np.median(ratios)),
        float(np.mean(ratios)),
        *(100 * np.median(fractions, axis=0)).tolist(),
    )


def compute_forecast_row(name, withhold, seed):
    trials = generate_trials(name, (RANDOM_DISCREPANCIES | STRUCTURAL_ERRORS)[name], seed, TRIAL_COUNT // 2)
    scores = np.mean(
        [
            wave.validate(withhold=withhold).withheld[["coverage", "crps", "crps_of_runs"]]
            for wave, _ in trials
        ],
        axis=(0, 1),
    )
    return name, str(withhold), 100 * float(scores[0]), float(scores[1] / scores[2])


def main(seed="2", *parts):
    logging.disable(logging.WARNING)
    seed, parts = int(seed), parts or ("random", "structural", "exact", "forecast")
    header = ["simulator", "truth kept", "95% intervals cover %", "median NROY %"]
    header += ["posterior sd over the prior's, %", "fit checks that fail"]
    for part, problems in (("random", RANDOM_DISCREPANCIES), ("structural", STRUCTURAL_ERRORS)):
        if part in parts:
            table(header, (compute_row(*item, seed) for item in problems.items()))
    if "exact" in parts:
        header = ["exact simulator", "median sd ratio", "mean sd ratio", "NROY %, fitted", "NROY %, stated"]
        table(header, (compute_exact_row(*item, seed) for item in EXACT_SIMULATORS.items()))
    if "forecast" in parts:
        cases = {
            "wrong forcing: warming": {"year": {"from": 110}},
            "AR(1) series": {"time": {"from": 0.7}},
            "missing process: shear": {"x": {"from": 0.7}},
            "missing process: river on a mesh": 0.3,
        }
        header = ["simulator", "withheld", "90% intervals cover %", "CRPS over the raw runs'"]
        table(header, (compute_forecast_row(*case, seed) for case in cases.items()))


if __name__ == "__main__":
    main(*sys.argv[1:])
