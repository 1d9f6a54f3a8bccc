"""How the simulator is started, and on which machines."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, field_validator, model_validator

from nroy.errors import InputError
from nroy.settings.base import Settings


def _like(pattern: str, example: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise InputError(f'expected something like "{example}", not {text!r:.60}.')
        return text

    return AfterValidator(check)


def _seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if not (found := re.fullmatch(r"(\d{1,6}):([0-5]\d):([0-5]\d)", value)):
        raise InputError(f'expected a number of seconds or "HH:MM:SS", not {value!r:.60}.')
    return 3600 * int(found[1]) + 60 * int(found[2]) + int(found[3])


def _lines(value: Any) -> Any:
    return (value,) if isinstance(value, str) else value


class Simulator(Settings):
    """A command or a Python function, started once for each row of a design."""

    command: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    function: Annotated[str, _like(r"[\w.]+:\w+", "model:simulate")] | None = None
    parameters: Literal["json", "namelist"] = "json"
    group: Annotated[str, _like(r"[A-Za-z]\w*", "physics")] = "parameters"
    template: str | None = None
    output: Annotated[str, _like(r"\w[\w .+/-]*", "history.nc")] | None = None
    time_limit: Annotated[float, BeforeValidator(_seconds), Field(gt=0)] | None = None
    retries: Annotated[int, Field(ge=0, le=100)] = 0

    @field_validator("command", mode="before")
    @classmethod
    def _read_command(cls, command: Any) -> Any:
        if isinstance(command, str):
            raise InputError('no shell reads this, so list the arguments: ["./model", "{parameters}", ...].')
        if isinstance(command, list):
            return [str(part) if type(part) in (int, float) else part for part in command]
        return command

    @model_validator(mode="after")
    def _check(self) -> Self:
        given = self.model_fields_set
        if (self.command is None) == (self.function is None):
            raise InputError("give either command or function.")
        if self.function and (others := sorted(given & {"parameters", "group", "template", "output"})):
            raise InputError(
                f"a function takes a dict and returns its output, so {others[0]} does not apply."
            )
        if self.template and "parameters" in given:
            raise InputError("give parameters or template, not both.")
        if "group" in given and self.parameters != "namelist":
            raise InputError('group applies to parameters = "namelist" only.')
        return self


class Cluster(Settings):
    """What each run asks of the batch queue. All but `setup` go into directives, so they are single words."""

    kind: Literal["slurm", "pbs"] | None = None
    account: Annotated[str, _like(r"[\w.@+-]+", "climate-01")] | None = None
    queue: Annotated[str, _like(r"[\w.@,+-]+", "standard")] | None = None
    walltime: Annotated[str, _like(r"(\d+-)?\d+:[0-5]\d:[0-5]\d", "02:00:00")] | None = None
    cores: PositiveInt = 1
    memory: Annotated[str, _like(r"(?i)[1-9]\d* ?[MGT](i?B)?", "8GB")] | None = None
    setup: Annotated[tuple[str, ...], BeforeValidator(_lines)] = ()
    interface: Annotated[str, _like(r"[\w.-]+", "ib0")] | None = None
