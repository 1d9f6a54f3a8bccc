"""From one netCDF file for each run to a result, and the reading alone beside xarray.

    python -m benchmarks.reading [--large]

`--large` adds 500 runs of 2 million cells, which take 13 GB in the temporary folder.
"""

import os
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import netCDF4
import numpy as np
import xarray as xr

import nroy
from benchmarks.timing import command, seconds, table
from nroy.labels import prepare_runs
from nroy.readers import Shelf, read_runs, run_files
from nroy.settings.observation import Observation

LATITUDES, PATTERNS = 64, 8


class Size(NamedTuple):
    runs: int
    inputs: int
    cells: tuple[int, ...]
    """Of each field."""

    def __str__(self):
        return f"{self.runs:,} runs of {' + '.join(f'{cells:,}' for cells in self.cells)} cells"


CANAM4, ORCA = Size(62, 13, (8192, 8192, 2368)), Size(400, 20, (39_547,))
TENTH, LARGE = Size(500, 10, (200_000,)), Size(500, 10, (2_000_000,))


class Field:
    """A noisy map made of a few patterns, with land over a tenth of its grid and `cells` cells left."""

    def __init__(self, name, cells, inputs, rng):
        self.name, self.rng, shape = name, rng, (LATITUDES, round(1.1 * cells) // LATITUDES + 1)
        self.land = rng.permutation(np.prod(shape)).reshape(shape) >= cells
        self.patterns = rng.standard_normal((PATTERNS, *shape), dtype="f4")
        self.turn = rng.standard_normal((PATTERNS, inputs)) / np.sqrt(inputs)

    def write(self, file, point, noise):
        weights = np.sin(2 * self.turn @ (point - 0.5)) * 0.6 ** np.arange(PATTERNS)
        values = np.tensordot(weights.astype("f4"), self.patterns, 1)
        values += noise * self.rng.standard_normal(values.shape, dtype="f4")
        axes = {
            f"lat_{self.name}": np.linspace(-89, 89, LATITUDES),
            f"lon_{self.name}": np.linspace(0, 360, values.shape[1], endpoint=False),
        }
        for dim, labels in axes.items():
            file.createDimension(dim, len(labels))
            file.createVariable(dim, "f8", dim)[:] = labels
        stored = file.createVariable(self.name, "f4", tuple(axes), fill_value=1e20)
        stored[:] = np.ma.array(values, mask=self.land)


def write_study(folder, size):
    """Returns the names of its outputs."""
    rng, parameters = np.random.default_rng(0), [f"x{number}" for number in range(size.inputs)]
    fields = [Field(f"field{n}", cells, size.inputs, rng) for n, cells in enumerate(size.cells)]
    design = nroy.Space(dict.fromkeys(parameters, (0, 1))).design(size.runs, seed=1)
    (folder / "waves/1/runs").mkdir(parents=True)
    design.to_csv(folder / "waves/1/design.csv")
    files = [(f"waves/1/runs/{run}.nc", row.to_numpy(), 0.01) for run, row in design.iterrows()]
    for name, point, noise in [*files, ("observed.nc", rng.random(size.inputs), 0.5)]:
        with netCDF4.Dataset(folder / name, "w") as file:
            for field in fields:
                field.write(file, point, noise)
    lines = ["[parameters]", *(f"{name} = {{ min = 0, max = 1 }}" for name in parameters)]
    lines += [f'[outputs.{field.name}]\nobserved = "observed.nc"\nerror.sd = 0.5' for field in fields]
    (folder / "study.toml").write_text("\n".join(lines))
    return [field.name for field in fields]


def with_nroy(folder, names):
    """It also finds the failed runs, checks each run's grid and units, and shares the mask."""
    files, output, shelf = run_files(folder, "{run}.nc"), Observation(), Shelf()
    sources = {name: read_runs(files, name, output, outputs=names, shelf=shelf) for name in names}
    return [prepare_runs(name, source, tuple(files), output) for name, source in sources.items()]


def with_xarray(folder, names):
    with xr.open_mfdataset(sorted(folder.iterdir()), combine="nested", concat_dim="run") as runs:
        return runs[names].compute()


def with_netcdf4(folder, names):
    """The least that any reader must do."""
    for path in folder.iterdir():
        with netCDF4.Dataset(path) as file:
            for name in names:
                file[name][:]


def measure(size):
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        names, runs = write_study(folder, size), folder / "waves/1/runs"
        os.sync()  # Or the first reader would wait for these files to reach the disk.
        readers = [with_nroy, with_xarray, with_netcdf4]
        times = [seconds(lambda read=read: read(runs, names), 1 if size == LARGE else 2) for read in readers]
        return [str(size), *times, *command("-m", "nroy", "match", folder)]


def main():
    sizes = [CANAM4, ORCA, TENTH, *[LARGE] * ("--large" in sys.argv)]
    readers = ["nroy reads (s)", "`xarray.open_mfdataset` (s)", "a bare netCDF4 loop (s)"]
    table(["files", *readers, "`nroy match` (s)", "its peak memory (GB)"], map(measure, sizes))


if __name__ == "__main__":
    main()
