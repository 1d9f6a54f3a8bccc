"""How parameter values reach the simulator: in a file, or in the places that a text marks with {name}."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

PLACES = ("parameters", "output", "study", "run", "wave")
FORTRAN_NAME = re.compile(r"[A-Za-z][\w%]*(\([\d,]+\))?", re.ASCII)


def fill(text: str, values: Mapping[str, Any]) -> str:
    """Other braces stay as they are, and a value is never searched for places in its turn."""
    return _places(values).sub(lambda found: _written(values[found[1]]), text)


def places_in(text: str, names: Iterable[str]) -> set[str]:
    return set(_places(names).findall(text))


def as_json(parameters: Mapping[str, Any]) -> str:
    return json.dumps(parameters, indent=2) + "\n"


def as_namelist(parameters: Mapping[str, Any], group: str) -> str:
    lines = [f"  {name} = {_fortran(value)}\n" for name, value in parameters.items()]
    return f"&{group}\n{''.join(lines)}/\n"


def _places(names: Iterable[str]) -> re.Pattern[str]:
    return re.compile(r"\{(" + "|".join(map(re.escape, names)) + r")\}")


def _written(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _fortran(value: Any) -> str:
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return f".{_written(value)}." if isinstance(value, bool) else repr(value)
