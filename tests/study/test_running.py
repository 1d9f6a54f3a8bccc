import json
import os
import subprocess

import psutil
import pytest
import xarray as xr
from studies import (
    COMMAND,
    SETTINGS,
    SIMULATOR,
    TRUTH,
    answer,
    curve,
    edit,
    refusal,
    start,
    starts,
    type_in,
    write_curve,
)

import nroy

ALL = [str(run) for run in range(1, 11)]


def finished(folder, wave=1):
    return sorted((path.stem for path in (folder / f"runs/{wave}").glob("*")), key=int)


def one_run(folder, simulator, settings=SETTINGS):
    """A study whose design is one known row."""
    start(folder, f"{settings}\n[simulator]\n{simulator}")
    (folder / "waves/1").mkdir(parents=True)
    (folder / "waves/1/design.csv").write_text("id,a,b,scheme\n7,0.1,1e-05,x; rm 'y' {a}\n")
    return folder


def test_run_makes_what_the_user_would_have_made(designed, stages):
    assert answer("run", designed, "--jobs", 3)["finished"] == ALL
    for run in ALL:
        assert (designed / f"runs/1/{run}.csv").read_text() == (
            stages / f"with_runs/runs/1/{run}.csv"
        ).read_text()
    assert answer("run", designed)["already"] == 10
    assert len(starts(designed)) == 10


def test_a_failure_is_recorded_and_only_that_run_is_tried_again(designed):
    (designed / "fail-9").touch()
    reply = answer("run", designed)
    log = designed / "waves/1/work/9/attempt-1/log.txt"
    assert reply["failed"] == {"9": f"exited with status 1; its log is {log}"}
    assert "blew up" in log.read_text()
    assert finished(designed) == [run for run in ALL if run != "9"]
    assert answer("status", designed)["waves"][0]["simulator_failures"] == reply["failed"]

    (designed / "fail-9").unlink()
    assert answer("run", designed)["finished"] == ["9"]
    assert [run for run, _ in starts(designed)] == [*ALL, "9"]
    assert answer("status", designed)["waves"][0]["simulator_failures"] == {}


def test_a_run_past_its_time_limit_is_ended_and_retried_and_leaves_no_output(tmp_path):
    folder = one_run(tmp_path, f"command = {json.dumps(COMMAND)}\ntime_limit = 1\nretries = 1")
    (folder / "hang-7").touch()
    typed = type_in("run", folder)
    assert typed.status == 1
    assert "passed its time limit of 1 s" in typed.err
    assert len(list(folder.glob("waves/1/work/7/attempt-*"))) == 2
    assert not any(psutil.pid_exists(int(process)) for _, process in starts(folder))
    assert finished(folder) == []


def test_a_matched_wave_is_run_only_by_number(with_runs, tmp_path):
    (with_runs / "runs/1/3.csv").unlink()
    answer("match", with_runs)
    (with_runs / "runs").rename(tmp_path / "tape")
    assert "--wave 1" in refusal("run", with_runs)
    assert answer("run", with_runs, "--wave", 1)["finished"] == ["3"]
    assert answer("match", with_runs)["runs"]["used"] == 10


def test_a_run_that_the_user_made_is_never_made_again(designed):
    write_curve(own := designed / "runs/1/004.csv", range(6))
    assert "4" not in answer("run", designed)["finished"]
    assert own.read_text().endswith("5,5\n")


WITH_CHOICE = SETTINGS.replace(
    "[parameters]", """[parameters]\nscheme = { choices = ["x; rm 'y' {a}", "z"] }"""
)
COPY = 'command = ["cp", "{parameters}", "{output}"]\n'


@pytest.mark.parametrize(
    ("simulator", "handed_over"),
    [
        (COPY, '{\n  "scheme": "x; rm \'y\' {a}",\n  "a": 0.1,\n  "b": 1e-05\n}\n'),
        (
            COPY + 'parameters = "namelist"\ngroup = "physics"',
            "&physics\n  scheme = 'x; rm ''y'' {a}'\n  a = 0.1\n  b = 1e-05\n/\n",
        ),
        (COPY + 'template = "input.txt"', "run 7: {kept} 0.1 1e-05 x; rm 'y' {a}"),
        (
            'command = ["echo", "{a}", "--b={b}", "{scheme}"]\noutput = "log.txt"',
            "0.1 --b=1e-05 x; rm 'y' {a}\n",
        ),
    ],
    ids=["json", "namelist", "template", "arguments"],
)
def test_values_reach_the_simulator_as_they_are(tmp_path, simulator, handed_over):
    folder = one_run(tmp_path, simulator, WITH_CHOICE)
    (folder / "input.txt").write_text("run {run}: {kept} {a} {b} {scheme}")
    answer("run", folder)
    assert (folder / "runs/1/7.csv").read_text() == handed_over


def test_a_run_of_several_files_appears_only_when_it_has_them_all(tmp_path):
    settings = (
        SETTINGS.replace("{run}.csv", "{run}/curve.csv") + '[outputs.t]\nruns = "runs/{wave}/{run}/t.csv"'
    )
    folder = one_run(tmp_path, 'command = ["sh", "model.sh", "{output}"]', settings)
    (folder / "model.sh").write_text('echo 1 > "$1/curve.csv"')
    assert "did not write" in type_in("run", folder).err
    assert not (folder / "runs").exists()
    (folder / "model.sh").write_text('echo 1 > "$1/curve.csv"; echo 2 > "$1/t.csv"')
    answer("run", folder)
    assert {path.name: path.read_text() for path in folder.glob("runs/1/7/*")} == {
        "curve.csv": "1\n",
        "t.csv": "2\n",
    }


def test_a_function_can_be_named_in_the_study(tmp_path):
    folder = one_run(tmp_path, 'function = "mine:simulate"', SETTINGS.replace("{run}.csv", "{run}.nc"))
    (folder / "mine.py").write_text("def simulate(values):\n    return [values['a'], values['b']]")
    answer("run", folder)
    assert xr.load_dataset(folder / "runs/1/7.nc")["curve"].values.tolist() == [0.1, 1e-05]


@pytest.mark.parametrize(
    ("simulator", "words"),
    [
        ('command = ["./absent", "{output}"]', "not a program"),
        ('command = ["cp", "{paramters}", "{output}"]', "Did you mean 'parameters'"),
        ('command = ["cp", "{parameters}"]', '"{output}"'),
        ('command = ["echo", "{a}", "{output}"]', "{b}"),
        (COPY + 'template = "absent.txt"', "absent.txt"),
        ('function = "mine:simulate"', ".nc"),
    ],
)
def test_a_simulator_that_cannot_work_is_refused_before_any_run(tmp_path, simulator, words):
    folder = one_run(tmp_path, simulator)
    assert words in refusal("run", folder)
    assert words in refusal("check", folder)
    assert not (folder / "waves/1/work").exists()


def test_an_id_cannot_lead_out_of_the_folder(tmp_path):
    folder = one_run(tmp_path, COPY)
    (folder / "waves/1/design.csv").write_text("id,a,b\n../../x,0.1,0.2\n")
    assert "cannot name a folder" in refusal("run", folder)


def test_a_design_without_ids_is_refused_before_any_run(tmp_path):
    folder = one_run(tmp_path, COPY)
    (folder / "waves/1/design.csv").write_text("a,b\n0.1,0.2\n")
    assert "needs a column of run ids" in refusal("run", folder)


def test_waves_are_looped_until_nroy_stops_shrinking(tmp_path):
    folder = start(tmp_path, SETTINGS + SIMULATOR)
    assert "reached wave 1" in answer("run", folder, "--waves", 1, "--runs", 12)["stopped"]
    reply = answer("run", folder, "--waves", 9, "--runs", 3)
    assert "stopped shrinking" in reply["stopped"]
    assert 3 <= reply["wave"] < 9
    assert reply["runs"]["used"] == len(starts(folder)) == 9 + 3 * reply["wave"]


def with_wave_one_at(path):
    return (
        SETTINGS.replace('runs = "runs/{wave}/{run}.csv"\n', "") + f'[waves.1]\nruns = "{path}"' + SIMULATOR
    )


def test_a_path_with_the_waves_number_in_it_serves_later_waves(tmp_path):
    folder = start(tmp_path, with_wave_one_at("runs/{wave}/{run}.csv"))
    assert answer("run", folder, "--waves", 2, "--runs", 10)["runs"]["used"] == 20
    assert finished(folder, 2) == [str(run) for run in range(11, 21)]


def test_no_run_is_made_if_a_later_wave_would_misname_the_simulators_format(tmp_path):
    folder = start(tmp_path, with_wave_one_at("runs/1/{run}.csv"))
    assert 'runs = "waves/{wave}/runs/{run}.csv"' in refusal("run", folder, "--waves", 2, "--runs", 10)
    assert not starts(folder)


def test_outputs_with_paths_of_their_own_need_none_for_a_later_wave(tmp_path):
    folder = start(tmp_path, SETTINGS + '[waves.1]\nruns = "runs/1/{run}.csv"' + SIMULATOR)
    assert answer("run", folder, "--waves", 2, "--runs", 10)["runs"]["used"] == 20


def test_the_loop_stops_at_a_wave_whose_runs_cannot_be_read(tmp_path):
    folder = start(tmp_path, with_wave_one_at("runs/1/{run}.csv") + '[waves.2]\nruns = "{wave}/{run}.nc"')
    for command in (["run", folder, "--waves", 4, "--runs", 10], ["match", folder]):
        assert "Wave 2 has no usable run of curve: 10 failed" in refusal(*command)
    assert len(starts(folder)) == 20
    assert "no usable run" in nroy.Study.open(folder).check(strict=False).problems[0]


def test_the_loop_stops_when_nothing_is_left(designed):
    write_curve(designed / "observed.csv", curve(5, 0.6))
    reply = answer("run", designed, "--waves", 4)
    assert (reply["wave"], reply["stopped"]) == (1, "NROY is empty after wave 1")


def test_a_study_can_be_driven_from_python_with_a_function(tmp_path):
    def simulate(values):
        if values["a"] > 0.9:
            raise OverflowError("unstable")
        return curve(**values)

    study = nroy.Study.open(start(tmp_path, SETTINGS.replace("{run}.csv", "{run}.nc")))
    design = study.design(10)
    assert list(study.run(simulate, jobs=2).failed) == list(design.index[design["a"] > 0.9])
    assert study.match().contains([list(TRUTH.values())]).all()
    assert study.wave().summary()["runs"]["used"] == 9


QUEUE = """
[cluster]
account = "climate-01"
queue = "standard"
walltime = "1-02:00:00"
cores = 4
memory = "8GB"
setup = ["export READY=yes", "echo $READY > ready"]
"""


@pytest.mark.parametrize(
    ("kind", "index", "directives"),
    [
        ("slurm", "SLURM_ARRAY_TASK_ID", "--array=0-1%2 --account=climate-01 --time=1-02:00:00 --mem=8G"),
        ("pbs", "PBS_ARRAY_INDEX", "0-1%2 climate-01 walltime=26:00:00 select=1:ncpus=4:mem=8gb"),
    ],
)
def test_a_job_array_needs_no_driver(with_runs, tmp_path, kind, index, directives):
    folder = with_runs.rename(tmp_path / "it's $HOME; ok")
    for run in (3, 8):
        (folder / f"runs/1/{run}.csv").unlink()
    (folder / "fail-8").touch()
    edit(folder, "", QUEUE)
    script = answer("run", folder, "--script", kind, "--jobs", 2)["script"]
    with open(script) as lines:  # noqa: PTH123
        assert set(directives.split()) <= {line.split()[-1] for line in lines if line.startswith("#")}
    assert answer("status", folder)["waves"][0]["pending"] == ["3", "8"]

    for task, status in (("0", 0), ("1", 1)):
        assert (
            subprocess.run(["bash", script], cwd=tmp_path, env=os.environ | {index: task}).returncode
            == status
        )

    wave = answer("status", folder)["waves"][0]
    assert (wave["found"], wave["pending"], list(wave["simulator_failures"])) == (9, [], ["8"])
    assert (tmp_path / "ready").read_text() == "yes\n"


def test_match_and_design_wait_for_pending_runs_unless_partial(with_runs):
    (with_runs / "runs/1/3.csv").unlink()
    answer("run", with_runs, "--script", "slurm")
    for command in (["match"], ["design", "--runs", 3]):
        assert "1 pending" in refusal(*command, with_runs)
        assert answer(*command, with_runs, "--partial")["wave"] == (1 if command == ["match"] else 2)


def test_a_queued_run_that_was_made_by_hand_is_no_longer_pending(with_runs, tmp_path):
    run = (with_runs / "runs/1/3.csv").rename(tmp_path / "3.csv")
    answer("run", with_runs, "--script", "slurm")
    run.rename(with_runs / "runs/1/003.csv")
    answer("match", with_runs)
    (with_runs / "runs").rename(tmp_path / "tape")
    assert answer("status", with_runs)["waves"][0]["pending"] == []


@pytest.mark.parametrize(
    "options", ["--script slurm --waves 2", "--waves 2 --wave 1", "--runs 5", "--local --scheduler here"]
)
def test_options_that_clash_are_refused(designed, options):
    assert options.split()[0] in refusal("run", designed, *options.split())
