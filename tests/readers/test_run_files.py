import json
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from ensembles import from_files, ids, observed

from nroy.readers import guess_pattern, run_files


@pytest.mark.parametrize(
    ("pattern", "names", "expected"),
    [
        ("{run}.nc", ["10.nc", "2.nc", ".3.nc", "4.nc.tmp"], {"2": 1, "10": 1}),
        ("r_{run}_*.nc", ["r_1_a_b.nc", "r_1_c.nc", "r_12_a.nc"], {"1": 2, "12": 1}),
        ("{run}*.nc", ["12.nc", "12_a.nc", "1.nc"], {"1": 1, "12": 2}),
        ("*{run}.nc", ["a_b_12.nc", "run7.nc"], {"7": 1, "12": 1}),
        ("{run}/out_{run}.nc", ["1/out_1.nc", "2/out_1.nc"], {"1": 1}),
        ("[a] (b)/{run}/ta.nc", ["[a] (b)/x/ta.nc"], {"x": 1}),
        ("all.nc", ["all.nc"], {None: 1}),
        ("absent/{run}.nc", [], {}),
    ],
)
def test_a_pattern_finds_each_run_s_files(tmp_path, pattern, names, expected):
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert [(run, len(paths)) for run, paths in run_files(tmp_path, pattern).items()] == list(
        expected.items()
    )


@pytest.mark.parametrize(
    ("names", "pattern"),
    [
        (["g9000_id_10_50.nc", "g9000_id_19_50.nc"], "g9000_id_{run}_50.nc"),
        (["r1/out_1.nc", "r2/out_2.nc"], "r{run}/out_{run}.nc"),
        (["1_1990.nc", "1_1991.nc", "2_1990.nc", "3_1990.nc"], "{run}_*.nc"),
        ([f"r{run}/{year}.nc" for run in (1, 2) for year in (1990, 1991, 1992)], "r{run}/*.nc"),
        (["o/base.nc", "o/high_2.nc"], "o/{run}.nc"),
    ],
)
def test_a_pattern_is_guessed_from_names(names, pattern):
    assert guess_pattern([Path(name) for name in names]) == pattern


@pytest.mark.parametrize(
    ("suffix", "variable", "write"),
    [
        ("npy", "ta", np.save),
        ("npz", "ta", lambda path, values: np.savez(path, ta=values, other=[0])),
        ("txt", "ta", np.savetxt),
        ("dat", "ta", lambda path, values: np.savetxt(path, [values])),
        ("out", "ta", lambda path, values: np.savetxt(path, np.c_[range(4), values])),
        ("txt", "ta", lambda path, values: np.savetxt(path, np.c_[range(4), values][::-1], header="step ta")),
        (
            "csv",
            "y*",
            lambda path, values: np.savetxt(
                path, [[0, *values]], "%g", ",", header="x,y0,y1,y2,y3", comments=""
            ),
        ),
        (
            "csv",
            "ta",
            lambda path, values: path.write_text(
                "cell,value\n" + "".join(f"{n},{v}\n" for n, v in enumerate(values))
            ),
        ),
        ("json", "ta", lambda path, values: path.write_text(json.dumps({"ta": values, "status": "ok"}))),
    ],
)
def test_one_file_for_each_run_in_any_format(tmp_path, suffix, variable, write):
    for run in (1, 3):
        write(tmp_path / f"{run}.{suffix}", [run, 5.0, 2.0, 7.0])
    (tmp_path / f"2.{suffix}").write_text("Segmentation fault\n")
    cells = [f"y{n}" for n in range(4)] if variable == "y*" else range(4)
    observation = xr.DataArray([0, 5.0, 2.0, 7.0], {"cell": list(cells)})
    ensemble = from_files(tmp_path, f"{{run}}.{suffix}", ids(3), variable, observed=observation)
    assert list(ensemble.failed) == ["2"]
    assert np.sort(ensemble.raw() - observed(ensemble)).tolist() == [[0, 0, 0, 1], [0, 0, 0, 3]]


@pytest.mark.parametrize(
    "text",
    ["{}\n", "x,ta\n0,{}\n", "x 0\nta {}\n", "x = 0\nta = {}\n", "name,value\nx,0\nta,{}\n", "0 x\n{} ta\n"],
)
def test_a_scalar_in_a_text_file(tmp_path, text):
    for run in (1, 2):
        (tmp_path / f"{run}.txt").write_text(text.format(run + 0.5))
    ensemble = from_files(tmp_path, "{run}.txt", ids(2))
    assert (ensemble.raw().tolist(), ensemble.grid.dims) == ([[1.5], [2.5]], ())


def test_a_pickle_in_a_numpy_file_is_never_loaded(tmp_path):
    np.save(tmp_path / "1.npy", np.array([{}], dtype=object))
    np.savez(tmp_path / "2.npz", ta=np.array([{}], dtype=object))
    assert list(from_files(tmp_path, "{run}.np*", ids(2)).failed) == ["1", "2"]
