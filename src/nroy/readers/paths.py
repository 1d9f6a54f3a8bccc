"""Patterns like "out/{run}/ta_*.nc", and the files that they stand for."""

import os
import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from itertools import takewhile
from pathlib import Path

from nroy.errors import InputError
from nroy.labels.order import natural

RunFiles = dict[str | None, tuple[Path, ...]]
"""Each run's files by its id. Files that hold many runs are under None."""

# Beside a *, an id takes whole words and numbers: 12_a.nc is never run 1.
_BOUNDARY = r"(?!(?<=\d)\d)(?!(?<=[^\W\d_])[^\W\d_])"


def run_files(folder: Path, pattern: str) -> RunFiles:
    found: dict[str | None, list[Path]] = {}
    for run, path in _walk(folder, Path(pattern).parts, None):
        found.setdefault(run, []).append(path)
    return {run: tuple(sorted(found[run], key=natural)) for run in sorted(found, key=natural)}


def absence(path: Path) -> str:
    """That there is no such file, and what may have been meant."""
    if "~" in path.parts:
        return f"There is no file {path}. Write the home folder in full, in place of ~."
    others = {other.stem.lower(): other.name for other in path.parent.glob("*") if other != path}
    nearest = [others[stem] for stem in get_close_matches(path.stem.lower(), others, n=1, cutoff=0.7)]
    return f"There is no file {path}." + "".join(f" Did you mean {name!r}?" for name in nearest)


def _walk(path: Path, parts: Sequence[str], run: str | None) -> Iterator[tuple[str | None, Path]]:
    if not parts:
        if path.exists():
            yield run, path
        return
    part = parts[0] if run is None else parts[0].replace("{run}", run)
    if "*" not in part and "{run}" not in part:
        yield from _walk(path / part, parts[1:], run)
    elif path.is_dir():
        matches = _expression(part).fullmatch
        for name in os.listdir(path):  # noqa: PTH208
            # Hidden files are unfinished writes, or what macOS leaves on shared disks.
            if (match := matches(name)) and (part.startswith(".") or not name.startswith(".")):
                yield from _walk(path / name, parts[1:], match.groupdict().get("run", run))


def _expression(part: str) -> re.Pattern[str]:
    text = re.escape(re.sub(r"\*+", "*", part))
    run, star = re.escape("{run}"), re.escape("*")
    text = text.replace(star + run, star + _BOUNDARY + run).replace(run + star, run + _BOUNDARY + star)
    return re.compile(text.replace(run, "(?P<run>.+?)", 1).replace(run, "(?P=run)").replace(star, ".*"))


def guess_pattern(paths: Sequence[Path]) -> str:
    """One pattern for these files: {run} stands for the part in which their paths differ."""
    if len(paths) == 1:
        return paths[0].as_posix()
    words = [re.findall(r"\d+|[^\W\d_]+|.", path.as_posix()) for path in paths]
    if len({len(path) for path in words}) == 1:
        columns = list(zip(*words, strict=True))
        varying = [column for column in columns if len(set(column)) > 1]
        ids = max(varying, key=lambda column: len(set(column)) == len(paths), default=None)
        return "".join(
            "{run}" if column == ids else "*" if column in varying else column[0] for column in columns
        )
    start = _shared_start(words)
    end = _shared_start([path[len(start) :][::-1] for path in words])[::-1]
    if any("/" in path[len(start) : len(path) - len(end)] for path in words):
        raise InputError(f"{paths[0]} and the other runs share no pattern. Give one, as in out/{{run}}.nc.")
    return "".join([*start, "{run}", *end])


def _shared_start(paths: Sequence[list[str]]) -> list[str]:
    return [words[0] for words in takewhile(lambda words: len(set(words)) == 1, zip(*paths, strict=False))]
