import pickle

import netCDF4
import numpy as np
import pytest
import xarray as xr
from ensembles import LAT, LON, from_files, ids, maps, months, observed, one_map, pooled, save_each, series

from nroy import InputError, parallel
from nroy.readers import Shelf, decoding, describe, read_array, read_matrix

FLAT = maps().values.reshape(10, 64)


def write_steps(path, values, steps=6, dtype="f4", form="NETCDF4", times=None, **attrs):
    """A file as a model writes it: step by step, with no _FillValue."""
    with netCDF4.Dataset(path, "w", format=form) as file:
        file.createDimension("time", None)
        file.createDimension("x", 30)
        time = file.createVariable("time", "f8", "time")
        time.setncatts({"units": "days since 1990-01-01", "calendar": "360_day"})
        variable = file.createVariable("ta", dtype, ("time", "x"))
        variable.setncatts(attrs)
        time[: steps if times is None else times] = (15 + 30 * np.arange(steps))[:times]
        variable[: len(values)] = values


def steps_of(run):
    return run + np.linspace(0, 1, 180).reshape(6, 30)


def test_files_join_by_the_id_in_their_names(tmp_path):
    save_each(maps().drop_sel(run=4), tmp_path, "out_{:03}.nc")
    ensemble = from_files(tmp_path, "out_{run}.nc", ids(10))
    assert ensemble.missing == ("4",)
    np.testing.assert_array_equal(ensemble.raw(), np.delete(FLAT, 3, axis=0))


def test_two_files_for_one_id_are_refused(tmp_path):
    save_each(maps(2).assign_coords(run=["7", "007"]), tmp_path)
    with pytest.raises(InputError, match="7, 007 is repeated"):
        from_files(tmp_path, "{run}.nc", ids(10))


@pytest.mark.parametrize("dim", ["run", "member", "realization"])
@pytest.mark.parametrize("name", ["runs.nc", "runs.zarr"])
@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_stacked_runs(tmp_path, name, dim):
    stack = maps()[::-1].transpose("lat", "run", "lon").rename(run=dim).to_dataset(name="ta")
    (stack.to_netcdf if name.endswith("nc") else stack.to_zarr)(tmp_path / name)
    np.testing.assert_array_equal(from_files(tmp_path, name, ids(10)).raw(), FLAT)


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_stacks_in_several_files_with_text_ids_under_any_name(tmp_path, form):
    stack = (
        maps().assign_coords(case=("run", [f"r{run}" for run in ids(10)])).drop_vars("run").rename(run="n")
    )
    for batch in (0, 1):
        stack[batch::2].to_dataset(name="ta").to_netcdf(tmp_path / f"batch{batch}.nc", format=form)
    ensemble = from_files(tmp_path, "batch*.nc", tuple(f"r{run}" for run in ids(10)), reading={"id": "case"})
    np.testing.assert_array_equal(ensemble.raw(), FLAT)


def test_bounds_are_not_data_and_a_single_time_is_dropped(tmp_path):
    for run in maps():
        file = (
            run.drop_vars("run")
            .expand_dims(time=months(1, start=f"199{run['run'].item() - 1}-01-01"))
            .to_dataset(name="ta")
        )
        file["lat_bnds"] = ("lat", "nv"), np.column_stack([LAT - 10, LAT + 10])
        file["time_bnds"] = ("time", "nv"), [[0.0, 31.0]]
        file.to_netcdf(tmp_path / f"{run['run'].item()}.nc")
    assert list(describe(tmp_path / "1.nc")) == ["ta"]
    ensemble = from_files(tmp_path, "{run}.nc", ids(10), "*")
    assert ensemble.grid.dims == ("lat", "lon")
    np.testing.assert_array_equal(ensemble.raw(), FLAT)


def test_one_file_on_a_shifted_grid_is_named(tmp_path):
    save_each(maps(), tmp_path)
    save_each(maps()[:1].assign_coords(lat=LAT + 10), tmp_path)
    with pytest.raises(InputError, match=r"lat in run 1 in .*1\.nc"):
        from_files(tmp_path, "{run}.nc", ids(10))


def test_files_in_other_orders_and_units_align(tmp_path):
    save_each(maps(), tmp_path)
    save_each((maps()[:1, ::-1] - 273.15).assign_attrs(units="degC").transpose("run", "lon", "lat"), tmp_path)
    np.testing.assert_allclose(from_files(tmp_path, "{run}.nc", ids(10)).raw(), FLAT, rtol=1e-14)


@pytest.mark.parametrize("packing", [{}, {"dtype": "i2", "scale_factor": 0.001, "add_offset": 2.0}])
@pytest.mark.parametrize(("written", "times"), [(5, 6), (5, 5), (6, 5), (1, 1), (0, 0), (0, 6)])
@pytest.mark.parametrize("options", [{}, {"mean_over": "time"}, {"select": {"time": {"from": "1990-03"}}}])
def test_an_unfinished_run_fails_and_the_others_keep_their_length(tmp_path, packing, written, times, options):
    write_steps(tmp_path / "1.nc", steps_of(1)[:written], times=times, **packing)
    for run in (2, 3):
        write_steps(tmp_path / f"{run}.nc", steps_of(run), **packing)
    ensemble = from_files(tmp_path, "{run}.nc", ids(3), **options)
    assert list(ensemble.failed) == ["1"]
    expected = steps_of(2).mean(axis=0) if "mean_over" in options else steps_of(2)[2 * len(options) :]
    np.testing.assert_allclose(ensemble.raw()[0], expected.ravel(), atol=1e-3)


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"])
@pytest.mark.parametrize("kept", [0, 20, -4, -200])
def test_a_file_cut_short_fails_its_run(tmp_path, form, kept):
    for run in (1, 2, 3):
        write_steps(tmp_path / f"{run}.nc", steps_of(run), form=form)
    (tmp_path / "2.nc").write_bytes((tmp_path / "2.nc").read_bytes()[:kept])
    ensemble = from_files(tmp_path, "{run}.nc", ids(3))
    assert list(ensemble.failed) == ["2"]
    assert "2.nc" in ensemble.failed["2"]


def test_each_packed_run_is_decoded_by_itself(tmp_path):
    for run in (1, 2, 3):
        write_steps(
            tmp_path / f"{run}.nc", steps_of(run), dtype="i2", scale_factor=1e-4 / run, add_offset=run + 0.5
        )
    ensemble = from_files(tmp_path, "{run}.nc", ids(3))
    np.testing.assert_allclose(ensemble.raw(), [steps_of(run).ravel() for run in (1, 2, 3)], atol=5e-5)
    assert not ensemble.grid.template.attrs
    assert not ensemble.grid.template.encoding


@pytest.mark.parametrize(
    ("dtype", "attrs"),
    [
        ("f4", {"missing_value": np.float32(2)}),
        ("f8", {"valid_range": [1.2, 1.8]}),
        ("f4", {"valid_max": np.float32(1.5)}),
        ("i2", {"scale_factor": 0.01, "valid_min": np.int16(150)}),
        ("i1", {"scale_factor": 0.01, "_Unsigned": "true"}),
    ],
)
def test_values_are_masked_as_the_netcdf_library_masks_them(tmp_path, dtype, attrs):
    write_steps(tmp_path / "1.nc", steps_of(1), dtype=dtype, **attrs)
    with netCDF4.Dataset(tmp_path / "1.nc") as file:
        np.testing.assert_allclose(read_array(tmp_path / "1.nc"), file["ta"][:].filled(np.nan), rtol=1e-12)


def test_means_use_the_file_s_bounds_and_a_month_stamped_at_its_end_is_that_month(tmp_path):
    edges = np.array([0, 31, 59, 90.0])
    time = ("time", edges[1:], {"units": "days since 1990-01-01", "calendar": "noleap", "bounds": "tb"})
    file = xr.Dataset(
        {"ta": ("time", [1.0, 2, 4]), "tb": (("time", "nv"), np.c_[edges[:-1], edges[1:]])}, {"time": time}
    )
    file.to_netcdf(tmp_path / "1.nc")
    ensemble = from_files(tmp_path, "{run}.nc", ids(1), select={"time": {"to": "1990-02"}}, mean_over="time")
    assert ensemble.raw().item() == pytest.approx((31 + 2 * 28) / 59)


def test_means_use_the_areas_that_the_file_points_to(tmp_path):
    area = one_map(3) - 270
    file = xr.Dataset({"ta": maps().assign_attrs(cell_measures="area: tarea"), "tarea": area})
    file.to_netcdf(tmp_path / "runs.nc")
    ensemble = from_files(tmp_path, "runs.nc", ids(10), mean_over=["lat", "lon"])
    np.testing.assert_allclose(ensemble.raw()[:, 0], maps().weighted(area).mean(["lat", "lon"]))


def test_uneven_latitude_bounds_give_true_areas(tmp_path):
    lat = ("lat", [0.0, 60.0], {"bounds": "edges"})
    file = xr.Dataset(
        {"ta": ("lat", [0.0, 1.0]), "edges": (("lat", "nv"), [[-90, 30], [30, 90]])}, {"lat": lat}
    )
    file.to_netcdf(tmp_path / "1.nc")
    assert from_files(tmp_path, "{run}.nc", ids(1), mean_over="lat").raw().item() == pytest.approx(0.25)


def test_months_since_a_date_are_calendar_months(tmp_path):
    time = ("time", np.arange(24) + 0.5, {"units": "months since 1989-01-01"})
    xr.Dataset({"ta": ("time", np.arange(24.0))}, {"time": time}).to_netcdf(tmp_path / "obs.nc")
    save_each(series(months(12, "360_day")), tmp_path, "r{}.nc")
    ensemble = from_files(tmp_path, "r{run}.nc", ids(5), observed=read_array(tmp_path / "obs.nc"))
    assert observed(ensemble).tolist() == list(range(12, 24))


def save_years(runs, folder):
    for year, part in runs.groupby("time.year"):
        save_each(part, folder, f"ta_{{}}_y{2000 - year}.nc")


def test_a_run_in_several_files_is_joined_by_time(tmp_path):
    runs = series(months(36, "noleap"), 3)
    save_years(runs, tmp_path)
    xr.Dataset({"pr": 1.0}).to_netcdf(tmp_path / "ta_1_other.nc")
    (tmp_path / "ta_3_y9.nc").unlink()
    ensemble = from_files(
        tmp_path, "ta_{run}_*.nc", ids(3), select={"time": ["1990-12", "1991-01", "1992-06"]}
    )
    np.testing.assert_array_equal(ensemble.raw(), runs.values[:2, [11, 12, 29]])
    assert list(ensemble.failed) == ["3"]


def test_snapshots_join_and_a_restart_overwrites_its_steps(tmp_path):
    runs = series(months(6), 1)
    save_each(runs[:, :4] + 100 * (np.arange(4) == 3), tmp_path, "{}_a.nc")
    save_each(runs[:, 3:5], tmp_path, "{}_b.nc")
    save_each(runs[:, 5], tmp_path, "{}_c.nc")
    np.testing.assert_array_equal(from_files(tmp_path, "{run}_*.nc", ids(1)).raw(), runs)


def test_two_versions_of_a_run_are_not_mixed(tmp_path):
    for name in ("{}_old.nc", "{}_new.nc"):
        save_each(series(months(6), 1), tmp_path, name)
    assert "repeat the same time" in from_files(tmp_path, "{run}_*.nc", ids(1)).failed["1"]


def test_only_the_selected_slice_is_read(tmp_path, monkeypatch):
    runs = series(months(36), 2).expand_dims(lon=LON, axis=-1)
    save_years(runs, tmp_path)
    shapes, unpacked = [], decoding.unpacked
    monkeypatch.setattr(
        decoding, "unpacked", lambda stored, attrs: shapes.append(stored.shape) or unpacked(stored, attrs)
    )
    from_files(tmp_path, "ta_{run}_*.nc", ids(2), select={"time": {"from": "1992-10"}, "lon": [0, 45]})
    assert [shape for shape in shapes if len(shape) == 2] == [(3, 2), (3, 2)]


def test_a_huge_variable_is_refused_unread_but_a_slice_of_it_is_read(tmp_path):
    with netCDF4.Dataset(tmp_path / "1.nc", "w") as file:
        for dim in "yx":
            file.createDimension(dim, 100_000)
        file.createVariable("ta", "f4", ("y", "x"), chunksizes=(1, 1000))[7, :3] = [1, 2, 3]
    for read in (lambda: read_array(tmp_path / "1.nc"), lambda: from_files(tmp_path, "{run}.nc", ids(1))):
        with pytest.raises(InputError, match="more than the limit"):
            read()
    assert from_files(tmp_path, "{run}.nc", ids(1), select={"y": 7}).raw().tolist() == [[1, 2, 3]]


def test_a_variable_in_a_group(tmp_path):
    maps().to_dataset(name="ta").to_netcdf(tmp_path / "runs.nc", group="air")
    np.testing.assert_array_equal(from_files(tmp_path, "runs.nc", ids(10), "air/ta").raw(), FLAT)


@pytest.fixture
def sent():
    """What goes to a stand-in for a cluster."""
    sent = []

    def elsewhere(function, items):
        sent.extend(items)
        function, items = pickle.loads(pickle.dumps((function, items)))
        return pickle.loads(pickle.dumps(list(map(function, items))))

    with parallel.on_cluster(elsewhere):
        yield sent


@pytest.mark.parametrize(("values", "pieces"), [(1, 10), (3 * FLAT.shape[1], 4), (FLAT.size, 0)])
def test_a_large_stack_is_read_on_the_cluster_in_pieces(tmp_path, monkeypatch, sent, values, pieces):
    monkeypatch.setattr("nroy.readers.runs._VALUES_IN_A_PIECE", values)
    maps().to_dataset(name="ta").to_netcdf(tmp_path / "runs.nc")
    np.testing.assert_array_equal(from_files(tmp_path, "runs.nc", ids(10)[::-1]).raw(), FLAT[::-1])
    assert len(sent) == pieces


def test_a_zarr_stack_is_read_on_the_cluster_in_pieces(tmp_path, monkeypatch, sent):
    monkeypatch.setattr("nroy.readers.runs._VALUES_IN_A_PIECE", 3 * FLAT.shape[1])
    maps().to_dataset(name="ta").to_zarr(tmp_path / "runs.zarr", consolidated=False)
    np.testing.assert_array_equal(from_files(tmp_path, "runs.zarr", ids(10)).raw(), FLAT)
    assert len(sent) == 4


def test_a_stack_that_loads_whole_is_not_loaded_again_for_each_piece(tmp_path, monkeypatch, sent):
    monkeypatch.setattr("nroy.readers.runs._VALUES_IN_A_PIECE", 1)
    xr.Dataset({"ta_1": maps(), "ta_2": maps()}).to_netcdf(tmp_path / "runs.nc")
    np.savez(tmp_path / "runs.npz", ta=FLAT)
    assert from_files(tmp_path, "runs.nc", ids(10), "ta_*").raw().size == 2 * FLAT.size
    np.testing.assert_array_equal(from_files(tmp_path, "runs.npz", ids(10)).raw(), FLAT)
    assert not sent


def test_runs_are_read_on_the_cluster_when_there_is_one(tmp_path, sent):
    save_each(maps(), tmp_path)
    (tmp_path / "10.nc").write_text("")
    ensemble = from_files(tmp_path, "{run}.nc", ids(10))
    assert (len(sent), list(ensemble.failed)) == (10, ["10"])
    np.testing.assert_array_equal(ensemble.raw(), FLAT[:9])


def test_a_group_inherits_its_coordinates(tmp_path):
    tree = {"/": xr.Dataset(coords=maps().coords), "air": xr.Dataset({"ta": maps().variable})}
    xr.DataTree.from_dict(tree).to_netcdf(tmp_path / "runs.nc")
    np.testing.assert_array_equal(from_files(tmp_path, "runs.nc", ids(10)[::-1], "air/ta").raw(), FLAT[::-1])


def test_a_matrix_may_use_one_dimension_twice(tmp_path):
    with netCDF4.Dataset(tmp_path / "matrix.nc", "w") as file:
        file.createDimension("x", 3)
        file.createVariable("x", "f8", "x")[:] = [3, 2, 1]
        file.createVariable("covariance", "f8", ("x", "x"))[:] = np.diag([30, 20, 10])
    grid = pooled(xr.DataArray(np.ones((2, 3)), {"run": [1, 2], "x": [1, 2, 3]})).grid
    matrix = grid.align_matrix(read_matrix(tmp_path / "matrix.nc"), "matrix", np.arange(3))
    np.testing.assert_array_equal(matrix, np.diag([10, 20, 30]))


@pytest.mark.parametrize(("room", "opens"), [(10**6, 3), (0, 9)])
def test_outputs_that_share_a_file_open_it_once(tmp_path, monkeypatch, room, opens):
    runs = xr.Dataset({name: maps(3, seed) for seed, name in enumerate("uvw")})
    for run in (1, 2, 3):
        runs.sel(run=run).to_netcdf(tmp_path / f"{run}.nc")
    opened, dataset = [], netCDF4.Dataset
    monkeypatch.setattr(netCDF4, "Dataset", lambda path: opened.append(path) or dataset(path))
    reading, select = {"outputs": "uvw", "shelf": Shelf(room)}, {"lat": [-70, 10, 30], "lon": [0, 135, 180]}
    for name, expected in runs.items():
        ensemble = from_files(tmp_path, "{run}.nc", ids(3), name, reading, select=select)
        np.testing.assert_array_equal(ensemble.raw(), expected.sel(select).values.reshape(3, -1))
    assert len(opened) == opens


def test_a_zarr_store_for_each_run_and_a_stack_that_is_not_full(tmp_path):
    runs = maps(3).to_dataset(name="ta").chunk(run=1)
    runs.to_zarr(tmp_path / "stack", compute=False, consolidated=False)
    for run in (1, 2):
        runs.sel(run=run).to_zarr(tmp_path / f"{run}.zarr", consolidated=False)
        runs.sel(run=[run]).to_zarr(tmp_path / "stack", region="auto", consolidated=False)
    for pattern in ("{run}.zarr", "stack"):
        ensemble = from_files(tmp_path, pattern, ids(3), select={"lat": [-70, 10], "lon": [0, 135]})
        np.testing.assert_array_equal(ensemble.raw(), maps(3)[:2, [0, 4], [0, 3]].values.reshape(2, 4))


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_stations_are_matched_by_name_even_if_nothing_points_to_the_names(tmp_path, form):
    for run, names in enumerate(["abc", "cab"], 1):
        values = [10.0 * run + "abc".index(name) for name in names]
        stations = xr.Dataset({"ta": ("station", values), "station_name": ("station", list(names))})
        stations.to_netcdf(tmp_path / f"{run}.nc", format=form)
    assert from_files(tmp_path, "{run}.nc", ids(2)).raw().tolist() == [[10, 11, 12], [20, 21, 22]]
