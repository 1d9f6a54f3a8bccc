"""study.toml: the parameters, the outputs, and what changes from wave to wave."""

import re
import tomllib
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from nroy.errors import InputError, suggestion
from nroy.settings.base import Problem, Settings, SettingsError
from nroy.settings.parameters import Parameter
from nroy.settings.running import Cluster, Simulator
from nroy.settings.target import Rules, Target

LARGEST_FILE = 4_000_000
_TOML_FORMS = '\nWrite numbers like 0.01 or 1e-2, and text in straight quotes, like "log" or "data/obs.nc".'
LAST_WAVE = 1000
# Waves pool their runs, so all must reduce them alike.
_SAME_IN_ALL_WAVES = ("select", "mean_over", "climatology", "valid")


def _path_pattern(text: str) -> str:
    if not Path(text).name or "\0" in text:
        raise InputError(f"expected the path of a file, not {text!r:.60}.")
    for name in re.findall(r"\{([^{}]*)\}", text):
        if name not in ("run", "wave"):
            raise InputError(f"{{{name}}} means nothing in a path. Use {{run}} or {{wave}}.")
    return text


PathPattern = Annotated[str, AfterValidator(_path_pattern)]


class Output(Target):
    """A target, and where its runs are."""

    runs: PathPattern | None = None

    def overridden(self, changes: dict[str, Any]) -> Output:
        if fixed := [key for key in _SAME_IN_ALL_WAVES if key in changes]:
            raise InputError(f"{fixed[0]} must be the same in all waves. Set it under [outputs].")
        replaced = {"probability", "cutoff"} if changes.keys() & {"probability", "cutoff"} else set()
        return Output(**{key: value for key, value in self.given().items() if key not in replaced} | changes)


class WaveSettings(Settings):
    """Where a wave's files are. The other keys hold from this wave on."""

    design: PathPattern = "waves/{wave}/design.csv"
    runs: PathPattern = "waves/{wave}/runs/{run}.nc"
    id: str | None = None
    outputs: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    cutoff: PositiveFloat | None = None
    allowed_failures: NonNegativeInt | None = None
    overrides: dict[str, dict[str, Any]] = {}  # noqa: RUF012

    @field_validator("design")
    @classmethod
    def _one_file(cls, design: str) -> str:
        if "{run}" in design:
            raise InputError("a design is one table for all the runs, so {run} does not apply.")
        return design


class Stage(Settings):
    """All that holds in one wave. Every output is read, and those in `tested` are matched."""

    id: str | None
    outputs: dict[str, Output]
    tested: tuple[str, ...]
    rules: Rules


class StudySettings(Rules):
    parameters: dict[str, Parameter] | str
    constraints: tuple[str, ...] = ()
    outputs: dict[str, Output] = {}  # noqa: RUF012
    waves: dict[int, WaveSettings] = {}  # noqa: RUF012
    simulator: Simulator | None = None
    cluster: Cluster | None = None

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            if path.stat().st_size > LARGEST_FILE:
                raise InputError(f"it is over the limit of {LARGEST_FILE:,} bytes.")
            return cls.parse(path.read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from None
        except InputError as error:
            raise InputError("\n".join(f"{path}: {line}" for line in str(error).splitlines())) from None

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            return cls(**tomllib.loads(text))
        except InputError:
            raise
        except RecursionError:
            raise InputError("its brackets are nested too deeply.") from None
        except OverflowError:
            raise InputError("it holds a whole number that is too large to compute with.") from None
        except ValueError as error:
            at = re.search(r"at line (\d+)", str(error))
            # As a repr, the line shows what an editor hides, such as a no-break space.
            line = ": " + repr(text.split("\n")[int(at[1]) - 1][:120]) if at else "."
            raise InputError(f"this is not valid TOML. {error}{line}{_TOML_FORMS * bool(at)}") from None

    @cached_property
    def stage(self) -> Callable[[int], Stage]:
        """What holds in a wave, by its number."""
        return cache(self._stage)

    def _stage(self, number: int) -> Stage:
        own = self.waves.get(number, WaveSettings())
        outputs, tested = self.outputs, tuple(self.outputs)
        rules = {key: getattr(self, key) for key in Rules.model_fields}
        for earlier in sorted(earlier for earlier in self.waves if earlier <= number):
            wave = self.waves[earlier]
            outputs, tested = self._outputs_from[earlier], wave.outputs or tested
            rules |= {key: value for key, value in wave.given().items() if key in rules}
        runs = self.path_of("runs", number)
        located = {
            name: output.replace(
                variable=output.variable or name,
                runs=(output.runs or runs).replace("{wave}", str(number)),
            )
            for name, output in outputs.items()
        }
        return Stage(id=own.id, outputs=located, tested=tested, rules=Rules(**rules))

    def runs_of(self, number: int) -> list[str]:
        """The distinct paths of a wave's runs."""
        paths = [str(output.runs) for output in self.stage(number).outputs.values()]
        return list(dict.fromkeys(paths)) or [self.path_of("runs", number)]

    def design_of(self, number: int) -> str:
        return self.path_of("design", number)

    def stated_path(self, key: Literal["design", "runs"], number: int) -> str | None:
        """The wave's own or, failing that, the latest before it that has a {wave}."""
        for earlier in sorted(self.waves, reverse=True):
            path = getattr(wave := self.waves[earlier], key)
            if key in wave.model_fields_set and (
                earlier == number or (earlier < number and "{wave}" in path)
            ):
                return path
        return None

    def path_of(self, key: Literal["design", "runs"], number: int) -> str:
        return (self.stated_path(key, number) or getattr(WaveSettings(), key)).replace("{wave}", str(number))

    @cached_property
    def _outputs_from(self) -> dict[int, dict[str, Output]]:
        """The outputs with the overrides of each listed wave, and of those before it."""
        outputs, by_wave = dict(self.outputs), {}
        for number in sorted(self.waves):
            for name, changes in self.waves[number].overrides.items():
                keys = ("waves", number, "overrides", name)
                try:
                    outputs[name] = outputs[name].overridden(changes)
                except InputError as error:
                    problems = getattr(error, "problems", [((), str(error))])
                    raise SettingsError([((*keys, *inner), text) for inner, text in problems]) from None
            by_wave[number] = dict(outputs)
        return by_wave

    @field_validator("parameters", mode="plain")
    @classmethod
    def _read_parameters(cls, given: Any) -> dict[str, Parameter] | str:
        if isinstance(given, str):
            return _path_pattern(given)
        if not isinstance(given, dict) or not given:
            raise InputError("list them, as in a = { min = 0, max = 1 }, or name a file that does.")
        parameters, problems = {}, []
        for name, options in given.items():
            try:
                parameters[name] = Parameter.of(options)
            except InputError as error:
                inner = getattr(error, "problems", [((), str(error))])
                problems += [((name, *keys), text) for keys, text in inner]
        if problems:
            raise SettingsError(problems)
        return parameters

    @field_validator("waves", mode="wrap")
    @classmethod
    def _read_waves(cls, waves: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        for key in waves if isinstance(waves, dict) else ():
            if not re.fullmatch(r"[1-9]\d{0,3}", str(key), re.ASCII) or int(key) > LAST_WAVE:
                raise InputError(
                    f"waves are numbered from 1 to {LAST_WAVE}, as in [waves.1], not {key!r:.60}."
                )
        return handler(waves)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if problems := list(self._unknown_outputs()) or list(self._conflicts()):
            raise SettingsError(problems)
        return self

    def _unknown_outputs(self) -> Iterator[Problem]:
        if any(not name.strip() for name in self.outputs):
            yield ("outputs",), "an output needs a name."
        for number, wave in self.waves.items():
            for key, names in (("outputs", wave.outputs or ()), ("overrides", wave.overrides)):
                for name in names:
                    if name not in self.outputs:
                        hint = suggestion(name, self.outputs)
                        yield ("waves", number, key), f"there is no [outputs.{name}]. {hint}"

    def _conflicts(self) -> Iterator[Problem]:
        if self.cluster and not self.simulator:
            yield ("cluster",), "there is nothing to run on it without a [simulator]."
        designs: dict[str, int] = {}
        for number in sorted({1, *self.waves}):
            where = ("waves", number) if number in self.waves else ()
            if (other := designs.setdefault(self.design_of(number), number)) != number:
                yield (*where, "design"), f"wave {other} has the same design. List only its new runs."
            yield from (((*where, *keys), text) for keys, text in self._conflicts_in(number))

    def _conflicts_in(self, number: int) -> Iterator[Problem]:
        stage, own = self.stage(number), self.waves.get(number, WaveSettings())
        path, usual = (one.runs.replace("{wave}", str(number)) for one in (own, WaveSettings()))
        if path not in (usual, *self.runs_of(number)):
            yield ("runs",), "every output has its own runs, so this path would never be read."
        if len(set(stage.tested)) < len(stage.tested):
            yield ("outputs",), "an output is listed twice."
        observed = {name: output for name, output in stage.outputs.items() if output.observed is not None}
        fields = [name for name in stage.tested if name in observed and observed[name].kind == "field"]
        if 0 < len(fields) == len(observed) <= stage.rules.allowed_failures:
            yield (), f"allowed_failures must be below the number of tests, which is {len(fields)}."
