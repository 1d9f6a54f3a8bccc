"""The users' priors, as a density on the unit cube."""

from typing import Any

import numpy as np
lazy from scipy import stats

from nroy.arrays import Floats
from nroy.settings.parameters import Parameter, Prior
from nroy.space import Space, axes


class LogPrior:
    """Up to a constant. A parameter without a prior is uniform on its axis, and adds nothing."""

    def __init__(self, space: Space) -> None:
        free = (space.parameters[name] for name in space.free)
        self._terms = [
            (axis, parameter, _distribution(parameter.prior, *axes.edges(parameter)))
            for axis, parameter in enumerate(free)
            if parameter.prior
        ]

    def __call__(self, unit: Floats) -> Floats:
        total = np.zeros(len(unit))
        for axis, parameter, distribution in self._terms:
            numbers = axes.from_unit(parameter, unit[:, axis])
            total += (_of_whole if parameter.integer else _of_real)(parameter, distribution, numbers)
        return total


def _distribution(prior: Prior, low: float, high: float) -> Any:
    if prior.normal:
        return stats.norm(prior.normal.mean, prior.normal.sd)
    if prior.lognormal:
        return stats.lognorm(prior.lognormal.sd, scale=np.exp(prior.lognormal.mean))
    if prior.beta:
        return stats.beta(prior.beta.a, prior.beta.b, low, high - low)
    return stats.uniform(low, high - low)


def _of_real(parameter: Parameter, distribution: Any, numbers: Floats) -> Floats:
    # A beta density can be infinite at the ends of the range, which rounding may land on.
    low, high = parameter.limits
    margin = 1e-15 * max(abs(low), abs(high)) if parameter.prior and parameter.prior.beta else 0
    log_density = distribution.logpdf(np.clip(numbers, low + margin, high - margin))
    return log_density + np.log(numbers) if parameter.scale == "log" else log_density


def _of_whole(parameter: Parameter, distribution: Any, numbers: Floats) -> Floats:
    """The mass of all that rounds to each number, spread over its part of the axis."""
    below, above = numbers - 0.5, numbers + 0.5
    # Each tail is measured from its own end, where the digits are.
    lower_tail = distribution.cdf(numbers) < 0.5
    more = np.where(lower_tail, distribution.logcdf(above), distribution.logsf(below))
    less = np.where(lower_tail, distribution.logcdf(below), distribution.logsf(above))
    with np.errstate(divide="ignore", invalid="ignore"):
        log_mass = np.where(less < more, more + np.log(-np.expm1(less - more)), -np.inf)
    return log_mass - np.log(axes.to_unit(parameter, above) - axes.to_unit(parameter, below))
