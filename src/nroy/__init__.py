"""History matching and calibration of expensive simulators against whole observed fields."""

lazy import nroy.plot as plot
lazy from nroy.errors import InputError
lazy from nroy.fit.discrepancy_size import discrepancy_scale
lazy from nroy.settings.covariance import Covariance
lazy from nroy.settings.observation import Product
lazy from nroy.settings.parameters import Parameter
lazy from nroy.settings.target import Target
lazy from nroy.space import Space
lazy from nroy.study import Study
lazy from nroy.study.scheduler import on_scheduler
lazy from nroy.toolbox.bases import reconstruction_error, rotate, svd_basis, varmse
lazy from nroy.toolbox.implausibilities import (
    coefficient_bound,
    coefficient_implausibility,
    field_implausibility,
)
lazy from nroy.wave import Wave, load, match
lazy from nroy.wave.emulator import Emulator, fit_emulator

__all__ = [
    "Covariance",
    "Emulator",
    "InputError",
    "Parameter",
    "Product",
    "Space",
    "Study",
    "Target",
    "Wave",
    "coefficient_bound",
    "coefficient_implausibility",
    "discrepancy_scale",
    "field_implausibility",
    "fit_emulator",
    "load",
    "match",
    "on_scheduler",
    "plot",
    "reconstruction_error",
    "rotate",
    "svd_basis",
    "varmse",
]
