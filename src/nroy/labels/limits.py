"""Sizes past which input is refused before anything is allocated."""

from nroy.errors import InputError

MOST_CELLS = 200_000_000
MOST_RUNS = 1_000_000
MOST_VALUES = 20_000_000_000
MOST_TABLE_BYTES = 2_000_000_000
MOST_TABLE_CELLS = 200_000_000


class TooLarge(InputError):
    """Input is past a limit."""


def check_size(what: str, cells: int, runs: int = 1) -> None:
    for count, most, things in (
        (cells, MOST_CELLS, "cells in one field"),
        (runs, MOST_RUNS, "runs"),
        (cells * runs, MOST_VALUES, "values"),
    ):
        if count > most:
            raise TooLarge(
                f"{what}: {count:,} {things} are more than the limit of {most:,}. Select a part of them."
            )


def check_table(what: str, cells: int) -> None:
    if cells > MOST_TABLE_CELLS:
        raise TooLarge(f"{what} is over the limit of {MOST_TABLE_CELLS:,} cells for a table. Use netCDF.")
