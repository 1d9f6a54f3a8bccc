"""The templates, filled in."""

from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from nroy.files import atomic
from nroy.parallel import serial_blas
from nroy.report import tables, verdict
lazy from nroy.report.sections import sections

if TYPE_CHECKING:
    from nroy.wave import Wave


@serial_blas()
def write_report(
    wave: Wave,
    path: str | PathLike[str],
    *,
    outputs: Iterable[str] | None = None,
    answers: Mapping[str, Any] | None = None,
    title: str = "",
) -> None:
    """Write one HTML file that needs no other.

    `outputs` get figures of their own: by default, the 8 that rule out most. `answers` may hold this wave's
    "posterior", "forecast" and "sensitivity".
    """
    ruled_out = verdict.ruled_out(wave)
    page = _template("report.html").render(
        title=title,
        wave=wave.number,
        runs=f"{wave.summary()['runs']['used']:,}",
        headline=verdict.headline(wave),
        findings=verdict.findings(wave, ruled_out),
        sections=sections(wave, ruled_out, outputs, answers or {}),
        version=version("nroy"),
    )
    with atomic(Path(path)) as partial:
        partial.write_text(page, encoding="utf-8")


def summary_html(wave: Wave) -> str:
    """Only what the wave has worked out already, so that showing it is instant."""
    shown = [tables.waves(wave), tables.outputs(wave)]
    return _template("summary.html").render(
        headline=verdict.headline(wave), tables=shown, warnings=wave.warnings
    )


@cache
def _template(name: str) -> jinja2.Template:
    loader = jinja2.PackageLoader("nroy.report")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    return environment.get_template(name)
