"""Wording that several commands share."""

import logging
import shlex
from pathlib import Path
from typing import Any

from nroy.cli.common import HERE, Reply, Table, counted, percent
from nroy.errors import by_cause, describe_discrepancy, listing
lazy from nroy.wave import Wave

logger = logging.getLogger(__name__)

_MOST_FAILURES = 8
_MAX_CONFIRMATION_ROWS = 10
_COLUMNS = {
    "cells": "cells",
    "vectors": "vectors",
    "threshold": "threshold",
    "reconstruction_error": "reconstruction error",
    "best_reconstruction_error": "best possible",
}


def typed(words: str, path: Path) -> str:
    """A command to copy, in which the path stays one argument."""
    text = str(path)
    return f"{words} {shlex.quote('./' + text if text.startswith('-') else text)}"


def next_step(status: dict[str, Any], folder: Path) -> str:
    return (
        f"Next: {status['next'] if folder == HERE else typed(status['next'], folder)}   ({status['advice']})"
    )


def failures(reasons: dict[str, str], form: str = "Run {} failed: {}") -> list[str]:
    """A line for each cause, since one wrong setting may fail every run."""
    groups = by_cause(reasons)
    lines = [form.format(runs[0], reasons[runs[0]]) + _likewise(runs[1:]) for runs in groups[:_MOST_FAILURES]]
    rest = [run for runs in groups[_MOST_FAILURES:] for run in runs]
    return lines + [f"So did run {listing(rest)}, for other reasons."] * bool(rest)


def _likewise(runs: list[str]) -> str:
    return f" (likewise run {listing(runs)})" * bool(runs)


def wave_summary(summary: dict[str, Any]) -> list[str | Table]:
    """The verdict, the runs and the outputs. The wave's warnings go to standard error."""
    for warning in summary["warnings"]:
        logger.warning("%s", warning)
    runs = summary["runs"]
    verdict = {
        "ok": f"{percent(summary['nroy_fraction'])} of the space is not ruled out "
        f"(standard error {100 * summary['nroy_fraction_se']:.2g}%)",
        "empty": "every parameter value is ruled out",
        "terminal": "no combination of the runs comes close enough to the observation",
    }[summary["status"]]
    missing = f"; {len(runs['missing']):,} missing ({listing(runs['missing'])})" if runs["missing"] else ""
    rows = ([name, *map(output.get, _COLUMNS)] for name, output in summary["outputs"].items())
    return [
        f"Wave {summary['wave']} is {summary['status']}: {verdict}.",
        *summary.get("notes", []),
        f"{counted(runs['used'], 'run')} used{missing}.",
        *failures(runs["failed"]),
        Table(["output", *_COLUMNS.values()], rows),
        *(
            f"The fitted discrepancy of {name} has an sd of {describe_discrepancy(output)}."
            for name, output in summary["outputs"].items()
            if "discrepancy_sd" in output
        ),
        *(
            part
            for name, result in summary.get("confirmation", {}).items()
            for part in _describe_confirmation(name, result)
        ),
    ]


def _describe_confirmation(name: str, result: dict[str, Any]) -> list[str | Table]:
    header = ["run", "predicted misfit", "misfit", "prediction error in sds"]
    verb = "agree" if result["agrees"] else "disagree"
    return [
        f"The confirmation runs of {name} {verb} with their predictions:",
        Table(header, (list(run.values()) for run in result["runs"][:_MAX_CONFIRMATION_ROWS])),
    ]


def campaign(wave: Wave, *lines: str, **more: Any) -> Reply:
    """The share of the space after each wave."""
    summaries = [earlier.summary() for earlier in wave.history]
    rows = [
        [one["wave"], one["runs"]["used"], one["status"], percent(one["nroy_fraction"])] for one in summaries
    ]
    table = Table(["wave", "runs so far", "result", "NROY"], rows)
    return Reply(
        summaries[-1] | {"waves": summaries} | more, table, *failures(summaries[-1]["runs"]["failed"]), *lines
    )
