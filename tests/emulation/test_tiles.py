import numpy as np
import pytest

from nroy.devices import CPU
from nroy.emulation.tiles import Tiles


@pytest.mark.parametrize(("runs", "size"), [(3, 3), (31, 31), (100, 100), (100, 24), (400, 400), (700, 700)])
@pytest.mark.parametrize("trends", [2, 70])
def test_tiles_give_the_plain_products_for_any_number_of_points(runs, size, trends):
    rng = np.random.default_rng(0)
    distances, weights = rng.random((4, runs)), rng.normal(size=(runs, trends))
    whitener = np.triu(rng.normal(size=(size, size)))
    tiles = Tiles(distances, np.cos, whitener, weights, CPU)
    for count in (0, 1, 193, 2003):
        points = rng.random((count, 4))
        weighted, explained = tiles(points[:, :3], points[:, 3:])
        correlations = np.cos(points @ distances)
        np.testing.assert_allclose(weighted.T, correlations @ weights, atol=1e-11)
        np.testing.assert_allclose(explained, np.sum((correlations[:, :size] @ whitener) ** 2, axis=1))
