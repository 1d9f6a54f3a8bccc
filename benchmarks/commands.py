"""Each command as users type it, start-up included, and what the runner adds to a run.

python -m benchmarks.commands
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import nroy
from benchmarks.reading import CANAM4, Size, write_study
from benchmarks.timing import command, seconds, table

SMALL = Size(30, 3, (200,))
COMMANDS = [
    "check",
    "match",
    "status",
    "sample --count 10000 --out {folder}/many.csv",
    "screen --points {folder}/many.csv --out {folder}/screened.csv",
    "screen --points {folder}/500000.csv --out {folder}/screened.csv",
    "design --runs 60",
    "predict --points {folder}/waves/2/design.csv --out {folder}/predicted.nc",
    "tolerance",
    "validate",
]
COPYING = """\
[parameters]
a = { min = 0, max = 1 }

[simulator]
command = ["cp", "{parameters}", "{output}"]
"""


def typed(line, folder):
    return command("-m", "nroy", *(word.format(folder=folder) for word in line.split()), folder)


def each_command(root):
    for size in (SMALL, CANAM4):
        write_study(root / str(size), size)
        points = np.random.default_rng(0).random((500_000, size.inputs))
        pd.DataFrame(points).add_prefix("x").to_csv(root / str(size) / "500000.csv", index=False)
    for line in COMMANDS:
        costs = [cost for size in (SMALL, CANAM4) for cost in typed(line, root / str(size))]
        yield [f"`nroy {line.replace('{folder}/', '')}`", *costs]


def runner(root, runs):
    """A simulator that only copies a file, beside a plain loop that does the same."""
    folder = root / f"copying-{runs}"
    folder.mkdir()
    (folder / "study.toml").write_text(COPYING)
    nroy.Study.open(folder).design(runs)

    def loop():
        for run in range(runs):
            subprocess.run([shutil.which("cp"), "study.toml", f"copy-{run}"], cwd=folder, check=True)

    return [runs, typed("run", folder)[0], seconds(loop, repeats=1), typed("status", folder)[0]]


def start_up():
    for words in ("-c pass", "-m nroy --help"):
        quickest = seconds(lambda words=words: subprocess.check_output([sys.executable, *words.split()]), 5)
        yield [f"`python {words}`", quickest]


def main():
    table(["start-up", "seconds"], start_up())
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        costs = [f"{size}: {unit}" for size in (SMALL, CANAM4) for unit in ("s", "GB")]
        table(["command", *costs], each_command(root))
        header = ["runs", "`nroy run` (s)", "a bare loop (s)", "`nroy status` after it (s)"]
        table(header, (runner(root, runs) for runs in (200, 2000)))
        table(["command", "seconds", "GB"], [["`nroy demo`", *typed("demo", root / "demo")]])


if __name__ == "__main__":
    main()
