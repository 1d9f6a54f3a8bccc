"""A study small enough to match in a moment, and a way to type commands at it."""

import json
import math
import sys
from dataclasses import dataclass

import pandas as pd
from typer.testing import CliRunner

from nroy.cli import app

TRUTH = {"a": 0.3, "b": 0.6}
SETTINGS = """\
seed = 3

[parameters]
a = { min = 0, max = 1 }
b = { min = 0, max = 1 }

[outputs.curve]
observed = "observed.csv"
runs = "runs/{wave}/{run}.csv"
error = { sd = 0.1 }
emulator = { kernel = "matern52", mean = "linear" }
"""
# It notes each start in the study's folder, where files such as fail-9 or hang-4 tell it to misbehave.
MODEL = """\
import json, math, os, sys, time
parameters, output, study, run = sys.argv[1:]
with open(f"{study}/starts", "a") as starts:
    print(run, os.getpid(), file=starts)
if os.path.exists(f"{study}/fail-{run}"):
    sys.exit("the model blew up")
with open(parameters) as file:
    values = json.load(file)
with open(output, "w") as file:
    print("x,curve", file=file)
    for x in range(6):
        print(f"{x},{values['a'] * x + math.sin(values['b'] * 2) * (5 - x)!r}", file=file, flush=True)
        while x == 2 and os.path.exists(f"{study}/hang-{run}"):
            time.sleep(0.02)
"""
COMMAND = [sys.executable, "-IS", "model.py", "{parameters}", "{output}", "{study}", "{run}"]
SIMULATOR = f"\n[simulator]\ncommand = {json.dumps(COMMAND)}\n"


def curve(a, b):
    return [a * x + math.sin(b * 2) * (5 - x) for x in range(6)]


def write_curve(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame({"x": range(6), "curve": values}).to_csv(path, index=False)


def start(folder, settings=SETTINGS):
    write_curve(folder / "observed.csv", curve(**TRUTH))
    (folder / "model.py").write_text(MODEL)
    (folder / "study.toml").write_text(settings)
    return folder


def design_of(folder, wave, name="design.csv"):
    return pd.read_csv(folder / f"waves/{wave}/{name}", index_col="id")


def simulate(folder, wave):
    """As a user would who submits their own jobs."""
    for run, row in design_of(folder, wave).iterrows():
        write_curve(folder / f"runs/{wave}/{run}.csv", curve(row["a"], row["b"]))


def edit(folder, old, new):
    """Replace some of study.toml or, where `old` is empty, add to its end."""
    text = (folder / "study.toml").read_text()
    assert old in text
    (folder / "study.toml").write_text(text.replace(old, new, 1) if old else f"{text}\n{new}\n")


def starts(folder):
    """The id and process of each run that the model has started."""
    path = folder / "starts"
    return [tuple(line.split()) for line in path.read_text().splitlines()] if path.exists() else []


def results(folder):
    return {path.name: path.read_bytes() for path in (folder / "results").glob("wave-*.nc")}


@dataclass
class Typed:
    status: int
    out: str
    err: str


def type_in(*arguments):
    ran = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return Typed(ran.exit_code, ran.stdout, ran.stderr)


def answer(*arguments):
    """The JSON of a command that must succeed."""
    typed = type_in(*arguments, "--json", "--debug")
    assert typed.status == 0, typed.err
    return json.loads(typed.out)


def refusal(*arguments):
    """The message of a command that must refuse its input."""
    typed = type_in(*arguments)
    assert typed.status == 2, typed.out + typed.err
    assert "Traceback" not in typed.err
    return typed.err
