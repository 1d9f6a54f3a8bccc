import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from studies import answer, design_of, refusal, type_in

import nroy


def init(folder, **files):
    answer("init", folder, *(word for key, path in files.items() for word in (f"--{key}", path)))
    return tomllib.loads((folder / "study.toml").read_text(encoding="utf-8"))


def checked(folder):
    outputs = answer("check", folder)["waves"][0]["outputs"]
    return {name: (output["runs"], output["cells"]) for name, output in outputs.items()}


def test_a_blank_study_is_sound_and_is_never_overwritten(tmp_path):
    init(tmp_path / "new")
    assert answer("check", tmp_path / "new")["ok"]
    assert answer("design", tmp_path / "new", "--runs", 3)["runs"] == 3
    assert "never overwritten" in refusal("init", tmp_path / "new")


@pytest.mark.parametrize("runs", ["runs/1", "runs/1/*.csv", "runs/1/{run}.csv"])
def test_a_file_for_each_run_is_found_from_a_folder_or_a_pattern(with_runs, monkeypatch, runs):
    monkeypatch.chdir(with_runs)
    for run in range(12):
        Path(f"runs/1/{run}.log").touch()
    folder = Path("other/study")
    settings = init(folder, design="waves/1/design.csv", runs=runs, observed="observed.csv")
    assert settings["waves"]["1"]["runs"] == "../../runs/1/{run}.csv"
    assert settings["outputs"] == {
        "curve": {"observed": "../../observed.csv", "discrepancy": {"scale": "fit"}}
    }
    for name, values in design_of(with_runs, 1).items():
        limits = settings["parameters"][name]
        assert 0 < limits["min"] <= values.min() < values.max() <= limits["max"] <= 1

    assert "reproduce the observation exactly. State its sd, or the error" in refusal("check", folder)
    path = folder / "study.toml"
    path.write_text(path.read_text().replace("# error =", "error ="))
    assert checked(folder) == {"curve": (10, 6)}


def test_odd_names_errors_and_a_folder_for_each_run(tmp_path):
    rng, name = np.random.default_rng(0), 'a "b"\\c = [d]'
    design = pd.DataFrame({"id": range(1, 9), name: rng.random(8), "scheme": ["old", "new"] * 4, "by": "me"})
    design.to_csv(tmp_path / "design.csv", index=False)
    for run in design["id"]:
        (tmp_path / f"out/run{run}").mkdir(parents=True)
        for variable in ("ta", "pr"):
            xr.Dataset({variable: ("x", rng.random(20))}).to_netcdf(tmp_path / f"out/run{run}/{variable}.nc")
    xr.Dataset({key: ("x", rng.random(20)) for key in ("TA", "TA_sd", "other")}).to_netcdf(
        tmp_path / "obs.nc"
    )

    settings = init(
        tmp_path, design=tmp_path / "design.csv", runs=tmp_path / "out", observed=tmp_path / "obs.nc"
    )

    assert list(settings["parameters"]) == [name, "scheme"]
    assert settings["outputs"]["ta"]["error"] == {"sd": {"file": "obs.nc", "variable": "TA_sd"}}
    assert settings["outputs"]["ta"]["discrepancy"] == {"scale": "fit"}
    assert checked(tmp_path) == {"ta": (8, 20)}


def test_an_observation_that_matches_no_variable_is_explained_by_check(with_runs, tmp_path):
    for run in range(1, 11):
        xr.Dataset({"ta": ("x", [1, 2]), "pr": ("x", [1, 2])}).to_netcdf(tmp_path / f"{run}.nc")
    files = {"design": with_runs / "waves/1/design.csv", "observed": with_runs / "observed.csv"}
    init(tmp_path, runs=tmp_path / "{run}.nc", **files)
    assert "has no variable 'curve'. The choices are: ta, pr" in type_in("check", tmp_path).err


@pytest.mark.parametrize("option", ["--design", "--runs", "--observed", "--parameters"])
def test_an_absent_file_is_named_and_nothing_is_written(tmp_path, option):
    assert "absent" in refusal("init", tmp_path, option, tmp_path / "absent")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("design", "runs", "observed", "wanted"),
    [
        ("greenland/design.csv", "greenland/runs.nc", "greenland/observed.nc", {"velsurf_mag": (99, 19_759)}),
        ("jetscape/design.csv", "jetscape/runs.csv", "jetscape/observed.csv", {"output": (70, 66)}),
        (
            *("pulmonary/wave1/design.csv", "pulmonary/wave1/runs.nc", "pulmonary/observed.csv"),
            dict.fromkeys(["flow1", "flow2", "pressure"], (100, 512)),
        ),
    ],
)
def test_real_ensembles_pass_check_as_written(data, tmp_path, design, runs, observed, wanted):
    init(tmp_path, design=data / design, runs=data / runs, observed=data / observed)
    assert checked(tmp_path) == wanted


def test_a_dakota_table_is_both_design_and_runs(data, tmp_path):
    (tmp_path / "observed.csv").write_text("name,value,sd\nQs_median,4,0.3\nQ_mean,95,2\n")
    table = data / "formats/dakota.dat"
    assert "tell them apart" in refusal("init", tmp_path, "--design", table, "--runs", table)
    settings = init(tmp_path, design=table, runs=table, observed=tmp_path / "observed.csv")
    assert list(settings["parameters"]) == ["starting_mean_annual_temperature", "total_annual_precipitation"]
    assert checked(tmp_path) == {"Qs_median": (6, 1), "Q_mean": (6, 1)}


@pytest.mark.parametrize(
    ("outputs", "observed"),
    [
        ("flow depth", "name,value\nflow,1\n"),
        ("response_fn_1 response_fn_2", None),
        (
            " ".join(f"q{cell}" for cell in range(14)),
            "name,value\n" + "".join(f"q{n},1\n" for n in range(14)),
        ),
    ],
)
def test_a_dakota_tables_outputs_never_become_parameters(tmp_path, outputs, observed):
    values = np.random.default_rng(0).random((5, 2 + len(outputs.split())))
    rows = [f"{run} NO_ID {' '.join(map(str, row))}\n" for run, row in enumerate(values, 1)]
    (table := tmp_path / "dakota.dat").write_text(f"%eval_id interface a b {outputs}\n" + "".join(rows))
    files = {"design": table, "runs": table}
    if observed:
        assert "tell them apart" in refusal("init", tmp_path, "--design", table)
        files["observed"] = tmp_path / "observed.csv"
        files["observed"].write_text(observed)
    assert list(init(tmp_path, **files)["parameters"]) == ["a", "b"]


def test_scales_are_read_off_the_design(tmp_path):
    drawn = {
        "rate": nroy.Parameter(0.01, 100, scale="log"),
        "share": (0, 1),
        "levels": {"min": 2, "max": 9, "integer": True},
    }
    nroy.Space(drawn).design(200, seed=1).to_csv(tmp_path / "design.csv")
    found = init(tmp_path, design=tmp_path / "design.csv")["parameters"]
    assert [one.get("scale") for one in found.values()] == ["log", None, None]
    assert "max = 9 }    # add integer = true" in (tmp_path / "study.toml").read_text()


def test_a_table_of_parameters_is_named_not_copied(data, tmp_path):
    table = data / "formats/htexplo_param_LMDZ.txt"
    assert init(tmp_path, parameters=table)["parameters"] == str(table)
    answer("design", tmp_path, "--runs", 3)
    assert design_of(tmp_path, 1).shape == (3, 4)
