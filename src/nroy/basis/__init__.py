"""Coordinates for whitened fields, and the choice of directions to emulate."""
