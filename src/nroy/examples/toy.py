"""The spatial toy function of Salter (2017, equation A.5): six inputs, and a 10 x 10 field.

Nearly every run puts its signal one cell off the diagonal, where the observation has it.
"""

import numpy as np
import pandas as pd
import xarray as xr

from nroy.arrays import Floats
from nroy.space import Space

SPACE = Space({f"x{number}": (-1, 1) for number in range(1, 7)})
TRUTH = {"x1": 0.7, "x2": 0.01, "x3": 0.01, "x4": 0.25, "x5": 0.8, "x6": -0.9}
NOISE_SD = 0.05
BACKGROUND = 6.0

# The thesis's eight orthogonal patterns (figure A.1), side by side.
_PICTURE = """
+......--- .+........ ++++++++.. --........ .....--... ...--..... ..--.-.+.. ........+.
.+......-- ..+....... +++++..... -.++...... .....---.. .......... .+...--+.+ ..........
..+......- ...+...... +++....... ..+....... .....---.. .......... .+.....+++ ....++....
...+...... ....+..... +......... .......... .....--+++ .......... .+........ ..-++.....
....+..... .....+.... .+++...... .++....... .......+++ .....++... ......+... -..-.....+
.....+.... ......+... .+++...... ---....... .......+++ .--.++..-. ....--..-- ......-..+
......+... .......+.. .---...... -......... .......+++ .--.++.... ..+--+..+. --..-.-..-
-......+.. ........+. .---....-- .......... .........- .-.+++.... --+...++.. ....-.....
--......+. .........+ ........-- ..+++++... .........- ........-- ...+...++. ....-.+...
---......+ .......... ........-- ...++++... .......... .....---.. ...+--.+-. -.....-...
"""
_MARKS = np.array([[list(row) for row in line.split()] for line in _PICTURE.strip().splitlines()])
PATTERNS = ((_MARKS == "+") * 1.0 - (_MARKS == "-")).transpose(1, 0, 2).reshape(8, 100)

_GRID = {"row": np.arange(1, 11), "col": np.arange(1, 11)}
_ROW, _COL = np.divmod(np.arange(100), 10)
ERROR = np.exp(-(np.subtract.outer(_ROW, _ROW) ** 2) - np.subtract.outer(_COL, _COL) ** 2)
_DISCREPANCY_SD = np.where(_ROW == _COL, 0.1, 1.0)
DISCREPANCY = np.outer(_DISCREPANCY_SD, _DISCREPANCY_SD) * ERROR


def weights(points: Floats) -> Floats:
    """The amount of each pattern, for rows of six inputs."""
    x1, x2, x3, x4, x5, x6 = points.T
    spike = np.exp(-((x4 - 0.2) ** 2) / 0.02) / np.sqrt(0.02 * np.pi)
    amounts = [
        spike * x5 / (1.3 + x6) / 2,
        10 * x2**2 + 5 * x3**2,
        x3 + 1.5 * x1 * x2,
        2 * x2,
        x3 * x1,
        x2 * x1,
        x2 * x2 * x2,
        (x2 + x3) ** 2,
    ]
    return 3 * np.column_stack(amounts)


def simulate(design: pd.DataFrame, rng: np.random.Generator) -> xr.DataArray:
    """One noisy run for each row of the design."""
    fields = rng.normal(BACKGROUND + weights(design[list(TRUTH)].to_numpy()) @ PATTERNS, NOISE_SD)
    return xr.DataArray(fields.reshape(-1, 10, 10), {"id": list(design.index), **_GRID}, name="field")


def observation(rng: np.random.Generator) -> xr.DataArray:
    """A run at the true parameters, plus a draw of the error."""
    run = simulate(pd.DataFrame([TRUTH]), rng).isel(id=0, drop=True)
    return run + (np.linalg.cholesky(ERROR) @ rng.standard_normal(100)).reshape(10, 10)
