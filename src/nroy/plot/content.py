"""What the figures of one output show, as flat values over its grid in the units that are compared."""

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from nroy.arrays import Floats, Indices
from nroy.emulation.predictor import moments
from nroy.errors import InputError, suggestion
from nroy.fit.output import OutputFit
from nroy.fit.projection import pattern_rows
from nroy.fit.reweighing import with_tolerance_times
from nroy.fit.tolerances import blocks
from nroy.implausibility import Screen
from nroy.inference.region import sample
from nroy.labels.units import units_of
from nroy.plot.layout import with_units
from nroy.settings.target import is_observation

if TYPE_CHECKING:
    from nroy.wave import Wave


_LIKELIEST: WeakKeyDictionary[Wave, Floats] = WeakKeyDictionary()


def likeliest(wave: Wave) -> Floats:
    """The best fit in NROY. The least implausible point may only be where the emulators know least."""
    if wave not in _LIKELIEST:
        points = np.vstack([wave.survey.best, wave.survey.points[:1500]])
        _LIKELIEST[wave] = points[wave.log_likelihood(points).argmax()]
    return _LIKELIEST[wave]


def chosen_fit(wave: Wave, output: str | None, *, observed: bool = True) -> OutputFit:
    """The named output's fit, or by default the first that can be drawn."""
    fits = wave.fits
    if output is None:
        output = next((name for name, fit in fits.items() if fit.tests or not observed), next(iter(fits)))
    if output not in fits:
        raise InputError(f"No output {output!r} has been emulated. {suggestion(str(output), fits)}")
    if observed and not fits[output].tests:
        raise InputError(f"{output} has no observation to be compared with.")
    return fits[output]


def quantity(fit: OutputFit, *, raw: bool = False) -> str:
    """Like "log10 of speed (m/s)"."""
    named = with_units(fit.name, units_of(fit.ensemble.grid.template))
    return named if raw or fit.target.transform == "none" else f"{fit.target.transform} of {named}"


def on_grid(fit: OutputFit, values: Floats, columns: Indices | slice = slice(None)) -> Floats:
    full = np.full((*values.shape[:-1], fit.ensemble.grid.size), np.nan)
    full[..., fit.ensemble.cells[columns]] = values
    return full


def observation(fit: OutputFit) -> tuple[Floats, Floats]:
    """The observed values, and the sd of error plus discrepancy."""
    comparison = fit.comparison
    assert comparison is not None
    observed, sd = on_grid(fit, np.array([comparison.observed, comparison.sds]), comparison.columns)
    return observed, sd


def prediction(wave: Wave, fit: OutputFit, unit: Floats) -> tuple[Floats, Floats]:
    """The emulators' mean and sd at one point of the cube."""
    mean, variance = fit.surrogate.predict(wave.features(fit, unit[None]))
    return on_grid(fit, mean[0]), on_grid(fit, np.sqrt(variance[0]))


def basis_vectors(fit: OutputFit) -> Floats:
    """Each is the mixture of runs and stated patterns that has its coordinates."""
    assert fit.reduction is not None
    coordinates, runs = fit.reduction.coordinates, len(fit.ensemble.ids)
    weights = np.linalg.lstsq(
        np.vstack([coordinates.runs, coordinates.patterns]).T, fit.reduction.basis, 1e-12
    )[0].T
    centre = fit.surrogate.centre
    mixed = [weights[:, :runs] @ (fit.ensemble.read(block) - centre[block]) for block in blocks(len(centre))]
    vectors = on_grid(fit, np.hstack(mixed))
    return vectors + weights[:, runs:] @ _patterns(fit) if len(coordinates.patterns) else vectors


def _patterns(fit: OutputFit) -> Floats:
    """In the order of their coordinates, where the observation comes last."""
    listed = fit.target.basis.patterns
    rows = [pattern_rows(entry, fit.ensemble) for entry in listed if not is_observation(entry)]
    if len(rows) < len(listed):
        rows.append(observation(fit)[0] - on_grid(fit, fit.surrogate.centre))
    return np.vstack(rows)


def reconstruction(fit: OutputFit) -> Floats:
    """The field nearest the observation that the basis can make."""
    assert fit.reduction is not None
    coefficients = fit.reduction.coordinates.observed @ fit.reduction.basis
    return on_grid(fit, fit.surrogate.centre) + coefficients @ basis_vectors(fit)


def run_distances(fit: OutputFit) -> Floats:
    """Each run's own implausibility, with no emulator, over the threshold. For scalars, their worst."""
    if fit.reduction is not None:
        coordinates = fit.reduction.coordinates
        squares = coordinates.outside + np.sum((coordinates.runs - coordinates.observed) ** 2, axis=1)
        return squares / fit.tests[0].threshold
    observed, sd = (values[fit.ensemble.cells] for values in observation(fit))
    squares = ((fit.ensemble.read() - observed) / sd)[:, np.isfinite(observed)] ** 2
    test = fit.tests[0]
    return test.reported((squares.max(axis=1) if test.in_sds else squares.sum(axis=1)) / test.threshold)


def run_waves(wave: Wave, fit: OutputFit) -> Indices:
    """The number of the wave that each of the fit's runs belongs to."""
    counts = [len(one.batch.runs[fit.name].ids) if fit.name in one.batch.runs else 0 for one in wave.history]
    return np.repeat(np.arange(1, len(counts) + 1), counts)[: len(fit.ensemble.ids)]


def imagined_runs(wave: Wave, fit: OutputFit, unit: Floats, rng: np.random.Generator) -> Floats:
    """Points by tests: implausibility over the threshold, were a draw from the emulators a real run."""
    means, variances = moments(fit.predictors, wave.features(fit, unit))
    return with_tolerance_times(fit, 1.0)(rng.normal(means, np.sqrt(variances)), np.zeros_like(variances))


def anywhere(wave: Wave, count: int) -> Floats:
    """Points over all that the constraints allow."""
    return sample(Screen(wave.space, []), count, wave.rng("pictures"))
