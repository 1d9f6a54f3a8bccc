"""Implausibility on the field and on its coefficients, and the bound that links them (Salter 2017, 6.2)."""

from typing import Any

import numpy as np
from scipy import optimize, special, stats

from nroy.arrays import Floats
from nroy.errors import InputError
from nroy.toolbox.bases import reconstruction_error
from nroy.toolbox.weighting import Weight, checked

_POWERS = np.linspace(0.02, 12, 600)
_FEWEST_PAIRS = 5


def coefficient_implausibility(
    basis: Any, anomaly: Any, means: Any, variances: Any, weight: Any = 1.0
) -> Floats:
    """Equation 6.1, with the observation projected under W. `means` and `variances` are points by vectors."""
    anomaly = checked(anomaly, "anomaly", None)
    units = Weight(weight, len(anomaly))
    projector = np.linalg.pinv(units.whiten(checked(basis, "basis", None, len(anomaly))).T)
    means = checked(means, "means", None, len(projector))
    if (variances := checked(variances, "variances", *means.shape)).min() < 0:
        raise InputError("variances cannot be negative.")
    misfits = (projector @ units.whiten(anomaly) - means)[:, :, None]
    covariances = projector @ projector.T + variances[:, :, None] * np.eye(len(projector))
    return np.sum(misfits * np.linalg.solve(covariances, misfits), axis=(1, 2))


def field_implausibility(basis: Any, anomaly: Any, means: Any, variances: Any, weight: Any = 1.0) -> Floats:
    """Equation 4.10 over all the cells. It is exactly the coefficients' plus the reconstruction error."""
    on_coefficients = coefficient_implausibility(basis, anomaly, means, variances, weight)
    return on_coefficients + reconstruction_error(basis, anomaly, weight)


def coefficient_bound(field: Any, coefficient: Any, threshold: float, probability: float = 0.995) -> float:
    """The quantile of the coefficient implausibility where the field's equals its threshold (6.2.3).

    The pairs follow a line, with a variance that grows as a power of the field implausibility. The power
    has a Gamma(2, 1) prior and the line a flat one, so the prediction is a mixture of Student's t.
    """
    field = checked(field, "field", None)
    coefficient = checked(coefficient, "coefficient", len(field))
    if len(np.unique(field)) < _FEWEST_PAIRS or min(field.min(), threshold) <= 0 or not 0 < probability < 1:
        raise InputError(
            f"coefficient_bound needs {_FEWEST_PAIRS} or more different field implausibilities, those and "
            "the threshold above 0, and a probability between 0 and 1."
        )
    centres, scales, logs = np.transpose([_line(field / threshold, coefficient, power) for power in _POWERS])
    shares, student = (
        special.softmax(logs + stats.gamma.logpdf(_POWERS, 2)),
        stats.t(len(field) - 2, centres, scales),
    )
    ends = student.ppf(probability)
    return float(
        optimize.brentq(lambda at: shares @ student.cdf(at) - probability, ends.min() - 1, ends.max() + 1)
    )


def _line(ratios: Floats, values: Floats, power: float) -> tuple[float, float, float]:
    """The prediction at a ratio of 1, its scale, and the log evidence, by weighted least squares."""
    weights, spare = ratios**-power, len(ratios) - 2
    centre, level = np.average([ratios, values], axis=1, weights=weights)
    spread = weights @ (ratios - centre) ** 2
    slope = weights @ ((ratios - centre) * values) / spread
    misfit = weights @ (values - level - slope * (ratios - centre)) ** 2 + 1e-300
    scale = np.sqrt(misfit / spare * (1 + 1 / weights.sum() + (1 - centre) ** 2 / spread))
    evidence = (np.log(weights).sum() - np.log(weights.sum() * spread) - spare * np.log(misfit)) / 2
    return level + slope * (1 - centre), scale, evidence
