"""An emulator's mean and variance at many points, in the array API so that any device can run it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from nroy.arrays import DeviceArray, Floats
from nroy.devices import CPU, Device
from nroy.emulation.conditioned import Conditioned
from nroy.emulation.explored import Unexplored
from nroy.emulation.kernels import KERNELS, distance_matrix, lift
from nroy.emulation.process import Process
from nroy.emulation.rough import Errors, Rough
from nroy.emulation.tabulated import quickest
from nroy.emulation.tiles import Tiles
from nroy.emulation.trend import independent, regressors
from nroy.parallel import thread_map

_ROUND_OFF = 1e-8
# Where no run has varied an input, the output may move by this many of its sds across the range.
_UNEXPLORED_SDS = 30


class Predictor:
    """The matrices of `Conditioned`, merged and laid out for speed."""

    def __init__(
        self, process: Process, device: Device = CPU, *, bounding_runs: int = 0, rough: bool = False
    ) -> None:
        """With `bounding_runs`, the variance is a cheaper upper bound, which knows only that many runs.

        A `rough` one serves the unit cube in half the time, with an error that the caller must allow for.
        """
        fit = _with_bounded_variance(process, bounding_runs) if bounding_runs else process.conditioned
        model, move, (runs, dimensions) = process.model, device.xp.asarray, process.inputs.shape
        self._xp, self.bounding_runs, kernel = device.xp, bounding_runs, KERNELS[model.kernel]
        correlations: Callable[[DeviceArray], DeviceArray] = partial(kernel.value, xp=device.xp)
        offset, self.usual_errors = 0.0, Errors()
        if rough:
            correlations = single = Rough(process, device.xp)
            offset, self.usual_errors = single.offset, single.errors(fit)
        elif device is CPU:
            correlations = quickest(model.kernel)
        # The squares weigh the same for every run, so they are summed first.
        whole = kernel.stretch * distance_matrix(process.inputs, model.inverse_lengths)
        distances = np.vstack([whole[: dimensions + 1], np.ones(runs)], dtype="float32" if rough else float)
        weights = np.column_stack([fit.weights, -fit.trend_weights])
        self._tiles = Tiles(distances, correlations, fit.whitener, weights, device)
        # The trend has a constant, so an offset to every correlation moves only this.
        self._prior = 1 + model.nugget - 2 * offset + bool(bounding_runs) * _ROUND_OFF
        self._noise = model.nugget
        self._scale = float(fit.scale) * process.inflation
        self._per_validated = float(fit.scale) / process.validated

        # Column 0 of the trend is the mean, and the squares of the others add to the variance.
        by_term = np.column_stack([fit.coefficients, fit.trend_whitener])
        is_linear = (model.terms[:, 1] == 0) & (model.terms[:, 2] <= dimensions)
        # One product gives the linear trend and, in a last column, the sum of the squares.
        by_lifted = np.zeros((len(whole), by_term.shape[1] + 1))
        by_lifted[model.terms[is_linear, 2], :-1] = by_term[is_linear]
        by_lifted[dimensions + 1 :, -1] = whole[dimensions + 1 :, 0]
        self._products = move(model.terms[~is_linear])
        self._unexplored = Unexplored(process.inputs, device.xp)
        self._unexplored_variance = _UNEXPLORED_SDS**2 * float(process.values.var())
        self.takes_single = rough and not self._unexplored.exists
        """Whether points may be lifted in single precision. The edge of what is explored is too sharp."""
        self._by_lifted, self._by_product = (
            move(matrix.astype("float32" if self.takes_single else float))
            for matrix in (by_lifted, by_term[~is_linear].T)
        )

    def moments(self, lifted: DeviceArray) -> tuple[DeviceArray, DeviceArray]:
        mean, share = self.mean_and_share(lifted)
        return mean, self.variance(share, lifted)

    def mean_and_share(self, lifted: DeviceArray) -> tuple[DeviceArray, DeviceArray]:
        """The share is that of the process's variance which the runs leave."""
        xp, sums = self._xp, lifted @ self._by_lifted
        from_runs, explained = self._tiles(lifted[:, : lifted.shape[1] // 2 + 1], sums[:, -1:])
        trend = xp.astype(from_runs, xp.float64, copy=False)
        trend += sums[:, :-1].T
        if self._products.shape[0]:
            trend += self._by_product @ regressors(lifted, self._products, xp).T
        return trend[0, :], xp.sum(trend[1:, :] ** 2, axis=0) + self._prior - explained

    def variance(self, share: DeviceArray, lifted: DeviceArray) -> DeviceArray:
        share = self._xp.maximum(share, self._noise)
        variance = self._scale * share * self._xp.maximum(share * self._per_validated, 1.0)
        if self._unexplored.exists:
            variance += self._unexplored_variance * self._unexplored.distances(lifted)
        return variance


def _with_bounded_variance(process: Process, few: int) -> Conditioned:
    """The mean given all the runs, and the variance given only the first few, which is never less."""
    fit, terms, runs = process.conditioned, process.model.terms, len(process.inputs)
    if few >= runs or len(independent(process.inputs[:few], terms)) < len(terms):
        return fit
    early = Conditioned.on(process.inputs[:few], process.values[:few], process.model)
    padded = np.pad(early.trend_weights, [(0, runs - few), (0, 0)])
    return replace(fit, whitener=early.whitener, trend_whitener=early.trend_whitener, trend_weights=padded)


def moments(predictors: Sequence[Predictor], inputs: Floats, device: Device = CPU) -> tuple[Floats, Floats]:
    """Means and variances, with a column for each emulator."""
    means, variances = np.empty((2, len(predictors), len(inputs)))
    step = device.block // 16

    def fill(start: int) -> None:
        lifted = lift(device.xp.asarray(inputs[start : start + step]), device.xp)
        for row, predictor in enumerate(predictors):
            mean, variance = predictor.moments(lifted)
            means[row, start : start + step] = device.to_host(mean)
            variances[row, start : start + step] = device.to_host(variance)

    list((thread_map if device.threaded else map)(fill, range(0, len(inputs), step)))
    return means.T, variances.T
