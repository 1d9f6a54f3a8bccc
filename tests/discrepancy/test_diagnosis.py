import json

import pandas as pd
import pytest
from scipy import stats

import nroy
from benchmarks.maps import SPACE, grid, modes

DESIGN, ON = SPACE.design(15, seed=1), grid(6)
REACHABLE = modes(pd.DataFrame([{"a": 0.4, "b": 0.6, "c": 0.5}]), ON)[0]
RUNS = {"map": modes(DESIGN, ON), "mean": 2 * DESIGN["a"].to_numpy()}


def targets(field, mean, times=1.0):
    error = {"sd": 1, "times": times}
    return {"map": nroy.Target(field, error=error), "mean": nroy.Target(mean, error=error)}


def spiked():
    field = REACHABLE.copy()
    field[1, 4] -= 80
    return field


@pytest.mark.parametrize(
    ("field", "mean", "status", "output"),
    [
        (spiked(), 0.8, "terminal", "map"),
        (REACHABLE + 60, 0.8, "empty", "map"),
        (REACHABLE, 52.0, "empty", "mean"),
    ],
)
def test_the_output_is_named_with_a_tolerance_that_admits_something(field, mean, status, output):
    wave = nroy.match(SPACE, DESIGN, RUNS, targets(field, mean))
    assert (wave.status, wave.nroy_fraction) == (status, 0)
    found = json.loads(json.dumps(wave.summary()))["diagnosis"]
    assert next(iter(found)) == output
    assert found[output]["lowest_implausibility"] > found[output]["threshold"]
    multiple = found[output]["admitting_multiple"]
    assert wave.revise(targets(field, mean, multiple)).status == "ok"
    assert wave.revise(targets(field, mean, 0.8 * multiple)).status != "ok"


def test_a_scalar_fifty_sds_from_every_run():
    wave = nroy.match(SPACE, DESIGN, {"mean": RUNS["mean"]}, {"mean": nroy.Target(52.0, error={"sd": 1})})
    found = wave.summary()["diagnosis"]["mean"]
    assert [found["lowest_implausibility"], found["threshold"]] == pytest.approx([50, 3], rel=1e-3)
    assert found["admitting_multiple"] == pytest.approx(50 / 3, rel=0.015)
    assert "The observation is 50 sds above the best prediction." in wave.warnings[0]


def test_a_terminal_field_names_its_worst_cell():
    wave = nroy.match(SPACE, DESIGN, {"map": RUNS["map"]}, {"map": nroy.Target(spiked(), error={"sd": 1})})
    found = wave.summary()["diagnosis"]["map"]
    assert found["threshold"] == pytest.approx(stats.chi2.ppf(0.995, 36))
    assert found["worst_cells"][0] == {"cell": "y=0.25, x=0.75", "sds": pytest.approx(-80, rel=0.15)}
    assert wave.warnings[0].startswith("map is terminal")
    assert "at y=0.25, x=0.75 (" in wave.warnings[0]


@pytest.mark.parametrize(("second", "blamed"), [(9.0, ["fail two"]), (0.9, ["conflict", "fail "])])
def test_an_output_that_can_pass_alone_is_not_blamed_for_anothers_fault(second, blamed):
    space = nroy.Space({"a": (0, 1)})
    design = space.design(8)
    targets = {"one": nroy.Target(0.1, error={"sd": 0.01}), "two": nroy.Target(second, error={"sd": 0.01})}
    wave = nroy.match(space, design, dict.fromkeys(targets, design["a"].to_numpy()), targets)
    assert all(words in warning for words, warning in zip(blamed, wave.warnings, strict=False))
    assert any("fail one" in warning for warning in wave.warnings) == (second < 1)
