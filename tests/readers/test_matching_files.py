"""Awkward files, from the folder to the result: each must give what clean arrays give in Python."""

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from ensembles import LAT, LON, months, save_each, shuffled
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from studies import answer, refusal

import nroy

SPACE = nroy.Space({"a": (0, 1), "b": (0, 1)})
DESIGN = SPACE.design(12, seed=1).set_axis(pd.Index(range(1, 13), name="id"))
POINTS = SPACE.design(20, seed=2)
EMULATOR = {"kernel": "matern52", "mean": "linear"}
SETTINGS = """\
[parameters]
a = { min = 0, max = 1 }
b = { min = 0, max = 1 }

[waves.1]
design = "design.csv"
runs = "runs/{run}.nc"

[outputs.ta]
observed = "observed.nc"
error = { sd = 0.5 }
emulator = { kernel = "matern52", mean = "linear" }
"""


def model(a, b):
    lat, lon = (
        xr.DataArray(np.radians(labels), {dim: labels}) for dim, labels in (("lat", LAT), ("lon", LON))
    )
    return (280 + 3 * np.sin(2 * a) * np.sin(lat) + 2 * b**2 * np.cos(lon - 1)).assign_attrs(units="K")


def ensemble(design=DESIGN):
    runs = [model(a, b).expand_dims(run=[run]) for run, a, b in design.itertuples()]
    return xr.concat(runs, "run")


RUNS = ensemble()
OBSERVED = model(0.3, 0.6).copy(data=model(0.3, 0.6) + np.random.default_rng(0).normal(0, 0.5, (8, 8)))
MONTHLY = xr.DataArray(np.linspace(0.5, 1.5, 12), {"time": months(12, "360_day")})


def in_python(runs=RUNS, observed=OBSERVED, design=DESIGN, **options):
    target = nroy.Target(observed, error=nroy.Covariance(sd=0.5), emulator=EMULATOR, **options)
    return nroy.match(SPACE, design, {"ta": runs}, {"ta": target})


def assert_same(wave, other, rtol=1e-4):
    ours, theirs = (one.summary()["outputs"]["ta"] for one in (wave, other))
    for key in ("cells", "vectors", "threshold", "best_reconstruction_error"):
        assert ours[key] == pytest.approx(theirs[key], rel=rtol)
    pd.testing.assert_frame_equal(wave.screen(POINTS), other.screen(POINTS), rtol=rtol)


@pytest.fixture(scope="module")
def clean():
    wave = in_python()
    assert 0 < wave.contains(POINTS).sum() < len(POINTS)
    return wave


class Folder:
    def __init__(self, path):
        self.path, self.runs = path, path / "runs"
        self.runs.mkdir()

    def write(self, runs=RUNS, observed=OBSERVED, design=DESIGN, settings=SETTINGS, name="{}.nc", **options):
        save_each(runs, self.runs, name, **options)
        observed.to_dataset(name="ta").to_netcdf(self.path / "observed.nc")
        design.to_csv(self.path / "design.csv")
        (self.path / "study.toml").write_text(settings)
        return self

    def match(self):
        self.summary = answer("match", self.path)
        return nroy.Study.open(self.path).wave()

    def refusal(self):
        message = " ".join(refusal("match", self.path).split())
        assert not list(self.path.glob("results/*.nc"))
        return message


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def test_padded_ids_join_and_an_absent_run_is_missing(folder):
    wave = folder.write(RUNS.drop_sel(run=4), name="{:03}.nc").match()
    assert folder.summary["runs"] == {"used": 11, "missing": ["4"], "failed": {}}
    assert_same(wave, in_python(RUNS.drop_sel(run=4).values, OBSERVED.values, DESIGN.drop(4).to_numpy()))


def test_a_repeated_id_is_refused(folder):
    assert "id 7 is repeated" in folder.write(design=DESIGN.rename({8: 7})).refusal()


@pytest.mark.parametrize("usable", [0, 1])
def test_too_few_runs_stop_before_fitting(folder, usable):
    message = folder.write(RUNS.where(RUNS.run <= usable)).refusal()
    assert f"has {usable} usable run" in message
    assert "at least 5 are needed" in message


def test_a_land_mask_and_one_more_blank(folder):
    sea = RUNS.lon > 50
    runs = RUNS.where(sea)
    runs[2, 4, 4] = np.nan
    wave = folder.write(runs).match()
    assert "blank in run 3: (lat=10, lon=180)" in " ".join(folder.summary["warnings"])
    kept = runs[2].notnull().values
    assert_same(wave, in_python(RUNS.values[:, kept], OBSERVED.values[kept]))
    assert folder.summary["outputs"]["ta"]["cells"] == 47


def test_blank_observed_cells_are_as_if_deleted(folder):
    kept = np.arange(64).reshape(8, 8) >= 10
    wave = folder.write(observed=OBSERVED.where(kept)).match()
    assert folder.summary["outputs"]["ta"]["cells"] == 54
    assert_same(wave, in_python(RUNS.values[:, kept], OBSERVED.values[kept]))


def test_a_blank_observation_is_refused(folder):
    assert "blank" in folder.write(observed=OBSERVED * np.nan).refusal()


def test_bounds_and_a_single_time_change_nothing(folder, clean):
    folder.write(RUNS.expand_dims(time=months(1), axis=1))
    for path in folder.runs.iterdir():
        with netCDF4.Dataset(path, "a") as file:
            file.createDimension("two", 2)
            file.createVariable("time_bnds", "f8", ("time", "two"))[:] = [[0, 31]]
            file.createVariable("lat_bnds", "f8", ("lat", "two"))[:] = LAT[:, None] + [-10, 10]
    wave = folder.match()
    assert_same(wave, clean)
    assert wave.predict(POINTS)["ta_mean"].dims == ("point", "lat", "lon")


@pytest.mark.parametrize(
    "observed",
    [
        OBSERVED.assign_coords(lat=LAT + 1e-14),
        OBSERVED.assign_coords(lat=(LAT * (1 + 1e-7)).astype("f4")),
        OBSERVED.assign_coords(lon=(LON + 180) % 360 - 180).sortby("lon")[::-1].T,
        (OBSERVED - 273.15).assign_attrs(units="degC"),
    ],
    ids=["rounded", "float32", "turned about", "celsius"],
)
def test_the_observation_is_aligned_and_converted(folder, clean, observed):
    assert_same(folder.write(observed=observed).match(), clean)


def test_a_grid_half_a_cell_away_is_refused(folder):
    message = folder.write(observed=OBSERVED.assign_coords(lat=LAT + 10)).refusal()
    assert "lat in the observation" in message
    assert "observed.nc" in message


def test_units_of_another_quantity_are_refused(folder):
    message = folder.write(observed=OBSERVED.assign_attrs(units="m s-1")).refusal()
    assert "'m s-1' but the runs are in 'K'" in message


@pytest.mark.parametrize("is_short", [False, True])
def test_an_unfinished_run_fails_alone(folder, is_short):
    runs, observed = (RUNS * MONTHLY).drop_attrs(), (OBSERVED * MONTHLY).drop_attrs()
    folder.write(runs, observed, encoding={"ta": {"_FillValue": None}})
    if is_short:
        save_each(runs[:1].isel(time=slice(11)), folder.runs)
    else:
        with netCDF4.Dataset(folder.runs / "1.nc", "a") as file:
            file["ta"][..., -1] = netCDF4.default_fillvals["f8"]
    wave = folder.match()
    assert folder.summary["runs"]["failed"] == {"1": "ta lacks 1 of its time steps: 1990-12-01"}
    assert_same(wave, in_python(runs[1:], observed))


def test_packing_is_undone_for_each_run_and_not_inherited(folder):
    folder.write()
    for run in RUNS:
        scale, offset = float(np.ptp(run.values)) / 60_000, float(run.mean())
        packing = {"dtype": "i2", "scale_factor": scale, "add_offset": offset, "_FillValue": -32768}
        save_each([run], folder.runs, encoding={"ta": packing})
    unpacked = [xr.load_dataarray(folder.runs / f"{run}.nc").values for run in DESIGN.index]
    wave = folder.match()
    assert_same(wave, in_python(np.array(unpacked), OBSERVED.values))
    predicted = wave.predict(POINTS)
    predicted.to_netcdf(folder.path / "predicted.nc")
    xr.testing.assert_equal(xr.load_dataset(folder.path / "predicted.nc"), predicted)


def test_months_match_across_calendars(folder):
    runs, observed = RUNS + MONTHLY, OBSERVED + MONTHLY
    dates = pd.date_range("1990-01-01", periods=12, freq="MS") + pd.Timedelta(days=14)
    assert_same(folder.write(runs, observed.assign_coords(time=dates)).match(), in_python(runs, observed))


def test_days_do_not_match_across_calendars(folder):
    runs = (RUNS + MONTHLY).assign_coords(time=months(12, "360_day", freq="D"))
    message = folder.write(runs, (OBSERVED + MONTHLY).assign_coords(time=months(12, freq="D"))).refusal()
    assert "standard calendar but the runs are on the 360_day" in message


def test_a_narrow_range_keeps_all_its_digits(folder):
    narrow = SETTINGS.replace("a = { min = 0, max = 1 }", "a = { min = 1.0000001, max = 1.0000009 }")
    (folder.path / "study.toml").write_text(narrow)
    designed = nroy.Study.open(folder.path).design(12)
    in_file = pd.read_csv(folder.path / "design.csv", index_col="id", converters={"a": float, "b": float})
    np.testing.assert_array_equal(in_file, designed)
    unit = in_file.assign(a=(in_file["a"] - 1.0000001) / 8e-7)
    wave = folder.write(ensemble(unit), design=in_file, settings=narrow).match()
    screened = wave.screen(POINTS.assign(a=1.0000001 + 8e-7 * POINTS["a"]))
    expected = in_python(ensemble(unit), design=unit).screen(POINTS)
    np.testing.assert_allclose(screened["implausibility_ta"], expected["implausibility_ta"], rtol=1e-4)


def test_a_stray_design_value_and_a_huge_run_are_named_and_kept(folder):
    design = DESIGN.copy()
    design.loc[5, "b"] = 1.2
    runs = ensemble(design)
    runs[8] *= 1000
    folder.write(runs, design=design).match()
    warnings = " ".join(folder.summary["warnings"])
    assert "b is outside its range in run 5" in warnings
    assert "run 9 is up to" in warnings
    assert folder.summary["runs"]["used"] == 12


def test_tables_from_a_spreadsheet(folder, clean):
    folder.write(settings=SETTINGS.replace("observed.nc", "observed.csv"))
    for name, table in (("design", DESIGN), ("observed", OBSERVED.to_dataframe("ta"))):
        text = table.reset_index().rename(columns=str.upper).to_csv(sep=";", decimal=",", index=False)
        text = "Wave one;;\n;;\n" + text.replace("\n", "\n;;\n", 3)
        (folder.path / f"{name}.csv").write_text(text, "utf-8-sig", newline="\r\n")
    assert_same(folder.match(), clean)


def test_outputs_may_share_files_or_have_their_own(folder):
    extra = '[outputs.tb]\nobserved = 280\nerror.sd = 1\n[outputs.tc]\nruns = "tc.csv"\n'
    folder.write([], settings=SETTINGS + extra)
    scalar = RUNS.isel(lat=0, lon=0, drop=True)
    for run in DESIGN.index:
        xr.Dataset({"ta": RUNS, "tb": scalar}).sel(run=run).to_netcdf(folder.runs / f"{run}.nc")
    (2 * scalar[::-1]).to_dataframe("tc").to_csv(folder.path / "tc.csv")
    predicted = folder.match().predict(DESIGN)
    for name, runs in {"ta": RUNS, "tb": scalar, "tc": 2 * scalar}.items():
        np.testing.assert_allclose(predicted[f"{name}_mean"], runs, atol=0.05)


@settings(max_examples=6, phases=[Phase.generate])
@given(shuffled(RUNS), shuffled(OBSERVED), st.permutations(range(1, 13)), st.permutations(["a", "b"]))
def test_no_order_of_runs_columns_or_dimensions_changes_the_match(clean, runs, observed, rows, columns):
    wave = in_python(runs, observed, DESIGN.loc[rows, columns])
    assert_same(wave, clean)
    assert wave.nroy_fraction == pytest.approx(clean.nroy_fraction, rel=1e-3)


def test_only_the_selected_part_of_a_huge_observation_is_read(folder, clean):
    runs = RUNS.expand_dims(plev=[85000.0, 50000.0], axis=1)
    runs["plev"].attrs["units"] = "Pa"
    folder.write(runs, settings=SETTINGS + "select = { plev = 85000, lat = { from = -70, to = 70 } }")
    axes = {"level": np.arange(1, 1001), "lat": np.append(LAT, np.linspace(71, 90, 50_000)), "lon": LON}
    with netCDF4.Dataset(folder.path / "observed.nc", "w") as file:
        for dim, labels in axes.items():
            file.createDimension(dim, len(labels))
            file.createVariable(dim, "f8", dim)[:] = labels
        file["level"].units = "hPa"
        file.createVariable("ta", "f8", tuple(axes), chunksizes=(1, 8, 8))[849, :8] = OBSERVED
    assert_same(folder.match(), clean)


@pytest.mark.parametrize("extra", ["", '[outputs.tb]\nvariable = "ta"'])
def test_a_stack_can_be_rewritten_after_matching(folder, extra):
    """The netCDF library refuses to write a file that this process still has open."""
    folder.write([], settings=SETTINGS.replace("runs/{run}.nc", "runs.nc") + extra)
    for count in (10, 12):
        runs = RUNS[:count].assign_coords(lat=LAT + count * 1e-9)
        runs.to_dataset(name="ta").to_netcdf(folder.path / "runs.nc")
        folder.match()
        assert folder.summary["runs"]["used"] == count
