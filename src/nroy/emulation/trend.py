"""Mean functions. A term is a product of three factors: 1, an input, its square, or its logarithm."""

from collections.abc import Iterator
from functools import cache
from itertools import combinations, combinations_with_replacement, product
from typing import Any

import numpy as np

from nroy.arrays import DeviceArray, Floats, Indices
from nroy.emulation.kernels import lift

_DEPENDENT = 1e-6
# A parameter whose range starts near zero often acts through its logarithm.
_LOG_SHIFT = 0.005
_CANDIDATES_PER_RUN = 6
_MOST_VALUES = 20_000_000


def regressors(lifted: DeviceArray, terms: DeviceArray, xp: Any = np) -> DeviceArray:
    """`terms` holds three column numbers each. The logarithms follow the columns of the lifted points."""
    if int(xp.max(terms)) >= lifted.shape[1]:
        unit = xp.maximum(lifted[:, 1 : (lifted.shape[1] + 1) // 2] + 0.5, 0.0)
        lifted = xp.concat([lifted, xp.log(unit + _LOG_SHIFT) + 1], axis=1)
    first, second, third = (xp.take(lifted, terms[:, place], axis=1) for place in range(3))
    return first * second * third


def polynomial(inputs: Floats, degree: int) -> Indices:
    factors = combinations_with_replacement(range(inputs.shape[1] + 1), degree)
    return independent(inputs, np.array([_term(*chosen) for chosen in factors]))


def _term(*factors: int) -> tuple[int, ...]:
    return (0,) * (3 - len(factors)) + tuple(sorted(factors))


def independent(inputs: Floats, terms: Indices) -> Indices:
    """The terms, less those that these inputs cannot tell from earlier ones."""
    remainder = regressors(lift(inputs), terms)
    kept = []
    for index in range(len(terms)):
        if np.sqrt(np.mean(remainder[:, index] ** 2)) > _DEPENDENT:
            kept.append(index)
            remainder = _without(remainder, remainder[:, index])
    return terms[kept]


def stepwise(inputs: Floats, values: Floats, whitener: Floats | None = None) -> Indices:
    """Forward selection by least squares (after Salter 2017, 3.3.2).

    A term enters if it explains more than the best of that many useless ones would. With a process's
    whitener the squares are generalised, and show small terms that the process's large ones would mask.
    """
    terms, penalties = _candidates(*inputs.shape)
    table = regressors(lift(inputs), terms)
    if whitener is not None:
        table, values = whitener.T @ table, values @ whitener
    # What the chosen terms leave of each candidate is kept only as its squared length.
    lengths = np.einsum("ij,ij->j", table, table)
    least, axes, chosen = 1e-10 * lengths + 1e-24, np.empty((0, len(values))), [0]
    negligible = 1e-24 * values @ values
    while True:
        axis = table[:, chosen[-1]]
        for _ in range(2):
            axis = axis - (axes @ axis) @ axes
        axes = np.vstack([axes, axis / np.linalg.norm(axis)])
        values = values - axes[-1] * (axes[-1] @ values)
        along, with_values = np.stack([axes[-1], values]) @ table
        lengths -= along**2
        if len(chosen) >= max(2, len(values) // 4) or (misfit := values @ values) <= negligible:
            break
        explained = with_values**2 / np.where(lengths > least, lengths, np.inf) / misfit
        gains = -(len(values) - len(chosen) - 1) * np.log(np.maximum(1 - explained, 1e-30)) - penalties
        if gains.max() <= 0:
            break
        chosen.append(int(gains.argmax()))
    return terms[sorted(chosen)]


@cache
def _candidates(runs: int, dimensions: int) -> tuple[Indices, Floats]:
    """As many kinds of term as the runs can choose among, and what each term must gain to enter."""
    terms, penalties = [_term()], [0.0]
    for number, kind in enumerate(_kinds(dimensions)):
        terms_now = len(terms) + len(kind)
        if number > 2 and terms_now > min(_CANDIDATES_PER_RUN * runs, _MOST_VALUES / runs):
            break
        terms += [_term(*factors) for factors in kind]
        penalties += [2 * np.log(terms_now) + (2 if number else 1)] * len(kind)
    return np.array(terms), np.array(penalties)


def _kinds(dimensions: int) -> Iterator[list[tuple[int, ...]]]:
    inputs, squares, logs = (range(1 + kind * dimensions, 1 + (kind + 1) * dimensions) for kind in range(3))
    yield [(one,) for one in inputs]
    yield [(one,) for one in squares]
    yield [(one,) for one in logs]
    yield list(combinations(inputs, 2))
    yield list(product(inputs, squares))
    yield [*combinations_with_replacement(squares, 2), *product(inputs, logs)]
    yield list(combinations(inputs, 3))
    yield [(*pair, square) for pair in combinations(inputs, 2) for square in squares]


def _without(table: Floats, column: Floats) -> Floats:
    return table - np.outer(column, column @ table / (column @ column))
