"""What a result says of the settings and files behind it."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from nroy.errors import InputError
from nroy.settings.base import Settings, Source
from nroy.settings.study import Stage
from nroy.study.folder import Folder
from nroy.study.stamps import Stamp

STACKED = ""
RunFiles = dict[str, dict[str, list[str]]]
"""For each path pattern, each run's files. Those that hold many runs are under STACKED."""


@dataclass(frozen=True)
class Record:
    settings: dict[str, Any]
    """By the key's place in study.toml."""
    declared: dict[str, Any]
    """The study's parameters and constraints at the time."""
    space: dict[str, Any]
    """Those that this wave speaks for."""
    designs: list[str]
    ids: list[str]
    run_files: RunFiles
    readings: dict[str, dict[str, Any]]
    """For each output, the settings that its stored runs depend on."""
    stamps: dict[str, Stamp]
    previous: str | None

    @property
    def fingerprint(self) -> str:
        """Of all that the result was made from."""
        digests = {name: stamp.digest for name, stamp in self.stamps.items()}
        return digest_of([self.settings, self.space, digests, self.previous])

    def provenance(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def of(cls, provenance: Any, path: Path) -> Self:
        try:
            stamps = {name: Stamp(*stamp) for name, stamp in provenance["stamps"].items()}
            return cls(**provenance | {"stamps": stamps})
        except TypeError, KeyError:
            raise InputError(f"{path} was not written by `nroy match`. Move it out of the way.") from None


def digest_of(plain: Any) -> str:
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:32]


def settings_of(stage: Stage) -> dict[str, Any]:
    flat = {"id": stage.id, "outputs": list(stage.tested), **dict(stage.rules)}
    for name, output in stage.outputs.items():
        flat |= {f"outputs.{name}.{key}": value for key, value in _plain(output).items()}
    return flat


def readings_of(stage: Stage) -> dict[str, dict[str, Any]]:
    return {
        name: _plain(
            {"runs": output.runs, "variable": output.variable, "id": stage.id} | output.preparation()
        )
        for name, output in stage.outputs.items()
    }


def declared_in(folder: Folder) -> dict[str, Any]:
    return {"parameters": _plain(folder.parameters), "constraints": list(folder.settings.constraints)}


def sources_in(value: Any) -> Iterator[str]:
    """The files that these settings name."""
    if isinstance(value, Source):
        yield value.file
    elif isinstance(value, Settings | dict | list | tuple):
        parts = value.given() if isinstance(value, Settings) else value
        for part in parts.values() if isinstance(parts, dict) else parts:
            yield from sources_in(part)


def _plain(value: Any) -> Any:
    def convert(part: Any) -> Any:
        return part.given() if isinstance(part, Settings) else part.tolist()

    return json.loads(json.dumps(value, default=convert))
