from itertools import product

import numpy as np
import pytest

import nroy
from benchmarks import structured_designs
from benchmarks.campaigns import unit_space
from nroy.emulation.folds import find_structure

RNG = np.random.default_rng(0)


def describe_structure(inputs, has_gaps=True):
    structure = find_structure(inputs, np.broadcast_to(has_gaps, inputs.shape[1]))
    return [len(np.unique(labels)) for labels in structure.partitions], structure.level_inputs


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        (structured_designs.create_grid(RNG), ([3, 3, 3], (0, 1, 2))),
        (np.array(list(product([0.0, 1.0], repeat=3))), ([2, 2, 2], (0, 1, 2))),
        (structured_designs.create_one_at_a_time(RNG), ([9, 9, 9], (0, 1, 2))),
        (structured_designs.create_saltelli(RNG), ([12], ())),
        (np.column_stack([RNG.random(30), np.arange(30) % 3 / 2]), ([3], (1,))),
        (RNG.random((40, 3)), ([], ())),
        (np.column_stack([RNG.random(30), np.append(np.zeros(20), RNG.random(10))]), ([], ())),
        (RNG.random((100, 4)).round(2), ([], ())),
        (np.tile(RNG.random((10, 2)), (5, 1)), ([], ())),
    ],
    ids=[
        "grid",
        "factorial",
        "one at a time",
        "Saltelli",
        "one coarse input",
        "random",
        "added input",
        "rounded",
        "replicates",
    ],
)
def test_the_structure_is_recognised_in_any_order(inputs, expected):
    assert describe_structure(inputs) == describe_structure(RNG.permutation(inputs)) == expected


def test_choices_and_complete_integers_have_no_gaps():
    space = nroy.Space(
        {"a": (0, 1), "scheme": {"choices": ["p", "q"]}, "few": {"min": 1, "max": 3, "integer": True}}
        | {"many": {"min": 1, "max": 100, "integer": True}}
    )
    features = space.features(space.to_unit(space.design(20, seed=0)))
    assert space.find_gaps(features).tolist() == [True, False, False, False, True]
    assert describe_structure(features, space.find_gaps(features)) == ([], ())


@pytest.mark.parametrize("name", ["3 x 3 x 3 grid", "one at a time", "Saltelli"])
def test_the_truth_is_kept(name):
    rng, simulate = np.random.default_rng(0), structured_designs.SIMULATORS["decay"]
    create_design = structured_designs.DESIGNS[name]
    kept, fractions = np.transpose(
        [structured_designs.run_trial(simulate, create_design, rng) for _ in range(6)]
    )
    assert kept.all()
    assert np.median(fractions) < 0.8


def test_cross_validation_leaves_out_whole_levels():
    """A quadratic through three levels is exact at every run, which leaving out one run cannot expose."""
    design, options = (
        structured_designs.create_grid(RNG),
        {"emulator": {"kernel": "none", "mean": "stepwise"}},
    )
    target = nroy.Target(0.5, error={"sd": 0.001}, **options)
    wave = nroy.match(unit_space(3), design, {"y": np.sin(4 * design[:, 0]) + design[:, 1]}, {"y": target})
    assert wave.validate().emulators["error_over_sd"].item() > 0.3


def test_a_slice_of_a_grid_gets_no_local_refit():
    design, truth = np.array(list(product(np.linspace(0, 1, 5), repeat=3))), np.array([[0.5, 0.4, 0.6]])

    def simulate(points):
        return np.column_stack([100 * points[:, 0], np.sin(9 * points[:, 0]), np.sin(3 * points[:, 1:])])

    target = nroy.Target(simulate(truth)[0], error={"sd": 0.01})
    wave = nroy.match(unit_space(3), design, {"y": simulate(design)}, {"y": target})
    assert len(wave.get_likelihood().outputs[0].inputs) == 125
