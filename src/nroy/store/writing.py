"""Saving waves."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import xarray as xr

from nroy.files import atomic
from nroy.fit.record import Record
from nroy.labels import Runs
from nroy.store import fits
from nroy.store.header import FORMAT
from nroy.store.layout import identity, output_group, wave_group
from nroy.store.settings import Packer


def write(path: Path, records: Sequence[Record], alone: bool, provenance: Any) -> None:
    numbered = list(enumerate(records, 1))[-1 if alone else 0 :]
    header = {
        "summary": records[-1].summary,
        "provenance": provenance,
        "waves": [number for number, _ in numbered],
        "follows": identity(records[-2]) if numbered[0][0] > 1 else None,
    }
    attrs = {"title": "A history match by nroy", "nroy_format": FORMAT, "header": json.dumps(header)}
    groups: dict[str, Any] = {"/": xr.Dataset(attrs=attrs)}
    packer, stored_runs = Packer(), dict[str, Runs]()
    for number, record in numbered:
        groups[wave_group(number)] = _wave_dataset(record, packer)
        groups |= {
            output_group(number, name, "fit"): fits.to_dataset(fit) for name, fit in record.fits.items()
        }
        stored_runs |= {
            output_group(number, name, "runs"): runs for name, runs in record.plan.batch.runs.items()
        }
    tree = xr.DataTree.from_dict(
        groups | packer.groups | {key: runs.to_tree() for key, runs in stored_runs.items()}
    )
    with atomic(path) as partial:
        tree.to_netcdf(partial, engine="netcdf4")
        for group, runs in stored_runs.items():
            runs.append_values(partial, group)


def _wave_dataset(record: Record, packer: Packer) -> xr.Dataset:
    plan, survey = record.plan, record.survey
    settings = {
        "space": plan.space.given(),
        "rules": plan.rules.model_dump(),
        "targets": {name: packer.target(target) for name, target in plan.targets.items()},
        "outputs": plan.outputs,
        "ids": plan.batch.design.index.tolist(),
        "design": plan.batch.design.to_dict("list"),
        "confirmation_ids": plan.batch.confirmation_ids,
        "runs": list(plan.batch.runs),
        "summary": record.summary,
    }
    return xr.Dataset(
        {
            "nroy_points": (("nroy_point", "free_parameter"), survey.points),
            "least_implausible": ("free_parameter", survey.best, {"score": survey.best_score}),
        },
        attrs={"record": json.dumps(settings)},
    )
