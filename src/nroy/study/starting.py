"""The first study.toml: short, commented, and filled in from the user's files where they are named."""

import json
import math
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from nroy.errors import InputError
from nroy.settings.parameters import Parameter
from nroy.settings.study import StudySettings
from nroy.study.folder import SETTINGS_FILE
from nroy.study.writing import write_text
lazy from nroy.readers import read_parameter_table
lazy from nroy.study import guessing

_HEAD = """\
# Paths are relative to this file. `nroy check` reads everything and lists any problems.
seed = 1
# constraints = ["b > 2 * a"]
"""
_PARAMETERS = """
[parameters]
# Replace these by your own. Also: integer = true, choices = ["old", "new"], default.
a = { min = 0, max = 1 }
b = { min = 0.1, max = 10, scale = "log" }
"""
_OUTPUT = """
# One table for each output, named after its variable in the runs.
# [outputs.temperature]
# observed = "observed.nc"    # or a number
# error = { sd = 0.5 }        # of the observation
# discrepancy = { sd = 1 }    # of the model, at its best
"""
_TAIL = """
# To let `nroy run` make the runs:
# [simulator]
# command = ["./model", "{parameters}", "{output}"]
"""


def write_settings(
    folder: Path, design: Path | None, runs: Path | None, observed: Path | None, table: Path | None
) -> Path:
    if folder.is_file():
        raise InputError(
            f"{folder} is a file, not a folder. Put a pattern in quotes, as in --runs 'out/*.nc'."
        )
    if (path := folder / SETTINGS_FILE).exists():
        raise InputError(f"{path} exists already, and is never overwritten. Edit it, or name another folder.")
    for file in (design, observed, table):
        if file and not file.exists():
            raise InputError(f"There is no file {file}.")
    text = "".join(_sections(folder, design, runs, observed, table))
    StudySettings.parse(text)
    write_text(text, path)
    return path


def _sections(
    folder: Path, design: Path | None, runs: Path | None, observed: Path | None, table: Path | None
) -> Iterator[str]:
    pattern = runs and guessing.runs_pattern(runs, others=[design, observed, table])
    if table:
        parameters = read_parameter_table(table)
    else:
        parameters = guessing.design_parameters(design, pattern, observed) if design else {}
    outputs = guessing.outputs(pattern, observed, parameters, design)
    yield _HEAD
    if table:
        yield f"parameters = {_path(table, folder)}\n"
    elif design:
        yield from _parameters(parameters)
    else:
        yield _PARAMETERS
    for output in outputs:
        yield from _output(output, _path(observed, folder) if observed else "")
    if not outputs:
        yield _OUTPUT
    yield "\n[waves.1]\n"
    yield f"design = {_path(design, folder)}\n" if design else '# design = "waves/1/design.csv"\n'
    yield f"runs = {_path(pattern, folder)}\n" if pattern else '# runs = "waves/{wave}/runs/{run}.nc"\n'
    yield _TAIL


def _parameters(parameters: Mapping[str, Parameter]) -> Iterator[str]:
    yield "\n[parameters]\n"
    yield "# These ranges span the design. Put in the ranges and scales that it was drawn from.\n"
    for name, parameter in parameters.items():
        if parameter.choices:
            yield f"{_key(name)} = {{ choices = [{', '.join(map(_string, parameter.choices))}] }}\n"
        else:
            low, high = parameter.limits
            ends = _rounded(low, high - low, math.floor), _rounded(high, high - low, math.ceil)
            scale = ', scale = "log"' * (parameter.scale == "log")
            # A design of round numbers looks the same, and `integer` would hide the values between.
            hint = "    # add integer = true if it must be whole" * parameter.integer
            yield f"{_key(name)} = {{ min = {ends[0]}, max = {ends[1]}{scale} }}{hint}\n"


def _rounded(end: float, width: float, outwards: Callable[[float], int]) -> str:
    """To two digits of the range's width, but never to 0, which the simulator may not be able to take."""
    if end and width:
        step = 10.0 ** (math.floor(math.log10(min(width, abs(end) * 10))) - 1)
        tidy = float(f"{outwards(end / step) * step:.15g}")
        end = min(tidy, end) if outwards is math.floor else max(tidy, end)
    return repr(end).removesuffix(".0")


def _output(output: guessing.Guess, file: str) -> Iterator[str]:
    def source(variable: str | None) -> str:
        return f"{{ file = {file}, variable = {_string(variable)} }}" if variable else file

    yield f"\n[outputs.{_key(output.name)}]\n"
    if output.variable != output.name:
        yield f"variable = {_string(output.variable)}\n"
    if not file:
        yield '# observed = "observed.nc"\n'
        return
    yield f"observed = {source(output.observed if output.observed != output.variable else None)}\n"
    yield "# The observation's error, as an sd:\n"
    yield f"error = {{ sd = {source(output.sd)} }}\n" if output.sd else "# error = { sd = 0.5 }\n"
    yield "# How far the model may be from reality at its best. State it if you can, as in { sd = 1 }:\n"
    yield 'discrepancy = { scale = "fit" }\n' if output.can_fit else "# discrepancy = { sd = 1 }\n"


def _path(path: Path, folder: Path) -> str:
    if path.is_absolute() and not path.is_relative_to(folder.absolute()):
        return _string(path.as_posix())
    # The folders are resolved, since ".." from inside a linked folder leads elsewhere.
    return _string(Path(os.path.relpath(path.parent.resolve() / path.name, folder.resolve())).as_posix())


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _string(name)


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
