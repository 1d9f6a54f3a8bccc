"""Conversion between the units that two files state."""

import re
import warnings
from typing import Any

from nroy.errors import InputError

# Spellings that are common in files but unknown to Pint, or that mean something else there.
_SPELLINGS = {
    r"(deg(rees?)?[ _]?)?(c|celsius|centigrade)": "degC",
    r"deg(rees?)?[ _]?f(ahrenheit)?": "degF",
    r"deg(rees?)?[ _]?k(elvin)?|kelvins?": "K",
    r"mb|mbar|millibars?": "hPa",
    r"-|none|unitless|fraction|\(?0 ?- ?1\)?": "1",
}


def _spelled(name: str) -> str:
    return next((usual for pattern, usual in _SPELLINGS.items() if re.fullmatch(pattern, name, re.I)), name)


def units_of(array: Any) -> str:
    return str(getattr(array, "attrs", {}).get("units", "")).strip()


def conversion(source: str, target: str, what: str, power: int | None = None) -> tuple[float, float]:
    """The scale and offset that take values in `source` units to `target` units, if both are stated.

    `power` marks differences, which take no offset: 1 for sds, 2 for variances, and 0 for no conversion.
    """
    if not source or not target or _spelled(source) == _spelled(target) or power == 0:
        return 1.0, 0.0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from cf_xarray.units import units
    try:
        quantity: Any = units.Quantity
        old, new = (quantity(1.0, _spelled(name)) for name in (source, target))
        old_zero, new_zero = (quantity(0.0, one.units) for one in (old, new))
        old_step, new_step = old - old_zero, new - new_zero
        if power is None:
            return float(old_step.m_as(new_step.units)), float(old_zero.m_as(new.units))
        # A variance may be labelled with the squared units, or with those of its quantity.
        if old_step.is_compatible_with(new_step) and not old_step.dimensionless:
            old_step = old_step**power
        return float(old_step.m_as(new_step.units**power)), 0.0
    except Exception:  # Pint's parser raises errors of many kinds.
        raise InputError(
            f"{what} is in {source!r} but the runs are in {target!r}, and one cannot be converted to the "
            "other. Convert the values, or correct the units attribute."
        ) from None
