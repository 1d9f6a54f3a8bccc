"""Text that a spreadsheet will not take for a formula, and the way back."""

import re

# A sign before a plain word or number, as in -O2 or -1e-5, makes a spreadsheet do nothing.
# A row that starts with "# " would be read back as a comment.
_ACTIVE = re.compile(r"'*(?:[=@\t\r]|#\s|[+-](?![\w.]*([eE][+-]\d+)?$))")


def inert(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _ACTIVE.match(value) else value


def restored(text: str) -> str:
    return text[1:] if text.startswith("'") and _ACTIVE.match(text) else text
