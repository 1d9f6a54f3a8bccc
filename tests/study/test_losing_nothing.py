import itertools
import shutil
import signal

import psutil
import pytest
from killing import exit_status, launched, wait_until
from studies import answer, edit, refusal, results, starts, type_in

import nroy
from nroy.store.reading import read_batch


def killed_at_each_moment(command, folder):
    """Copies of the study, each as the command left it when killed just before another change to the disk."""
    for moment in itertools.count():
        copy = shutil.copytree(folder, folder.with_name(f"killed-{moment}"))
        if (status := exit_status(launched(command, copy, dying_at=moment))) == 0:
            assert moment > 5
            return
        assert status == -signal.SIGKILL
        yield copy


def runs(folder):
    return {path.name: path.read_text() for path in folder.glob("runs/1/*")}


def test_match_can_be_killed_at_any_moment(two_waves, tmp_path):
    shutil.rmtree(two_waves / "runs")  # The results now hold the only copy.
    edit(two_waves, "sd = 0.1", "sd = 0.2")
    wanted, tried = answer("match", shutil.copytree(two_waves, tmp_path / "whole")), set()
    for copy in killed_at_each_moment("match", two_waves):
        stored = [read_batch(copy / f"results/wave-{wave}.nc").runs["curve"] for wave in (1, 2)]
        assert [len(runs.ids) for runs in stored] == [10, 4]
        if (left := (*answer("status", copy)["stale"], any(copy.glob("results/.wave*")))) not in tried:
            tried.add(left)
            assert answer("match", copy) == wanted
            assert not list(copy.glob("results/.wave*"))
    assert {(1, 2, True), (2, True)} < tried


def test_run_can_be_killed_at_any_moment(with_runs):
    wanted = runs(with_runs)
    (with_runs / "runs/1/4.csv").unlink()
    for copy in killed_at_each_moment("run", with_runs):
        left = runs(copy)
        assert left.items() <= wanted.items()
        assert answer("status", copy)["waves"][0]["pending"] == []
        assert {f"{run}.csv" for run in answer("run", copy)["finished"]} >= wanted.keys() - left.keys()
        assert runs(copy) == wanted
        assert len(starts(copy)) <= 2


@pytest.fixture
def stuck(designed):
    """`nroy run`, while the model is half way through writing run 4."""
    (designed / "hang-4").touch()
    process = launched("run", designed)
    wait_until(lambda: any(path.stat().st_size for path in designed.glob("waves/1/work/4/*/output.csv")))
    yield process
    (designed / "hang-4").unlink(missing_ok=True)
    exit_status(process)


@pytest.mark.parametrize("how", ["kill", "terminate"])
def test_a_run_that_is_cut_off_is_made_again(designed, stuck, stages, how):
    getattr(stuck, how)()
    assert exit_status(stuck) == (130 if how == "terminate" else -signal.SIGKILL)
    if how == "terminate":
        assert not psutil.pid_exists(int(starts(designed)[-1][1]))
    assert sorted(runs(designed)) == ["1.csv", "2.csv", "3.csv"]
    (designed / "hang-4").unlink()
    assert answer("run", designed)["already"] == 3
    assert runs(designed) == runs(stages / "with_runs")


@pytest.mark.usefixtures("stuck")
def test_other_commands_know_of_a_run_under_way(designed):
    second = type_in("run", designed)
    assert (second.status, "Another `nroy run`" in second.err) == (1, True)
    assert "7 pending" in refusal("match", designed)


def test_only_one_command_writes_at_a_time(matched, monkeypatch, tmp_path):
    edit(matched, "sd = 0.1", "sd = 0.2")
    save, others = nroy.Wave.save, []

    def save_after_another_command(*arguments, **options):
        others.append(exit_status(launched("match", matched, log=tmp_path / "log")))
        save(*arguments, **options)

    monkeypatch.setattr(nroy.Wave, "save", save_after_another_command)
    answer("match", matched)
    assert others == [1]
    assert "Another nroy command is writing" in (tmp_path / "log").read_text()


@pytest.mark.parametrize("share", [0.05, 0.5, 0.95])
def test_a_full_disk_is_explained_and_spoils_nothing(matched, tmp_path, share):
    before = results(matched)
    edit(matched, "seed = 3", "seed = 3\nnested = true")
    room = int(share * len(before["wave-1.nc"]))
    assert exit_status(launched("match", matched, largest_file=room, log=tmp_path / "log")) == 1
    assert "Is the disk or your quota full" in (tmp_path / "log").read_text()
    assert results(matched) == before
    assert not list(matched.glob("results/*.partial"))
