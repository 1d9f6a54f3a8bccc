"""Choosing the outputs that a question is about."""

from collections.abc import Iterable

import xarray as xr

from nroy.errors import InputError, suggestion
from nroy.fit.output import OutputFit
lazy from nroy.wave import Wave


def chosen_fits(wave: Wave, outputs: Iterable[str] | None) -> dict[str, OutputFit]:
    """The latest fit of one output, of several, or by default of all."""
    names = list(wave.fits if outputs is None else [outputs] if isinstance(outputs, str) else outputs)
    for name in names:
        if name not in wave.fits:
            raise InputError(f"No output {name!r} has been emulated. {suggestion(str(name), wave.fits)}")
    if not names:
        raise InputError("Name at least one output.")
    return {name: wave.fits[name] for name in names}


def unitless(shares: xr.DataArray) -> xr.DataArray:
    """Shares on an output's grid do not have its units or its standard name."""
    return shares.drop_attrs(deep=False).assign_attrs(units="1")
