"""Loading waves."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from nroy.errors import InputError
from nroy.fit.record import Batch, Plan, Record, pooled
from nroy.inference.region import Survey
from nroy.labels import Runs
from nroy.settings.target import Rules
from nroy.space import Space
from nroy.store import fits
from nroy.store.header import read_header
from nroy.store.layout import identity, output_group, wave_group
from nroy.store.settings import unpack_target


def read(path: Path, known: Sequence[Record] = ()) -> list[Record]:
    """Every wave up to the file's last. Those that it lacks come from `known`, or from files beside it."""
    chain = [(path, read_header(path))]
    while (first := chain[0][1]["waves"][0]) > max(len(known) + 1, 1):
        sibling = path.with_name(f"wave-{first - 1}.nc")
        if not sibling.exists():
            raise InputError(f"{path} needs the earlier waves beside it, but there is no {sibling.name}.")
        chain.insert(0, (sibling, header := read_header(sibling)))
        if header["waves"][-1] != first - 1:
            raise InputError(f"{sibling} holds wave {header['waves'][-1]}, not wave {first - 1}.")
    records = list(known[: first - 1])
    for file, header in chain:
        if records and header["follows"] != identity(records[-1]):
            raise InputError(f"{file} was made after another wave {len(records)} than this. Match it again.")
        with _opened(file) as tree:
            for number in header["waves"]:
                records.append(_record(tree, number, [record.plan for record in records]))
    return records


def read_batch(path: Path) -> Batch:
    """The design and runs of the file's last wave."""
    number = read_header(path)["waves"][-1]
    with _opened(path) as tree:
        settings = json.loads(tree[wave_group(number)].attrs["record"])
        return _batch(tree, number, settings, Space(**settings["space"]))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with xr.open_datatree(path, engine="netcdf4", cache=False, decode_timedelta=True) as tree:
            yield tree
    except (OSError, KeyError, RuntimeError) as error:
        raise InputError(f"{path} is damaged ({error}). Restore it, or delete it and match again.") from None


def _batch(tree: Any, number: int, settings: dict[str, Any], space: Space) -> Batch:
    design = space.frame(pd.DataFrame(settings["design"], index=pd.Index(settings["ids"], name="id")))
    runs = {name: Runs.from_tree(tree[output_group(number, name, "runs")]) for name in settings["runs"]}
    return Batch(design, runs, tuple(settings.get("confirmation_ids", ())))


def _record(tree: Any, number: int, earlier: list[Plan]) -> Record:
    group = tree[wave_group(number)]
    settings = json.loads(group.attrs["record"])
    space, summary, best = Space(**settings["space"]), settings["summary"], group["least_implausible"]
    targets = {name: unpack_target(plain, tree) for name, plain in settings["targets"].items()}
    batch, rules = _batch(tree, number, settings, space), Rules(**settings["rules"])
    plan = Plan(space, batch, targets, tuple(settings["outputs"]), rules)
    own_fits = {
        name: fits.from_dataset(
            tree[output_group(number, name, "fit")].to_dataset(inherit=False),
            *(name, targets[name], space, partial(pooled, [*earlier, plan], name)),
        )
        for name in plan.outputs
    }
    share = summary["nroy_fraction"], summary["nroy_fraction_se"]
    survey = Survey(*share, best.values, float(best.attrs["score"]), group["nroy_points"].values)
    return Record(plan, own_fits, survey, summary)
