import numpy as np
import pytest
import xarray as xr

from nroy import InputError
from nroy.labels import Grid
from nroy.plot.layout import PIXELS, Layout, centres


def pixels(field, **options):
    """The layout, what it shows of the field, and each pixel's x and y."""
    flat = field.values.ravel().astype(float)
    layout = Layout.of(Grid.of(field), flat, **options)
    shown = layout.take(flat)
    x, y = centres(*layout.x.positions, shown.shape[1]), centres(*layout.y.positions, shown.shape[0])
    return layout, shown, *np.meshgrid(x, y)


@pytest.mark.parametrize("order", [("lat", "lon"), ("lon", "lat")])
def test_a_map_has_north_up_and_east_right_however_it_is_stored(order):
    lat, lon = np.arange(80, -81, -20), np.arange(0, 360, 30)
    field = xr.DataArray(1000 * lat[:, None] + lon, {"lat": lat, "lon": lon}).transpose(*order)
    layout, shown, x, y = pixels(field)
    np.testing.assert_allclose(shown, 1000 * y + x)
    assert (layout.x.label, layout.y.label) == ("lon", "lat")
    assert layout.y.positions[0] < layout.y.positions[1]


def test_a_region_across_the_meridian_is_in_one_piece():
    lon = np.array([0, 10, 20, 340, 350])
    layout, shown, _, _ = pixels(xr.DataArray(np.tile(lon, (2, 1)), {"lat": [59, 61], "lon": lon}))
    assert shown[0].tolist() == [340, 350, 0, 10, 20]
    assert layout.aspect == pytest.approx(2)


def test_pressure_falls_upwards_and_uneven_levels_keep_their_places():
    levels = np.array([100, 500, 850, 1000])
    coords = {"lat": [-10, 0, 10], "plev": ("plev", levels, {"units": "hPa"})}
    layout, shown, _, y = pixels(xr.DataArray(np.tile(levels, (3, 1)), coords))
    assert layout.y.label == "plev (hPa)"
    assert (shown[0, 0], shown[-1, 0]) == (1000, 100)
    np.testing.assert_array_equal(shown, levels[np.abs(y[..., None] - levels).argmin(axis=-1)])


def test_projected_axes_are_preferred_to_latitudes_and_are_in_km():
    x = np.arange(4) * 1e5
    coords = {name: (name, x, {"units": "m"}) for name in "yx"}
    coords |= {name: (("y", "x"), np.add.outer(x, x) / 1e4) for name in ("lat", "lon")}
    layout, shown, across, _ = pixels(xr.DataArray(np.tile(x, (4, 1)), coords, ("y", "x")))
    assert (layout.x.label, layout.aspect) == ("x (km)", 1)
    np.testing.assert_allclose(shown, 1000 * across, atol=1e-6)


def test_a_curvilinear_grid_is_drawn_where_its_cells_are():
    j, i = np.indices((30, 40))
    lon, lat = i + 0.5 * j, j - 15 + 3 * np.sin(i / 8)
    coords = {"nav_lon": (("y", "x"), lon), "nav_lat": (("y", "x"), lat)}
    _, shown, x, y = pixels(xr.DataArray(lon + 2 * lat, coords, ("y", "x")))
    # Inside the grid the nearest cell is within 0.75, over which the field changes by up to 1.7.
    assert np.nanquantile(np.abs(shown - x - 2 * y), 0.8) < 1.7
    assert np.isnan(shown[-1, 0])
    assert np.isfinite(shown).mean() > 0.5


def test_a_mesh_shows_the_nearest_cell_and_keeps_its_holes():
    points = np.random.default_rng(0).uniform(-1, 1, (1500, 2))
    points = points[np.hypot(*points.T) > 0.5]
    coords = {"x": ("cell", points[:, 0]), "y": ("cell", points[:, 1])}
    _, shown, x, y = pixels(xr.DataArray(np.arange(len(points)), coords, "cell"))
    assert np.isnan(shown[np.hypot(x, y) < 0.3]).all()
    assert np.isfinite(shown[(np.hypot(x, y) > 0.6) & (np.hypot(x, y) < 0.95)]).mean() > 0.99
    shown, x, y = (values[::15, ::15] for values in (shown, x, y))
    nearest = np.hypot(x[..., None] - points[:, 0], y[..., None] - points[:, 1]).argmin(axis=-1)
    np.testing.assert_array_equal(shown[np.isfinite(shown)], nearest[np.isfinite(shown)])


def test_of_a_volume_the_most_interesting_slice_is_shown_unless_another_is_asked_for():
    values = np.ones((3, 4, 5)) * np.array([1, 7, 2])[:, None, None]
    field = xr.DataArray(values, {"lat": [0, 1, 2], "time": [10, 20, 30, 40], "lon": range(5)})
    field = field * xr.DataArray([1, 1, 3, 1], dims="time")
    layout, shown, _, _ = pixels(field)
    assert (layout.where, shown[:, 0].tolist()) == ("time=30", [3, 21, 6])
    layout, shown, _, _ = pixels(field, at={"time": -1})
    assert (layout.where, shown[:, 0].tolist()) == ("time=40", [1, 7, 2])
    with pytest.raises(InputError, match="from 0 to 3"):
        pixels(field, at={"time": 20})
    with pytest.raises(InputError, match="Did you mean 'time'"):
        pixels(field, at={"tme": 0})


@pytest.mark.parametrize("calendar", ["standard", "360_day"])
def test_dates_are_spaced_by_time_and_labelled_as_dates(calendar):
    dates = xr.date_range("1990-01-01", periods=11, calendar=calendar)[[0, 1, 10]]
    layout = Layout.of(Grid.of(xr.DataArray(np.ones(3), {"time": dates})), np.ones(3))
    assert (layout.x.positions / 86400).tolist() == [0, 1, 10]
    assert list(layout.x.ticks.values()) == ["1990-01-01", "1990-01-02", "1990-01-11"]


@pytest.mark.parametrize("lon", [[5.0], [5.0, 5.0, 5.0], [np.nan, np.nan]])
def test_stations_that_make_no_map_make_a_line(lon):
    coords = {"lon": ("site", lon), "lat": ("site", lon)}
    layout = Layout.of(Grid.of(xr.DataArray(np.ones(len(lon)), coords, "site")), np.ones(len(lon)))
    assert layout.y is None
    assert layout.cells.tolist() == list(range(len(lon)))


def test_a_huge_map_needs_few_pixels():
    assert pixels(xr.DataArray(np.ones((1000, 1000))))[1].shape == (PIXELS, PIXELS)
