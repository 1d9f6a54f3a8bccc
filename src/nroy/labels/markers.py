"""Numbers like -9999 that stand for a blank in an observation, though its file does not say so."""

from typing import Any

import numpy as np

from nroy.errors import InputError, listing
from nroy.labels.fields import floats, labelled
from nroy.labels.observed import described
lazy from nroy.labels.ensemble import Ensemble

_EITHER_SIGN = np.array([9999, 9999.9, 99999, 999999, 32767, 1e20, 1e30, 1e36])
_USUAL = np.r_[-99.9, -99.99, -999, -999.9, -999.99, -32768, _EITHER_SIGN, -_EITHER_SIGN]
_FAR = 10


def refuse_markers(ensemble: Ensemble, values: Any, what: str) -> None:
    """A usual marker that dwarfs the other values, in a compared cell where the runs have no such thing."""
    field = labelled(values, what)
    numbers = floats(values if field is None else field.values, what)
    sizes = np.abs(np.nan_to_num(numbers))
    is_marker = np.isin(numbers, np.r_[_USUAL, _USUAL.astype(np.float32)])
    is_marker &= sizes > _FAR * (sizes[~is_marker].max(initial=0) or np.inf)
    if not is_marker.any():
        return
    zeroed = np.where(is_marker, 0, numbers)
    given, without = (
        ensemble.observation(one, what)[ensemble.cells]
        for one in (values, zeroed if field is None else field.copy(data=zeroed))
    )
    wave = ensemble.waves[0]
    run = np.asarray(wave.values[:1, :])[0][np.searchsorted(wave.cells, ensemble.cells)]
    if (spoilt := _FAR * np.abs(run - without) < np.abs(given - without)).any():
        cells = ensemble.grid.names(ensemble.cells[spoilt][:3])
        raise InputError(
            f"{described(values, what)} has {numbers[is_marker][0]:g}{f' at {listing(cells)}' * any(cells)}, "
            "which looks like a marker for no data. Make it NaN or empty, or declare it as the _FillValue."
        )
