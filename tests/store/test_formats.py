"""A stored result of each format opens, whole, and gives the answers that it gave when it was written.

Run this file to write the fixture of a new format. Those of released formats never change.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import nroy
from nroy.store.header import FORMAT

FOLDER = Path(__file__).parent / "formats"
SPACE = nroy.Space(
    {"a": (0, 1), "b": nroy.Parameter(0.1, 10, scale="log"), "scheme": {"choices": ["old", "new"]}},
    ["a < 0.95"],
)
POINTS = pd.DataFrame(
    {"a": np.linspace(0.1, 0.5, 9), "b": np.geomspace(1, 4, 9), "scheme": np.resize(["old", "new"], 9)}
)
TIME = xr.DataArray(np.linspace(0, 1, 8), dims="time")


def simulate(design):
    a, b, is_new = (
        xr.DataArray(column.rename_axis("id")) for column in (design.a, design.b, design.scheme == "new")
    )
    series = ((1 + a) * np.exp(-b * TIME) + 0.1 * is_new).assign_coords(time=TIME).assign_attrs(units="m")
    return xr.Dataset({"height": series, "a/b": a / b + 1, "unobserved": a * b})


def answers(wave):
    screened = wave.screen(POINTS).select_dtypes(["number", "bool"]).astype(float)
    predicted = wave.predict(POINTS)
    flat = {name: field.values.reshape(len(POINTS), -1)[:, -1] for name, field in predicted.items()}
    return screened.assign(**flat)


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_each_format_opens_and_carries_on(version):
    wave = nroy.load(FOLDER / f"{version}.nc")
    expected = pd.read_csv(FOLDER / f"{version}.csv")
    assert 0 < expected["nroy"].mean() < 1
    pd.testing.assert_frame_equal(answers(wave), expected, rtol=1e-3)
    assert (wave.number, wave.space, wave.summary()["runs"]["missing"]) == (2, SPACE, ["16"])
    design = wave.design(4)
    assert wave.refocus(design, simulate(design)).summary()["runs"]["used"] == 25


if __name__ == "__main__":
    truth = simulate(pd.DataFrame({"a": [0.3], "b": [2.0], "scheme": ["old"]})).isel(id=0, drop=True)
    discrepancy = {"sd": 0.02, "correlation": "matern32", "length": 0.3}
    targets = {
        "height": nroy.Target(
            truth["height"], error={"sd": 0.02}, discrepancy=discrepancy, basis={"vectors": 3}
        ),
        "a/b": nroy.Target(float(truth["a/b"]), transform="log", error={"sd": 0.05, "units": "transformed"}),
        "unobserved": nroy.Target(),
    }
    first = nroy.match(SPACE, x := SPACE.design(16, seed=1), simulate(x[:-1]), targets, seed=1)
    second = first.refocus(x := first.design(6), simulate(x))
    second.save(FOLDER / f"{FORMAT}.nc")
    answers(second).to_csv(FOLDER / f"{FORMAT}.csv", index=False)
