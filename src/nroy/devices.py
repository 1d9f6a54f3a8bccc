"""Where the emulators are evaluated: one array library, and the size of block that suits it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from nroy.arrays import DeviceArray
from nroy.errors import InputError, suggestion


@dataclass(frozen=True)
class Device:
    xp: Any
    to_host: Callable[[DeviceArray], Any]
    generator: Callable[[int], Any]
    """From a seed to something with NumPy's `random(shape)`."""
    block: int
    """Points that are screened together."""
    tile: int
    """Bytes of correlations that are held at once."""
    threaded: bool = False


# Once glibc has freed a block this large, it reuses smaller ones instead of mapping each afresh (see
# M_MMAP_THRESHOLD in mallopt(3)). Page faults would otherwise double the time of a first prediction.
np.empty(31 * 2**20, np.uint8)

CPU = Device(np, np.asarray, np.random.default_rng, block=65_536, tile=600_000, threaded=True)


def find(device: str | Device) -> Device:
    if isinstance(device, Device):
        return device
    if device == "cpu":
        return CPU
    if device != "cuda":
        raise InputError(f"There is no device {device!r}. {suggestion(str(device), ['cpu', 'cuda'])}")
    try:
        import cupy
        from array_api_compat import cupy as xp

        cupy.cuda.runtime.getDeviceCount()
    except ImportError:
        raise InputError('device "cuda" needs CuPy. Install nroy with its gpu extra, or use "cpu".') from None
    except RuntimeError as error:
        raise InputError(f'device "cuda" was asked for, but no GPU can be used: {error}') from None
    return Device(xp, cupy.asnumpy, cupy.random.default_rng, block=2_000_000, tile=800_000_000)


def in_place(function: Callable[..., DeviceArray], x: DeviceArray) -> DeviceArray:
    """NumPy writes the result over x, since a further array would overflow the cache."""
    return function(x, out=x) if isinstance(function, np.ufunc) else function(x)


def write(into: DeviceArray, function: Callable[..., DeviceArray], *arguments: DeviceArray) -> None:
    """NumPy writes the result where it belongs, with no copy."""
    if isinstance(function, np.ufunc):
        function(*arguments, out=into)
    else:
        into[...] = function(*arguments)
