"""A page on this machine for trying parameter values and tolerances."""

from nroy.explore.server import serving
from nroy.explore.trial import Trials

__all__ = ["Trials", "serving"]
