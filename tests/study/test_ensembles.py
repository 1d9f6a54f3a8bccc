"""Whole studies with default settings: three real ensembles, and the demo."""

import shutil

import pandas as pd
from studies import answer, refusal, start

import nroy
from nroy.examples import toy


def copy_of(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / folder.name, copy_function=shutil.copyfile)
    copy.chmod(0o755)
    return copy


def test_pulmonary_keeps_its_true_parameters_through_three_waves(data, tmp_path):
    folder = copy_of(data / "pulmonary", tmp_path)
    summary = answer("match", folder)
    assert (summary["wave"], summary["status"]) == (3, "ok")
    assert summary["nroy_fraction"] < 0.1
    truth = pd.DataFrame([{"kMV": 2.5e5, "alpha": 0.885, "lrrA": 35, "lrrV": 25}])
    assert all(wave.contains(truth).all() for wave in nroy.Study.open(folder).wave().history)


def test_greenland_names_its_failed_runs_and_gives_a_next_design(data, tmp_path):
    folder = copy_of(data / "greenland", tmp_path)
    summary = answer("match", folder)
    assert (summary["runs"]["used"], summary["outputs"]["speed"]["cells"]) == (96, 19_759)
    assert list(summary["runs"]["failed"]) == ["10", "130", "269"]
    assert summary["status"] == "ok"
    wave = nroy.Study.open(folder).wave()
    runs = wave.get_best_runs(96)
    assert wave.contains(runs[:20]).all()
    assert not wave.contains(runs[-1:])[0]
    assert 0.5 < runs["misfit"].iloc[0] < 1.5
    design = answer("design", folder, "--runs", 50)["file"]
    assert answer("screen", folder, "--points", design)["nroy"] == 50


def test_jetscape_ends_ok(data, tmp_path):
    assert answer("match", copy_of(data / "jetscape", tmp_path))["status"] == "ok"


def test_the_demo_keeps_the_truth_through_five_waves_and_writes_its_report(tmp_path):
    reply = answer("demo", tmp_path)
    assert [wave["runs"]["used"] for wave in reply["waves"]] == [60, 120, 180, 240, 300]
    assert reply["waves"][-1]["nroy_fraction"] < reply["waves"][0]["nroy_fraction"]
    history = nroy.Study.open(tmp_path).wave().history
    assert reply["truth_kept"]
    assert all(wave.contains(pd.DataFrame([toy.TRUTH])).all() for wave in history)
    assert "<html" in (tmp_path / "results/report.html").read_text(encoding="utf-8")


def test_the_demo_leaves_another_study_alone(tmp_path):
    assert "holds another study" in refusal("demo", start(tmp_path))
