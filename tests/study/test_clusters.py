import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from killing import wait_until
from studies import answer, edit, refusal, starts

import nroy

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")


@pytest.fixture(scope="module")
def cluster():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(**options, scheduler_kwargs={"dashboard": False}) as cluster:
        yield cluster


def tasks_done(cluster):
    return cluster.scheduler.n_tasks


def test_a_scheduler_gives_the_result_of_one_machine(cluster, with_runs, stages):
    spread, before = ["--scheduler", cluster.scheduler_address], tasks_done(cluster)
    assert answer("match", with_runs, *spread) == answer("match", stages / "matched")
    assert tasks_done(cluster) - before > 10 + 2

    wave, points = nroy.Study.open(with_runs).wave(), np.random.default_rng(0).random((300_000, 2))
    for ask in (wave.contains, lambda points: wave.screen(points)["implausibility_curve"]):
        before = tasks_done(cluster)
        with nroy.on_scheduler(cluster):
            there = ask(points)
        assert tasks_done(cluster) > before
        np.testing.assert_array_equal(there, ask(points))


def test_the_run_of_a_killed_worker_goes_to_another(cluster, designed):
    (designed / "hang-4").touch()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(nroy.Study.open(designed).run, scheduler=cluster.scheduler_address)
        try:
            wait_until(lambda: "4" in dict(starts(designed)))
            model = psutil.Process(int(dict(starts(designed))["4"]))
            assert model.ppid() in {nanny.pid for nanny in cluster.workers.values()}
            os.kill(model.ppid(), signal.SIGKILL)
            model.kill()
        finally:
            (designed / "hang-4").unlink()
    assert len(running.result().finished) == len(list(designed.glob("runs/1/*.csv"))) == 10
    assert sorted(int(run) for run, _ in starts(designed)) == sorted([*range(1, 11), 4])


def test_a_scheduler_that_does_not_answer_is_named(with_runs):
    with socket.socket() as silent, dask.config.set({"distributed.comm.timeouts.connect": "200ms"}):
        silent.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*silent.getsockname())
        assert address in refusal("match", with_runs, "--scheduler", address)


@pytest.fixture
def queue(tmp_path, monkeypatch):
    """Stand-ins for a queue's commands. They keep each script, and start it on this machine."""
    folder = tmp_path / "queue"
    folder.mkdir()
    submit = f'cp "$1" "{folder}/$$.job"\nbash "{folder}/$$.job" > "{folder}/$$.log" 2>&1 &\necho $!'
    for name, text in {"sbatch": submit, "qsub": submit, "scancel": "", "qdel": ""}.items():
        (folder / name).write_text(f"#!/bin/sh\n{text}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    monkeypatch.setenv("HOME", str(tmp_path))
    return folder


def cluster_table(kind):
    loopback = next(name for name in psutil.net_if_addrs() if name.startswith("lo"))
    return f'[cluster]\nkind = "{kind}"\ncores = 4\nwalltime = "02:00:00"\ninterface = "{loopback}"'


@pytest.mark.parametrize(("kind", "asked"), [("slurm", "--cpus-per-task=4"), ("pbs", "select=1:ncpus=4")])
def test_workers_are_started_through_the_queue(designed, queue, kind, asked):
    edit(designed, "", cluster_table(kind))
    assert len(answer("run", designed, "--jobs", 1)["finished"]) == 10
    script = next(queue.glob("*.job")).read_text()
    assert all(words in script for words in (asked, "tls://127.0.0.1"))
    assert script.count("02:00:00") == 1


def test_a_job_that_dies_as_it_starts_is_an_error(designed, queue):
    edit(designed, "", cluster_table("slurm") + '\nsetup = "exit 1"')
    assert "check setup" in refusal("run", designed, "--jobs", 1)


def test_a_queue_that_refuses_the_job_is_an_error(designed, queue):
    (queue / "sbatch").write_text("#!/bin/sh\necho 'Invalid account' >&2\nexit 1\n")
    edit(designed, "", cluster_table("slurm"))
    assert "Invalid account" in refusal("run", designed)
    assert len(answer("run", designed, "--local")["finished"]) == 10
