"""Choosing a model for one set of values, and finding out how well it predicts unseen runs."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from nroy.arrays import Floats, Indices
from nroy.emulation import trend
from nroy.emulation.conditioned import Conditioned, whitener_of
from nroy.emulation.kernels import lift
from nroy.emulation.likelihood import Model
from nroy.emulation.mode import mode
from nroy.errors import InputError

_FOLDS = 3
_DEGREES = {"constant": 0, "linear": 1, "quadratic": 2}
_STARTS = ((0.6, 1e-4), (2.5, 3e-2))
_SCREENING_RUNS = 400
_POORLY_EXPLAINED = 0.1
_REVISIONS = 3
_TERM_PRICE = 1.0
# The squared exponential needs shorter lengths than Matern 5/2 to describe the same function.
_GAUSSIAN_SHRINKAGE = 1.5


def replicate_groups(inputs: Floats) -> Indices:
    """A label for each run, shared by runs at the same point. The runs' order does not change it."""
    tree = KDTree(inputs[order := np.lexsort(inputs.T)])
    return connected_components(tree.sparse_distance_matrix(tree, 1e-9, p=np.inf).tocsr())[1][order.argsort()]


def evenly(groups: Indices, count: int) -> Indices:
    """At most this many of the runs, whatever order they came in."""
    return np.argsort(groups, kind="stable")[
        np.linspace(0, len(groups) - 1, min(count, len(groups))).astype(int)
    ]


def mean_terms(inputs: Floats, values: Floats, mean: str) -> Indices:
    if mean == "stepwise":
        return trend.stepwise(inputs, values)
    terms = trend.polynomial(inputs, _DEGREES[mean])
    if len(terms) + 2 > len(inputs):
        raise InputError(f"A {mean} mean needs more than the {len(inputs)} runs that there are.")
    return terms


def first_guess(kernel: str, terms: Indices, dimensions: int, start: int = 0) -> Model:
    inverse_length, nugget = _STARTS[start]
    # Where the mean has chosen active inputs, the others start nearly switched off.
    is_active = np.isin(np.arange(dimensions), (terms[terms > 0] - 1) % dimensions) | (len(terms) == 1)
    inverse_length *= min(1, 2 / is_active.sum() ** 0.5)
    return Model(kernel, terms, np.where(is_active, inverse_length, inverse_length / 10), nugget)


def refined(inputs: Floats, values: Floats, start: Model, tolerance: float = 0.1) -> tuple[Model, float]:
    """The posterior mode, unless there are no lengths to find."""
    table = trend.regressors(lift(inputs), start.terms)
    residual = values - table @ np.linalg.lstsq(table, values)[0]
    if start.kernel == "none" or np.linalg.norm(residual) <= 1e-13 * np.linalg.norm(values):
        return start, 0.0
    return mode(inputs, values, start, tolerance)


def with_terms_for(inputs: Floats, values: Floats, model: Model, mean: str) -> Model:
    """The model with the terms that these runs support, given its lengths."""
    if mean != "stepwise":
        return replace(model, terms=trend.independent(inputs, model.terms))
    return replace(model, terms=trend.stepwise(inputs, values, whitener_of(inputs, model)))


def held_out_cost(inputs: Floats, values: Floats, groups: Indices, model: Model) -> float:
    """Minus the log density of each run given the others, and a price for terms that all the runs chose."""
    errors, variances = Conditioned.on(inputs, values, model).left_out(groups)
    loss = np.log(variances).sum() + len(errors) * np.log(np.mean(errors**2 / variances) + 1e-300)
    return float(loss / 2 + _TERM_PRICE * len(model.terms))


def choose(inputs: Floats, values: Floats, groups: Indices, kernel: str, mean: str) -> tuple[Model, str]:
    """The best model that the settings allow, and the name of its mean."""
    if len(inputs) > 1.5 * _SCREENING_RUNS:
        # Compare the candidates on an even subset: the cost grows with the cube of the runs.
        rows = evenly(groups, max(_SCREENING_RUNS, len(inputs) // 3))
        model, mean = choose(inputs[rows], values[rows], groups[rows], kernel, mean)
        return refined(inputs, values, with_terms_for(inputs, values, model, mean))[0], mean

    terms = mean_terms(inputs, values, "constant" if mean == "auto" else mean)
    guess = partial(first_guess, "matern52" if kernel == "auto" else kernel, terms, inputs.shape[1])
    model, loss = refined(inputs, values, guess(0))
    errors, _ = Conditioned.on(inputs, values, model).left_out(groups)
    if is_poor := np.mean(errors**2) > _POORLY_EXPLAINED * values.var():
        model, loss = min((model, loss), refined(inputs, values, guess(1)), key=lambda fit: fit[1])
    if kernel == "auto":
        start = model.revived()
        start = replace(start, kernel="gaussian", inverse_lengths=_GAUSSIAN_SHRINKAGE * start.inverse_lengths)
        model, loss = min((model, loss), refined(inputs, values, start), key=lambda fit: fit[1])
    if mean != "auto":
        return model, mean
    if is_poor:
        # Lengths that explain little would mislead the choice of terms.
        model = _better(inputs, values, groups, model, trend.stepwise(inputs, values))
    for _ in range(_REVISIONS):
        before, terms = model, with_terms_for(inputs, values, model, "stepwise").terms
        if (model := _better(inputs, values, groups, model, terms)) is before:
            break
    return model, "stepwise" if len(model.terms) > 1 else "constant"


def _better(inputs: Floats, values: Floats, groups: Indices, model: Model, terms: Indices) -> Model:
    """The model, or its refit with these terms."""
    if np.array_equal(terms, model.terms):
        return model
    rival = refined(inputs, values, replace(model, terms=terms))[0]
    return min(model, rival, key=partial(held_out_cost, inputs, values, groups))


def cross_validate(
    inputs: Floats, values: Floats, groups: Indices, model: Model, mean: str
) -> tuple[Floats, Floats]:
    """Each run's error and predicted variance, under a model that was fitted without it.

    Plain leave-one-out flatters, as the lengths and terms were chosen with the run in. So they are
    refitted without each fold; the fold's other runs still help to predict.
    """
    if len(inputs) >= 20 * (inputs.shape[1] + 1):
        conditioned = Conditioned.on(inputs, values, model)
        errors, variances = conditioned.left_out(groups)
        return errors, variances * conditioned.scale
    errors, variances = np.empty((2, len(inputs)))
    for fold in np.unique(groups % _FOLDS):
        held = groups % _FOLDS == fold
        refit = model
        if np.sum(~held) >= len(model.terms) + 2:
            start = with_terms_for(inputs[~held], values[~held], model, mean).revived()
            refit = refined(inputs[~held], values[~held], start, 0.3)[0]
        conditioned = Conditioned.on(inputs, values, refit)
        fold_errors, fold_variances = conditioned.left_out(groups)
        errors[held], variances[held] = fold_errors[held], fold_variances[held] * conditioned.scale
    return errors, variances


def fit_shared_model(inputs: Floats, values: Floats, groups: Indices) -> Model:
    """One model with a constant mean for all the columns of `values`."""
    rows = evenly(groups, _SCREENING_RUNS)
    spread = values.std(axis=0)
    # A trace of noise keeps the likelihood finite when some combination of the columns is exactly linear.
    dithered = values[rows] + 1e-7 * spread * np.random.default_rng(0).standard_normal(
        (len(rows), len(spread))
    )
    start = first_guess("matern52", mean_terms(inputs, values, "constant"), inputs.shape[1])
    return mode(inputs[rows], dithered, start, tolerance=0.5)[0]


def separating_turn(inputs: Floats, values: Floats, groups: Indices) -> Floats:
    """The orthogonal matrix that leaves the columns' emulation errors uncorrelated, the largest first.

    One model smooths all the columns alike, so a pattern that is hard to emulate leaves its errors along
    one direction. Turning the basis to that direction keeps it out of the easy coefficients.
    """
    errors, _ = Conditioned.on(inputs, values, fit_shared_model(inputs, values, groups)).left_out(groups)
    turn = np.linalg.eigh(errors.T @ errors)[1][:, ::-1]
    return turn * np.where(np.sum((values @ turn) ** 3, axis=0) < 0, -1, 1)
