import os
import subprocess
import sys

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from simulators import anywhere, curves, matched

import nroy

POINTS = anywhere(300)


@pytest.fixture(scope="module")
def wave():
    first = matched(runs=12, rules={"nested": True})
    design = first.design(10)
    return first.refocus(design, {"y": curves(design)})


def assert_same(loaded, wave):
    assert loaded.summary() == wave.summary()
    pd.testing.assert_frame_equal(loaded.screen(POINTS), wave.screen(POINTS), check_exact=True)
    xr.testing.assert_identical(loaded.predict(POINTS), wave.predict(POINTS))


@pytest.mark.parametrize("workers", ["1", "2"])
def test_a_new_process_with_any_number_of_workers_agrees(wave, tmp_path, workers):
    wave.save(tmp_path / "saved.nc")
    script = (
        "import nroy; wave = nroy.load('saved.nc'); "
        "wave.revise(wave.targets).save('again.nc'); wave.predict(wave.design(5)).to_netcdf('next.nc')"
    )
    subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"NROY_WORKERS": workers}, check=True
    )
    assert_same(nroy.load(tmp_path / "again.nc"), wave)
    np.testing.assert_array_equal(
        xr.load_dataset(tmp_path / "next.nc")["y_sd"], wave.predict(wave.design(5))["y_sd"]
    )


def test_a_wave_can_be_saved_over_the_file_that_it_came_from(wave, tmp_path):
    wave.save(path := tmp_path / "saved.nc")
    (loaded := nroy.load(path)).save(path)
    assert_same(loaded, wave)
    assert_same(nroy.load(path), wave)


def test_a_loaded_wave_outlives_its_file(wave, tmp_path):
    wave.save(path := tmp_path / "saved.nc")
    loaded = nroy.load(path)
    matched(runs=14).save(path)
    assert_same(loaded, wave)


def test_waves_saved_alone_find_each_other(wave, tmp_path):
    wave.save(last := tmp_path / "wave-2.nc", alone=True)
    with pytest.raises(nroy.InputError, match=r"no wave-1\.nc"):
        nroy.load(last)
    matched(runs=14).save(tmp_path / "wave-1.nc")
    with pytest.raises(nroy.InputError, match="another wave 1"):
        nroy.load(last)
    wave.previous.save(tmp_path / "wave-1.nc", alone=True)
    assert_same(nroy.load(last), wave)


def test_files_that_cannot_be_loaded_are_named(wave, tmp_path):
    wave.save(newer := tmp_path / "newer.nc")
    (tmp_path / "cut.nc").write_bytes(newer.read_bytes()[:20_000])
    with netCDF4.Dataset(newer, "a") as file:
        file.nroy_format = 99
    xr.Dataset({"x": 1}).to_netcdf(tmp_path / "other.nc")
    messages = {
        "newer": "Upgrade",
        "cut": "cannot be read",
        "other": "not an nroy result",
        "absent": "No such file",
    }
    for name, message in messages.items():
        with pytest.raises(nroy.InputError, match=f"{name}.nc.*{message}"):
            nroy.load(tmp_path / f"{name}.nc")
