import shutil

import netCDF4
import numpy as np
import pandas as pd
import pytest
from studies import TRUTH, answer, curve, design_of, edit, refusal, simulate, start, type_in, write_curve

import nroy
from benchmarks.maps import grid, modes, random_field
from nroy.store.header import FORMAT, read_header


@pytest.fixture
def study(tmp_path):
    start(tmp_path)
    answer("design", tmp_path, "--runs", 15)
    simulate(tmp_path, 1)
    return tmp_path


def test_two_equal_products_are_one_with_a_smaller_error(study):
    single = answer("match", study)
    for name, shift in (("high", 0.5), ("low", -0.5)):
        write_curve(study / f"{name}.csv", np.add(curve(**TRUTH), shift))
    products = (
        f'{{ file = "{name}.csv", variable = "curve", error = {{ variance = 0.02 }} }}'
        for name in ("high", "low")
    )
    edit(study, 'observed = "observed.csv"', f"observed = [{', '.join(products)}]")
    assert "its own error" in refusal("check", study)
    edit(study, "error = { sd = 0.1 }\n", "")
    both = answer("match", study)
    assert both["nroy_fraction"] == pytest.approx(single["nroy_fraction"], rel=0.01)
    assert "products 1 and 2 disagree by 5 times" in both["warnings"][0]
    assert answer("tolerance", study)["curve"][-1]["nroy_fraction"] > 4 * both["nroy_fraction"]


def test_editing_an_earlier_wave_gives_its_space_back(study):
    edit(study, "seed = 3", "seed = 3\nnested = true")
    first = answer("match", study)["nroy_fraction"]
    answer("design", study, "--runs", 6)
    simulate(study, 2)
    edit(study, "", "[waves.2.overrides.curve]\ndiscrepancy = { sd = 0.5 }")
    held = answer("match", study)
    assert held["nroy_fraction"] < 1.3 * first
    assert any("looser" in warning for warning in held["warnings"])
    edit(study, "", "[waves.1.overrides.curve]\ndiscrepancy = { sd = 0.5 }")
    assert answer("match", study)["nroy_fraction"] > 10 * first


def test_a_terminal_wave_is_a_result_and_a_structural_discrepancy_mends_it(study):
    write_curve(study / "observed.csv", np.add(curve(**TRUTH), [0, 0, 50, 0, 0, 0]))
    result = answer("match", study)
    assert result["status"] == "terminal"
    assert result["diagnosis"]["curve"]["worst_cells"][0]["cell"] == "x=2"
    edit(study, "", "discrepancy = { sd = 0.1, structural = { threshold = 20, factor = 1e5 } }")
    assert answer("match", study)["nroy_fraction"] < 0.1
    assert nroy.Study.open(study).wave().contains(pd.DataFrame([TRUTH]))[0]


def test_a_fitted_length_is_reported_for_a_study_with_every_kind_of_parameter(tmp_path):
    (tmp_path / "study.toml").write_text("""
        constraints = ["n <= 3 or scheme == 'new'"]
        [parameters]
        narrow = { min = 1.0000001, max = 1.0000009 }
        n = { min = 1, max = 5, integer = true }
        scheme = { choices = ["old", "new"] }
        fixed = { min = 2.5, max = 2.5 }
        [outputs.map]
        observed = "observed.nc"
        discrepancy = { length = "fit", correlation = "exponential" }
        [waves.1]
        runs = "runs.nc"
    """)
    answer("design", tmp_path, "--runs", 20)
    design = pd.read_csv(tmp_path / "waves/1/design.csv", index_col="id", converters={"narrow": float})
    inputs = pd.DataFrame(
        {"a": 1e6 * (design["narrow"] - 1), "b": design["n"] / 5, "c": 1.0 * (design["scheme"] == "new")}
    )
    runs = modes(inputs, on := grid(12)).assign_coords(run=design.index.to_numpy())
    runs.to_dataset(name="map").to_netcdf(tmp_path / "runs.nc")
    observed = (
        runs[0].drop_vars("run") + 0.3 * random_field(on, "exponential", 0.1, np.random.default_rng(0))()
    )
    observed.to_dataset(name="map").to_netcdf(tmp_path / "observed.nc")
    answer("check", tmp_path)
    result = answer("match", tmp_path)
    assert result["outputs"]["map"]["discrepancy_length"].keys() == {"y", "x"}
    assert result["nroy_fraction"] < 0.2
    wave = nroy.Study.open(tmp_path).wave()
    assert wave.batch.design.to_numpy().tolist() == design.to_numpy().tolist()
    assert wave.contains(design)[0]
    answer("design", tmp_path, "--runs", 5)
    assert wave.contains(following := design_of(tmp_path, 2)).all()
    assert (following["fixed"] == 2.5).all()


def test_greenland_with_independent_cells_sits_on_a_cliff(data, tmp_path):
    study = shutil.copytree(data / "greenland", tmp_path / "greenland", copy_function=shutil.copyfile)
    study.chmod(0o755)
    edit(study, 'scale = "fit"', "sd = 0.28")
    assert any("cliff" in warning for warning in answer("match", study)["warnings"])
    shares = nroy.Study.open(study).wave().tolerance_curve([0.85, 1.15])["nroy_fraction"]
    assert shares[1] - shares[0] > 0.2


def test_a_result_in_format_1_opens_with_a_warning_and_match_fits_it_again(study):
    fraction = answer("match", study)["nroy_fraction"]
    with netCDF4.Dataset(result := study / "results/wave-1.nc", "a") as file:
        file.nroy_format = 1
    assert "An earlier release matched wave 1" in type_in("tolerance", study).err
    assert answer("match", study)["nroy_fraction"] == fraction
    assert read_header(result)["format"] == FORMAT
