"""The commands that start a study, and check it."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from nroy.cli import replies
from nroy.cli.common import HERE, Folder, Reply, Table, command, counted, open_study
from nroy.errors import listing
lazy from nroy.examples.demo import keeps_truth, run_demo
lazy from nroy.study.folder import Folder as StudyFolder
lazy from nroy.study.starting import write_settings

logger = logging.getLogger(__name__)


def register(app: typer.Typer) -> None:
    for function in (demo, init, check):
        command(app)(function)


def demo(
    folder: Annotated[Path, typer.Argument(help="Where to build the study.")] = Path("nroy-demo"),
    seed: Annotated[
        int, typer.Option(min=0, metavar="N", help="Another seed gives another observation.")
    ] = 1,
) -> Reply:
    """Take a toy simulator through five waves, and write the report."""
    study = run_demo(folder, seed)
    wave, report = study.wave(), study.report()
    kept = [keeps_truth(earlier) for earlier in wave.history]
    verdict = (
        "are kept in every wave" if all(kept) else f"are ruled out in {counted(kept.count(False), 'wave')}"
    )
    lines = f"The true parameters {verdict}.", f"The report is {report}"
    return replies.campaign(wave, *lines, truth_kept=all(kept), report=report)


def init(
    folder: Annotated[Path, typer.Argument(help="Where to write study.toml.")] = HERE,
    design: Annotated[Path | None, typer.Option(help="A table of the runs' parameter values.")] = None,
    runs: Annotated[
        Path | None, typer.Option(help="One file of all the runs, their folder, or a path with {run} or *.")
    ] = None,
    observed: Annotated[Path | None, typer.Option(help="The observation.")] = None,
    parameters: Annotated[
        Path | None, typer.Option(help="A table of name, min, max, default and scale.")
    ] = None,
) -> Reply:
    """Write a study.toml to start from."""
    path = write_settings(folder, design, runs, observed, parameters)
    step = {"next": "nroy check", "advice": "once you have read that file and made it yours"}
    written = StudyFolder.read(folder, {})
    names = {"parameters": list(written.parameters), "outputs": list(written.settings.outputs)}
    found = [f"Its {kind}: {listing(own, 30)}." for kind, own in names.items() if own and (design or runs)]
    return Reply({"file": path, **names}, f"Wrote {path}", *found, replies.next_step(step, folder))


def check(folder: Folder = HERE) -> Reply:
    """Read everything, fit nothing, and list every problem."""
    study = open_study(folder)
    found = study.check(strict=False)
    for warning in found.warnings:
        logger.warning("%s", warning)
    for problem in found.problems:
        logger.error("%s", problem)
    outputs = [(wave, name, output) for wave in found.waves for name, output in wave["outputs"].items()]
    header = ["wave", "output", "designed", "usable", "missing", "failed", "cells"]
    parts: list[str | Table] = [Table(header, (_row(*entry) for entry in outputs))] * bool(outputs)
    parts += replies.failures({run: why for _, _, output in outputs for run, why in output["failed"].items()})
    if found.ok:
        parts += ["No problems found.", replies.next_step(study.status(), folder)]
    else:
        parts.append(f"{counted(len(found.problems), 'problem')} found.")
    return Reply({"ok": found.ok, **asdict(found)}, *parts, exit_status=0 if found.ok else 2)


def _row(wave: dict[str, Any], name: str, output: dict[str, Any]) -> list[Any]:
    counts = output["runs"], len(output["missing"]), len(output["failed"]), output.get("cells")
    return [wave["wave"], name, wave["designed"], *counts]
