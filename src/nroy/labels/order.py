"""The order in which people list run ids and file names."""

import re


def natural(name: object) -> list[tuple[int, str]]:
    """A key that sorts 2 before 10."""
    return [(len(part) if part.isdecimal() else 0, part) for part in re.split(r"(\d+)", str(name))]
