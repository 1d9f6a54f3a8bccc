import pickle
import tracemalloc

import numpy as np
import pytest
import xarray as xr
from ensembles import ids, maps, months, pooled, series

from nroy import InputError
from nroy.labels import Grid, Runs, RunSource, pool, prepare_runs, spill
from nroy.settings.observation import Observation


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(spill, "MOST_BYTES_IN_MEMORY", 1000)


def saved_and_loaded(runs, path):
    xr.DataTree.from_dict({"ta": runs.to_tree()}).to_netcdf(path)
    runs.append_values(path, "/ta")
    with xr.open_datatree(path, cache=False) as tree:
        return Runs.from_tree(tree["ta"])


@pytest.mark.parametrize(
    ("runs", "options"),
    [
        (maps().where(maps() < 282.5), {}),
        (maps().rename(lat="a/b").assign_attrs(units="days"), {"mean_over": "lon"}),
        (series(months(24, "360_day")), {"climatology": "seasonal"}),
        (series(["x", "=1+1"]).rename(time="name"), {}),
        (maps()[:, 0, 0], {}),
        (maps() * np.nan, {}),
    ],
)
def test_runs_come_back_from_netcdf_as_they_were(runs, options, tmp_path):
    before = prepare_runs("ta", runs, ids(11), Observation(**options))
    after = saved_and_loaded(before, tmp_path / "runs.nc")
    xr.testing.assert_identical(after.grid.template, before.grid.template)
    for key in ("ids", "cells", "values", "failed", "missing", "notes", "preparation", "support"):
        np.testing.assert_equal(getattr(after, key), getattr(before, key))


@pytest.mark.usefixtures("little_memory")
@pytest.mark.parametrize("columns", [slice(None), slice(5, 9), slice(None, None, 7), np.array([40, 2, 3])])
def test_runs_on_disk_give_the_same_blocks(columns, tmp_path):
    runs = maps()
    runs[3, 0, 0] = runs[5, 4:] = np.nan
    expected = np.delete(runs.values.reshape(10, 64), 5, axis=0)[:, 1:][:, columns]
    spilled = prepare_runs("ta", runs, ids(10), Observation())
    stored = saved_and_loaded(spilled, tmp_path / "runs.nc")
    assert not isinstance(spilled.values, np.ndarray)
    assert not isinstance(stored.values, np.ndarray)
    for wave in (
        spilled,
        stored,
        saved_and_loaded(stored, tmp_path / "again.nc"),
        pickle.loads(pickle.dumps(spilled)),
    ):
        np.testing.assert_array_equal(pool("ta", [wave], Observation()).raw(columns), expected)


@pytest.mark.usefixtures("little_memory")
def test_memory_does_not_grow_with_the_runs():
    grid, count = Grid.of(np.zeros(20_000)), 400
    source = RunSource(
        None, ["made"] * count, lambda runs: ((grid, np.full(grid.size, 1.0 * run)) for run in runs)
    )
    tracemalloc.start()
    runs = prepare_runs("ta", source, ids(count), Observation())
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert runs.values[:, -1:].ravel().tolist() == list(range(count))
    assert peak < count * grid.size * 8 / 20


def test_sizes_past_the_limit_are_refused_before_anything_is_allocated():
    with pytest.raises(InputError, match="10,000,000,000 cells in one field are more than the limit"):
        pooled(xr.DataArray(np.broadcast_to(0.0, (2, 100_000, 100_000)), dims=("run", "y", "x")))
    with pytest.raises(InputError, match="more than the limit"):
        pooled(np.broadcast_to(0.0, (2, 100_000, 100_000)))


def test_a_grid_travels_without_its_blanks():
    grid = Grid.of(
        xr.DataArray(np.ones((500, 400)), {"y": range(500), "x": range(400)}, attrs={"units": "K"})
    )
    sent = pickle.dumps(grid)
    assert len(sent) < 30_000
    xr.testing.assert_identical(pickle.loads(sent).template, grid.template)
