"""Waves of history matching, in Python."""

from nroy.wave.wave import Wave, load, match

__all__ = ["Wave", "load", "match"]
