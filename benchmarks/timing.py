"""What the benchmarks share: clocks, memory, and tables."""

import json
import resource
import subprocess
import sys
import time


def seconds(job, repeats=3):
    """The least wall-clock time of a few calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def side_by_side(jobs, rounds=5):
    """The least time of each job. They take turns, so that a busy spell on the machine slows them alike."""
    times = [[seconds(job, repeats=1) for job in jobs] for _ in range(rounds)]
    return list(map(min, zip(*times, strict=True)))


def command(*arguments):
    """Wall-clock seconds and peak gigabytes of `python <arguments>`, counting its largest process."""
    ran = subprocess.run(
        [sys.executable, __file__, *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True
    )
    return json.loads(ran.stdout)


def table(header, rows):
    """Print a Markdown table, each row as it arrives."""
    print("", _line(header), _line(["---"] * len(header)), sep="\n")
    for row in rows:
        print(_line(row), flush=True)


def _line(cells):
    return "| " + " | ".join(map(_text, cells)) + " |"


def _text(cell):
    if isinstance(cell, float):
        return f"{cell:,.0f}" if abs(cell) >= 1000 else f"{cell:.3g}"
    return f"{cell:,}" if isinstance(cell, int) else str(cell)


if __name__ == "__main__":
    # In a process of its own, since the peak memory of children never goes down.
    job = [sys.executable, *sys.argv[1:]]
    taken = seconds(lambda: subprocess.run(job, check=True, stdout=subprocess.DEVNULL), repeats=1)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps([taken, peak / 1e9]))
