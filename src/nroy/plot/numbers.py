"""Numbers as people read them."""

import math

import numpy as np

from nroy.settings.parameters import Parameter


def percent(share: float) -> str:
    """Small shares are written out, as far as that can be read."""
    return (
        f"{np.format_float_positional(100 * share, 3, fractional=False, trim='-')}%"
        if share > 1e-7
        else f"{100 * share:.2g}%"
    )


def share_text(share: float, resolution: float = 0.001) -> str:
    """A share that was counted on a sample, which cannot tell nearly all from all."""
    if share > 1 - resolution:
        return f"over {percent(1 - resolution)}"
    return (
        f"under {percent(resolution)}"
        if share < resolution
        else percent(round(share / resolution) * resolution)
    )


def number_text(number: float, span: float) -> str:
    """With the digits that tell apart numbers a hundredth of `span` apart."""
    if not span > 0:
        return f"{number:.6g}"
    # Adding 0 turns -0 into 0.
    return f"{round(float(number), 2 - math.floor(math.log10(span))) + 0:.15g}"


def value_text(parameter: Parameter, number: float, span: float) -> str:
    """A parameter's number, which for choices is a position in their list."""
    if parameter.choices:
        return str(parameter.choices[round(number)])
    return (
        f"{number:.0f}"
        if parameter.integer
        else number_text(number, min(span, abs(number)) if parameter.scale == "log" else span)
    )


def range_text(parameter: Parameter, low: float, high: float) -> str:
    return " to ".join(dict.fromkeys(value_text(parameter, number, high - low) for number in (low, high)))
