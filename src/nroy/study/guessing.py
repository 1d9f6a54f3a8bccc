"""What a design, some runs and an observation suggest that their study should say."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nroy import readers
from nroy.errors import InputError
from nroy.labels.axes import kind_by_description
from nroy.readers.arrays import is_table
from nroy.readers.table import Table
from nroy.settings.parameters import Parameter

_SD = r"(sd|std|stdev|sigma|err|error|uncertainty)"
_VALUE = r"(values?|observed|observation|obs)"
_DAKOTA_HEADER = ["eval_id", "interface"]
_DAKOTA_RESPONSE = r"(response_fn|obj_fn|least_sq_term|nln_(in)?eq_con)(_\d+)?"
_MOST_OUTPUTS = 12
"""More columns than this are taken for the cells of one field."""


@dataclass(frozen=True)
class Guess:
    """One output, and the variables that hold it."""

    name: str
    variable: str
    observed: str | None = None
    sd: str | None = None
    can_fit: bool = False
    """Whether it has more cells than the parameters can fit, which leaves a residual."""


_ALL = Guess("output", "*")


def design_parameters(design: Path, pattern: Path | None, observed: Path | None) -> dict[str, Parameter]:
    """A design's table may hold outputs too, and notes that are the same in every row."""
    columns = readers.describe_design(design)
    numeric = [name for name, one in columns.items() if not one.choices]
    known = {name.casefold() for name in _observed_names(observed)} if observed else set()
    results = [name for name in numeric if name.casefold() in known or re.fullmatch(_DAKOTA_RESPONSE, name)]
    if Table.read(design).names[:2] == _DAKOTA_HEADER or (pattern and pattern.resolve() == design.resolve()):
        if not results:
            raise InputError(
                f"{design} holds inputs and outputs. To tell them apart, add --parameters, or an --observed "
                "that names the first output."
            )
        # Outputs follow the inputs, so those after a known one are outputs too.
        results = numeric[first:] if (first := numeric.index(results[0])) else results
    elif pattern:
        results = []
    return {
        name: one for name, one in columns.items() if name not in results and not (one.choices and one.fixed)
    }


def _observed_names(path: Path) -> list[str]:
    """Its variables and, in a table, the labels of its rows."""
    return [*_observed_columns(path), *(Table.read(path).text(0) if is_table(path) else ())]


def runs_pattern(given: Path, others: Collection[Path | None]) -> Path:
    """The runs' path as study.toml needs it, from one file, a folder, or a path with {run} or *."""
    is_folder = given.is_dir() and not _is_store(given)
    if is_folder:
        files = _files_in(given) or [
            file for inner in given.iterdir() if inner.is_dir() for file in _files_in(inner)
        ]
    else:
        files = [path for paths in readers.run_files(Path(), str(given)).values() for path in paths]
    if is_folder or "*" in str(given):
        excluded = {other.resolve() for other in others if other}
        files = [file for file in files if file.resolve() not in excluded]
    if not files:
        raise InputError(f"There are no runs at {given}.")
    if "{run}" in str(given) or files == [given]:
        return given
    # Logs and the like often lie beside the runs.
    suffixes = Counter(file.suffix for file in files)
    suffix = max(
        suffixes, key=lambda suffix: (suffix in (".nc", ".zarr"), suffix != ".log", suffixes[suffix])
    )
    return Path(readers.guess_pattern([file for file in files if file.suffix == suffix]))


def _is_store(path: Path) -> bool:
    return any((path / name).exists() for name in ("zarr.json", ".zgroup"))


def _files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.is_file() or _is_store(path))


def outputs(
    pattern: Path | None, observed: Path | None, inputs: Collection[str], design: Path | None
) -> list[Guess]:
    simulated = [name for name in _simulated(pattern) if name not in inputs] if pattern else []
    if observed is None:
        return [Guess(name, name) for name in simulated] if len(simulated) <= _MOST_OUTPUTS else [_ALL]
    columns = _observed_columns(observed)
    values = [name for name in columns if not any(_sd_of(other, [name]) for other in ("", *columns))]
    guesses = _by_name(simulated if pattern else values, values) or _by_row(simulated, values, observed)
    lone_sd = _sd_of("", columns) if len(values) < 2 or len(guesses) == 1 else None
    return [
        replace(
            guess,
            sd=_sd_of(guess.observed or "", columns) or lone_sd,
            can_fit=_observed_cells(observed, guess) > len(inputs) + 1,
        )
        for guess in guesses
    ]


def _simulated(pattern: Path) -> list[str]:
    """The variables of the first run that can be read."""
    faults = []
    for paths in readers.run_files(Path(), str(pattern)).values():
        try:
            return list(dict.fromkeys(name for path in paths for name in readers.describe(path)))
        except InputError as error:
            faults.append(error)
    raise faults[0]


def _observed_columns(path: Path) -> list[str]:
    """The variables, without the columns of a table that say which cell a row is."""
    names = list(readers.describe(path))
    if not is_table(path) or len((table := Table.read(path)).cells) == 1 or len(table.names) == 1:
        return names
    return [name for name in names if name != table.names[0] and not kind_by_description(name, {})]


def _sd_of(variable: str, names: Sequence[str]) -> str | None:
    own = re.escape(variable)
    form = f"{own}[ _.-]{_SD}|{_SD}[ _.-]{own}" if variable else _SD
    return next((name for name in names if re.fullmatch(form, name, re.IGNORECASE)), None)


def _by_name(simulated: Sequence[str], values: Sequence[str]) -> list[Guess]:
    observed = {name.casefold(): name for name in values}
    shared = [name for name in simulated if name.casefold() in observed]
    if len(shared) > _MOST_OUTPUTS:
        return [_ALL]
    return [Guess(name, name, observed[name.casefold()]) for name in shared]


def _by_row(simulated: Sequence[str], values: Sequence[str], observed: Path) -> list[Guess]:
    """The observation's rows may name the runs' columns. If not, `nroy check` lists what there is."""
    value = next(
        (name for name in values if re.fullmatch(_VALUE, name, re.IGNORECASE)), next(iter(values), None)
    )
    labels = set(Table.read(observed).text(0)) if is_table(observed) else set()
    named = [name for name in simulated if name in labels]
    if len(named) > _MOST_OUTPUTS:
        return [replace(_ALL, observed=value)]
    only = simulated[0] if len(simulated) == 1 else value or "output"
    return [Guess(name, name, value) for name in named or [only]]


def _observed_cells(path: Path, guess: Guess) -> int:
    field = readers.read_array(path, guess.observed, names=(guess.variable, guess.name), observed=True)
    return int(np.isfinite(field).sum())
