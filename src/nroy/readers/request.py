"""What is looked for in a file."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from nroy.errors import InputError, suggestion
from nroy.labels.ids import folded
from nroy.readers.shelf import Shelf

GENERIC = ("value", "values", "observed", "observation", "obs", "__xarray_dataarray_variable__")


class NoVariable(InputError):
    """A file lacks the variable, as that of a run may that stopped early."""


@dataclass(frozen=True)
class Request:
    variables: tuple[str, ...]
    """Names or patterns, of which the first that the file has is read. With none, its only variable is."""
    rows: tuple[str, ...] = ()
    """Names that pick one row of a table, when its rows are different outputs."""
    generic: bool = False
    """Whether a variable called "value" or the like will do instead."""
    outputs: tuple[str, ...] = ()
    """Columns that hold outputs, and so never label the cells."""
    parameters: tuple[str, ...] = ()
    id: str | None = None
    extents: bool = True
    shelf: Shelf = field(default_factory=lambda: Shelf(room=0))

    def choose(self, names: Sequence[str], path: Path) -> list[str]:
        """The one name, or those that a pattern matches, among the file's."""
        if found := self.matches(names):
            return found
        if not self.variables and len(names) == 1:
            return list(names)
        if not names:
            raise NoVariable(f"{path} holds no numbers.")
        if not self.variables:
            raise NoVariable(
                f"{path} has several variables. Say which, with variable = '...'. {suggestion('', names)}"
            )
        raise NoVariable(
            f"{path} has no variable {self.variables[0]!r}. {suggestion(self.variables[0], names)}"
        )

    def matches(self, names: Sequence[str]) -> list[str]:
        for variable in (*self.variables, *(GENERIC if self.generic else ())):
            if found := matching(variable, names, never=self.parameters):
                return found
        return []

    def is_pattern(self, found: Sequence[str]) -> bool:
        """Whether these names came from a pattern, and so are cells however few they are."""
        asked = {folded(variable) for variable in (*self.variables, *GENERIC)}
        return len(found) > 1 or (bool(self.variables) and folded(found[0]) not in asked)


def matching(variable: str, names: Sequence[str], never: Collection[str] = ()) -> list[str]:
    """An exact name comes first, then one in another letter case, then a pattern like "flow_*"."""
    if variable in names:
        return [name for name in names if name == variable]
    if len(found := [name for name in names if folded(name) == folded(variable)]) == 1:
        return found
    if not re.search(r"[*?\[]", variable):
        return []
    excluded = {folded(name) for name in never}
    names = [name for name in names if folded(name) not in excluded]
    return [name for name in names if fnmatchcase(name, variable)] or [
        name for name in names if fnmatchcase(folded(name), folded(variable))
    ]
