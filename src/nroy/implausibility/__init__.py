"""Implausibility in O(q), and the loop that screens points with it."""

from nroy.implausibility.screening import Round, Screen
from nroy.implausibility.tests import Test

__all__ = ["Round", "Screen", "Test"]
