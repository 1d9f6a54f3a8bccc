import numpy as np
import pytest

import nroy
from benchmarks.shapes import Ball, uniformity


@pytest.fixture(scope="module")
def ball():
    return Ball(5, 1e-8)


@pytest.fixture(scope="module")
def wave(ball):
    """The output is the squared distance from the ball's centre, and only 1 or less passes."""
    space = nroy.Space({f"x{axis}": (0, 1) for axis in range(5)})
    design = space.design(40, seed=0)
    target = nroy.Target(0, error={"sd": 1 / 3}, cutoff=3, emulator={"kernel": "none", "mean": "quadratic"})
    return nroy.match(space, design, {"y": ball.score(design.to_numpy())}, {"y": target})


def test_a_wave_measures_and_samples_a_hundred_millionth(wave, ball):
    assert abs(wave.nroy_fraction - ball.volume) < 4 * wave.nroy_fraction_se < 0.6 * ball.volume
    assert uniformity(ball, wave.sample(500).to_numpy()) > 0.001


def test_the_next_design_lies_in_it(wave, ball):
    design = wave.design(50)
    assert len(design.drop_duplicates()) == 50
    assert ball.score(design.to_numpy()).max() < 1.01


def test_its_posterior_has_the_exact_mean_distance(wave, ball):
    draws = wave.calibrate(200, 2)["posterior"].to_dataset().to_dataframe().to_numpy()
    radii = np.linspace(0, 1, 1000)
    exact = np.average(radii, weights=radii**4 * np.exp(-4.5 * radii**4))
    assert ball.distance(draws).mean() == pytest.approx(exact, abs=0.03)
