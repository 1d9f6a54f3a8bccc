"""The commands that show a wave: report and explore."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Annotated
lazy import asyncio
lazy from importlib.util import find_spec

import typer

from nroy.cli.common import HERE, Folder, Reply, WaveNumber, check_out, command, open_study
from nroy.errors import InputError
lazy from nroy.explore import Trials, serving

logger = logging.getLogger(__name__)


def register(app: typer.Typer) -> None:
    for function in (report, explore):
        command(app)(function)


def report(
    folder: Folder = HERE,
    out: Annotated[Path | None, typer.Option(help="The file to write. Default: results/report.html.")] = None,
    wave: WaveNumber = None,
    outputs: Annotated[
        list[str] | None,
        typer.Option("--output", metavar="NAME", help="Draw this output. Default: the 8 that rule out most."),
    ] = None,
) -> Reply:
    """Write one HTML file with the verdict and all the figures."""
    check_out(out, ".html")
    path = open_study(folder).report(wave, out, outputs=outputs)
    return Reply({"file": str(path)}, f"Wrote {path}")


def explore(
    folder: Folder = HERE,
    wave: WaveNumber = None,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="Default: any free one.")] = 0,
) -> Reply:
    """Try parameter values and tolerances, on a page that only this machine can reach."""
    if not find_spec("bokeh"):
        raise InputError(
            'The explorer needs Bokeh. In the folder of nroy itself, type: pip install ".[explore]"'
        )

    async def serve(trials: Trials) -> None:
        async with serving(trials, port) as address:
            logger.info("Open %s in a browser. Ctrl+C stops the explorer.", address)
            await asyncio.Event().wait()

    trials = Trials.of(open_study(folder), wave)
    with suppress(KeyboardInterrupt):
        asyncio.run(serve(trials))
    return Reply({})
