"""All that one wave learnt about one output."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from nroy.arrays import Floats, Indices
from nroy.basis.coordinates import Coordinates
from nroy.emulation.predictor import Predictor
from nroy.emulation.process import Process
from nroy.fit.comparison import Comparison, build_comparison
from nroy.fit.products import measure
from nroy.fit.surrogate import ByCell, OnBasis, Surrogate
from nroy.implausibility import Test
from nroy.labels import Ensemble
from nroy.settings.target import Target
from nroy.space import Space


@dataclass(frozen=True, eq=False)
class Reduction:
    """A field's coordinates, and the orthonormal directions among them that are emulated."""

    coordinates: Coordinates
    basis: Floats
    rotated: bool
    groups: Indices
    """A label for each run, shared by replicates."""
    partitions: tuple[Indices, ...] = ()
    """Of a structured design: other labels, whose runs are also left out together."""

    @cached_property
    def structural_novelty(self) -> float:
        """The largest squared distance of a run from the span of those with other labels."""
        return max(map(self.coordinates.compute_held_out_distance, self.partitions), default=0.0)

    @property
    def unfitted_cells(self) -> int:
        """The misfit that noise alone leaves. Rotation draws the noise along every axis into the basis."""
        return self.coordinates.cells - self.basis.shape[0 if self.rotated else 1]


@dataclass(frozen=True, eq=False, repr=False)
class OutputFit:
    name: str
    target: Target
    space: Space
    pooled: Callable[[], Ensemble]
    """Gives the runs. A stored fit can screen points without ever touching them."""
    processes: tuple[Process, ...]
    reduction: Reduction | None
    scales: Floats | None
    """Without a reduction, each cell is emulated in units of its scale."""
    tests: tuple[Test, ...] = ()
    terminal: bool = False
    fitted: Mapping[str, Any] = field(default_factory=dict)
    """The discrepancy's size and length, where they were estimated."""

    def __repr__(self) -> str:
        return f"<OutputFit {self.name!r}: {len(self.processes)} emulators, {len(self.tests)} tests>"

    @cached_property
    def ensemble(self) -> Ensemble:
        return self.pooled()

    @cached_property
    def comparison(self) -> Comparison | None:
        if self.target.observed is None:
            return None
        return build_comparison(self.target, self.ensemble, measure(self.target, self.ensemble), self.fitted)

    @cached_property
    def noise_covariance(self) -> Floats | float:
        """The expected covariance of error plus discrepancy, in the units of the tested emulators."""
        if self.scales is None or (comparison := self.comparison) is None:
            return 1 / self.fitted.get("tail_multiple", 1.0)
        scales, terms = self.scales[comparison.columns], comparison.matching_terms
        return terms.diagonal / scales**2 if terms.is_diagonal else terms.dense() / np.outer(scales, scales)

    @cached_property
    def predictors(self) -> list[Predictor]:
        return [Predictor(process) for process in self.processes]

    def features(self, space: Space, unit: Floats) -> Floats:
        """The emulators' inputs for points of any space's cube."""
        if space != self.space:
            values = space.from_unit(unit)
            unit = self.space.to_unit(values[[name for name in values if name in self.space.names]])
        return self.space.features(unit)

    @cached_property
    def surrogate(self) -> Surrogate:
        if self.scales is None:
            return OnBasis(self.ensemble, self.processes, self.predictors)
        return ByCell(self.ensemble, self.processes, self.predictors, self.scales)
