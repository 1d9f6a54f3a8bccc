import os
import shutil

import pytest
import xarray as xr
from studies import answer, curve, design_of, edit, refusal, results, simulate, write_curve

import nroy


def stale(folder):
    return answer("status", folder)["stale"]


def test_an_up_to_date_result_is_left_alone_when_the_folder_moves_and_its_times_change(two_waves, tmp_path):
    before, moved = results(two_waves), two_waves.rename(tmp_path / "moved")
    for path in moved.rglob("*.csv"):
        os.utime(path, (1, 1))
    edit(moved, "seed = 3", "# A comment.\nseed=3")
    assert stale(moved) == []
    answer("match", moved)
    assert results(moved) == before


def test_a_replaced_run_makes_its_wave_and_the_later_ones_stale(two_waves, tmp_path):
    before = answer("match", two_waves)
    write_curve(two_waves / "runs/1/2.csv", curve(0.9, 0.9))
    assert stale(two_waves) == [1, 2]
    assert "runs/1/2.csv" in refusal("sample", two_waves, "--out", tmp_path / "points.csv")
    assert "stale" in refusal("design", two_waves, "--runs", 3)
    assert answer("match", two_waves)["nroy_fraction"] != before["nroy_fraction"]
    assert stale(two_waves) == []


@pytest.mark.parametrize(
    ("old", "new", "waves"),
    [
        ("sd = 0.1", "sd = 0.2", [1, 2]),
        ("seed = 3", "seed = 4", [1, 2]),
        ("seed = 3", "seed = 3\nnested = true", [1, 2]),
        ("", "[waves.2.overrides.curve]\nprobability = 0.9", [2]),
        ("", "[waves.3.overrides.curve]\nprobability = 0.9", []),
        ("[simulator]", "[simulator]\nretries = 2", []),
        ("max = 1 }", "max = 1, prior = { normal = { mean = 0, sd = 1 } } }", []),
    ],
)
def test_an_edit_makes_stale_only_the_waves_that_it_bears_on(two_waves, old, new, waves):
    edit(two_waves, old, new)
    assert stale(two_waves) == waves


def test_a_new_observation_or_design_is_a_change(two_waves):
    (design_of(two_waves, 2) * 0.9).to_csv(two_waves / "waves/2/design.csv")
    assert stale(two_waves) == [2]
    write_curve(two_waves / "observed.csv", curve(0.5, 0.5))
    assert stale(two_waves) == [1, 2]


def test_a_late_run_joins_its_wave(with_runs, tmp_path):
    late = (with_runs / "runs/1/5.csv").rename(tmp_path / "5.csv")
    assert answer("match", with_runs)["runs"]["missing"] == ["5"]
    late.rename(with_runs / "runs/1/5.csv")
    assert answer("match", with_runs)["runs"]["used"] == 10


def test_everything_works_with_the_runs_on_tape(two_waves, tmp_path):
    at_hand = shutil.copytree(two_waves, tmp_path / "at_hand")
    tape = (two_waves / "runs").rename(tmp_path / "tape")
    assert stale(two_waves) == []
    for folder in (two_waves, at_hand):
        answer("design", folder, "--runs", 3)
        simulate(folder, 3)
        edit(folder, "sd = 0.1", "sd = 0.15")
    summary = answer("match", two_waves)
    assert summary["runs"]["used"] == 17
    assert summary == answer("match", at_hand)
    shutil.copytree(tape, two_waves / "runs", dirs_exist_ok=True)
    assert stale(two_waves) == []


@pytest.mark.parametrize("has_ids", [True, False])
def test_a_stacked_wave_can_go_to_tape_with_its_design(designed, has_ids):
    design = design_of(designed, 1)
    runs = xr.Dataset({"curve": (("run", "x"), [curve(*row) for row in design.values])}, {"x": range(6)})
    (runs.assign_coords(run=design.index.values) if has_ids else runs).to_netcdf(designed / "waves/1/all.nc")
    design.to_csv(designed / "waves/1/design.csv", index=has_ids)
    edit(designed, 'runs = "runs/{wave}/{run}.csv"', "")
    edit(designed, "", '[waves.1]\nruns = "waves/1/all.nc"\n[waves.2]\nruns = "runs/2/{run}.csv"')
    answer("match", designed)
    shutil.rmtree(designed / "waves/1")
    assert answer("design", designed, "--runs", 2)["ids"] == ["11", "12"]
    simulate(designed, 2)
    edit(designed, "sd = 0.1", "sd = 0.2")
    assert answer("check", designed)["ok"]
    assert answer("match", designed)["runs"] == {"used": 12, "missing": [], "failed": {}}


def test_an_open_study_sees_a_result_that_another_command_has_replaced(matched):
    study = nroy.Study.open(matched)
    before = study.wave()
    assert study.wave() is before
    edit(matched, "sd = 0.1", "sd = 0.2")
    assert answer("match", matched)["nroy_fraction"] == study.wave().nroy_fraction > before.nroy_fraction


def test_a_replaced_run_joins_those_on_tape(matched, tmp_path):
    at_hand = shutil.copytree(matched, tmp_path / "at_hand")
    shutil.rmtree(matched / "runs")
    for folder in (matched, at_hand):
        write_curve(folder / "runs/1/2.csv", curve(0.9, 0.9))
    assert answer("match", matched) == answer("match", at_hand)


def test_a_result_is_never_replaced_by_one_from_fewer_runs_unasked(matched):
    before = results(matched)
    (matched / "runs/1/2.csv").write_text("")
    assert "losing run 2" in refusal("match", matched)
    assert results(matched) == before
    assert answer("match", matched, "--allow-fewer")["runs"]["used"] == 9


def test_stored_runs_never_stand_in_for_another_selection(matched):
    before = results(matched)
    shutil.rmtree(matched / "runs")
    edit(matched, "error =", "select = { x = { from = 1, to = 4 } }\nerror =")
    assert "select has changed" in refusal("match", matched)
    assert results(matched) == before


def test_a_deleted_result_is_made_again(two_waves):
    before = answer("match", two_waves)
    (two_waves / "results/wave-1.nc").unlink()
    with pytest.raises(nroy.InputError, match="result of wave 1 is absent"):
        nroy.Study.open(two_waves).wave()
    assert answer("match", two_waves) == before


def test_a_damaged_result_is_named_and_kept(matched):
    path = matched / "results/wave-1.nc"
    path.write_bytes(damaged := path.read_bytes()[:2000])
    assert "wave-1.nc" in refusal("match", matched)
    assert path.read_bytes() == damaged


def test_a_gap_in_the_waves_is_refused(two_waves):
    (two_waves / "results/wave-2.nc").unlink()
    for kind in ("waves", "runs"):
        (two_waves / kind / "2").rename(two_waves / kind / "3")
    assert "wave 2 has no design" in refusal("match", two_waves)
