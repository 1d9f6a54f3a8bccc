"""The lines of study.toml that would make a tolerance tried in the explorer the study's own."""

from collections.abc import Mapping
from typing import Any

import tomlkit


def changed_lines(settings: Mapping[str, Any], wave: int, multiples: Mapping[str, float]) -> str:
    """`settings` is study.toml as it was read. Each line goes in the table where it is stated now."""
    document = tomlkit.document()
    for name, multiple in multiples.items():
        if multiple == 1:
            continue
        stated = _stated(settings, wave, name)
        key = next(key for key in ("discrepancy", "error", "observed") if key in stated)
        path, value = stated[key]
        if key == "observed":
            value = [product | {"error": _times(product["error"], multiple)} for product in value]
        else:
            value = _times(value, multiple)
        table: Any = document
        for part in path:
            table = table.setdefault(part, tomlkit.table())
        table[key] = _inline(value)
    return tomlkit.dumps(document).strip()


def _stated(settings: Mapping[str, Any], wave: int, name: str) -> dict[str, tuple[tuple[str, ...], Any]]:
    """An output's options in this wave, each with the path of the table that sets it."""
    tables = [(("outputs", name), settings["outputs"][name])]
    for number, options in sorted(settings.get("waves", {}).items(), key=lambda entry: int(entry[0])):
        if int(number) <= wave and name in options.get("overrides", {}):
            tables.append((("waves", number, "overrides", name), options["overrides"][name]))  # type: ignore[arg-type]
    return {key: (path, value) for path, table in tables for key, value in table.items()}


def _times(covariance: dict[str, Any], multiple: float) -> dict[str, Any]:
    key = "sd" if isinstance(covariance.get("sd"), int | float) else "times"
    return covariance | {key: float(f"{covariance.get(key, 1) * multiple:.12g}")}


def _inline(value: Any) -> Any:
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(part) for key, part in value.items()})
    return table
