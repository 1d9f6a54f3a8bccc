"""The steps from an output's runs to its emulators."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from nroy.arrays import Floats, Indices, Mask
from nroy.basis.choice import LEAST_VARIANCE, principal_basis, rotated_basis
from nroy.basis.coordinates import Coordinates, span
from nroy.basis.rotation import SHARES
from nroy.emulation.folds import DesignStructure, find_structure
from nroy.emulation.process import Process, fit_processes
from nroy.emulation.selection import replicate_groups, separating_turn
from nroy.emulation.trend import polynomial
from nroy.errors import InputError, by_cause, listing
from nroy.fit import judging
from nroy.fit.comparison import Comparison
from nroy.fit.output import OutputFit, Reduction
from nroy.fit.projection import coordinates_of
from nroy.implausibility import Test
from nroy.labels import Ensemble
from nroy.settings.target import NEEDS_INDEPENDENCE, Target
from nroy.space import Space

USUAL_VECTORS, MOST_VECTORS = 12, 20
MOST_CELL_EMULATORS = 10_000


def runs_needed(space: Space) -> int:
    """A plane through the runs takes one for each input and one more, and judging it takes two.

    A space with fewer points than that needs them all.
    """
    anywhere = space.features(np.random.default_rng(0).random((200 + 2 * space.dimensions, space.dimensions)))
    return min(len(polynomial(anywhere, 1)) + 2, len(np.unique(anywhere, axis=0)))


def check_enough_runs(ensemble: Ensemble, inputs: Floats, space: Space) -> None:
    needed = runs_needed(space)
    distinct = len(np.unique(replicate_groups(inputs))) if len(inputs) else 0
    if distinct >= needed:
        return
    repeats = f", at {distinct} distinct points" * (distinct < len(inputs))
    causes = [f"{listing(runs, 3)} ({ensemble.failed[runs[0]]})" for runs in by_cause(ensemble.failed)]
    raise InputError(
        f"{ensemble.name} has {len(inputs)} usable run{'s' * (len(inputs) != 1)}{repeats}, but at least "
        f"{needed} are needed. {len(ensemble.missing)} are missing and {len(ensemble.failed)} failed"
        + (f": {listing(causes, 3)}." if causes else ".")
    )


@dataclass(frozen=True, eq=False)
class Training:
    """One output, ready to be fitted."""

    target: Target
    space: Space
    ensemble: Ensemble
    inputs: Floats
    comparison: Comparison | None = None
    in_nroy: Mask | None = None
    """The runs that the wave before had not ruled out."""

    def __post_init__(self) -> None:
        name, cells, basis = self.ensemble.name, len(self.ensemble.cells), self.target.basis
        if self.by_cell and cells > MOST_CELL_EMULATORS:
            raise InputError(
                f"{name} has {cells:,} cells, over the limit of {MOST_CELL_EMULATORS:,} for one emulator "
                "each. Use a basis, or fewer cells."
            )
        if cells == 1 and basis.given().keys() - {"method"}:
            raise InputError(f"{name} is one number, so it takes no basis.")
        if self.comparison and not self.is_scalars:
            if self.by_cell and not self.comparison.matching_covariance.is_diagonal:
                raise InputError(f"{name}: {NEEDS_INDEPENDENCE}")
            if self.target.cutoff:
                raise InputError(f"{name} is a field, whose threshold is set by probability, not by cutoff.")

    @property
    def is_scalars(self) -> bool:
        cells = self.comparison.columns if self.comparison else self.ensemble.cells
        return self.target.kind == "scalars" or (len(cells) == 1 and len(self.ensemble.cells) == 1)

    @property
    def by_cell(self) -> bool:
        return self.is_scalars or self.target.basis.method == "none"

    @property
    def test_count(self) -> int:
        if self.comparison is None:
            return 0
        return len(self.comparison.columns) if self.is_scalars else 1

    def fit(self, tests: int = 1, cutoff: float | None = None) -> OutputFit:
        """`tests` is the number that share the risk, and `cutoff` the wave's own for scalars."""
        if not self.by_cell:
            coordinates = coordinates_of(self.target, self.ensemble, self.comparison)
            return self._fit_basis(
                coordinates, judging.threshold(self.target, coordinates.cells, max(tests, 1), None)
            )
        cells = 1 if self.is_scalars or not self.comparison else len(self.comparison.columns)
        return self._fit_cells(
            judging.threshold(self.target, cells, max(tests, 1), cutoff if self.is_scalars else None)
        )

    def _fit_cells(self, threshold: float) -> OutputFit:
        runs = self.ensemble.read()
        centre = runs[0] + (runs - runs[0]).mean(axis=0)
        scales = np.sqrt(np.mean((runs - centre) ** 2, axis=0))
        if self.comparison:
            scales[self.comparison.columns] = self.comparison.sds * np.sqrt(self.comparison.tail_multiple)
        processes = self.emulate((runs - centre) / np.where(scales > 0, scales, 1))
        if not self.comparison:
            return self._record(processes, None, scales)
        columns = self.comparison.columns
        observed = (self.comparison.observed - centre[columns]) / scales[columns]
        tests = self.cell_tests(tuple(processes[column] for column in columns), observed, threshold)
        return self._record(processes, None, scales, tests, False, dict(self.comparison.fitted))

    def cell_tests(
        self, processes: tuple[Process, ...], observed: Floats, threshold: float
    ) -> tuple[Test, ...]:
        """From the emulators of the observed cells."""
        if not self.is_scalars:
            return (judging.cells_test(self.ensemble.name, processes, observed, threshold),)
        return tuple(
            map(partial(judging.scalar_test, threshold), self._scalar_names, processes, observed, strict=True)
        )

    @cached_property
    def structure(self) -> DesignStructure:
        return find_structure(self.inputs, self.space.find_gaps(self.inputs))

    @cached_property
    def _groups(self) -> Indices:
        return replicate_groups(self.inputs)

    @cached_property
    def _scalar_names(self) -> list[str]:
        assert self.comparison is not None
        name, grid = self.ensemble.name, self.ensemble.grid
        labels = grid.names(self.ensemble.cells[self.comparison.columns])
        return [f"{name}[{label}]" for label in labels] if grid.size > 1 else [name]

    def _fit_basis(self, coordinates: Coordinates, threshold: float) -> OutputFit:
        reduction, processes = self.emulate_basis(self.reduce(coordinates, threshold))
        if not self.comparison:
            return self._record(processes, reduction, None)
        test, terminal = judging.basis_test(self.ensemble.name, reduction, processes, threshold)
        return self._record(processes, reduction, None, (test,), terminal, dict(self.comparison.fitted))

    def reduce(self, coordinates: Coordinates, threshold: float) -> Reduction:
        """Choose the span to emulate."""
        settings = self.target.basis
        fewest, most = self._vector_counts(coordinates)
        least_variance = (
            LEAST_VARIANCE / self.comparison.tail_multiple
            if self.comparison
            else 1e-6 * float(coordinates.runs.var(axis=0).sum())
        )
        principal = Reduction(
            coordinates,
            principal_basis(coordinates, fewest, most, least_variance),
            False,
            self._groups,
            self.structure.partitions,
        )
        if not (
            self.comparison and settings.method == "rotated" and judging.needs_rotation(principal, threshold)
        ):
            return principal
        within = settings.variance == "nroy" and self.in_nroy is not None and self.in_nroy.sum() > 1
        counted = coordinates.runs[self.in_nroy] if within else coordinates.runs
        basis = rotated_basis(coordinates, fewest, most, threshold, settings.shares or SHARES, counted)
        return replace(principal, basis=basis, rotated=True)

    def emulate_basis(self, reduction: Reduction) -> tuple[Reduction, tuple[Process, ...]]:
        """Turn the basis within its span so that the emulators' errors are uncorrelated, and fit them."""
        runs, basis = reduction.coordinates.runs, reduction.basis
        if basis.shape[1] > 1 and runs.any():
            basis = basis @ separating_turn(self.inputs, runs @ basis, self._groups)
        return replace(reduction, basis=basis), self.emulate(runs @ basis)

    def _vector_counts(self, coordinates: Coordinates) -> tuple[int, int]:
        asked, patterns = self.target.basis.vectors, span(coordinates.patterns).shape[1]
        if asked is None:
            # With more emulators than this, their errors' joint size cannot be judged from the runs.
            spare_runs = int(self._groups.max()) - self.space.dimensions
            most = min(max(USUAL_VECTORS, spare_runs // 15), MOST_VECTORS, spare_runs // 2)
            return 0, max(most, patterns + 1, 2)
        if asked >= len(self.inputs) + patterns or asked > coordinates.cells:
            raise InputError(
                f"{self.ensemble.name}: {len(self.inputs)} runs of {coordinates.cells:,} cells cannot give "
                f"{asked} basis vectors. Ask for fewer."
            )
        if asked < patterns:
            raise InputError(f"{self.ensemble.name}: {asked} vectors cannot hold the {patterns} patterns.")
        return asked, asked

    def emulate(self, values: Floats) -> tuple[Process, ...]:
        settings = self.target.emulator
        return fit_processes(
            self.inputs, values, settings.kernel, settings.mean, self.ensemble.name, self.structure
        )

    @property
    def _record(self) -> partial[OutputFit]:
        return partial(OutputFit, self.ensemble.name, self.target, self.space, lambda: self.ensemble)
