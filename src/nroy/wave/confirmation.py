"""Confirmation runs, beside what the wave before had predicted for them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from nroy.errors import listing
from nroy.fit.output import OutputFit
from nroy.fit.record import Plan
from nroy.labels import pool

# A run disagrees if its error is over this many sds, and an output if over this fraction of its runs do.
_MAX_ERROR_SDS, _MAX_FRACTION = 3.0, 1 / 3


def compare_with_predictions(fits: Mapping[str, OutputFit], plan: Plan) -> dict[str, dict[str, Any]]:
    """For each observed output of the earlier `fits`, as JSON. Empty without confirmation runs."""
    results = {name: _compare_output(fit, plan) for name, fit in fits.items() if fit.tests}
    return {name: result for name, result in results.items() if result}


def describe_disagreements(confirmation: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    for name, result in confirmation.items():
        if not result["agrees"]:
            runs = [run for run in result["runs"] if run["error_sds"] > _MAX_ERROR_SDS]
            yield (
                f"The confirmation runs of {name} disagree with their predictions: run "
                f"{listing([run['id'] for run in runs])} ({len(runs)} of {len(result['runs'])}) missed by up "
                f"to {max(run['error_sds'] for run in runs):.3g} sds. Check that the simulator is unchanged. "
                "If it is, the emulators were too sure: confirm again, now that they have these runs."
            )


def _compare_output(fit: OutputFit, plan: Plan) -> dict[str, Any] | None:
    runs, comparison = plan.batch.runs.get(fit.name), fit.comparison
    ids = [run_id for run_id in (runs.ids if runs else ()) if run_id in plan.batch.confirmation_ids]
    if not (runs and ids and comparison):
        return None
    ensemble = pool(fit.name, [*fit.ensemble.waves, runs], fit.target)
    _, observed, columns = np.intersect1d(
        fit.ensemble.cells[comparison.columns], ensemble.cells, return_indices=True
    )
    rows = [len(fit.ensemble.ids) + runs.ids.index(run_id) for run_id in ids]
    actual = ensemble.combine_runs(np.eye(len(ensemble.ids))[rows], columns)
    features = fit.features(plan.space, plan.space.to_unit(plan.batch.design.loc[ids]))
    means, variances = (moment[:, comparison.columns[observed]] for moment in fit.surrogate.predict(features))
    precisions, values = 1 / comparison.misfit_covariance.diagonal[observed], comparison.observed[observed]
    # An error matters once it could move the parameters by an sd, which takes a sum of squares of 1 each.
    error_sds = np.sqrt((actual - means) ** 2 @ precisions / (variances @ precisions + plan.space.dimensions))
    predicted_misfits = np.sqrt(((means - values) ** 2 + variances) @ precisions / len(values))
    misfits = np.sqrt((actual - values) ** 2 @ precisions / len(values))
    table = zip(ids, predicted_misfits.tolist(), misfits.tolist(), error_sds.tolist(), strict=True)
    return {
        "agrees": bool(np.mean(error_sds > _MAX_ERROR_SDS) <= _MAX_FRACTION),
        "runs": [
            dict(zip(("id", "predicted_misfit", "misfit", "error_sds"), row, strict=True)) for row in table
        ],
    }
