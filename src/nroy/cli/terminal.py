"""Run one command: bars and warnings go to standard error, the reply to standard output."""

import json
import logging
import math
import re
import signal
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any
lazy import traceback

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text
lazy from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from nroy import progress
from nroy.cli.common import Reply, Table
from nroy.errors import InputError
from nroy.study.locks import Busy

BAD_INPUT, FAILURE, INTERRUPTED = 2, 1, 130
_LABELS = {logging.WARNING: ("warning: ", "yellow"), logging.ERROR: ("error: ", "bold red")}
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def perform(action: Callable[[], Reply], *, as_json: bool, debug: bool) -> int:
    """Carry out a command, print its reply or its error, and return the exit status."""
    errors = Console(stderr=True, soft_wrap=True)
    try:
        with _ending_tidily(), _logging_to(errors, debug), _bars_on(errors):
            reply = action()
    except (Exception, KeyboardInterrupt) as error:
        if debug:
            traceback.print_exc()
        message, status = _explain(error)
        errors.print(Text.assemble(_LABELS[logging.ERROR], _text(message)))
        if as_json:
            print(json.dumps({"error": message}))
        return status
    if as_json:
        print(json.dumps(_plain(reply.data)))
    else:
        _show(reply)
    return reply.exit_status


def _explain(error: BaseException) -> tuple[str, int]:
    if isinstance(error, InputError):
        return str(error), BAD_INPUT
    if isinstance(error, KeyboardInterrupt):
        return "interrupted. Finished work is kept.", INTERRUPTED
    if isinstance(error, OSError | Busy):
        return str(error), FAILURE
    return f"{type(error).__name__}: {error}\nAdd --debug to see where this happened.", FAILURE


def _text(value: object) -> Text:
    """Users' names and paths are never markup, and cannot steer the terminal."""
    return Text(_CONTROL_CHARACTERS.sub(lambda found: repr(found[0])[1:-1], str(value)))


def _plain(value: Any) -> Any:
    """Strict JSON, which has no NaN or infinity."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int) else str(value)


def _show(reply: Reply) -> None:
    console = Console()
    if not console.is_terminal:
        console.width = 10_000  # A log file has no edge to wrap at.
    for part in reply.parts:
        if isinstance(part, Table):
            console.print(_drawn(part))
        else:
            console.print(_text(part), soft_wrap=True)


def _drawn(table: Table) -> rich.table.Table:
    drawn = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column, title in enumerate(table.header):
        numeric = any(isinstance(row[column], Real) for row in table.rows)
        drawn.add_column(_text(title), justify="right" if numeric else "left", overflow="fold")
    for row in table.rows:
        drawn.add_row(*(_text(_rounded(value)) for value in row))
    return drawn


def _rounded(value: Any) -> object:
    if isinstance(value, bool) or not isinstance(value, Real):
        return "" if value is None else value
    if math.isnan(value):
        return ""
    if isinstance(value, Integral):
        return f"{value:,}"
    return f"{value:,.0f}" if 1e4 <= abs(float(value)) < 1e9 else f"{value:.4g}"


class _Printer(logging.Handler):
    def __init__(self, console: Console) -> None:
        super().__init__()
        self.console = console
        self.said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self.said:
            self.said.add(message)
            self.console.print(Text.assemble(_LABELS.get(record.levelno, ""), _text(message)))


@contextmanager
def _ending_tidily() -> Iterator[None]:
    """Treat `kill` like Ctrl-C, so that no simulator is left running."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


@contextmanager
def _logging_to(console: Console, debug: bool) -> Iterator[None]:
    logger, printer = logging.getLogger("nroy"), _Printer(console)
    level = logger.level
    logger.addHandler(printer)
    logger.setLevel(logging.DEBUG if debug else logging.INFO)
    try:
        with warnings.catch_warnings():
            if not debug:
                warnings.showwarning = lambda message, *_, **__: logger.warning("%s", message)
            yield
    finally:
        logger.removeHandler(printer)
        logger.setLevel(level)


@contextmanager
def _bars_on(console: Console) -> Iterator[None]:
    if not console.is_terminal:
        yield
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    bars = Progress(*columns, TimeElapsedColumn(), console=console, transient=True, redirect_stdout=False)

    @contextmanager
    def bar(description: str, total: int | None) -> Iterator[progress.Advance]:
        task = bars.add_task(_text(description).plain, total=total)
        bars.start()
        try:
            yield lambda parts: bars.advance(task, parts)
        finally:
            bars.remove_task(task)
            if not bars.tasks:
                bars.stop()

    with progress.listening(bar):
        yield
