import logging

import numpy as np
import pytest
from scipy import stats

from benchmarks.shapes import Ball, Blobs, Ring, Shell, Slab, uniformity
from nroy import InputError
from nroy.inference.region import sample, survey


class Scored:
    """Keeps to the letter of the contract: above the limit it says only that."""

    def __init__(self, dimensions, function):
        self.dimensions, self.function = dimensions, function

    def score(self, unit, limit=np.inf):
        scores = self.function(unit)
        return np.where(scores <= limit, scores, np.inf)


def rng(seed=0):
    return np.random.default_rng(seed)


@pytest.mark.parametrize(
    "shape",
    [Ball(5, 1e-2), Ball(20, 1e-9), Ring(5, 1e-7), Blobs(8, 1e-9), Slab(20, 1e-9), Shell(5, 1e-4)],
    ids=lambda shape: f"{type(shape).__name__}-{shape.dimensions}",
)
def test_known_volumes_are_found_and_sampled_uniformly(shape):
    region = Scored(shape.dimensions, shape.score)
    found = survey(region, rng())
    assert 1 / 1.5 < found.fraction / shape.volume < 1.5
    assert abs(found.fraction - shape.volume) < 4 * found.standard_error < shape.volume
    assert (shape.score(found.points) <= 1).all()

    points = sample(region, 600, rng(1))
    assert len(np.unique(points, axis=0)) == 600
    assert (shape.score(points) <= 1).all()
    assert uniformity(shape, points) > 0.001


def test_the_uniformity_check_notices_a_bias():
    shape = Blobs(5, 1e-2)
    points = sample(shape, 2000, rng())
    assert uniformity(shape, np.vstack([points[:600], points[600:][points[600:, 0] < 0.5][:200]])) < 0.001


@pytest.mark.parametrize("volume", [1e-2, 1e-4])
def test_standard_errors_match_the_scatter(volume):
    surveys = [survey(Ball(3, volume), rng(seed)) for seed in range(16)]
    errors = np.array([(found.fraction - volume) / found.standard_error for found in surveys])
    assert stats.chi2.ppf(0.001, 16) < errors @ errors < stats.chi2.ppf(0.999, 16)


def test_a_usual_survey_is_cheap():
    for shape in (Ball(6, 1e-2), Ball(6, 3e-3), Ball(6, 1e-4)):
        survey(shape, rng())
        assert shape.scored < 250_000


def test_a_few_points_come_from_a_region_that_few_candidates_hit():
    shape = Ball(4, 7e-4)
    points = sample(shape, 50, rng())
    assert len(np.unique(points, axis=0)) == 50
    assert (shape.score(points) <= 1).all()


def test_unequal_pieces_get_their_shares():
    def score(unit):
        return np.minimum(np.abs(unit - 0.2).max(axis=1) / 0.01, np.abs(unit - 0.8).max(axis=1) / 0.015)

    share = (sample(Scored(4, score), 2000, rng())[:, 0] < 0.5).mean()
    assert share == pytest.approx(1 / (1 + 1.5**4), abs=0.03)


def test_the_whole_cube_has_no_error():
    found = survey(Scored(3, lambda unit: np.zeros(len(unit))), rng())
    assert (found.fraction, found.standard_error) == (1, pytest.approx(0, abs=1e-9))


def test_an_empty_region_reports_its_least_implausible_point():
    region = Scored(4, lambda unit: 1.2 + 50 * ((unit - 0.3) ** 2).sum(axis=1))
    found = survey(region, rng())
    assert (found.fraction, len(found.points)) == (0, 0)
    assert found.best_score == pytest.approx(1.2, abs=1e-3)
    np.testing.assert_allclose(found.best, 0.3, atol=0.01)
    assert sample(region, 5, rng()).shape == (0, 4)


@pytest.mark.parametrize("value", [3.0, np.inf, np.nan])
def test_a_score_that_never_changes_is_empty(value):
    assert survey(Scored(2, lambda unit: np.full(len(unit), value)), rng()).fraction == 0


def test_a_narrow_well_beside_a_broad_basin_is_not_called_empty():
    well = Ball(5, 1e-9)

    def score(unit):
        return np.minimum(1.5 + ((unit - 0.9) ** 2).sum(axis=1), well.distance(unit) ** 0.2)

    assert 1 / 1.5 < survey(Scored(5, score), rng()).fraction / 1e-9 < 1.5


def test_a_hint_leads_to_a_well_that_nothing_slopes_towards():
    well = Ball(4, 1e-9)
    region = Scored(4, lambda unit: np.minimum(well.score(unit), 2))
    assert not len(sample(region, 300, rng()))
    assert uniformity(well, sample(region, 300, rng(), hint=np.full(4, 0.481))) > 0.001


def test_constraints_that_allow_very_little_are_measured():
    found = survey(Scored(3, lambda unit: np.where(unit.max(axis=1) < 0.05, 0.0, np.inf)), rng())
    assert found.fraction == pytest.approx(0.05**3, rel=0.3)


def test_clustered_points_are_admitted(caplog, monkeypatch):
    monkeypatch.setattr("nroy.inference.region.MOST_DESCENTS", 1)
    monkeypatch.setattr("nroy.inference.region.MOST_STEPS_TO_FORGET", 10)
    with caplog.at_level(logging.WARNING):
        points = sample(Shell(4, 1e-7), 3000, rng())
    assert len(np.unique(points, axis=0)) == 3000
    assert "clusters" in caplog.text


@pytest.mark.parametrize("count", [0, -1, 2.5, True, "7", 10**9])
def test_a_bad_count_is_refused(count):
    with pytest.raises(InputError, match="whole number"):
        sample(Ball(2, 0.1), count, rng())
