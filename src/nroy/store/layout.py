"""Where things lie in a stored result."""

import hashlib
import json
import re

from nroy.fit.record import Record


def wave_group(number: int) -> str:
    return f"/wave_{number}"


def output_group(number: int, name: str, part: str) -> str:
    """The digest keeps apart names that differ only in what netCDF forbids."""
    readable = re.sub(r"[^A-Za-z0-9]", "_", name)[:40]
    return f"{wave_group(number)}/{part}_{readable}_{_digest(name)[:8]}"


def identity(record: Record) -> str:
    """What a wave that is stored alone remembers of the one before it."""
    return _digest(json.dumps(record.summary))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
