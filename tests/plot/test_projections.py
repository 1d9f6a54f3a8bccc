from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nroy.plot.numbers import number_text, percent, share_text
from nroy.plot.projections import Bins, Minima, depths, depths_by_trial


@dataclass
class Ellipsoid:
    centre: np.ndarray
    radii: np.ndarray

    @property
    def dimensions(self):
        return len(self.centre)

    def score(self, unit, limit=np.inf):
        return np.sum(((unit - self.centre) / self.radii) ** 2, axis=1)


def test_both_optical_depths_are_the_chords_through_a_ball():
    ball = Ellipsoid(np.array([0.4, 0.5, 0.6]), np.full(3, 0.4))
    cube = np.random.default_rng(0).random((400_000, 3))
    inside = cube[ball.score(cube) <= 1]
    bins = Bins([0, 2], [np.linspace(0, 1, 11)] * 2)
    fine = (np.arange(200) + 0.5) / 200
    chords = 2 * np.sqrt(np.maximum(0.16 - np.add.outer((fine - 0.4) ** 2, (fine - 0.6) ** 2), 0))
    exact = chords.reshape(10, 20, 10, 20).mean(axis=(1, 3))
    np.testing.assert_allclose(depths_by_trial(bins, ball, cube)[0, 1], exact, atol=0.03)
    np.testing.assert_allclose(depths(bins, inside, 4 / 3 * np.pi * 0.4**3)[0, 1], exact, atol=0.05)
    zoomed = Bins([0, 2], [np.linspace(0.2, 0.5, 4), np.linspace(0, 1, 11)])
    np.testing.assert_allclose(depths(zoomed, inside, 4 / 3 * np.pi * 0.4**3)[0, 1], exact[2:5], atol=0.05)


def test_minima_behind_each_pixel_are_found_where_random_points_miss_them():
    rng = np.random.default_rng(0)
    region = Ellipsoid(rng.uniform(0.3, 0.7, 10), np.full(10, 0.12))
    edges = np.linspace(0, 1, 13)
    bins = Bins(range(4), [edges] * 4)
    starts = np.vstack([region.centre + rng.normal(0, 0.03, (50, 10)), rng.random((500, 10))])
    found = Minima(bins, region).search(starts, rng)
    by_chance = Minima(bins, region)
    by_chance.offer(rng.random((20_000, 10)))
    along = [((np.clip(centre, edges[:-1], edges[1:]) - centre) / 0.12) ** 2 for centre in region.centre]
    for (i, j), scores in found.items():
        exact = np.add.outer(along[i], along[j])
        assert (scores >= exact - 1e-9).all()
        assert np.median(scores - exact) < 0.5
        assert np.median(by_chance.scores[i, j] - exact) > 5


def test_a_covering_leaves_no_pixel_out():
    points = np.random.default_rng(0).beta(5, 5, (3000, 3))
    bins = Bins(range(3), [np.linspace(0, 1, 9)] * 3)
    few = bins.covering(points)
    assert len(few) < 200
    for pair, counts in bins.totals(points).items():
        np.testing.assert_array_equal(bins.totals(few)[pair] > 0, counts > 0)


@given(st.floats(-1e6, 1e6), st.floats(1e-6, 1e6))
def test_a_number_is_written_to_a_hundredth_of_its_span(number, span):
    assert float(number_text(number, span)) == pytest.approx(number, abs=span / 100, rel=1e-14)


def test_shares_are_readable_and_claim_no_more_than_was_counted():
    assert [percent(share) for share in (0, 1, 0.123456, 2.1e-6)] == ["0%", "100%", "12.3%", "0.00021%"]
    assert [share_text(share) for share in (0, 0.25, 1)] == ["under 0.1%", "25%", "over 99.9%"]
