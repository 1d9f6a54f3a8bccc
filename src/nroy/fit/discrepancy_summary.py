"""A fitted discrepancy as JSON for the summary, with its size in the user's units."""

from typing import Any

import numpy as np

from nroy.fit.comparison import Comparison
from nroy.labels import transforms
from nroy.labels.units import units_of

_REPORTED_KEYS = ("scale", "correlation", "length", "independent_share", "effective_scale", "tail_multiple")
_LOG_BASES = {"log": np.e, "log10": 10.0}


def summarise_discrepancy(comparison: Comparison) -> dict[str, Any]:
    """Empty unless the discrepancy was fitted. Sizes are root mean squares over cells, after `times`."""
    if not (fitted := comparison.fitted):
        return {}
    ensemble, sds = comparison.ensemble, np.sqrt(comparison.discrepancy_variances)
    below, above = (
        transforms.invert(comparison.observed + sign * sds, ensemble.selection) for sign in (-1, 1)
    )
    units, base = units_of(ensemble.grid.template), _LOG_BASES.get(ensemble.selection.transform)
    summary = {key: fitted[key] for key in _REPORTED_KEYS if key in fitted}
    summary |= {"sd": float(np.sqrt(np.mean((above - below) ** 2)) / 2), "units": units}
    if base:
        summary["factor"] = float(base ** np.sqrt(np.mean(sds**2)))
    if "outliers" in fitted:
        summary["outliers"] = ensemble.grid.names(
            ensemble.cells[[column for column, _ in fitted["outliers"]]]
        )
    return {f"discrepancy_{key}": value for key, value in summary.items()}
