"""Fitting, predicting and screening, beside scikit-learn and surmise."""

import logging
import os
import warnings
from functools import partial
from unittest.mock import patch

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel

import nroy
from benchmarks.campaigns import unit_space
from benchmarks.timing import seconds, side_by_side, table
from nroy.emulation.predictor import Predictor, moments

INPUTS, OUTPUTS = 13, 10
SPACE = unit_space(INPUTS)
ERROR_SDS = (0.45, 0.35, 0.2)


def simulator(seed):
    """Ten smooth outputs, each of which feels a few inputs strongly and the rest a little."""
    rng = np.random.default_rng(seed)
    strengths = rng.permuted(np.tile(0.7 ** np.arange(INPUTS), (OUTPUTS, 1)), axis=1)
    wave, bowl, slope = (rng.normal(size=(3, OUTPUTS, INPUTS)) * strengths).transpose(0, 2, 1)
    return lambda x: np.sin(2 * (x - 0.5) @ wave) + 0.5 * ((x - 0.5) @ bowl) ** 2 + x @ slope


def ensemble(runs, seed):
    simulate, x = simulator(seed), SPACE.design(runs, seed).to_numpy()
    return simulate, x, simulate(x)


def scikit_learn(x, y, kernel, **options):
    lengths = np.ones(INPUTS)
    shape = Matern(lengths, nu=2.5) if kernel == "matern52" else RBF(lengths)
    whole = ConstantKernel() * shape + WhiteKernel(1e-4, (1e-10, 1))
    models = [GaussianProcessRegressor(whole, normalize_y=True, **options).fit(x, column) for column in y.T]

    def predict(points):
        means, sds = zip(*(model.predict(points, return_std=True) for model in models), strict=True)
        return np.transpose(means), np.transpose(sds) ** 2

    return predict


def surmise(x, y):
    """It has one kernel, Matern 3/2."""
    from surmise import set_RNG
    from surmise.emulation import emulator

    set_RNG(np.random.default_rng(0))
    cells = np.arange(OUTPUTS)[:, None]
    # It clears the warning filters, and printing scikit-learn's warnings would then be timed.
    with warnings.catch_warnings():
        model = emulator(x=cells, theta=x, f=y.T, method="PCGP")

    def predict(points):
        prediction = model.predict(x=cells, theta=points)
        return prediction.mean().T, prediction.var().T

    return predict


def ours(x, y, kernel):
    return nroy.fit_emulator(x, y, space=SPACE, basis="none", kernel=kernel).predict


FITS = {
    "nroy, default": partial(ours, kernel="auto"),
    "nroy": partial(ours, kernel="matern52"),
    "scikit-learn": partial(scikit_learn, kernel="matern52"),
    "surmise": surmise,
}


def fitted(seed):
    """For each tool: seconds, error and coverage."""
    (simulate, x, y), points = ensemble(100, seed), np.random.default_rng(seed).random((1000, INPUTS))
    jobs = [partial(fit, x, y) for fit in FITS.values()]
    for job, taken in zip(jobs, side_by_side(jobs, rounds=3), strict=True):
        mean, variance = job()(points)
        errors = mean - simulate(points)
        relative = np.sqrt(np.mean(errors**2, axis=0)) / y.std(axis=0)
        yield taken, relative.mean(), np.mean(errors**2 <= 1.96**2 * variance)


def fitting(seeds=range(11, 31)):
    figures = np.mean([list(fitted(seed)) for seed in seeds], axis=0).tolist()
    return [(name, *own) for name, own in zip(FITS, figures, strict=True)]


def threads(runs):
    """Seconds to fit on one thread and on all."""
    _, x, y = ensemble(runs, 11)

    def alone():
        with patch.dict(os.environ, NROY_WORKERS="1"):
            ours(x, y, "matern52")

    one, every = side_by_side([alone, partial(ours, x, y, "matern52")], rounds=3)
    return runs, one, every, one / every


def rates(*jobs):
    """Points a second for each function and count."""
    points = np.random.default_rng(0).random((max(count for _, count in jobs), INPUTS))
    times = side_by_side([partial(function, points[:count]) for function, count in jobs])
    return [count / taken for (_, count), taken in zip(jobs, times, strict=True)]


def beside(own, peer, own_count, peer_count):
    """scikit-learn is quickest when its user splits the points into batches that fit the cache."""
    batches = [(peer, count) for count in (300, 1000, 3000, 10_000)]
    own_rate, peer_rate, *batched = rates((own, own_count), (peer, peer_count), *batches)
    return own_rate, peer_rate, max(batched)


def matrix_peak():
    """Floating-point operations a second, on all cores."""
    matrix = np.random.default_rng(0).random((2500, 2500))
    return 2 * len(matrix) ** 3 / seconds(lambda: matrix @ matrix)


def predicting(runs, kernel, peak):
    _, x, y = ensemble(runs, 11)
    peer = scikit_learn(x, y, kernel, optimizer=None)
    count = 10_000_000 // runs
    own, theirs, best = beside(ours(x, y, kernel), peer, count, count)
    # The least that the algebra needs: distances, the mean and its trend, and a triangular product.
    operations = OUTPUTS * runs * (2 * INPUTS + 2 * (INPUTS + 2) + runs)
    return runs, kernel, own, theirs, own / theirs, best, own / best, f"{own * operations / peak:.0%}"


def matched(kind, error_sd):
    simulate, x, y = ensemble(100, 11)
    rng = np.random.default_rng(1)
    observed = rng.normal(simulate(rng.random((1, INPUTS)))[0], error_sd)
    target = nroy.Target(observed, error={"sd": error_sd}, kind=kind, emulator={"kernel": "matern52"})
    return nroy.match(SPACE, x, {"y": y}, {"y": target})


def fewest_emulators(wave, points):
    """How many a decision takes on average, for someone who knew each point's largest terms beforehand."""
    tests = wave.fits["y"].tests
    needed = np.full(len(points), sum(len(test.processes) for test in tests))
    for test in tests:
        terms = test.misfits(*moments(list(map(Predictor, test.processes)), points)) ** 2
        passes = test.constant + np.sort(terms)[:, ::-1].cumsum(axis=1) <= test.threshold
        needed = np.where(passes[:, -1], needed, np.minimum(needed, passes.sum(axis=1) + 1))
    return needed.mean()


def screening(kind, error_sd):
    (_, x, y), wave = ensemble(100, 11), matched(kind, error_sd)
    points = np.random.default_rng(2).random((200_000, INPUTS))
    differences = int(np.sum(wave.contains(points) != wave.screen(points)["nroy"]))
    peer = scikit_learn(x, y, "matern52", optimizer=None)
    own, theirs, best = beside(wave.contains, peer, 2_000_000, 100_000)
    fewest = fewest_emulators(wave, points)
    return kind, f"{wave.nroy_fraction:.2%}", fewest, own, own / theirs, own / best, differences


def main():
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    table(["fit 10 emulators, 100 runs, 13 inputs", "seconds", "error / sd", "95% coverage"], fitting())
    table(["runs", "one thread, s", "all cores, s", "ratio"], map(threads, (200, 400, 1000)))
    peak = matrix_peak()
    print(f"\nMatrix-product peak: {peak / 1e9:.0f} GFLOP/s")
    table(
        [
            "runs",
            "kernel",
            "nroy, points/s",
            "scikit-learn",
            "ratio",
            "in its best batches",
            "ratio",
            "share of peak",
        ],
        (predicting(runs, kernel, peak) for runs in (100, 400) for kernel in ("matern52", "gaussian")),
    )
    table(
        [
            "kind",
            "NROY",
            "fewest emulators",
            "contains, points/s",
            "over scikit-learn",
            "over its best",
            "decisions that differ",
        ],
        (screening(kind, sd) for kind in ("scalars", "field") for sd in ERROR_SDS),
    )


if __name__ == "__main__":
    main()
