"""The report's figures, as functions that return a Matplotlib Figure."""

lazy from nroy.plot.agreement import composition, runs, scalars
lazy from nroy.plot.answers import forecast, sensitivity
lazy from nroy.plot.bases import basis, varmse
lazy from nroy.plot.emulators import validation
lazy from nroy.plot.fields import field
lazy from nroy.plot.marginals import parameters, posterior
lazy from nroy.plot.pairwise import pairs
lazy from nroy.plot.volumes import shares, tolerance

__all__ = [
    "basis",
    "composition",
    "field",
    "forecast",
    "pairs",
    "parameters",
    "posterior",
    "runs",
    "scalars",
    "sensitivity",
    "shares",
    "tolerance",
    "validation",
    "varmse",
]
