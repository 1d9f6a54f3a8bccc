import numpy as np
import pandas as pd
import pytest
from studies import SETTINGS, TRUTH, answer, design_of, edit, refusal, simulate, start, type_in, write_curve

import nroy

ANYWHERE = pd.DataFrame(np.random.default_rng(0).random((3000, 2)), columns=["a", "b"])
SCALARS = """
[outputs.start]
variable = "curve"
select = { x = 0 }
runs = "runs/{wave}/{run}.csv"
observed = 4.66
error = { sd = 0.1 }
"""


def matched_wave(folder, number=None):
    return nroy.Study.open(folder).match(number)


def test_loosening_an_earlier_wave_gives_back_what_it_ruled_out(two_waves):
    edit(two_waves, "seed = 3", "seed = 3\nnested = true")
    edit(two_waves, "", "[waves.2.overrides.curve]\ndiscrepancy = { sd = 0.5 }")
    held_back = matched_wave(two_waves)
    assert not (held_back.contains(ANYWHERE) & ~held_back.previous.contains(ANYWHERE)).any()
    assert any("looser" in warning for warning in held_back.warnings)

    edit(two_waves, "[waves.2.overrides", "[waves.1.overrides")
    assert matched_wave(two_waves).nroy_fraction > 3 * held_back.nroy_fraction


def test_a_later_wave_says_when_it_gives_space_back(two_waves):
    edit(two_waves, "", "[waves.2.overrides.curve]\ndiscrepancy = { sd = 0.5 }")
    wave = matched_wave(two_waves)
    assert wave.nroy_fraction > 3 * wave.previous.nroy_fraction
    assert any("gives space back" in warning for warning in wave.warnings)


def test_outputs_cutoff_and_allowed_failures_hold_from_their_wave_on(two_waves):
    edit(two_waves, "", SCALARS + '[waves.1]\noutputs = ["start"]\ncutoff = 2\n')
    edit(two_waves, "", '[waves.2]\noutputs = ["start", "curve"]\nallowed_failures = 1')
    second = matched_wave(two_waves)
    first, outputs = second.previous.screen(ANYWHERE), second.summary()["outputs"]
    assert "implausibility_curve" not in first
    assert first["nroy"].equals(first["implausibility_start"] <= 2)
    assert (outputs["start"]["threshold"], outputs["curve"]["runs"]) == (pytest.approx(2), 14)
    table = second.screen(ANYWHERE)
    passes = [table[f"implausibility_{name}"] <= output["threshold"] for name, output in outputs.items()]
    assert table["nroy"].equals(passes[0] | passes[1])


def test_scalars_get_a_test_for_each_cell(with_runs):
    edit(with_runs, "error =", 'kind = "scalars"\ncutoff = 3\nerror =')
    table = matched_wave(with_runs).screen(ANYWHERE)
    tests = table.filter(like="implausibility")
    assert tests.shape[1] == 6
    assert table["nroy"].equals(tests.max(axis=1) <= 3)


def test_patterns_come_from_a_file(with_runs):
    write_curve(with_runs / "ramp.csv", range(6))
    edit(with_runs, "error =", 'basis = { method = "svd", vectors = 1 }\nerror =')
    without = answer("match", with_runs)["outputs"]["curve"]
    edit(with_runs, "vectors = 1", 'vectors = 2, patterns = ["ramp.csv", "observed"]')
    assert (
        answer("match", with_runs)["outputs"]["curve"]["reconstruction_error"]
        < 1e-9 * without["reconstruction_error"]
    )
    write_curve(with_runs / "ramp.csv", range(6, 0, -1))
    assert answer("status", with_runs)["stale"] == [1]


def test_several_products_count_by_their_precision(matched):
    before = answer("match", matched)["nroy_fraction"]
    product = f'{{ file = "observed.csv", error = {{ sd = {0.1 * 2**0.5} }} }}'
    edit(matched, "error = { sd = 0.1 }\n", "")
    edit(matched, '"observed.csv"', f"[{product}, {product}]")
    assert answer("match", matched)["nroy_fraction"] == pytest.approx(before, rel=0.02)


def test_a_widened_range_is_open_until_a_wave_has_run_there(matched):
    edit(matched, "a = { min = 0, max = 1 }", "a = { min = 0, max = 2 }")
    beyond = pd.DataFrame({"a": [1.7], "b": [0.1]})
    assert matched_wave(matched).contains(beyond).all()
    answer("design", matched, "--runs", 6)
    assert design_of(matched, 2)["a"].max() > 1
    simulate(matched, 2)
    assert matched_wave(matched).contains(pd.concat([beyond, pd.DataFrame([TRUTH])])).tolist() == [
        False,
        True,
    ]


def test_a_parameter_added_later_needs_a_default(matched):
    edit(matched, "[parameters]", "[parameters]\nc = { min = 0, max = 1 }")
    assert "c needs a default" in refusal("design", matched, "--runs", 6)
    edit(matched, "max = 1 }", "max = 1, default = 0.5 }")
    answer("design", matched, "--runs", 8)
    assert design_of(matched, 2)["c"].nunique() == 8
    simulate(matched, 2)
    assert answer("match", matched)["runs"]["used"] == 18


def test_removing_a_parameter_is_not_silent(matched):
    edit(matched, "a = { min = 0, max = 1 }", "")
    assert "a is no longer a parameter" in type_in("match", matched).err


@pytest.mark.parametrize("method", ["auto", "uniform", "stratified"])
def test_each_design_lies_in_nroy_with_fresh_ids(matched, method):
    reply = answer("design", matched, "--runs", 12, "--method", method)
    assert reply["ids"] == [str(run) for run in range(11, 23)]
    assert not design_of(matched, 2).duplicated().any()
    assert answer("screen", matched, "--points", reply["file"])["nroy"] == 12


@pytest.mark.parametrize("stage", ["new", "matched"])
def test_a_design_can_be_picked_from_candidates(matched, tmp_path, stage):
    folder = matched if stage == "matched" else start(tmp_path / "new")
    (2 * ANYWHERE).to_csv(tmp_path / "list.csv", index=False)
    wave = answer("design", folder, "--runs", 5, "--candidates", tmp_path / "list.csv")["wave"]
    chosen = design_of(folder, wave)
    assert len(chosen.merge(2 * ANYWHERE)) == 5
    assert chosen.max(axis=None) <= 1


def test_added_runs_go_in_a_second_file_and_join_the_wave(two_waves):
    first = (two_waves / "waves/2/design.csv").read_bytes()
    assert answer("design", two_waves, "--runs", 2, "--add")["ids"] == ["15", "16"]
    assert (two_waves / "waves/2/design.csv").read_bytes() == first
    assert answer("status", two_waves)["next"] == "nroy run --wave 2"
    assert answer("run", two_waves, "--wave", 2)["finished"] == ["15", "16"]
    summary = answer("match", two_waves)
    assert (summary["wave"], summary["runs"]["used"]) == (2, 16)


def test_runs_added_to_the_first_wave_fill_its_gaps(designed):
    answer("design", designed, "--runs", 3, "--add")
    old, new = design_of(designed, 1).values, design_of(designed, 1, "design-added-1.csv").values

    def gaps(points):
        return np.linalg.norm(points[:, np.newaxis] - old, axis=2).min(axis=1)

    assert gaps(new).min() > np.quantile(gaps(ANYWHERE.values), 0.8)


def test_a_design_is_never_replaced(designed):
    before = (designed / "waves/1/design.csv").read_bytes()
    assert "never replaced" in refusal("design", designed, "--runs", 5)
    assert "never replaced" in refusal("design", designed, "--runs", 5, "--wave", 1)
    assert (designed / "waves/1/design.csv").read_bytes() == before


def test_a_design_file_keeps_every_digit_and_every_kind_of_parameter(tmp_path):
    kinds = """[parameters]
    narrow = { min = 1.0000001, max = 1.0000009 }
    fixed = { min = 2, max = 2 }
    levels = { min = 2, max = 9, integer = true }
    scheme = { choices = ["=1+1", "x; rm y"] }"""
    folder = start(tmp_path, 'constraints = ["b > a"]\n' + SETTINGS.replace("[parameters]", kinds))
    written = nroy.Study.open(folder).design(30)
    simulate(folder, 1)
    assert (written["b"] > written["a"]).all()
    assert set(design_of(folder, 1)["scheme"]) == {"'=1+1", "x; rm y"}
    pd.testing.assert_frame_equal(matched_wave(folder).batch.design, written, check_exact=True)
