"""What a wave's work folder says about the runs that nroy has launched.

work/<run>/attempt-K/   one try: its parameters, its log, and whatever else it left
work/<run>/failed       why the last try failed
work/<run>/queued       the run is in a job array
work/<run>/launched     `nroy run` means to run it, if that command is still alive
"""

from pathlib import Path

from nroy.study.locks import is_locked

FAILED, QUEUED, LAUNCHED = "failed", "queued", "launched"
DRIVER_LOCK = ".driver.lock"


def pending(work: Path) -> list[str]:
    marks = (QUEUED, LAUNCHED) if is_locked(work / DRIVER_LOCK) else (QUEUED,)
    return sorted({path.parent.name for mark in marks for path in work.glob(f"*/{mark}")}, key=_natural)


def failures(work: Path) -> dict[str, str]:
    paths = sorted(work.glob(f"*/{FAILED}"), key=lambda path: _natural(path.parent.name))
    return {path.parent.name: path.read_text(encoding="utf-8").strip() for path in paths}


def _natural(run: str) -> tuple[int, str]:
    return len(run), run
