"""How often the truth survives, and how much space is left.

    python -m benchmarks.truth [toy] [scalars] [fields] [real]

Each result is appended to benchmarks/results/truth.jsonl, so a stopped run carries on. Delete that file
after changing the method. The defaults were developed on seeds from 100 up, which are not used here.
"""

import json
import logging
import sys
from pathlib import Path

import numpy as np

import nroy
from benchmarks import campaigns, ensembles
from benchmarks.problems import FIELDS, SCALARS
from benchmarks.timing import table
from nroy.basis.coordinates import Coordinates
from nroy.emulation.predictor import Predictor, moments
from nroy.examples import toy
from nroy.fit.fitting import Training
from nroy.fit.held_out import Rematch, trials
from nroy.parallel import serial_blas

RESULTS = Path(__file__).parent / "results" / "truth.jsonl"
TOY_SEEDS, SCALAR_SEEDS = range(1, 21), range(1, 6)
DESIGNS, TRUTHS = range(1, 21), 15


def remembered(function, *arguments):
    key = [function.__name__, *arguments]
    RESULTS.parent.mkdir(exist_ok=True)
    with RESULTS.open("a+") as file:
        file.seek(0)
        for known, result in map(json.loads, file):
            if known == key:
                return result
        print(json.dumps([key, result := function(*arguments)]), file=file)
    return result


def campaign(name, seed):
    """The true NROY share and, by wave: NROY, the share of true NROY kept, and whether one truth is."""
    problem = campaigns.spatial_toy(seed) if name == "toy" else campaigns.scalar(name)
    points, share = problem.true_nroy(seed)
    truth = np.array([list(toy.TRUTH.values())]) if name == "toy" else points[:1]
    return share, [
        [wave.nroy_fraction, wave.contains(points).mean(), float(wave.contains(truth)[0])]
        for wave in problem.matches(seed)
    ]


def campaign_rows(name, seeds):
    shares, waves = zip(*(remembered(campaign, name, seed) for seed in seeds), strict=True)
    for number, (left, kept, truth) in enumerate(np.transpose(waves, (1, 2, 0)), 1):
        row = (
            name,
            number,
            *(100 * float(x) for x in (np.median(left), np.median(shares), kept.mean(), kept.min())),
        )
        yield *row, f"{truth.sum():.0f} of {len(truth)}" if name == "toy" else ""


def first_wave(name, seed):
    """A design, its runs, and its fit to the first of some truths' observations."""
    problem, rng = FIELDS[name], np.random.default_rng([seed, *name.encode()])
    space = campaigns.unit_space(problem.inputs)
    design, truths = space.design(problem.runs, seed), problem.truths(TRUTHS, rng)
    runs = problem.run(design.to_numpy(), rng)
    observations = rng.normal(true_runs := problem.run(truths, rng), problem.error_sd)
    target = nroy.Target(observations[0], error={"sd": problem.error_sd})
    return nroy.match(space, design, {"y": runs}, {"y": target}), runs, (truths, true_runs, observations)


def survival(name, seed):
    """For each truth: whether `nroy.match` keeps it, whether its own run passes, and the NROY share."""
    wave, runs, cases = first_wave(name, seed)
    fit, sd, rng = wave.fits["y"], FIELDS[name].error_sd, np.random.default_rng([seed, 1])
    training = Training(fit.target, fit.space, fit.ensemble, fit.processes[0].inputs, fit.comparison)
    rematch, outcomes = Rematch(training, fit.tests[0].threshold), []
    with serial_blas():
        for truth, run, observed in zip(*cases, strict=True):
            test = rematch.test(Coordinates.of(runs / sd, observed / sd, len(observed)))
            points = np.vstack([truth, rng.random((1000, len(truth)))])
            predicted = moments([Predictor(process) for process in test.processes], points)
            passes = test.quadratic_form(*predicted) <= test.threshold
            exact = np.sum((observed - run) ** 2) / sd**2 <= test.threshold
            outcomes.append([float(passes[0]), float(exact), passes[1:].mean()])
    return {"trials": outcomes, "coverage": coverage(wave, FIELDS[name], rng)}


def coverage(wave, problem, rng):
    points = rng.random((300, problem.inputs))
    predicted = wave.predict(points)
    errors = predicted["y_mean"].values - problem.run(points, rng)
    return float(np.mean(np.abs(errors) <= 1.96 * predicted["y_sd"].values + 1e-12))


def field_rows():
    for name in FIELDS:
        results = [remembered(survival, name, seed) for seed in DESIGNS]
        kept, exact, left = np.vstack([result["trials"] for result in results]).T
        covered = float(np.mean([result["coverage"] for result in results]))
        yield (
            name,
            f"{kept.sum():.0f} of {len(kept)}",
            int(exact.sum()),
            100 * float(left.mean()),
            100 * covered,
        )


def held_out(name):
    """Each output alone, so at the plain 99.5% threshold."""
    wave = ensembles.first_wave(name)
    wave = wave.revise({output: target.replace(probability=0.995) for output, target in wave.targets.items()})
    with serial_blas():
        return {
            output: [
                [int(trial.run), trial.kept, trial.nroy_fraction]
                for trial in trials(fit, fit.processes[0].inputs, 0, wave.rng("validate"), lambda _: None)
            ]
            for output, fit in wave.fits.items()
        }


def real_rows():
    for name in ensembles.NAMES:
        for output, results in remembered(held_out, name).items():
            _, kept, left = np.transpose(sorted(results))
            yield name, output, f"{kept.sum():.0f} of {len(kept)}", 100 * left.mean(), 100 * left[::3].mean()


def main():
    logging.disable(logging.WARNING)
    parts = sys.argv[1:] or ["toy", "scalars", "fields", "real"]
    header = ["problem", "wave", "median NROY %", "true %", "mean kept %", "least kept %", "truth kept"]
    if "toy" in parts:
        table(header, campaign_rows("toy", TOY_SEEDS))
    if "scalars" in parts:
        table(header, (row for name in SCALARS for row in campaign_rows(name, SCALAR_SEEDS)))
    if "fields" in parts:
        table(
            ["problem", "truth survives", "with no emulator", "mean NROY %", "95% intervals cover %"],
            field_rows(),
        )
    if "real" in parts:
        table(["data", "output", "held-out runs kept", "mean NROY %", "over every third run"], real_rows())


if __name__ == "__main__":
    main()
