"""Screening on a GPU, beside the same machine's processors."""

import logging
from functools import partial

import numpy as np

import nroy
from benchmarks.emulators import ERROR_SDS, INPUTS, matched, rates
from benchmarks.timing import seconds, table
from nroy import devices

COMPARED = 2_000_000


def screening(kind, error_sd):
    wave, points = matched(kind, error_sd), np.random.default_rng(2).random((COMPARED, INPUTS))
    differences = int(np.sum(wave.contains(points, device="cuda") != wave.contains(points)))
    speeds = []
    for device, count in (("cuda", 100_000_000), ("cpu", 5_000_000)):
        speeds.append(count / seconds(partial(wave.measure, count, device=device), repeats=2))
        speeds += rates((partial(wave.contains, device=device), COMPARED))
    return kind, f"{wave.nroy_fraction:.2%}", *speeds, differences


def main():
    logging.disable(logging.WARNING)
    try:
        devices.find("cuda")
    except nroy.InputError as error:
        print(f"Not run: {error}")
        return
    jobs = [f"{job}, {device}, points/s" for device in ("GPU", "CPU") for job in ("measure", "contains")]
    table(
        ["kind", "NROY", *jobs, "decisions that differ"],
        (screening(kind, sd) for kind in ("scalars", "field") for sd in ERROR_SDS),
    )


if __name__ == "__main__":
    main()
