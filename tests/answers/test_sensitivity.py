import linear
import numpy as np
import pytest

import nroy
from benchmarks.sensitivity import FIRST_ORDER, TOTAL, ishigami_indices


def test_the_ishigami_function():
    found = ishigami_indices(runs=150, seed=0)
    np.testing.assert_allclose(found["first_order"].sel(output="y"), FIRST_ORDER, atol=0.02)
    np.testing.assert_allclose(found["total"].sel(output="y"), TOTAL, atol=0.02)


@pytest.mark.parametrize("kind", ["field", "scalars"])
def test_maps_of_a_linear_field(kind):
    wave = linear.match(linear.curves(linear.TRUTH), error=nroy.Covariance(sd=0.5), kind=kind)
    found = wave.sensitivity(samples=4000)
    parts = (linear.SLOPES * np.array([[8], [10], [8]])) ** 2
    shares = parts / parts.sum(axis=0)
    overall = shares.mean(axis=1) if kind == "scalars" else parts.sum(axis=1) / parts.sum()
    for order in ("first_order", "total"):
        assert found[f"curve_{order}"].dims == ("parameter", "time")
        np.testing.assert_allclose(found[f"curve_{order}"], shares, atol=0.005)
        np.testing.assert_allclose(found[order].sel(output="curve"), overall, atol=0.005)


@pytest.fixture(scope="module")
def wave():
    """NROY is two bands of `a`, each a tenth of its range."""
    space = nroy.Space({"a": (-1, 1), "b": (0, 1), "held": (2, 2), "scheme": {"choices": ["old", "new"]}})
    design = space.design(24, seed=0)
    exact = {"emulator": {"kernel": "none", "mean": "quadratic"}}
    runs = {"square": design["a"] ** 2, "pair": np.column_stack([design["b"], np.full(24, 0.1)])}
    targets = {
        "square": nroy.Target(0.26, error=nroy.Covariance(sd=0.05), cutoff=2, **exact),
        "pair": nroy.Target(**exact),
    }
    return nroy.match(space, design, runs, targets)


def test_how_far_nroy_constrains_each_parameter(wave):
    found = wave.sensitivity(outputs="square", samples=64)
    assert list(found["parameter"]) == ["a", "b", "scheme"]
    np.testing.assert_allclose(found["nroy_width"], [0.2, 1, 1], rtol=0.1)
    np.testing.assert_allclose(found["nroy_min"], [-0.6, 0, np.nan], atol=0.01)
    np.testing.assert_allclose(found["nroy_max"], [0.6, 1, np.nan], atol=0.01)


def test_a_cell_that_never_varies_depends_on_nothing(wave):
    found = wave.sensitivity(outputs=["pair"], samples=1024)
    np.testing.assert_allclose(found["pair_total"].T, [[0, 1, 0], [0, 0, 0]], atol=0.01)


@pytest.mark.parametrize("options", [{"samples": 3}, {"samples": 2**30}, {"outputs": "sqare"}])
def test_bad_options_are_refused(wave, options):
    with pytest.raises(nroy.InputError, match=r"whole number|square"):
        wave.sensitivity(**options)
