"""Commands in processes of their own, which can be killed. They fork from one that has nroy loaded."""

import itertools
import multiprocessing
import os
import resource
import signal
import sys
import time

from nroy.cli import app

_CHANGES = ("os.rename", "os.remove", "os.mkdir", "os.utime", "subprocess.Popen")
_context = multiprocessing.get_context("forkserver")
_LOADED = ("nroy", "scipy", "netCDF4", "typer", "rich", "filelock", "xarray", "pandas", "cf_xarray")


def launched(*arguments, dying_at=None, largest_file=None, log=os.devnull):
    """`dying_at` counts the command's changes to the disk: it is killed just before that one."""
    _context.set_forkserver_preload([name for name in sys.modules if name.startswith(_LOADED)])
    process = _context.Process(target=_type, args=(list(map(str, arguments)), dying_at, largest_file, log))
    process.start()
    return process


def exit_status(process):
    process.join(120)
    return process.exitcode


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def _type(arguments, dying_at, largest_file, log):
    changes = itertools.count()

    def die_in_time(event, details):
        is_change = event in _CHANGES or (event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR))
        if is_change and next(changes) == dying_at:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.stdout = sys.stderr = open(log, "w", buffering=1)  # noqa: PTH123, SIM115
    sys.dont_write_bytecode = True
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    sys.addaudithook(die_in_time)
    app(arguments)
