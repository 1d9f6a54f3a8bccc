"""Which runs to make, and the loop of design, run and match."""

from dataclasses import dataclass

from nroy.errors import InputError
from nroy.settings.study import LAST_WAVE
from nroy.study.folder import Folder
from nroy.study.inventory import inventory
from nroy.study.matching import up_to
from nroy.study.running.job import Job
from nroy.study.running.plan import plan
lazy from nroy.study.targets import read_target
lazy from nroy.wave import Wave

# One idle wave is common just before a large fall, so the share is compared with that of two waves before.
_PATIENCE, _LEAST_FALL = 2, 0.1


@dataclass(frozen=True)
class Campaign:
    """The end of `Study.run_waves`."""

    wave: "Wave"  # noqa: UP037  (a dataclass would evaluate it, and so import it)
    reason: str


def unfinished(folder: Folder, number: int | None, called: bool) -> tuple[int, list[Job], int]:
    """The wave, a job for each of its rows that has no run, and the count of the other rows."""
    wave = up_to(inventory(folder), number)[-1]
    if number is None and wave.record:
        raise InputError(
            f"Wave {wave.number} is matched already. Type `nroy design --runs N` for the next wave, or add "
            f"--wave {wave.number} to make the runs that this one lacks."
        )
    if "row_numbers" in wave.design.attrs:
        raise InputError(
            f"{wave.designs[0]} needs a column of run ids, since each run is filed under its id."
        )
    jobs = plan(folder, wave.number, folder.space.complete(wave.design, wave.space), called)
    waiting = [job for job in jobs if job.is_publishing or not wave.has_run(job.run)]
    return wave.number, waiting, len(jobs) - len(waiting)


def check_ready(folder: Folder, waves: int, called: bool) -> None:
    """Find the mistakes that would otherwise come to light only after a wave has been run."""
    if not isinstance(waves, int) or not 1 <= waves <= LAST_WAVE:
        raise InputError(f"The number of waves must be from 1 to {LAST_WAVE}, not {waves!r}.")
    stage = folder.settings.stage(number := max(folder.waves(), default=1))
    example = folder.space.design(1)
    # After the listed waves, one stands for all the rest.
    last = min(waves, max(folder.settings.waves, default=0) + 1)
    for later in range(number, max(number, last) + 1):
        plan(folder, later, example, called)
    targets = [read_target(folder, stage, name) for name in stage.outputs]
    if all(target.observed is None for target in targets):
        raise InputError("No output in study.toml has an observation, so no wave could rule anything out.")


def reason_to_stop(last: Wave, wanted: int, is_new: bool) -> str | None:
    """A study that had already stopped shrinking gets one more wave, since the user has asked again."""
    history = last.history
    if last.status == "terminal":
        return f"wave {last.number} is terminal: no combination of the runs is close enough to the data"
    if last.status == "empty":
        return f"NROY is empty after wave {last.number}"
    if last.number >= wanted:
        return f"the study has reached wave {last.number}"
    if (
        is_new
        and len(history) > _PATIENCE
        and last.nroy_fraction > (1 - _LEAST_FALL) * history[-1 - _PATIENCE].nroy_fraction
    ):
        return (
            f"NROY has stopped shrinking: it fell by under {_LEAST_FALL:.0%} over the last {_PATIENCE} waves"
        )
    return None
