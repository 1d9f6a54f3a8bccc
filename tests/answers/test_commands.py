import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from studies import answer, refusal, type_in

import nroy

SETTINGS = """\
[parameters]
"a/b" = { min = 0, max = 1 }
draw = { min = 1, max = 6, integer = true }
scheme = { choices = ["old", "x; rm y"] }
held = { min = 2, max = 2 }

[outputs.seen]
observed = 0.4
error = { sd = 0.02 }
emulator = { kernel = "none", mean = "linear" }

[outputs.level]
observed = 13
error = { sd = 0.1 }
emulator = { kernel = "none", mean = "linear" }

[outputs."=later/2"]
emulator = { kernel = "none", mean = "linear" }

[waves.1]
design = "design.csv"
runs = "runs.csv"
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "study.toml").write_text(SETTINGS)
    design = nroy.Study.open(folder).space.design(16, seed=0)
    design.to_csv(folder / "design.csv")
    level = design["draw"] + 10 * (design["scheme"] != "old")
    runs = {"seen": design["a/b"], "level": level, "=later/2": 10 * design["a/b"]}
    pd.DataFrame(runs).to_csv(folder / "runs.csv")
    answer("match", folder)
    return folder


def test_calibrate(folder, tmp_path):
    said = answer("calibrate", folder, "--out", tmp_path / "p.nc", "--draws", 200, "--chains", 3)
    assert said["converged"] is True
    assert said["best"] == {"a/b": pytest.approx(0.4, abs=1e-3), "draw": 3, "scheme": "x; rm y", "held": 2}
    assert said["parameters"]["a/b"]["sd"] == pytest.approx(0.02, rel=0.15)
    assert said["parameters"]["scheme"]["chances"] == {"old": 0, "x; rm y": 1}
    posterior = xr.load_dataset(tmp_path / "p.nc", group="posterior")
    assert posterior.sizes == {"chain": 3, "draw": 200}
    assert posterior["a%2Fb"].attrs["long_name"] == "a/b"
    assert (posterior["draw_"] == 3).all()
    assert json.loads(posterior["scheme"].attrs["choices"]) == ["old", "x; rm y"]


def test_forecast(folder, tmp_path):
    options = ["--exceed", "=later/2=4.2", "--quantile", 0.5, "--draws", 1000, "--keep-draws"]
    said = answer("forecast", folder, "--over", "nroy", "--out", tmp_path / "f.nc", *options)
    assert list(said["outputs"]) == ["=later/2"]
    half = 0.2 * nroy.Study.open(folder).wave().summary()["outputs"]["seen"]["threshold"]
    later = said["outputs"]["=later/2"]
    assert later["sd"] == pytest.approx(half / np.sqrt(3), rel=0.1)
    assert later["quantiles"] == {"0.5": pytest.approx(4, abs=0.08)}
    assert later["exceedance"] == {"4.2": pytest.approx(0.5 - 0.1 / half, abs=0.05)}
    assert xr.load_dataset(tmp_path / "f.nc")["_%3Dlater%2F2_draws"].shape == (1000,)


def test_sensitivity(folder, tmp_path):
    said = answer("sensitivity", folder, "--out", tmp_path / "s.nc", "--samples", 1024)
    exact = {"a/b": 0, "draw": 35 / 335, "scheme": 300 / 335}
    assert said["outputs"]["level"]["total"] == pytest.approx(exact, abs=0.01)
    assert said["parameters"]["draw"] == {
        "nroy_width": pytest.approx(1 / 6, 0.1),
        "nroy_min": 3,
        "nroy_max": 3,
    }
    assert xr.load_dataset(tmp_path / "s.nc")["total"].dims == ("output", "parameter")


def test_predicted_draws(folder, tmp_path):
    answer("predict", folder, "--points", folder / "design.csv", "--out", tmp_path / "p.nc", "--draws", 5)
    draws = xr.load_dataset(tmp_path / "p.nc")["level_draws"]
    np.testing.assert_allclose(draws, np.tile(pd.read_csv(folder / "runs.csv")["level"], (5, 1)), atol=1e-3)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["calibrate", "--draws", 30, "--chains", 2], "scheme: old 0%, x; rm y 100%"),
        (["forecast", "--over", "nroy", "--draws", 50], "From 50 draws over NROY."),
        (["sensitivity", "--samples", 64], "share left in NROY"),
    ],
)
def test_replies_for_people(folder, arguments, words):
    assert words in type_in(*arguments, folder).out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["forecast", "--exceed", "4.2"], "an output and a number"),
        (["forecast", "--keep-draws"], "needs --out"),
        (["sensitivity", "--output", "levl"], "level"),
        (["calibrate", "--chains", 1], "from 2"),
    ],
)
def test_bad_options_are_refused(folder, arguments, words):
    assert words in refusal(*arguments, folder)


@pytest.mark.parametrize("command", ["calibrate", "forecast", "sensitivity"])
def test_the_users_files_are_not_overwritten(folder, command):
    before = (folder / "runs.csv").read_bytes()
    refusal(command, folder, "--out", folder / "runs.csv")
    assert (folder / "runs.csv").read_bytes() == before
