"""Names for the kinds of array that the layers exchange."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import xarray as xr

type Floats = NDArray[np.floating[Any]]
type Indices = NDArray[np.integer[Any]]
type Mask = NDArray[np.bool_]
type Dimensioned = xr.Variable[Any, Any, Any]
"""Values with named dimensions, and no coordinates."""
type DeviceArray = Any
"""An array of any library that follows the array API standard."""
