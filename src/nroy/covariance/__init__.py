"""Covariances between cells, behind a few operations that need no cells x cells matrix."""

from nroy.covariance.factored import CellCovariance, Dense, Diagonal, Singular
from nroy.covariance.kernels import MOST_DENSE, Correlation
from nroy.covariance.large import Large
from nroy.covariance.terms import Correlated, Terms

__all__ = [
    "MOST_DENSE",
    "CellCovariance",
    "Correlated",
    "Correlation",
    "Large",
    "Singular",
    "Terms",
    "factor",
]


def factor(terms: Terms) -> CellCovariance:
    """Ready to solve with, by the method that suits its form and size. May raise Singular."""
    if not (terms.diagonal > 0).all():
        raise Singular
    if terms.is_diagonal:
        return Diagonal(terms.independent)
    return Dense(terms.dense()) if terms.matrices or len(terms) <= MOST_DENSE else Large(terms)
