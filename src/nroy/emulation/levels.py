"""Emulating a design in which some inputs take only a few levels."""

from dataclasses import replace

import numpy as np

from nroy.arrays import Floats, Indices
from nroy.emulation import trend
from nroy.emulation.conditioned import Conditioned
from nroy.emulation.folds import DesignStructure
from nroy.emulation.likelihood import Model
from nroy.emulation.selection import choose

# A few levels cannot show that the output is smoother than this between them, or that inputs do not interact.
_MIN_INVERSE_LENGTH = 0.6


def choose_for_levels(
    inputs: Floats, values: Floats, groups: Indices, kernel: str, mean: str, structure: DesignStructure
) -> Model:
    """By default with a constant mean, since a polynomial through every level would claim to be exact."""
    if kernel != "none":
        kernel, mean = "matern52" if kernel == "auto" else kernel, "constant" if mean == "auto" else mean
    model, mean = choose(inputs, values, groups, kernel, mean)
    for labels in structure.partitions if mean == "stepwise" else ():
        model = _drop_untestable_terms(model, inputs, labels)
    floors = _MIN_INVERSE_LENGTH * np.isin(np.arange(inputs.shape[1]), structure.level_inputs)
    return replace(model, inverse_lengths=np.maximum(model.inverse_lengths, floors))


def cross_validate_levels(
    inputs: Floats, values: Floats, model: Model, structure: DesignStructure
) -> tuple[Floats, Floats, float]:
    """Each run's error and variance when its least predictable level is left out, and the variance inflation.

    That is the largest mean squared standardised error of any input, and at least 1.
    """
    scale = Conditioned.on(inputs, values, model).scale + 1e-28 * np.mean(values**2) + 1e-300
    errors, variances = np.stack(
        [
            Conditioned.on(inputs, values, _drop_untestable_terms(model, inputs, labels)).left_out(labels)
            for labels in structure.partitions
        ],
        axis=1,
    )
    inflations = np.mean(errors**2 / variances, axis=1) / scale
    chosen = (variances * np.maximum(inflations, 1)[:, None]).argmax(axis=0), np.arange(len(inputs))
    return errors[chosen], scale * variances[chosen], max(float(inflations.max()), 1.0)


def _drop_untestable_terms(model: Model, inputs: Floats, labels: Indices) -> Model:
    """Those that cannot be estimated once some level is left out."""
    terms = model.terms
    for label in np.unique(labels) if len(terms) > 1 else ():
        terms = trend.independent(inputs[labels != label], terms)
    return replace(model, terms=terms)
