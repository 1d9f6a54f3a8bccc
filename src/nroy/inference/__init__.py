"""Sampling, calibration and sensitivity, for functions of points on the unit cube."""
