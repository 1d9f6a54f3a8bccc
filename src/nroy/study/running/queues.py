"""What batch queues are told, and a job array that needs no driver."""

import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from nroy.errors import InputError
from nroy.settings.running import Cluster
from nroy.study.running.job import Job

LOGS = ".logs"
SUBMIT = {"slurm": "sbatch", "pbs": "qsub"}
_PREFIX = {"slurm": "#SBATCH", "pbs": "#PBS"}
_INDEX = {"slurm": "${SLURM_ARRAY_TASK_ID:?Submit this script with sbatch.}", "pbs": "${PBS_ARRAY_INDEX:-0}"}


def array_script(kind: str, cluster: Cluster, jobs: Sequence[Job], name: str, at_once: int | None) -> str:
    work = Path(jobs[0].folder).parent
    span = f"0-{len(jobs) - 1}" + (f"%{at_once}" if at_once else "")
    if kind == "slurm":
        own = [f"--job-name={name}", f"--array={span}"]
    else:  # PBS refuses an array of one.
        own = [f"-N {name}", "-S /bin/bash", *([f"-J {span}"] if len(jobs) > 1 else [])]
    lines = [
        "#!/bin/bash",
        *(f"{_PREFIX[kind]} {line}" for line in own + directives(kind, cluster, work)),
        "",
        *cluster.setup,
        "",
        f"runs=({shlex.join(job.run for job in jobs)})",
        f"index={_INDEX[kind]}",
        f"cd {shlex.quote(str(work))} || exit",
        f'exec {shlex.quote(sys.executable)} -P -m {Job.__module__} "${{runs[$index]:?No such run.}}"',
    ]
    return "\n".join(lines) + "\n"


def directives(kind: str, cluster: Cluster, work: Path) -> list[str]:
    logs = str(work / LOGS)
    if re.search(r'["\\\n\r]', logs):
        raise InputError(f"A batch script cannot name the folder {logs!r}. Rename it.")
    Path(logs).mkdir(parents=True, exist_ok=True)
    memory = memory_of(cluster)
    if kind == "slurm":
        options = {
            "--account=": cluster.account,
            "--partition=": cluster.queue,
            "--time=": cluster.walltime,
            "--cpus-per-task=": cluster.cores,
            "--mem=": memory,
            "--output=": '"' + logs.replace("%", "%%") + '/%j.txt"',
        }
    else:
        options = {
            "-A ": cluster.account,
            "-q ": cluster.queue,
            "-l walltime=": cluster.walltime and _in_hours(cluster.walltime),
            "-l select=1:": f"ncpus={cluster.cores}" + (f":mem={memory.lower()}b" if memory else ""),
            "-j ": "oe",
            "-o ": f'"{logs}/"',
        }
    return [f"{option}{value}" for option, value in options.items() if value]


def memory_of(cluster: Cluster) -> str | None:
    """As in 8G: both queues count in powers of 1024."""
    return cluster.memory and re.sub(r" |I?B$", "", cluster.memory.upper())


def _in_hours(walltime: str) -> str:
    days, _, clock = walltime.rpartition("-")
    hours, rest = clock.split(":", 1)
    return f"{24 * int(days or 0) + int(hours):02}:{rest}"
