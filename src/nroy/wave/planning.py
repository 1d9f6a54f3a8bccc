"""From what a user passes for a wave to its checked plan."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from nroy.errors import InputError, listing, suggestion
from nroy.fit.record import Batch, Plan
from nroy.labels import Runs, design_ids, id_key, prepare_runs
from nroy.labels.picking import pick
from nroy.settings.target import Rules, Target
from nroy.space import Space

# In widths of a range. Powers of a value much further out would overflow.
_FARTHEST = 1e50


def plan_wave(
    earlier: Sequence[Plan],
    space: Space,
    design: Any,
    runs: Any,
    targets: Mapping[str, Any] | None,
    outputs: Iterable[str] | None,
    rules: Rules,
) -> Plan:
    if not isinstance(space, Space):
        raise InputError(f"The space must be an nroy.Space, not {space!r:.60}.")
    fitted = earlier[-1].outputs if targets is None else tuple(targets := checked_targets(targets))
    # An output that is no longer listed keeps its settings, so that its new runs can still be stored.
    targets = {**(earlier[-1].targets if earlier else {}), **(targets or {})}
    fitted = fitted if outputs is None else tuple([outputs] if isinstance(outputs, str) else outputs)
    if not fitted:
        raise InputError("outputs must name at least one output.")
    for name in fitted:
        if name not in targets:
            raise InputError(f"There is no target {name!r}. {suggestion(name, targets)}")
    frame = space.frame(design)
    ids = design_ids(design, start=next_id(plan.batch.design for plan in earlier))
    frame = frame.set_axis(pd.Index(ids, name="id"))
    _refuse_absurd(space, frame)
    _refuse_repeats(earlier, space, frame)
    given = _by_output(runs, targets, space)
    prepared = {
        name: prepare_runs(name, data, ids, targets[name], _latest_runs(earlier, name))
        for name, data in given.items()
    }
    for name in fitted:
        if name not in prepared and not any(name in plan.batch.runs for plan in earlier):
            raise InputError(f"There are no runs of {name}. Pass them under that name, with the others.")
    marked = {id_key(str(run)) for run in getattr(design, "attrs", {}).get("confirmation_ids", ())}
    confirmation_ids = tuple(run for run in ids if id_key(run) in marked)
    return Plan(space, Batch(frame, prepared, confirmation_ids), targets, fitted, rules)


def checked_targets(targets: Any) -> dict[str, Target]:
    if not isinstance(targets, Mapping) or not targets:
        raise InputError('The targets must be a table such as {"ta": nroy.Target(observed, error=...)}.')
    for name, target in targets.items():
        if not isinstance(name, str) or not name.strip() or not isinstance(target, Target | Mapping):
            raise InputError(f"Each target needs a name and an nroy.Target, not {name!r}: {target!r:.60}.")
    return {name: one if isinstance(one, Target) else Target(**one) for name, one in targets.items()}


def next_id(designs: Iterable[pd.DataFrame]) -> int:
    """A number above every id and every row count so far."""
    ids = [id_key(str(run)) for design in designs for run in design.index]
    return 1 + max([len(ids), *(int(run) for run in ids if run.isdecimal() and len(run) < 100)])


def _by_output(runs: Any, targets: Mapping[str, Target], space: Space) -> dict[str, Any]:
    if isinstance(runs, xr.Dataset | pd.DataFrame):
        picked = {name: _picked(runs, name, target, space) for name, target in targets.items()}
        if given := {name: own for name, own in picked.items() if own is not None}:
            return given
    elif isinstance(runs, Mapping) and runs:
        for name in runs:
            if name not in targets:
                raise InputError(f"The runs of {name!r} have no target. {suggestion(str(name), targets)}")
        return {name: _named(own, name, targets[name], space) for name, own in runs.items()}
    example = f"{{{next(iter(targets))!r}: array}}"
    raise InputError(f"The runs must be a Dataset or a table like {example}, with {listing(list(targets))}.")


def _picked(runs: xr.Dataset | pd.DataFrame, name: str, target: Target, space: Space) -> Any:
    found = (pick(runs, key, space.parameters) for key in (target.variable or name, name))
    return next((own for own in found if own is not None), None)


def _named(runs: Any, name: str, target: Target, space: Space) -> Any:
    """Runs that are passed under an output's name may still hold more than its `variable`."""
    if not target.variable or target.variable == name or not isinstance(runs, xr.Dataset | pd.DataFrame):
        return runs
    if (own := _picked(runs, name, target, space)) is None:
        raise InputError(
            f"The runs of {name} have no {target.variable!r}. {suggestion(target.variable, runs)}"
        )
    return own


def _latest_runs(earlier: Sequence[Plan], name: str) -> Runs | None:
    stored = (plan.batch.runs.get(name) for plan in reversed(earlier))
    return next((runs for runs in stored if runs is not None and runs.ids), None)


def _refuse_absurd(space: Space, design: pd.DataFrame) -> None:
    if (absurd := (np.abs(space.to_unit(design)) > _FARTHEST).any(axis=1)).any():
        raise InputError(
            f"Run {listing(list(design.index[absurd]))} is too far beyond the range of "
            f"{listing(list(space.outside(design[absurd])))} to emulate. Correct it, or delete the row."
        )


def _refuse_repeats(earlier: Sequence[Plan], space: Space, design: pd.DataFrame) -> None:
    """A run that is passed twice would pass for a replicate, and make the simulator look free of noise."""
    rows = dict(zip(map(id_key, design.index), design.itertuples(index=False, name=None), strict=True))
    for number, plan in enumerate(earlier, 1):
        used = {run for runs in plan.batch.runs.values() for run in runs.ids}
        shared = [run for run in plan.batch.design.index if run in used and id_key(run) in rows]
        old = space.complete(plan.batch.design.loc[shared], plan.space) if shared else design.iloc[:0]
        if again := [run for run, *row in old.itertuples(name=None) if tuple(row) == rows[id_key(run)]]:
            raise InputError(
                f"Run {listing(again)} is in wave {number} already. Give each wave its new runs only, "
                "and a replicate an id of its own."
            )
