"""Targets as JSON, with their arrays in groups beside it."""

from collections.abc import Mapping
from typing import Any

import xarray as xr

from nroy.labels.fields import floats, labelled, numbers
from nroy.labels.grid import Grid
from nroy.labels.groups import from_group, to_group
from nroy.settings.base import Settings
from nroy.settings.target import Target


class Packer:
    """Collects the arrays of several targets. One that several waves share is stored once."""

    def __init__(self) -> None:
        self.groups: dict[str, xr.Dataset] = {}
        self._seen: dict[int, tuple[Any, str]] = {}

    def target(self, target: Target) -> dict[str, Any]:
        return {
            key: self._plain(value) for key, value in target.given().items() if key in Target.model_fields
        }

    def _plain(self, value: Any) -> Any:
        if isinstance(value, Settings):
            value = value.given()
        if isinstance(value, Mapping):
            return {key: self._plain(entry) for key, entry in value.items()}
        if isinstance(value, list | tuple):
            return [self._plain(entry) for entry in value]
        if not hasattr(value, "shape"):
            return value
        if not hasattr(value, "attrs") and not value.shape:
            return value.item()
        if id(value) not in self._seen:
            self._seen[id(value)] = value, f"/arrays/array_{len(self._seen)}"
            self.groups[self._seen[id(value)][1]] = _group(value)
        return {"$array": self._seen[id(value)][1]}


def _group(value: Any) -> xr.Dataset:
    if (field := labelled(value, "a setting")) is not None:
        return to_group(Grid.of(field), numbers(field, "a setting"))
    bare = floats(value, "a setting")
    return xr.Dataset({"bare": ([f"axis_{axis}" for axis in range(bare.ndim)], bare)})


def unpack_target(plain: dict[str, Any], tree: xr.DataTree) -> Target:
    def restored(value: Any) -> Any:
        if isinstance(value, list):
            return [restored(entry) for entry in value]
        if not isinstance(value, dict):
            return value
        if "$array" not in value:
            return {key: restored(entry) for key, entry in value.items()}
        group: Any = tree[value["$array"]]
        return group["bare"].values if "bare" in group else from_group(group)

    return Target(**restored(plain))
