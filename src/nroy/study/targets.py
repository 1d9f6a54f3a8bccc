"""From the outputs of study.toml to targets, with each file replaced by its array."""

from typing import Any

from nroy.errors import InputError
from nroy.readers import read_array, read_matrix
from nroy.settings.base import Settings, Source
from nroy.settings.study import Stage
from nroy.settings.target import Target
from nroy.study.folder import Folder


def read_target(folder: Folder, stage: Stage, name: str) -> Target:
    output = stage.outputs[name]

    def resolved(value: Any, keys: tuple[str, ...]) -> Any:
        if isinstance(value, Source):
            try:
                return _read(folder, stage, name, value, keys[-1])
            except InputError as error:
                raise InputError(f"outputs.{name}.{'.'.join(keys)}: {error}") from None
        if isinstance(value, Settings):
            return type(value)(**{key: resolved(part, (*keys, key)) for key, part in value.given().items()})
        return [resolved(part, keys) for part in value] if isinstance(value, list) else value

    options = {key: value for key, value in output.given().items() if key in Target.model_fields}
    return Target(**{key: resolved(value, (key,)) for key, value in options.items()})


def variables_of(stage: Stage) -> list[str]:
    return [str(output.variable) for output in stage.outputs.values()]


def _read(folder: Folder, stage: Stage, name: str, source: Source, key: str) -> Any:
    path = folder.path(source.file)
    if key == "matrix":
        return read_matrix(path, source.variable)
    names, select = (str(stage.outputs[name].variable), name), stage.outputs[name].select
    return read_array(
        path,
        source.variable,
        names=names,
        observed=key == "observed",
        outputs=variables_of(stage),
        select=select,
    )
