"""The runs that fit best, and the parameter values that are predicted to fit better still."""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np
import pandas as pd
lazy from scipy import optimize

from nroy.arrays import Floats
from nroy.errors import InputError
from nroy.fit.misfit import Misfit
from nroy.inference.search import descend
from nroy.parallel import serial_blas
lazy from nroy.wave import Wave

_START_COUNT, _MAX_CANDIDATE_COUNT = 6, 2000
_FIRST_STEP, _DIFFERENCE_STEP = 0.02, 1e-6


class BestFits:
    """A misfit is the root mean square of the residuals, in sds of error plus discrepancy."""

    def __init__(self, wave: Wave) -> None:
        self._wave = wave
        self._misfits = {name: Misfit(fit) for name, fit in wave.fits.items() if fit.tests}
        if not self._misfits:
            raise InputError("No output has an observation, so no run fits better than another.")
        self._design = pd.concat(dict(enumerate(wave.list_designs(), 1)), names=["wave", "id"])
        self._run_keys = {name: self._list_run_keys(name) for name in self._misfits}
        squares = pd.DataFrame(
            {
                name: pd.Series(misfit.run_squares, self._run_keys[name])
                for name, misfit in self._misfits.items()
            }
        )
        # A run that lacks an output ranks below every run that has it.
        self._squares = squares.iloc[np.lexsort((squares.sum(axis=1), squares.isna().sum(axis=1)))]

    def tabulate_runs(self, count: int) -> pd.DataFrame:
        squares = self._squares.iloc[:count]
        table = self._tabulate(
            self._design.loc[squares.index], squares, wave=squares.index.get_level_values("wave")
        )
        return table.droplevel("wave")

    @cached_property
    @serial_blas()
    def recommendation(self) -> pd.DataFrame:
        """One row: the values whose expected misfit is least, starting from the best runs in the space."""
        space, wave = self._wave.space, self._wave
        run_points = space.to_unit(self._design.loc[self._squares.index])
        is_allowed = (np.abs(run_points - 0.5) <= 0.5 + 1e-9).all(axis=1) & space.allows(run_points)
        predict_squares = self._create_predictor(int(is_allowed.argmax()))

        def sum_squares(points: Floats) -> Floats:
            return np.sum(list(predict_squares(points).values()), axis=0)

        def compute_costs(points: Floats, _: Floats | None = None) -> Floats:
            return np.where(space.allows(points), sum_squares(points), np.inf)

        candidates = np.vstack([wave.survey.best, wave.survey.points[:_MAX_CANDIDATE_COUNT]])
        candidates = candidates[np.argsort(compute_costs(candidates))[:_START_COUNT]]
        starts = np.vstack([run_points[is_allowed][:_START_COUNT], candidates])
        points, costs = descend(compute_costs, starts, np.array(_FIRST_STEP), np.random.default_rng(0))
        point = points[costs.argmin()]
        points = np.vstack([point, _polish_point(sum_squares, point)])
        point = points[[compute_costs(points).argmin()]]
        return self._tabulate(space.from_unit(point), pd.DataFrame(predict_squares(point)))

    def _create_predictor(self, rank: int) -> Callable[[Floats], dict[str, Floats]]:
        """Predictions as changes from the run of this rank, so that they are exact at that run."""
        outputs = {output.fit.name: output for output in self._wave.get_likelihood().outputs}
        anchors = {}
        for name, keys in self._run_keys.items():
            key = self._squares.index[rank]
            index = keys.get_loc(key) if key in keys else int(self._misfits[name].run_squares.argmin())
            point = self._wave.space.to_unit(self._design.loc[keys[[index]]])
            anchors[name] = index, outputs[name].predict_coefficients(point) if name in outputs else None

        def predict_squares(points: Floats) -> dict[str, Floats]:
            squares = {}
            for name, (index, anchor) in anchors.items():
                misfit = self._misfits[name]
                if anchor is None:
                    squares[name] = np.full(len(points), misfit.run_squares[index])
                    continue
                means, variances = outputs[name].predict_coefficients(points)
                added_variances = np.maximum(variances - anchor[1], 0)
                squares[name] = misfit.predict_squares(index, means - anchor[0], added_variances)
            return squares

        return predict_squares

    def _list_run_keys(self, name: str) -> pd.MultiIndex:
        batches = ((past.number, past.batch.runs.get(name)) for past in self._wave.history)
        keys = [(number, run_id) for number, runs in batches if runs for run_id in runs.ids]
        return pd.MultiIndex.from_tuples(keys[: len(self._misfits[name].run_squares)], names=["wave", "id"])

    def _tabulate(self, values: pd.DataFrame, squares: pd.DataFrame, **extra: object) -> pd.DataFrame:
        counts = pd.Series({name: misfit.cell_count for name, misfit in self._misfits.items()})
        answers: Mapping[str, object] = {
            "misfit": np.sqrt(squares.sum(axis=1, skipna=False) / counts.sum()),
            **{f"misfit_{name}": np.sqrt(squares[name] / counts[name]) for name in squares},
            **extra,
        }
        return values.assign(**{key + "_" * (key in values): column for key, column in answers.items()})


def _polish_point(compute_costs: Callable[[Floats], Floats], start: Floats) -> Floats:
    """Quasi-Newton steps, which follow a narrow valley further than `descend` does."""
    steps = _DIFFERENCE_STEP * np.eye(len(start))

    def compute_log_cost(point: Floats) -> tuple[float, Floats]:
        logs = np.log(compute_costs(np.vstack([point, point + steps, point - steps])) + 1e-300)
        above, below = np.split(logs[1:], 2)
        return logs[0], (above - below) / (2 * _DIFFERENCE_STEP)

    bounds = [(0, 1)] * len(start)
    return optimize.minimize(compute_log_cost, start, jac=True, bounds=bounds, options={"maxiter": 60}).x
