import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from studies import TRUTH, answer, curve, design_of, edit, refusal, results, simulate, type_in, write_curve

import nroy


@pytest.fixture
def points(tmp_path):
    path = tmp_path / "points.csv"
    path.write_text(f"id,b,a,note\n007,{TRUTH['b']},{TRUTH['a']},true one\nfar,0.05,0.95,=1+1\n")
    return path


def test_the_command_line_gives_what_the_library_gives(matched):
    design = design_of(matched, 1)
    runs = xr.DataArray([curve(*row) for row in design.values], {"id": design.index, "x": range(6)})
    target = nroy.Target(curve(**TRUTH), error={"sd": 0.1}, emulator={"kernel": "matern52", "mean": "linear"})
    direct = nroy.match(
        nroy.Space({"a": (0, 1), "b": (0, 1)}), design, {"curve": runs}, {"curve": target}, seed=3
    )

    summary = answer("match", matched)

    assert summary["nroy_fraction"] == pytest.approx(direct.nroy_fraction, rel=1e-3)
    assert (summary["wave"], summary["status"]) == (1, "ok")
    assert summary["runs"] == {"used": 10, "missing": [], "failed": {}}
    wanted = {"cells", "vectors", "threshold", "reconstruction_error", "best_reconstruction_error"}
    assert wanted <= summary["outputs"]["curve"].keys()


def test_missing_and_failed_runs_are_named_and_stop_nothing(with_runs):
    (with_runs / "runs/1/4.csv").unlink()
    (with_runs / "runs/1/9.csv").write_text("")
    checked = answer("check", with_runs)["waves"][0]["outputs"]["curve"]
    assert (checked["runs"], checked["cells"], checked["missing"], list(checked["failed"])) == (
        8,
        6,
        ["4"],
        ["9"],
    )
    assert not (with_runs / "results/wave-1.nc").exists()

    typed = type_in("match", with_runs)
    assert "8 runs used; 1 missing (4)" in typed.out
    assert "Run 9 failed" in typed.out


def test_check_lists_every_problem_at_once(with_runs):
    edit(with_runs, "", '[outputs.other]\nobserved = "absent.csv"\nerror = { sd = 1 }')
    edit(with_runs, "error = { sd = 0.1 }", "error = { sd = 0 }")
    typed = type_in("check", with_runs, "--json")
    problems = "\n".join(json.loads(typed.out)["problems"])
    assert typed.status == 2
    assert all(words in problems for words in ("absent.csv", "no runs of other", "zero variance"))


def test_check_refuses_too_few_runs_as_match_does(with_runs):
    for run in range(2, 11):
        (with_runs / f"runs/1/{run}.csv").unlink()
    assert "1 usable run" in refusal("check", with_runs)
    assert "1 usable run" in refusal("match", with_runs)


def test_status_says_what_to_type_next(stages):
    steps = {name: answer("status", stages / name)["next"] for name in ("designed", "with_runs", "two_waves")}
    assert steps == {"designed": "nroy run", "with_runs": "nroy match", "two_waves": "nroy design --runs 4"}


def test_screen_keeps_the_users_columns_and_names_the_test(matched, points, tmp_path):
    assert answer("screen", matched, "--points", points, "--out", tmp_path / "out.csv")["nroy"] == 1
    table = pd.read_csv(tmp_path / "out.csv", dtype=str, keep_default_na=False)
    assert list(table) == ["id", "b", "a", "note", "nroy", "ruled_out_by", "implausibility_curve"]
    assert table[["id", "note", "nroy", "ruled_out_by"]].values.tolist() == [
        ["007", "true one", "true", ""],
        ["far", "'=1+1", "false", "curve"],
    ]


def test_columns_of_notes_that_share_a_name_are_all_kept(matched, tmp_path):
    (points := tmp_path / "points.csv").write_text("note,a,b,note\nfirst,0.5,0.5,second\n")
    answer("screen", matched, "--points", points, "--out", tmp_path / "out.csv")
    header, row = (line.split(",") for line in (tmp_path / "out.csv").read_text().splitlines())
    assert [cell for name, cell in zip(header, row, strict=True) if name == "note"] == ["first", "second"]
    assert answer("predict", matched, "--points", points, "--out", tmp_path / "out.nc")["points"] == 1


def test_a_sample_is_repeatable_and_not_ruled_out(matched, tmp_path):
    one, same, other = (tmp_path / f"{name}.csv" for name in "abc")
    for path, seed in ((one, 1), (same, 1), (other, 2)):
        answer("sample", matched, "--count", 30, "--out", path, "--seed", seed)
    assert one.read_text() == same.read_text() != other.read_text()
    assert answer("screen", matched, "--points", one)["nroy"] == 30


def test_predict_writes_each_output_on_its_own_grid(matched, points, tmp_path):
    answer("predict", matched, "--points", points, "--out", tmp_path / "out.nc", "--draws", 3)
    predicted = xr.load_dataset(tmp_path / "out.nc")
    assert predicted["curve_mean"].dims == predicted["curve_sd"].dims == ("point", "x")
    assert predicted.sizes["draw"] == 3
    np.testing.assert_allclose(predicted["curve_mean"][0], curve(**TRUTH), atol=0.15)


def test_validate_holds_out_every_run(matched):
    assert answer("validate", matched)["outputs"]["curve"]["held_out"]["runs"] == 10
    assert "of 10 held-out runs survive" in type_in("validate", matched).out


def test_the_tolerance_curve_passes_through_the_answer(matched):
    reply = answer("tolerance", matched, "--multiple", 0.5, "--multiple", 1, "--multiple", 3)
    less, same, more = (row["nroy_fraction"] for row in reply["curve"])
    assert reply["multiplied"] == "error"
    assert less < same < more
    assert same == pytest.approx(answer("match", matched)["nroy_fraction"])


def test_wave_picks_an_earlier_result(two_waves, points):
    assert answer("screen", two_waves, "--points", points)["wave"] == 2
    assert answer("screen", two_waves, "--points", points, "--wave", 1)["wave"] == 1
    assert "no wave 3" in refusal("screen", two_waves, "--points", points, "--wave", 3)


def test_a_hopeless_observation_is_a_result_and_warns_once(with_runs, tmp_path):
    write_curve(with_runs / "observed.csv", [50, -50] * 3)
    for _ in ("matched now", "matched before"):
        typed = type_in("match", with_runs, "--json")
        summary = json.loads(typed.out)
        assert (typed.status, summary["status"], summary["nroy_fraction"]) == (0, "terminal", 0)
        assert [typed.err.count(warning) for warning in summary["warnings"]] == [1] * len(summary["warnings"])
        assert summary["warnings"]
    assert answer("sample", with_runs, "--out", tmp_path / "none.csv")["points"] == 0
    assert "nroy tolerance" in refusal("design", with_runs, "--runs", 5)
    assert not (with_runs / "waves/2").exists()


@pytest.mark.parametrize(
    "name", ["study.toml", "observed.csv", "waves/1/design.csv", "runs/1/3.csv", "model.py", "results"]
)
def test_out_never_replaces_a_file_of_the_study(matched, name):
    assert name in refusal("sample", matched, "--out", matched / name)


def test_out_never_replaces_a_pipe(matched, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert "a device" in refusal("sample", matched, "--out", tmp_path / "pipe")


def test_bad_points_are_refused_by_file_and_column(matched, points):
    points.write_text("a,c\n0.1,0.2\n")
    message = refusal("screen", matched, "--points", points)
    assert "points.csv" in message
    assert "no column for b" in message
    assert "absent.csv" in refusal("screen", matched, "--points", "absent.csv")


def test_an_absent_gpu_is_an_error_even_with_nothing_to_do(matched, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert "cuda" in refusal("match", matched, "--device", "cuda")
    assert "cuda" in refusal("sample", matched, "--device", "cuda", "--out", matched / "points.csv")


def test_a_fault_of_ours_has_status_one_and_a_traceback_only_on_request(matched, monkeypatch):
    monkeypatch.setattr(nroy.Study, "status", lambda self: 1 / 0)
    plain, debugged = type_in("status", matched), type_in("status", matched, "--debug")
    assert (plain.status, "Traceback" in plain.err, "Traceback" in debugged.err) == (1, False, True)


def test_an_error_under_json_is_one_object(tmp_path):
    typed = type_in("match", tmp_path, "--json")
    assert typed.status == 2
    assert "nroy init" in json.loads(typed.out)["error"]


def test_bars_go_to_a_terminal_and_leave_the_json_alone(with_runs, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    typed = type_in("match", with_runs, "--json")
    assert "Fitting" in typed.err
    assert json.loads(typed.out)["status"] == "ok"


@pytest.mark.parametrize(("command", "light"), [("--help", "numpy"), ("status", "pandas")])
def test_quick_commands_load_no_heavy_library(two_waves, command, light):
    arguments = [sys.executable, "-X", "importtime", "-m", "nroy", command]
    imports = subprocess.run(arguments, cwd=two_waves, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "typer" in loaded
    assert not loaded & {light, "scipy", "xarray", "matplotlib"}


def test_odd_names_stay_text(designed, tmp_path):
    name = "[red]<b>=1+1/x</b>"
    edit(designed, "[outputs.curve]", f'[outputs."{name}"]\nvariable = "curve"')
    simulate(designed, 1)
    assert name in type_in("match", designed).out
    assert list(results(designed)) == ["wave-1.nc"]
    points = designed / "waves/1/design.csv"
    answer("screen", designed, "--points", points, "--out", tmp_path / "out.csv")
    assert name in set(pd.read_csv(tmp_path / "out.csv")["ruled_out_by"])
    answer("predict", designed, "--points", points, "--out", tmp_path / "out.nc")
    assert len(xr.load_dataset(tmp_path / "out.nc").data_vars) == 2


def test_one_cause_of_many_failures_is_said_once(with_runs):
    edit(with_runs, "error =", "select = { x = 99 }\nerror =")
    typed = type_in("check", with_runs)
    assert typed.out.count("Run ") == 1
    assert "likewise run 2, 3, 4" in typed.out
    assert "10 failed: 1, 2, 3 and 7 more (" in typed.err


@pytest.mark.parametrize(
    ("old", "new", "advice"),
    [("{ sd = 0.1 }", "0.1", "as in { sd = 0.5 }"), ("0.1", ".1", "Write numbers like 0.01")],
)
def test_a_slip_in_the_settings_is_shown_the_right_form(designed, old, new, advice):
    edit(designed, old, new)
    assert advice in refusal("check", designed)


@pytest.mark.parametrize(
    ("command", "name", "wanted"),
    [("sample", "x.xlsx", "x.csv"), ("calibrate", "x.csv", "x.nc"), ("report", "x.pdf", "x.html")],
)
def test_no_file_is_written_under_the_name_of_another_format(matched, command, name, wanted):
    assert wanted in refusal(command, matched, "--out", matched / name)
    assert not (matched / name).exists()


def test_tolerance_reaches_what_would_leave_something(with_runs):
    write_curve(with_runs / "observed.csv", np.array(curve(**TRUTH)) + [20, -20] * 3)
    assert answer("match", with_runs)["status"] == "terminal"
    shares = [row["nroy_fraction"] for row in answer("tolerance", with_runs)["curve"]]
    assert shares[0] == 0 < shares[-1]
