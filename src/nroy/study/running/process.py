"""Run one command to its end, or stop it with all that it has started."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from threading import Event

import psutil

_GRACE = 5  # Seconds between asking a process to end and killing it.


class Stopped(Exception):
    """The run was interrupted, which is no fault of the simulator."""


def run_command(command: list[str], log: Path, time_limit: float | None, stop: Event) -> str | None:
    """Run in the log's folder. Returns what went wrong, if anything."""
    folder = log.parent
    with log.open("wb") as output:
        try:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=os.environ | {"PWD": str(folder)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        except (OSError, ValueError) as error:
            return f"could not be started ({error})"
    try:
        status = _wait(process, time_limit, stop)
    finally:
        if process.poll() is None:
            _end_tree(process)
    # Ctrl-C reaches the simulator and us at once, so give ours a moment to be noticed.
    if stop.wait(0.05 if status else 0):
        raise Stopped
    if status is None:
        return f"passed its time limit of {time_limit:g} s"
    if status < 0:
        return f"was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}" if status else None


def _wait(process: subprocess.Popen[bytes], time_limit: float | None, stop: Event) -> int | None:
    deadline = time.monotonic() + (time_limit or float("inf"))
    while not stop.is_set() and time.monotonic() < deadline:
        with suppress(subprocess.TimeoutExpired):
            return process.wait(0.2)
    return None


def _end_tree(process: subprocess.Popen[bytes]) -> None:
    tree = []
    with suppress(psutil.Error):
        root = psutil.Process(process.pid)
        tree = [root, *root.children(recursive=True)]
    for member in tree:
        with suppress(psutil.Error):
            member.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(_GRACE)
    for member in tree:
        with suppress(psutil.Error):
            member.kill()
    process.wait()
