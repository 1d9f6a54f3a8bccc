"""Volumes and samples of regions with known answers: `python -m benchmarks.tiny_nroy [seeds]`."""

import sys
import time

import numpy as np

from benchmarks.shapes import Ball, Blobs, Ring, Shell, Slab, uniformity
from benchmarks.timing import table
from nroy.inference.region import sample, survey

HEADER = [
    "shape",
    "inputs",
    "volume",
    "found / true",
    "stated se",
    "error / se",
    "uniform, p",
    "scores",
    "CPU s",
]
SIZES = ((5, 1e-2), (5, 1e-4), (5, 1e-9), (10, 1e-9), (20, 1e-9))


def row(kind, dimensions, volume, seeds):
    shape, start = kind(dimensions, volume), time.process_time()
    surveys = [survey(shape, np.random.default_rng(seed)) for seed in range(seeds)]
    scored, seconds = shape.scored // seeds, (time.process_time() - start) / seeds
    ratios = np.array([found.fraction for found in surveys]) / volume
    errors = np.array([found.standard_error for found in surveys]) / volume
    return [
        kind.__name__.lower(),
        dimensions,
        f"{volume:.0e}",
        f"{ratios.min():.2f} to {ratios.max():.2f}",
        f"{errors.mean():.0%}",
        f"{np.sqrt(np.mean(((ratios - 1) / errors) ** 2)):.1f}",
        f"{uniformity(shape, sample(shape, 1000, np.random.default_rng(seeds))):.3f}",
        scored,
        f"{seconds:.1f}",
    ]


def main(seeds=5):
    """An honest standard error has a root mean square error / se near 1."""
    cases = [(kind, *size) for kind in (Ball, Ring, Blobs, Slab) for size in SIZES]
    table(HEADER, (row(*case, seeds) for case in [*cases, (Shell, 5, 1e-9)]))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
