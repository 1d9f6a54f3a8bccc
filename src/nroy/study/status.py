"""The waves so far, what is stale, and the next command to type. It reads no runs and loads no fit."""

from typing import Any

from nroy.study.folder import Folder
from nroy.study.inventory import WaveFiles, inventory
from nroy.study.record import STACKED, declared_in
from nroy.study.running import records

_SETTLED = 0.9


def status(folder: Folder) -> dict[str, Any]:
    waves = inventory(folder)
    command, advice = _next_step(folder, waves)
    current = [wave for wave in waves if wave.record and wave.state == "current"]
    notes = []
    if current and current[-1].record and current[-1].record.declared != declared_in(folder):
        notes.append(
            f"The parameters were edited after wave {current[-1].number} was matched. These shares are of "
            "the space as it was; `nroy match` gives the share of the present one."
        )
    return {
        "waves": [_entry(wave) for wave in waves],
        "stale": [wave.number for wave in waves if wave.state == "stale"],
        "next": command,
        "advice": advice,
        "warnings": notes,
    }


def usual_size(folder: Folder, waves: list[WaveFiles]) -> int:
    """As many runs as the last wave had or, at first, ten for each parameter."""
    if not waves:
        return 10 * max(2, sum(not parameter.fixed for parameter in folder.parameters.values()))
    last = waves[-1]
    return min(len(last.ids), last.header["summary"]["runs"]["used"]) if last.header else len(last.ids)


def _entry(wave: WaveFiles) -> dict[str, Any]:
    summary = wave.header["summary"] if wave.header and wave.state == "current" else {}
    failures = records.failures(wave.folder.work(wave.number))
    return {
        "wave": wave.number,
        "state": wave.state,
        "stale": wave.state == "stale",
        "reason": wave.staleness,
        "designed": len(wave.ids),
        "found": _found(wave),
        "pending": wave.pending,
        "simulator_failures": {run: why for run, why in failures.items() if not wave.has_run(run)},
        **{key: summary.get(key) for key in ("status", "runs", "nroy_fraction", "nroy_fraction_se")},
    }


def _found(wave: WaveFiles) -> int | None:
    """How many runs have files. None if they are stacked, as those would have to be opened."""
    counts = [len(files) for files in wave.run_files.values() if STACKED not in files]
    return min(counts, default=None)


def _has_untried_runs(wave: WaveFiles) -> bool:
    if wave.record:  # It was matched without its other absent runs, so only rows added since count.
        return any(not wave.has_run(run) for run in set(wave.ids) - set(wave.record.ids))
    found, failed = _found(wave), records.failures(wave.folder.work(wave.number))
    return found is not None and (not found or found + len(failed) < len(wave.ids))


def _next_step(folder: Folder, waves: list[WaveFiles]) -> tuple[str, str]:
    design = f"nroy design --runs {usual_size(folder, waves)}"
    if not waves:
        return design, "to write the first design"
    wave = next((wave for wave in waves if wave.state != "current"), waves[-1])
    if wave.pending:
        return "nroy match", "once the pending runs have finished, or now with --partial"
    if folder.settings.simulator and _has_untried_runs(wave):
        return "nroy run" + f" --wave {wave.number}" * bool(
            wave.record or wave is not waves[-1]
        ), "to make the runs"
    if wave.state == "designed":
        return "nroy match", f"once the runs are at {', '.join(wave.run_files)}"
    if wave.state != "current":
        return "nroy match", f"to match wave {wave.number}" + " again" * (wave.state == "stale")
    if wave.header and wave.header["summary"]["status"] != "ok":
        return "nroy tolerance", "to see what discrepancy would leave something"
    settled = "; or `nroy calibrate`, as NROY has stopped shrinking" * _has_settled(waves)
    return design, f"to start wave {wave.number + 1}{settled}"


def _has_settled(waves: list[WaveFiles]) -> bool:
    shares = [wave.header["summary"]["nroy_fraction"] for wave in waves[-2:] if wave.header]
    return len(shares) == 2 and _SETTLED < shares[1] / max(shares[0], 1e-300) < 1 / _SETTLED
