"""The time to write a report, and the explorer's delays in Chromium: `python -m benchmarks.pictures`.

NROY_DATA names the folder that holds the real studies.
"""

import asyncio
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

import numpy as np

import nroy
from benchmarks.posteriors import matched
from benchmarks.timing import command, table
from nroy.examples.demo import run_demo
from nroy.explore import Trials, serving
from nroy.explore.trial import MULTIPLES
from tests.browser import chromium

# From a slider's move until the server's last change has been painted.
MOVE = """
const [slider, value, watched, done] = arguments, page = Bokeh.documents[0], start = performance.now();
const answer = page.get_model_by_name(watched).properties.text.change;
const changed = () => {
    answer.disconnect(changed);
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
};
answer.connect(changed);
page.get_model_by_name(slider).value = value;
"""


def study_of(name, root):
    if name == "toy":
        return run_demo(root / name, seed=1)
    matched(name, root)
    return nroy.Study.open(root / name)


def report_row(study):
    seconds, gigabytes = command("-m", "nroy", "report", study.path)
    return [study.path.name, seconds, gigabytes, (study.path / "results/report.html").stat().st_size / 1e6]


def delays(address, trials):
    moves = {
        "parameter": (f"parameter {trials.wave.space.free[0]}", np.linspace(0.03, 0.97, 20), "verdict"),
        "tolerance": (f"tolerance {trials.outputs[0]}", range(len(MULTIPLES)), "lines"),
    }
    with chromium() as browser:
        browser.get(address)
        while not browser.execute_script("return window.Bokeh?.documents[0]?.is_idle"):
            time.sleep(0.1)
        rows = []
        for kind, (slider, values, watched) in moves.items():
            taken = [browser.execute_async_script(MOVE, slider, value, watched) for value in values]
            rows.append([kind, float(np.median(taken)), float(max(taken))])
        return rows


async def explorer_rows(study):
    trials = Trials.of(study)
    # The server does this in the background, while the user looks at the page.
    trials.prepare(Event())
    async with serving(trials) as address:
        return await asyncio.to_thread(delays, address, trials)


def main():
    with TemporaryDirectory() as root:
        studies = [study_of(name, Path(root)) for name in ("toy", "jetscape", "pulmonary", "greenland")]
        table(["nroy report", "seconds", "peak GB", "MB"], map(report_row, studies))
        table(["Greenland's slider", "median ms", "slowest ms"], asyncio.run(explorer_rows(studies[-1])))


if __name__ == "__main__":
    main()
