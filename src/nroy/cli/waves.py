"""The commands that take a study through its waves."""

from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from nroy.cli import replies
from nroy.cli.common import (
    HERE,
    Device,
    DeviceName,
    Folder,
    Reply,
    Scheduler,
    Seed,
    Table,
    WaveNumber,
    command,
    counted,
    open_study,
    percent,
)
from nroy.errors import InputError, listing


class Method(StrEnum):
    auto = "auto"
    uniform = "uniform"
    stratified = "stratified"
    posterior = "posterior"


class Queue(StrEnum):
    slurm = "slurm"
    pbs = "pbs"


Partial = Annotated[bool, typer.Option("--partial", help="Go on without the runs that are still pending.")]


def register(app: typer.Typer) -> None:
    for function in (design, run, match, status):
        command(app)(function)


def design(
    runs: Annotated[int, typer.Option(min=1, metavar="N", help="How many runs.")],
    folder: Folder = HERE,
    wave: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Refuse to write any other wave.")
    ] = None,
    add: Annotated[bool, typer.Option("--add", help="Extend the latest design, in a second file.")] = False,
    candidates: Annotated[Path | None, typer.Option(help="Pick the runs from this table.")] = None,
    method: Annotated[
        Method, typer.Option(help="How to spread the runs over NROY, or posterior to confirm it.")
    ] = Method.auto,
    seed: Seed = None,
    partial: Partial = False,
) -> Reply:
    """Write the next wave's design."""
    study = open_study(folder)
    rows = study.design(
        runs, wave=wave, add=add, method=method.value, candidates=candidates, seed=seed, partial=partial
    )
    return Reply(
        {**rows.attrs, "runs": len(rows), "requested": runs, "ids": list(rows.index)},
        f"Wrote {counted(len(rows), 'run')} of wave {rows.attrs['wave']} "
        f"(ids {rows.index[0]} to {rows.index[-1]}) to {rows.attrs['file']}",
        replies.next_step(study.status(), folder),
    )


def run(
    folder: Folder = HERE,
    wave: WaveNumber = None,
    jobs: Annotated[int | None, typer.Option(min=1, metavar="N", help="How many runs at once.")] = None,
    waves: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Design, run and match until there are N waves.")
    ] = None,
    runs: Annotated[int | None, typer.Option(min=1, metavar="N", help="With --waves: runs in each.")] = None,
    script: Annotated[Queue | None, typer.Option(help="Write a job array instead of running.")] = None,
    scheduler: Scheduler = None,
    local: Annotated[bool, typer.Option("--local", help="Run on this machine, despite [cluster].")] = False,
) -> Reply:
    """Run the simulator for the latest design's unfinished rows."""
    _refuse_together("script", script, waves=waves, scheduler=scheduler, local=local)
    _refuse_together("waves", waves, wave=wave)
    if runs and not waves:
        raise InputError("--runs goes with --waves. For one wave, type `nroy design --runs N` first.")
    study = open_study(folder)
    if waves:
        campaign = study.run_waves(waves, runs=runs, jobs=jobs, scheduler=scheduler, local=local)
        return replies.campaign(campaign.wave, f"Stopped, as {campaign.reason}.", stopped=campaign.reason)
    if script:
        report = study.script(script.value, wave=wave, jobs=jobs)
    else:
        report = study.run(wave=wave, jobs=jobs, scheduler=scheduler, local=local)
    if report.script:
        submit = replies.typed("sbatch" if script is Queue.slurm else "qsub", report.script)
        lines = [f"Wrote a job array of {counted(len(report.pending), 'run')}, which now count as pending."]
        return Reply(asdict(report), *lines, f"Next: {submit}")
    lines = [
        f"Wave {report.wave}: {counted(len(report.finished), 'run')} made, {report.already:,} there already."
    ]
    if report.failed:
        lines.append(f"Failed: run {listing(list(report.failed))}. The same command tries those again.")
    if report.pending:
        lines.append(f"Under way elsewhere: run {listing(report.pending)}.")
    lines.append(replies.next_step(study.status(), folder))
    return Reply(asdict(report), *lines, exit_status=int(report.has_none))


def _refuse_together(name: str, value: Any, **others: Any) -> None:
    if value and (given := [other for other, value in others.items() if value]):
        raise InputError(f"--{name} and --{given[0]} cannot be used together.")


def match(
    folder: Folder = HERE,
    wave: Annotated[int | None, typer.Option(min=1, metavar="N", help="Stop after this wave.")] = None,
    partial: Partial = False,
    allow_fewer: Annotated[
        bool, typer.Option("--allow-fewer", help="Replace a result even by one from fewer runs.")
    ] = False,
    device: Device = DeviceName.cpu,
    scheduler: Scheduler = None,
) -> Reply:
    """Match each wave that has runs and no up-to-date result."""
    study = open_study(folder)
    last = study.match(
        wave, partial=partial, allow_fewer=allow_fewer, device=device.value, scheduler=scheduler
    )
    summary = last.summary()
    return Reply(summary, *replies.wave_summary(summary), replies.next_step(study.status(), folder))


def status(folder: Folder = HERE) -> Reply:
    """Show the waves so far, what is stale, and what to type next."""
    found = open_study(folder).status()
    header = ["wave", "state", "designed", "run files", "runs so far", "result", "NROY"]
    table = [Table(header, map(_status_row, found["waves"]))] if found["waves"] else ["No waves yet."]
    notes = [note for wave in found["waves"] for note in _status_notes(wave)]
    return Reply(found, *table, *notes, *found["warnings"], replies.next_step(found, folder))


def _status_row(wave: dict[str, Any]) -> list[Any]:
    result = (
        [wave["runs"]["used"], wave["status"], percent(wave["nroy_fraction"])]
        if wave["status"]
        else [None] * 3
    )
    state = {"current": "matched", "ready": "has runs"}.get(wave["state"], wave["state"])
    return [
        wave["wave"],
        state,
        wave["designed"],
        "stacked" if wave["found"] is None else wave["found"],
        *result,
    ]


def _status_notes(wave: dict[str, Any]) -> list[str]:
    notes = [f"Wave {wave['wave']} is stale: {wave['reason']}."] if wave["stale"] else []
    if wave["pending"]:
        notes.append(f"Wave {wave['wave']} has pending runs: {listing(wave['pending'])}.")
    return notes + replies.failures(wave["simulator_failures"], "Run {} {}")
