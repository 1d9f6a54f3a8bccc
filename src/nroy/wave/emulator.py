"""Emulation by itself, with no observation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from nroy.errors import InputError
from nroy.fit.fitting import Training, check_enough_runs
from nroy.fit.output import OutputFit
from nroy.fit.prediction import raw_draws, raw_moments
from nroy.fit.record import pooled, pooled_design
from nroy.inference.region import check_count
from nroy.labels.fields import floats
from nroy.labels.ids import id_name
from nroy.parallel import serial_blas
from nroy.settings.target import EmulatorSettings, Rules, Target
from nroy.space import Space
from nroy.wave.planning import plan_wave

_NAME = "y"


@dataclass(frozen=True, eq=False, repr=False)
class Emulator:
    """Made by `nroy.fit_emulator`. It answers with DataArrays only if it was given one."""

    fit: OutputFit
    is_labelled: bool

    def __repr__(self) -> str:
        runs, cells = len(self.fit.ensemble.ids), len(self.fit.ensemble.cells)
        return f"<Emulator of {cells:,} cells from {runs} runs, with {len(self.fit.processes)} processes>"

    def predict(self, points: Any) -> tuple[Any, Any]:
        """The mean and the variance, with the points along the first axis."""
        mean, variance = raw_moments(*self.fit.surrogate.predict(self._inputs(points)), self.fit.target)
        variance = self._shaped(variance, "point")
        if self.is_labelled and "units" in variance.attrs:
            variance.attrs["units"] = f"({variance.attrs['units']})^2"
        return self._shaped(mean, "point"), variance

    def draws(self, points: Any, count: int, seed: int = 0) -> Any:
        """Coherent random fields, as draws by points."""
        check_count(count, "draws", 1_000_000)
        fields = raw_draws(
            self.fit, self._inputs(points), count, np.random.default_rng(Rules(seed=seed).seed)
        )
        return self._shaped(fields, "draw", "point")

    def _inputs(self, points: Any) -> Any:
        space = self.fit.space
        if len(space.names) == 1 and np.ndim(points) == 1:
            points = np.asarray(points)[:, None]
        return space.features(space.to_unit(points))

    def _shaped(self, values: Any, *leading: str) -> Any:
        grid, cells = self.fit.ensemble.grid, self.fit.ensemble.cells
        if not self.is_labelled and len(cells) == grid.size:
            return values.reshape(*values.shape[:-1], *grid.shape)
        field = grid.label(values, cells, dict.fromkeys(leading))
        return field if self.is_labelled else field.values


def fit_emulator(x: Any, y: Any, *, space: Space | None = None, **options: Any) -> Emulator:
    """Emulate y, which has a value or a field for each row of x.

    The options are those of an output, such as `basis` and `transform`; `kernel` and `mean` may stand alone.
    Without a `space`, each column of x is scaled by its own range.
    """
    if direct := {key: options.pop(key) for key in EmulatorSettings.model_fields if key in options}:
        options["emulator"] = EmulatorSettings(**dict(options.get("emulator", {})) | direct)
    if (target := Target(**options)).observed is not None:
        raise InputError("fit_emulator takes no observation. Use nroy.match to compare with one.")
    if np.ndim(x) == 1:
        x = x.to_frame(x.name or "x1") if isinstance(x, pd.Series) else np.asarray(x)[:, None]
    space = space or _spanned_by(x)
    plans = [plan_wave([], space, x, {_NAME: y}, {_NAME: target}, None, Rules())]
    ensemble, inputs = pooled(plans, _NAME), space.features(space.to_unit(pooled_design(plans, _NAME)))
    check_enough_runs(ensemble, inputs, space)
    with serial_blas():
        return Emulator(Training(target, space, ensemble, inputs).fit(), isinstance(y, xr.DataArray))


def _spanned_by(x: Any) -> Space:
    if not isinstance(x, pd.DataFrame):
        if (x := floats(x, "x")).ndim != 2:
            raise InputError(
                f"x must have a row for each run and a column for each input, not shape {x.shape}."
            )
        x = pd.DataFrame(x, columns=[f"x{number + 1}" for number in range(x.shape[1])])
    ranges: dict[str, Any] = {}
    for name, column in x.drop(columns=id_name(x.columns) or []).items():
        if column.dtype.kind not in "fiu":
            ranges[str(name)] = {"choices": list(dict.fromkeys(column.tolist()))}
        elif not np.isfinite(column).all():
            raise InputError(
                f"x has a blank or infinite value in {name}, at row {np.argmin(np.isfinite(column)) + 1}."
            )
        else:
            ranges[str(name)] = {"min": float(column.min()), "max": float(column.max())}
    return Space(ranges)
