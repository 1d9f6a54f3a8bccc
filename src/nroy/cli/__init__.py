"""The `nroy` command: a thin layer over Study."""

import atexit
import gc
from typing import Annotated
lazy from importlib.metadata import version

import typer

from nroy.cli import answers, pictures, questions, starting, waves

# Plain help, since drawing it with Rich would double the time that it takes.
app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"nroy {version('nroy')}")
        raise typer.Exit


@app.callback()
def nroy(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Find the parameter values of a simulator that observations have Not Ruled Out Yet.

    Try `nroy demo`. In a study of your own, `nroy status` says what to type next.
    """


for _commands in (starting, waves, questions, answers, pictures):
    _commands.register(app)


def main() -> None:
    # Collecting the libraries' objects at exit takes up to a quarter of a command's time.
    atexit.register(gc.freeze)
    app(prog_name="nroy")
