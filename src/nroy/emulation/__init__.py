"""Gaussian processes on plain arrays: inputs in the unit cube, one number out."""
