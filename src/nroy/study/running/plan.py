"""From a wave's design and [simulator] to a job for each run."""

import os
import re
import shutil
import sys
from pathlib import Path
from typing import Any

lazy import pandas as pd

from nroy.errors import InputError, listing, suggestion
from nroy.settings.running import Simulator
from nroy.study.folder import Folder
from nroy.study.running import function, handover
from nroy.study.running.job import Job
lazy from nroy.space import Space

_SUFFIX = {"json": "json", "namelist": "nml"}
_STAND_IN = Simulator(function="given:function")


def plan(folder: Folder, wave: int, design: pd.DataFrame, called: bool = False) -> list[Job]:
    """`called` means that the caller has a Python function, which takes the place of [simulator]."""
    simulator = _simulator(folder, called)
    destinations = _destinations(folder, wave, simulator)
    template = _template(folder, simulator)
    variables = [str(output.variable) for output in folder.settings.stage(wave).outputs.values()]
    variable = variables[0] if variables else "output"
    input_name = Path(simulator.template or f"parameters.{_SUFFIX[simulator.parameters]}").name
    command = [] if called else _command(folder, simulator, input_name, variable)
    _check_handover(simulator, "\n".join([*command, template]), folder.space)
    return [
        Job(
            run=_folder_name(str(run)),
            folder=str(folder.work(wave) / str(run)),
            parameters=values,
            places={"study": str(folder.root), "run": str(run), "wave": str(wave)},
            input_name=input_name,
            input_text=template or _handed_over(simulator, values),
            is_template=bool(template),
            command=command,
            destinations=[str(folder.path(handover.fill(path, {"run": run}))) for path in destinations],
            output_name=simulator.output,
            variable=variable,
            time_limit=simulator.time_limit,
            retries=simulator.retries,
        )
        for run, values in design.to_dict("index").items()
    ]


def _simulator(folder: Folder, called: bool) -> Simulator:
    simulator = folder.settings.simulator
    if called and simulator and simulator.time_limit:
        raise InputError(
            "simulator.time_limit cannot stop a function in this process. Name it in study.toml."
        )
    if called:
        return _STAND_IN.replace(retries=simulator.retries if simulator else 0)
    if simulator is None:
        raise InputError(
            'study.toml has no [simulator]. Add one, such as command = ["./model", "{parameters}", '
            '"{output}"], or run the design yourself and then type `nroy match`.'
        )
    return simulator


def _destinations(folder: Folder, wave: int, simulator: Simulator) -> list[str]:
    paths = folder.settings.runs_of(wave)
    for path in paths:
        if "{run}" not in path:
            raise InputError(f"The simulator writes each run by itself, so runs = {path!r} needs a {{run}}.")
        if set(str(Path(path).parent)) & set("*?["):
            raise InputError(f"The simulator cannot write to {path!r}, whose folder has a wildcard.")
    if simulator.function and (len(paths) > 1 or not re.fullmatch(r"[^*?[]+\.nc", paths[0])):
        raise InputError(f"A function's outputs go into one .nc file for each run, not {listing(paths)}.")
    if simulator.output and (len(paths) > 1 or set(paths[0]) & set("*?[")):
        raise InputError("simulator.output names one file, but each run has several. Write them in {output}.")
    if simulator.command and wave > 1:
        _check_suffix(folder, wave, paths)
    return paths


def _check_suffix(folder: Folder, wave: int, paths: list[str]) -> None:
    """A command would go on writing its own format, under the default name that promises netCDF."""
    earlier, own = (folder.settings.stated_path("runs", number) or "" for number in (wave - 1, wave))
    uses_default = not own and folder.settings.path_of("runs", wave) in paths
    if "{run}" in earlier and uses_default and (suffix := Path(earlier).suffix) not in (".nc", ".nc4"):
        raise InputError(
            f"Wave {wave - 1}'s runs are {earlier}, but wave {wave}'s would be named as netCDF. Say "
            f'what the simulator writes, as in runs = "waves/{{wave}}/runs/{{run}}{suffix}" under '
            f"[waves.{wave}]. With {{wave}} in it, the path holds for the later waves too."
        )


def _template(folder: Folder, simulator: Simulator) -> str:
    if simulator.template is None:
        return ""
    path = folder.path(simulator.template)
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise InputError(f"simulator.template: {path} cannot be read as UTF-8 text: {error}") from None


def _command(folder: Folder, simulator: Simulator, input_name: str, variable: str) -> list[str]:
    if simulator.command is None:
        arguments = [str(simulator.function), "{study}", "{parameters}", "{output}", variable]
        return [sys.executable, "-P", "-m", function.__name__, *arguments]
    own = {input_name, simulator.output}
    program, *rest = simulator.command
    if "/" in program and "{" not in program:
        program = str(folder.path(program))
    # Behind a queue, the setup lines may be what puts a bare name on the path.
    if "{" not in program and ("/" in program or not folder.settings.cluster) and not shutil.which(program):
        raise InputError(
            f"simulator.command: {program} is not a program that can be run. Is it executable? "
            "One in the study's folder starts with ./"
        )
    return [program, *(part if part in own else _anchored(folder, part) for part in rest)]


def _anchored(folder: Folder, argument: str) -> str:
    """A run starts in its own folder, but the study's files are named from where study.toml is."""
    is_path = os.path.exists if "/" in argument else os.path.isfile
    return str(folder.path(argument)) if is_path(folder.path(argument)) else argument


def _check_handover(simulator: Simulator, text: str, space: Space) -> None:
    names, free = space.names, space.free
    if simulator.function:
        return
    if clashes := sorted(handover.places_in(text, handover.PLACES) & set(names)):
        raise InputError(
            f"{{{clashes[0]}}} means both a parameter and something of nroy's. Rename the parameter."
        )
    known = [*handover.PLACES, *names]
    for argument in simulator.command or ():
        if (place := re.fullmatch(r"(?:-[\w-]+=)?\{(\w+)\}", argument)) and place[1] not in known:
            raise InputError(f"simulator.command: {{{place[1]}}} is unknown. {suggestion(place[1], known)}")
    used = handover.places_in(text, known)
    if "output" not in used and not simulator.output:
        raise InputError(
            'simulator: put "{output}" in the command, or name the file that it writes in output.'
        )
    # Otherwise the runs would ignore a parameter, and the emulators would learn that it does nothing.
    by_name = simulator.template or (used & set(names) and "parameters" not in used)
    if by_name and (unused := [name for name in free if name not in used]):
        raise InputError(f"simulator: neither the command nor the template has {{{unused[0]}}}.")
    if simulator.parameters == "namelist":
        for name in names:
            if not handover.FORTRAN_NAME.fullmatch(name):
                raise InputError(f"simulator: {name!r} cannot be a name in a namelist. Use a template.")


def _handed_over(simulator: Simulator, values: dict[str, Any]) -> str:
    if simulator.parameters == "namelist":
        return handover.as_namelist(values, simulator.group)
    return handover.as_json(values)


def _folder_name(run: str) -> str:
    if not re.fullmatch(r"\w[\w .+-]{0,100}", run):
        raise InputError(f"The run id {run!r} cannot name a folder. Use letters, digits, dots and dashes.")
    return run
