"""Posteriors beside the truth and beside published ones: `python -m benchmarks.posteriors`.

NROY_DATA names the folder that holds the pulmonary and JETSCAPE studies.
"""

import logging
import tempfile
import time

import pandas as pd

from benchmarks.campaigns import spatial_toy
from benchmarks.ensembles import data_of, matched
from benchmarks.timing import table
from nroy.examples import toy

PULMONARY_TRUTH = {"kMV": 2.5e5, "alpha": 0.885, "lrrA": 35, "lrrV": 25}
JETSCAPE_PUBLISHED = {"A+C": "about 0.28", "Q": "2.0 to 2.7"}  # Cao et al. 2021


def calibrated(name, wave, timings):
    wall, cpu = time.perf_counter(), time.process_time()
    tree = wave.calibrate()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    size = tree.attrs["effective_sample_size"]
    timings.append(
        [
            name,
            "yes" if tree.attrs["converged"] else "NO",
            tree.attrs["widening"],
            size,
            wall,
            cpu,
            size / wall,
        ]
    )
    return tree["summary"].to_dataset().to_dataframe()


def beside_truth(name, summary, truth, other_sds):
    for parameter, row in summary.iterrows():
        is_inside = "yes" if row.q005 <= truth[parameter] <= row.q995 else "NO"
        interval = f"{row.q005:.4g} to {row.q995:.4g}"
        yield (
            name,
            parameter,
            truth[parameter],
            row["mean"],
            interval,
            is_inside,
            row.sd,
            other_sds.get(parameter, ""),
        )


def main():
    logging.disable(logging.WARNING)
    timings = []
    with tempfile.TemporaryDirectory() as scratch:
        pulmonary, jetscape = (
            calibrated(name, matched(name, scratch), timings) for name in ("pulmonary", "jetscape")
        )
    *_, last = spatial_toy(seed=1).matches(seed=1)
    submitted = pd.read_csv(data_of("pulmonary") / "submitted.csv").std()
    table(
        ["study", "parameter", "truth", "mean", "99% interval", "holds the truth", "sd", "published sd"],
        [
            *beside_truth("pulmonary", pulmonary, PULMONARY_TRUTH, submitted),
            *beside_truth("toy", calibrated("toy", last, timings), toy.TRUTH, {}),
        ],
    )
    table(
        ["JETSCAPE", "published", "best", "median", "2.5%", "97.5%"],
        (
            [name, published, *jetscape.loc[name, ["best", "median", "q025", "q975"]]]
            for name, published in JETSCAPE_PUBLISHED.items()
        ),
    )
    table(["study", "converged", "widening", "effective draws", "seconds", "CPU s", "a second"], timings)


if __name__ == "__main__":
    main()
