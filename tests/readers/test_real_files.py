import shutil

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from ensembles import from_files, ids, observed

from nroy import Parameter
from nroy.readers import describe, describe_design, read_array, read_design, read_matrix, read_parameter_table


@pytest.fixture
def as_run(data, tmp_path):
    """One of the sample files as both the only run and the observation."""

    def read(name, variable, **options):
        path = shutil.copy(data / "formats" / name, tmp_path / "1.nc")
        ensemble = from_files(
            tmp_path, "{run}.nc", ids(1), variable, observed=read_array(path, variable), **options
        )
        np.testing.assert_array_equal(observed(ensemble), ensemble.raw()[0])
        with netCDF4.Dataset(path) as file:
            return ensemble, {
                name: np.ma.asarray(stored[:]).astype(float) for name, stored in file.variables.items()
            }

    return read


def test_a_360_day_calendar(as_run):
    select = {"time": {"from": "1990", "to": "2009"}, "lon": {"from": -120, "to": -90}}
    ensemble, file = as_run("A1B_north_america.nc", "air_temperature", select=select, mean_over="time")
    np.testing.assert_allclose(
        ensemble.raw()[0], file["air_temperature"][130:150, :, 8:25].mean(axis=0).ravel()
    )


def test_a_curvilinear_ocean_grid(as_run):
    name = "nemo_1m_20150101-20150201_grid-T.nc"
    assert len(as_run(name, "tos", select={"time": "2015-01"})[0].cells) == 330 * 360 - 53_617
    ensemble, file = as_run(name, "tos", select={"lat": {"from": 50}}, mean_over=["lat", "lon"])
    weights = np.cos(np.radians(file["nav_lat"])) * (file["nav_lat"] >= 50)
    assert ensemble.raw().item() == pytest.approx(np.ma.average(file["tos"][0], weights=weights))


def test_an_unstructured_mesh(as_run, data):
    assert list(describe(data / "formats" / "mesh_C4_synthetic_float.nc")) == ["synthetic"]
    ensemble, file = as_run("mesh_C4_synthetic_float.nc", "synthetic", select={"lat": {"from": 0}})
    np.testing.assert_array_equal(ensemble.raw()[0], file["synthetic"][file["example_C4_face_y"] >= 0])


@pytest.mark.filterwarnings("ignore")
def test_packed_reanalysis(as_run):
    ensemble, file = as_run("eraint_uvz_subset.nc", "z", select={"level": 500, "month": 7})
    np.testing.assert_allclose(ensemble.raw()[0], file["z"].data[1, 1].ravel(), rtol=1e-14)


def test_a_dakota_table_is_both_design_and_runs(data):
    parameters = dict.fromkeys(
        ["starting_mean_annual_temperature", "total_annual_precipitation"], Parameter(0, 20)
    )
    design = read_design(data / "formats" / "dakota.dat", parameters)
    assert design.loc["6"].tolist() == [20, 2.5]
    ensemble = from_files(data / "formats", "dakota.dat", ids(6), "*", {"parameters": parameters})
    assert ensemble.grid.names([0, 1]) == ["Qs_median", "Q_mean"]
    assert ensemble.raw()[1].tolist() == [3.043, 85.63155668]


def test_htexplo_tables(data):
    lmdz, arpege = (
        read_parameter_table(data / "formats" / f"htexplo_param_{name}.txt") for name in ("LMDZ", "ARPCLIMAT")
    )
    assert (len(lmdz), len(arpege)) == (4, 5)
    assert lmdz["thermals_fact_epsilon"] == Parameter(5e-4, 4e-3, default=2e-3, scale="log")
    assert arpege["RQLCR"] == Parameter(5e-5, 1e-3, default=2e-4)


def test_greenland_stacked_and_as_the_model_wrote_it(data):
    folder, options = data / "greenland", {"variable": "velsurf_mag", "valid": {"max": 1e5}}
    design = tuple(read_design(folder / "design.csv", describe_design(folder / "design.csv")).index)
    stacked = from_files(
        folder, "runs.nc", design, observed=read_array(folder / "observed.nc", "velsurf_mag"), **options
    )
    assert (len(stacked.missing), list(stacked.failed)) == (401, ["10", "130", "269"])
    assert np.isfinite(observed(stacked)).sum() == 19_759
    original = from_files(folder, "original-runs/velsurf_mag_gris_g9000m_id_{run}_0_50.nc", design, **options)
    assert (original.ids, list(original.failed)) == (("0", "9"), ["10"])
    np.testing.assert_array_equal(
        original.raw(np.searchsorted(original.cells, stacked.cells)), stacked.raw()[:2]
    )


def test_pulmonary(data):
    folder = data / "pulmonary"
    observation = read_array(folder / "observed.csv", names=["flow2"], observed=True)
    ensemble = from_files(folder, "wave2/runs.nc", ids(100, 101), "flow2", observed=observation)
    np.testing.assert_array_equal(ensemble.raw(), xr.load_dataset(folder / "wave2" / "runs.nc")["flow2"])
    np.testing.assert_allclose(observed(ensemble), pd.read_csv(folder / "observed.csv")["flow2"], rtol=1e-12)


def test_jetscape_tidied_and_in_its_original_files(data):
    folder, part = data / "jetscape", "PHENIX_AuAu200_RAACharged_0to10_2013"
    ensemble = from_files(
        folder, "runs.csv", ids(70), "*", observed=read_array(folder / "observed.csv", "value")
    )
    matrix = ensemble.grid.align_matrix(read_matrix(folder / "covariance.csv"), "matrix", ensemble.cells)
    np.testing.assert_allclose(
        matrix.diagonal(), ensemble.by_cell(read_array(folder / "observed.csv", "sd"), "sd") ** 2, rtol=3e-3
    )
    parameters, original = describe_design(folder / "design.csv"), folder / "original"
    assert describe_design(original / "Design.dat") == parameters
    pd.testing.assert_frame_equal(
        read_design(original / "Design.dat", parameters), read_design(folder / "design.csv", parameters)
    )
    np.testing.assert_array_equal(read_array(original / f"Data_{part}.dat", "y"), observed(ensemble)[:7])
    np.testing.assert_array_equal(
        read_matrix(original / f"Covariance_{part}_{part}_SmallL.dat"), matrix[:7, :7]
    )
    runs = from_files(original, f"Prediction_{part}.dat", ids(70), observed=np.zeros(7))
    np.testing.assert_array_equal(runs.raw(), ensemble.raw()[:, :7])
