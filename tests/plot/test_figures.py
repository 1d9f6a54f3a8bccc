import matplotlib
import numpy as np
import pictured
import pytest
from pictured import MARKUP, SD, one_output

import nroy
from nroy import Covariance, InputError
from nroy.plot import content

LINE = np.linspace(0, 1, 30)


@pytest.fixture(scope="module")
def wave():
    return pictured.two_waves()


def images(figure):
    return {
        axes.get_title(): axes.images[0].get_array().filled(np.nan) for axes in figure.axes if axes.images
    }


def curves(a, b):
    return a * np.sin(3 * LINE) + b * LINE + a * b * np.cos(7 * LINE)


def test_maps_show_the_observation_and_the_prediction_with_their_mask_and_units(wave):
    point = {"a": 0.2, MARKUP: 30, "scheme": "old"}
    figure = nroy.plot.field(wave, "ocean", point=point)
    shown = images(figure)
    observed = wave.targets["ocean"].observed.sortby("lat").values
    predicted = wave.predict(point)["ocean_mean"][0].sortby("lat").values
    assert np.isnan(observed).sum() == 2
    np.testing.assert_allclose(shown["Observation"], observed)
    np.testing.assert_allclose(shown["Prediction"], predicted)
    np.testing.assert_allclose(shown["Prediction's anomaly"], predicted - observed)
    np.testing.assert_allclose(shown["Prediction's anomaly, in sds"], (predicted - observed) / SD)
    assert "ocean (K)" in [axes.get_ylabel() for axes in figure.axes]


@pytest.mark.parametrize("patterns", [False, True])
def test_the_reconstruction_and_the_runs_lie_as_far_off_as_the_dense_formula_says(patterns):
    observed = curves(0.3, 0.8) + np.random.default_rng(0).normal(0, SD, 30)
    matrix = SD**2 * (0.3 * np.eye(30) + np.exp(-np.abs(np.subtract.outer(LINE, LINE)) / 0.2))
    basis = {"vectors": 3, "patterns": ["observed", LINE**4]} if patterns else {"vectors": 2}
    wave = one_output(curves, observed=observed, error=Covariance(matrix=matrix), basis=basis)
    fit, summary = wave.fits["y"], wave.summary()["outputs"]["y"]

    def distance(misses):
        return np.sum(misses * np.linalg.solve(matrix, misses.T).T, axis=-1)

    assert distance(content.reconstruction(fit) - observed) == pytest.approx(
        summary["reconstruction_error"], abs=1e-6
    )
    vectors = content.basis_vectors(fit)
    np.testing.assert_allclose(vectors @ np.linalg.solve(matrix, vectors.T), np.eye(len(vectors)), atol=1e-8)
    runs = curves(*wave.batch.design.to_numpy().T[:, :, None])
    np.testing.assert_allclose(content.run_distances(fit), distance(runs - observed) / summary["threshold"])
    errors, explained = (axes.lines[0].get_ydata() for axes in nroy.plot.varmse(wave).axes)
    assert errors[-1] == pytest.approx(summary["reconstruction_error"], abs=1e-6)
    assert (np.diff(errors) <= 1e-9).all()
    assert (np.diff(explained) >= 0).all()


def test_runs_are_grouped_by_their_own_wave(wave):
    places = nroy.plot.runs(wave, "ocean").axes[0].collections[0].get_offsets()[:, 0]
    assert places.round().tolist() == [1] * 13 + [2] * 5


def test_the_pairs_plot_puts_each_parameter_on_its_own_axis():
    wave = one_output(lambda a, b: (a + 0 * b)[:, 0], observed=0.85, error=Covariance(sd=0.05))
    axes = nroy.plot.pairs(wave, zoom=False).axes[0]
    depth, minima = (mesh.get_array().filled(np.nan) for mesh in axes.collections[:2])
    assert [label.get_text() for label in axes.get_xticklabels()] == ["a", "b"]
    # Below the diagonal a runs across, and above it a runs up. The cutoff is 3 sds.
    assert np.isnan(depth[:, :11]).all()
    np.testing.assert_allclose(depth[:, 12:], 1)
    nearest = np.clip(0.85, np.arange(16) / 16, np.arange(1, 17) / 16)
    np.testing.assert_allclose(minima, np.tile(np.abs(nearest - 0.85)[:, None] / 0.15, 16), atol=0.15)


def test_curves_hold_the_waves_own_figures(wave):
    shares = nroy.plot.shares(wave).axes[0].lines[0].get_ydata()
    assert shares.tolist() == [1, *(one.nroy_fraction for one in wave.history)]
    curve = nroy.plot.tolerance(wave, [2, 1]).axes[0].lines[1]
    assert curve.get_xdata().tolist() == [1, 2]
    assert curve.get_ydata().tolist() == wave.tolerance_curve([1, 2])["nroy_fraction"].tolist()


def test_where_nothing_is_left_the_tolerance_curve_goes_on_until_something_is():
    shares = nroy.plot.tolerance(pictured.terminal()).axes[0].lines[1].get_ydata()
    assert not shares[0] > 0
    assert shares[-1] > 0


def test_a_figure_shows_in_a_notebook_and_changes_no_setting(wave):
    before = dict(matplotlib.rcParams)
    assert nroy.plot.parameters(wave)._repr_png_().startswith(b"\x89PNG")
    assert dict(matplotlib.rcParams) == before


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("field", {"output": "ocan"}, "Did you mean 'ocean'"),
        ("field", {"output": "a/b"}, "no observation"),
        ("field", {"point": {"a": [0, 1], MARKUP: 1, "scheme": "old"}}, "one point"),
        ("basis", {"output": "idle"}, "without a basis"),
        ("basis", {"vectors": 0}, "whole number"),
        ("pairs", {"parameters": ["a", "fixed"]}, "free to vary"),
        ("pairs", {"parameters": []}, "at least one"),
    ],
)
def test_bad_requests_are_refused(wave, name, arguments, message):
    with pytest.raises(InputError, match=message):
        getattr(nroy.plot, name)(wave, **arguments)
