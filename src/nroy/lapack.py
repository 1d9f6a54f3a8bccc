"""LAPACK's slowest routines, called so that other threads can run. `scipy.linalg.lapack` would stop them.

The Cholesky routines overwrite the lower triangle of a matrix in Fortran order, and leave the rest.
"""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import LowLevelCallable
from scipy.linalg import cython_lapack

from nroy.arrays import Floats

_QR_BLOCK = 64
_address_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def factor_of(matrix: Floats) -> Floats:
    return _in_place("dpotrf", matrix)


def inverse_of_factor(factor: Floats) -> Floats:
    return _in_place("dtrtri", factor, b"N")


def inverse_from_factor(factor: Floats) -> Floats:
    return _in_place("dpotri", factor)


def triangle(columns: Floats) -> Floats:
    """The R of a QR factorisation, which has the columns' inner products and all their digits."""
    return np.triu(packed_qr(columns, _QR_BLOCK)[0][: columns.shape[1]])


def packed_qr(columns: Floats, block: int) -> tuple[Floats, Floats]:
    """R above the reflectors that make up Q, and the factors that `dgemqrt` needs to apply them."""
    packed, (height, width) = np.array(columns, float, order="F"), columns.shape
    block = min(block, height, width)
    factors = np.zeros((block, min(height, width)), order="F")
    if block:
        entries, blocks = _memory(packed, packed.size), _memory(factors, factors.size)
        scratch = (ctypes.c_double * (block * width))()
        _call("dgeqrt", height, width, block, entries, height, blocks, block, scratch)
    return packed, factors


def _in_place(name: str, matrix: Floats, *options: bytes) -> Floats:
    _call(name, b"L", *options, size := len(matrix), _memory(matrix, size * size), size)
    return matrix


def _memory(array: Floats, count: int) -> object:
    """It refuses an array of another type, or one that is too small, read-only, or not in Fortran order."""
    return (ctypes.c_double * count).from_buffer(array.astype(float, casting="no", copy=False).T)


def _call(name: str, *arguments: object) -> None:
    routine, integer = _routine(name)
    by_reference = (ctypes.byref(integer(given)) if isinstance(given, int) else given for given in arguments)
    routine(*by_reference, ctypes.byref(failure := integer()))
    if failure.value:
        raise np.linalg.LinAlgError(f"{name} failed with code {failure.value}.")


@cache
def _routine(name: str) -> tuple[Callable[..., None], type[ctypes.c_int | ctypes.c_int64]]:
    exported = LowLevelCallable.from_cython(cython_lapack, name)
    address = _address_in(exported.function, exported.signature.encode())
    return ctypes.CFUNCTYPE(None)(address), ctypes.c_int if "int *" in exported.signature else ctypes.c_int64
