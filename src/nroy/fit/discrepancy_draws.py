"""Draws of the discrepancy in every cell, given what it must be where there is an observation."""

import numpy as np

from nroy.arrays import Floats
from nroy.covariance import Terms
from nroy.fit.comparison import Comparison
from nroy.fit.discrepancy import Discrepancy
from nroy.fit.output import OutputFit
from nroy.fit.products import measure, unmeasured
from nroy.fit.tolerances import blocks


def everywhere(fit: OutputFit) -> Terms:
    """The discrepancy over all the cells that the runs have."""
    ensemble, stated, columns = fit.ensemble, fit.target.discrepancy, np.arange(len(fit.ensemble.cells))
    if stated is None:
        return Terms(np.zeros(len(columns)))
    if fit.comparison and len(fit.comparison.columns) == len(columns):
        return fit.comparison.discrepancy
    measured = measure(fit.target, ensemble) if fit.comparison else unmeasured()
    # Where there is no observation for an sd to be relative to, the mean run stands in.
    raw = np.concatenate([ensemble.raw(block).mean(axis=0) for block in blocks(len(columns))])
    raw[measured.columns] = measured.raw
    return Discrepancy(fit.target, ensemble, measured).terms(fit.fitted, columns, raw)


def draw_discrepancy(
    prior: Terms, comparison: Comparison | None, fields: Floats, rng: np.random.Generator
) -> Floats:
    """What to add to each simulator field, in transformed units, to get a draw of the real one."""
    draws = prior.draw(len(fields), rng)
    if comparison is None or not prior.diagonal.any():
        return draws
    # Matheron's rule: a draw from the prior is moved by the regression on what it fails to explain.
    seen, error = comparison.columns, comparison.error
    unexplained = comparison.observed - (fields + draws)[:, seen] - error.draw(len(fields), rng)
    weights = np.zeros_like(draws)
    weights[:, seen] = comparison.covariance.solve(unexplained)
    shifts = prior.multiply(weights.T).T
    # The same at the observed cells, but free of any difference between two sparse factors.
    shifts[:, seen] = unexplained - error.multiply(weights[:, seen].T).T
    return draws + shifts
