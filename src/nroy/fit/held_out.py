"""Runs that a fit has not seen play the observation: with a draw of W, or with the real residual."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from nroy.arrays import Floats, Indices, Mask
from nroy.basis.coordinates import Coordinates
from nroy.emulation.folds import find_structure
from nroy.emulation.predictor import Predictor, moments
from nroy.emulation.process import Process
from nroy.emulation.selection import evenly, replicate_groups
from nroy.fit import judging
from nroy.fit.fitting import Training, runs_needed
from nroy.fit.output import OutputFit, Reduction
from nroy.fit.surrogate import columns
from nroy.implausibility import Test
from nroy.settings.target import is_observation

FOLDS = 5
MOST_RUNS, MAX_TRANSPLANTS = 150, 12
_SHARE_POINTS = 2000

Match = tuple[tuple[Process, ...], tuple[Test, ...]]


@dataclass(frozen=True)
class Trial:
    run: str
    kept: bool
    nroy_fraction: float
    tests: tuple[Test, ...]
    run_index: int
    is_transplant: bool
    """Whether the run had the real residual added, or subtracted, in place of a draw of W."""


def trials(
    fit: OutputFit,
    inputs: Floats,
    allowed_failures: int,
    rng: np.random.Generator,
    advance: Callable[[int], None],
    best_run_index: int | None = None,
) -> Iterator[Trial]:
    """None if there is no run to spare. With `best_run_index`, a few runs also get that run's residual."""
    groups = replicate_groups(inputs)
    tested = evenly(groups, MOST_RUNS)
    others = tested[groups[tested] != groups[best_run_index]] if best_run_index is not None else tested[:0]
    signs = {run: (-1) ** turn for turn, run in enumerate(others[evenly(groups[others], MAX_TRANSPLANTS)])}
    cube = rng.random((_SHARE_POINTS, fit.space.dimensions))
    cube = fit.space.features(cube[fit.space.allows(cube)])
    for seen, held in _list_folds(fit, inputs, groups, tested):
        training = Training(fit.target, fit.space, fit.ensemble, inputs[seen], fit.comparison)
        cases = [(run, 0) for run in held] + [(run, signs[run]) for run in held if run in signs]
        points, known = np.vstack([inputs[[run for run, _ in cases]], cube]), None
        matches = (_by_cell if fit.reduction is None else _on_basis)(
            fit, training, seen, cases, best_run_index or 0, rng
        )
        for index, ((run, sign), (processes, tests)) in enumerate(zip(cases, matches, strict=True)):
            if known is None or known[0] is not processes:
                known = processes, moments([Predictor(process) for process in processes], points)
            passes = _failures(tests, *known[1]) <= min(allowed_failures, len(tests) - 1)
            fraction = float(passes[len(cases) :].mean())
            yield Trial(fit.ensemble.ids[run], bool(passes[index]), fraction, tests, int(run), bool(sign))
            advance(not sign)


def _list_folds(
    fit: OutputFit, inputs: Floats, groups: Indices, tested: Indices
) -> Iterator[tuple[Mask, Indices]]:
    """The runs to fit to, and those to test. A structured design loses whole levels or blocks."""
    needed = runs_needed(fit.space)
    if (spare := groups.max() + 1 - needed) < 1:
        return
    partitions = find_structure(inputs, fit.space.find_gaps(inputs)).partitions
    fold_count = FOLDS if partitions else max(FOLDS, -(-(groups.max() + 1) // spare))
    for turn, labels in enumerate(partitions or (groups,)):
        folds, due = labels % fold_count, tested[turn :: len(partitions) or 1]
        for fold in np.unique(folds[due]):
            if len(np.unique(groups[folds != fold])) >= needed:
                yield folds != fold, due[folds[due] == fold]


def _failures(tests: tuple[Test, ...], means: Floats, variances: Floats) -> Indices:
    parts = zip(tests, np.hsplit(means, len(tests)), np.hsplit(variances, len(tests)), strict=True)
    return np.sum(
        [test.quadratic_form(mean, variance) > test.threshold for test, mean, variance in parts], axis=0
    )


def _by_cell(
    fit: OutputFit,
    training: Training,
    seen: Mask,
    cases: list[tuple[int, int]],
    best: int,
    rng: np.random.Generator,
) -> Iterator[Match]:
    """Each case is a run, and the multiple of the `best` run's residual to add: 0 for a draw of W."""
    assert fit.comparison is not None
    assert fit.scales is not None
    compared = fit.comparison.columns
    values = columns(fit.processes, "values", len(seen))[:, compared]
    processes = training.emulate(values[seen])
    residual = np.concatenate([test.observed for test in fit.tests]) - values[best]
    draws = fit.comparison.covariance.draw(len(cases), rng) / fit.scales[compared]
    for (run, sign), draw in zip(cases, draws, strict=True):
        observed = values[run] + (sign * residual if sign else draw)
        yield processes, training.cell_tests(processes, observed, fit.tests[0].threshold)


def _on_basis(
    fit: OutputFit,
    training: Training,
    seen: Mask,
    cases: list[tuple[int, int]],
    best: int,
    rng: np.random.Generator,
) -> Iterator[Match]:
    assert fit.reduction is not None
    old, threshold = fit.reduction.coordinates, fit.tests[0].threshold
    holds_observation = any(map(is_observation, fit.target.basis.patterns or ()))
    # One more axis holds all that no run reaches.
    runs, patterns = (np.pad(rows, [(0, 0), (0, 1)]) for rows in (old.runs, old.patterns))
    residual = np.append(old.observed, np.sqrt(old.outside)) - runs[best]
    rematch = Rematch(training, threshold)
    for run, sign in cases:
        observed = runs[run] + (sign * residual if sign else _draw_noise(old, rng))
        if holds_observation:
            patterns[-1] = observed - runs[seen].mean(axis=0)
        test = rematch.test(Coordinates.of(runs[seen], observed, old.cells, patterns))
        yield test.processes, (test,)


def _draw_noise(coordinates: Coordinates, rng: np.random.Generator) -> Floats:
    """Whitened, a draw of W is standard normal along as many axes as the test has degrees of freedom."""
    beyond = np.sqrt(2 * rng.gamma(max(coordinates.cells - coordinates.rank, 0) / 2))
    along = rng.standard_normal(coordinates.rank)
    along[coordinates.cells :] = 0
    return np.append(along, beyond)


class Rematch:
    """The same runs against one observation after another. Emulators are shared while the basis is."""

    def __init__(self, training: Training, threshold: float) -> None:
        self._training, self._threshold = training, threshold
        self._shared: tuple[Reduction, tuple[Process, ...]] | None = None

    def test(self, coordinates: Coordinates) -> Test:
        training = self._training
        chosen = training.reduce(coordinates, self._threshold)
        if chosen.rotated or any(map(is_observation, training.target.basis.patterns or ())):
            reduction, processes = training.emulate_basis(chosen)
        else:
            self._shared = self._shared or training.emulate_basis(chosen)
            reduction, processes = replace(self._shared[0], coordinates=coordinates), self._shared[1]
        return judging.basis_test(training.ensemble.name, reduction, processes, self._threshold)[0]
