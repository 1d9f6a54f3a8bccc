"""The top of a stored result, which is quick to read."""

import json
from pathlib import Path
from typing import Any

lazy import netCDF4

from nroy.errors import InputError

FORMAT = 2


def read_header(path: Path) -> dict[str, Any]:
    """The keys are format, summary, provenance, waves (the numbers that it holds) and follows."""
    try:
        with netCDF4.Dataset(path) as file:
            attrs = vars(file)
    except OSError as error:
        raise InputError(f"{path} cannot be read as an nroy result: {error.strerror}.") from None
    if "nroy_format" not in attrs:
        raise InputError(f"{path} is not an nroy result: it has no format version.")
    if attrs["nroy_format"] not in range(1, FORMAT + 1):
        raise InputError(
            f"{path} has format {attrs['nroy_format']}, but this release reads formats up to {FORMAT}. "
            "Upgrade nroy."
        )
    return {"format": int(attrs["nroy_format"]), **json.loads(attrs["header"])}
