"""What a wave adds to those before it: its runs, its settings, and what it learnt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from nroy.arrays import Indices
from nroy.fit.output import OutputFit
from nroy.inference.region import Survey
from nroy.labels import Ensemble, Runs, pool
from nroy.settings.target import Rules, Target
from nroy.space import Space


@dataclass(frozen=True, eq=False)
class Batch:
    design: pd.DataFrame
    """Indexed by run id, in the user's units."""
    runs: Mapping[str, Runs]
    confirmation_ids: tuple[str, ...] = ()
    """The runs that were designed from the posterior of the wave before."""


@dataclass(frozen=True, eq=False)
class Plan:
    """All that a wave is made from."""

    space: Space
    batch: Batch
    targets: Mapping[str, Target]
    outputs: tuple[str, ...]
    """Those that this wave fits. The others' runs are only stored."""
    rules: Rules
    withheld_cells: Mapping[str, Indices] = field(default_factory=dict)
    """By output. Only validation withholds any, and its waves are not stored."""


@dataclass(frozen=True, eq=False)
class Record:
    plan: Plan
    fits: Mapping[str, OutputFit]
    survey: Survey
    summary: Mapping[str, Any]


def pooled(plans: Sequence[Plan], name: str) -> Ensemble:
    """An output's runs from all these waves, as the last one asks for them."""
    runs = [plan.batch.runs[name] for plan in plans if name in plan.batch.runs]
    return replace(
        pool(name, runs, plans[-1].targets[name]), withheld_cells=plans[-1].withheld_cells.get(name)
    )


def pooled_design(plans: Sequence[Plan], name: str) -> pd.DataFrame:
    """The design rows of `pooled`, in the last wave's space."""
    parts = [
        plans[-1].space.complete(plan.batch.design.loc[list(plan.batch.runs[name].ids)], plan.space)
        for plan in plans
        if name in plan.batch.runs and plan.batch.runs[name].ids
    ]
    return pd.concat(parts) if parts else plans[-1].batch.design.iloc[:0]
