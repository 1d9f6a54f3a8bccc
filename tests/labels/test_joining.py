import numpy as np
import pandas as pd
import pytest
import xarray as xr
from ensembles import ids, maps, observed, one_map, pooled

from nroy import InputError
from nroy.labels import design_ids


def test_runs_join_by_id_whatever_their_order_and_spelling():
    runs = xr.DataArray([10.0, 2.0, 7.0], {"run": ["010", "2.0", "007"]})
    ensemble = pooled(runs, ("2", "4", "7", "10"))
    assert (ensemble.ids, ensemble.missing) == (("2", "7", "10"), ("4",))
    assert ensemble.raw().ravel().tolist() == [2, 7, 10]


def test_a_repeated_id_is_refused():
    with pytest.raises(InputError, match="007, 7 is repeated"):
        pooled(xr.DataArray([1.0, 2.0], {"run": ["007", "7"]}), ("7",))
    with pytest.raises(InputError, match="3 is repeated"):
        design_ids(pd.DataFrame({"id": [3, 3], "a": [0, 1]}))


@pytest.mark.parametrize("table", [pd.Series, pd.DataFrame])
def test_row_numbers_join_only_a_design_that_is_in_order(table):
    runs = table([5.0, 6.0, 7.0])
    assert pooled(runs, ("9", "10", "11")).raw().ravel().tolist() == [5, 6, 7]
    for shuffled in (("3", "1", "2"), ("2", "0", "1")):
        with pytest.raises(InputError, match="unclear which run is which"):
            pooled(runs, shuffled)
    assert pooled(runs.rename_axis("id"), ("2", "0", "1")).raw().ravel().tolist() == [7, 5, 6]


def test_bare_runs_join_by_position_with_equal_counts():
    assert pooled(np.array([5.0, 6.0]), ("b", "a")).raw().ravel().tolist() == [5, 6]
    with pytest.raises(InputError, match="2 runs without ids cannot join the design's 3 rows"):
        pooled(np.array([5.0, 6.0]), ids(3))


def test_runs_counted_from_zero_do_not_slip_by_one_against_a_design_counted_from_one():
    with pytest.raises(InputError, match="numbered from 0 but the design from 1"):
        pooled(maps(4).assign_coords(run=range(4)))


def test_a_run_that_the_design_lacks_is_named():
    assert "no row for run 4" in pooled(maps(4), ids(3)).notes[0]


def test_bare_runs_take_the_labels_of_the_observation():
    ensemble = pooled(maps().values.reshape(10, 64), observed=one_map())
    assert ensemble.grid.dims == ("lat", "lon")
    np.testing.assert_array_equal(observed(ensemble), one_map().values.ravel())


def test_a_table_of_runs_joins_by_row_and_column():
    table = pd.DataFrame({"id": [2, 1], "x": [20.0, 10.0], "y": [21.0, 11.0]})
    ensemble = pooled(table, observed=pd.Series({"y": 1.0, "x": 2.0}))
    assert ensemble.raw().tolist() == [[10, 11], [20, 21]]
    assert observed(ensemble).tolist() == [2, 1]


def test_a_run_given_as_none_has_failed():
    ensemble = pooled({"1": [1.0, 2.0], "2": None, "3": [3.0, 4.0]})
    assert (ensemble.ids, list(ensemble.failed)) == (("1", "3"), ["2"])


@pytest.mark.parametrize(("runs", "design"), [(range(10), ids(10)), (range(1, 11), ids(10, start=0))])
def test_a_slip_by_one_is_refused_either_way_even_with_a_run_missing(runs, design):
    with pytest.raises(InputError, match="seem to be numbered from"):
        pooled(maps().assign_coords(run=list(runs)).drop_sel(run=4), design)


def test_a_control_run_beside_the_whole_design_is_no_slip():
    assert pooled(maps(11).assign_coords(run=range(11)), ids(10)).ids == ids(10)
