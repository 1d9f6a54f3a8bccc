"""One output's fit as a netCDF group."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from nroy.arrays import Floats
from nroy.basis.coordinates import Coordinates
from nroy.emulation.likelihood import Model
from nroy.emulation.process import Process
from nroy.fit.output import OutputFit, Reduction
from nroy.fit.surrogate import columns
from nroy.implausibility import Test
from nroy.labels import Ensemble
from nroy.settings.target import Target
from nroy.space import Space

_BY_RUN = ("values", "errors", "variances")
_PROCESS_NUMBERS = ("inflation", "validated")
_TEST_NUMBERS = ("name", "weight", "constant", "threshold", "in_sds")


def to_dataset(fit: OutputFit) -> xr.Dataset:
    place = {process: index for index, process in enumerate(fit.processes)}
    record: dict[str, Any] = {
        "terminal": fit.terminal,
        "fitted": dict(fit.fitted),
        "emulators": [_process_record(process) for process in fit.processes],
        "tests": [_test_record(test, [place[process] for process in test.processes]) for test in fit.tests],
    }
    arrays: dict[str, Any] = {}
    if fit.processes:
        arrays["inputs"] = ("run", "input"), (inputs := fit.processes[0].inputs)
        arrays |= {key: (("run", "emulator"), columns(fit.processes, key, len(inputs))) for key in _BY_RUN}
    if fit.scales is not None:
        arrays["scales"] = "emulator", fit.scales
    if fit.reduction:
        coordinates = fit.reduction.coordinates
        record |= {
            "rotated": fit.reduction.rotated,
            "partitions": [labels.tolist() for labels in fit.reduction.partitions],
            "outside": coordinates.outside,
            "cells": coordinates.cells,
        }
        arrays["runs"] = ("run", "axis"), coordinates.runs
        arrays["observed"] = "axis", coordinates.observed
        arrays["patterns"] = ("pattern", "axis"), coordinates.patterns
        arrays["basis"] = ("axis", "emulator"), fit.reduction.basis
    return xr.Dataset(arrays, attrs={"record": json.dumps(record)})


def from_dataset(
    group: xr.Dataset, name: str, target: Target, space: Space, pooled: Callable[[], Ensemble]
) -> OutputFit:
    record = json.loads(group.attrs["record"])
    arrays = {str(key): variable.values for key, variable in group.variables.items()}
    processes = tuple(_process(own, arrays, index) for index, own in enumerate(record["emulators"]))
    tests = tuple(_test(own, processes) for own in record["tests"])
    reduction = None
    if "basis" in arrays:
        rows = (arrays["runs"], arrays["observed"], arrays["patterns"])
        groups = processes[0].groups if processes else np.arange(len(arrays["runs"]))
        coordinates = Coordinates(*rows, record["outside"], record["cells"])
        partitions = tuple(map(np.array, record.get("partitions", ())))
        reduction = Reduction(coordinates, arrays["basis"], record["rotated"], groups, partitions)
    scales, terminal = arrays.get("scales"), record["terminal"]
    return OutputFit(
        name, target, space, pooled, processes, reduction, scales, tests, terminal, record["fitted"]
    )


def _process_record(process: Process) -> dict[str, Any]:
    model = process.model
    return {
        "kernel": model.kernel,
        "terms": model.terms.tolist(),
        "inverse_lengths": model.inverse_lengths.tolist(),
        "nugget": model.nugget,
        **{key: getattr(process, key) for key in _PROCESS_NUMBERS},
    }


def _process(record: dict[str, Any], arrays: dict[str, Floats], index: int) -> Process:
    model = Model(
        record["kernel"], np.array(record["terms"]), np.array(record["inverse_lengths"]), record["nugget"]
    )
    by_run: dict[str, Any] = {key: arrays[key][:, index].copy() for key in _BY_RUN}
    return Process(arrays["inputs"], model=model, **by_run, **{key: record[key] for key in _PROCESS_NUMBERS})


def _test_record(test: Test, emulators: list[int]) -> dict[str, Any]:
    numbers = {key: getattr(test, key) for key in _TEST_NUMBERS}
    return {
        "emulators": emulators,
        "observed": test.observed.tolist(),
        "floors": test.floors.tolist(),
        **numbers,
    }


def _test(record: dict[str, Any], processes: tuple[Process, ...]) -> Test:
    return Test(
        processes=tuple(processes[index] for index in record["emulators"]),
        observed=np.array(record["observed"]),
        floors=np.array(record["floors"]),
        **{key: record[key] for key in _TEST_NUMBERS},
    )
