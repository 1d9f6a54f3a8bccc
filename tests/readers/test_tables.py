import unicodedata

import numpy as np
import pandas as pd
import pytest
from ensembles import from_files, ids, observed, pooled
from hypothesis import given
from hypothesis import strategies as st

from nroy import InputError, Parameter
from nroy.readers import (
    describe_design,
    numerals,
    read_array,
    read_design,
    read_matrix,
    read_parameter_table,
    read_points,
)
from nroy.readers.cells import Cells, grid
from nroy.readers.layout import Layout
from nroy.study.writing import write_table

PARAMETERS = {"a": Parameter(0, 1), "b": Parameter(0, 2000)}
CLEAN = "id,a,b\n7,0.5,1200.25\n10,0.125,3\n"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def save(text):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace(",", " ").replace(".", ","),
        CLEAN.replace(",", ", "),
        CLEAN.replace("7,", "7.0,").replace("10,", "10.0,"),
        CLEAN.replace(",", " \t "),
        CLEAN.replace("\n", ",\n,,,\n  \n"),
        "Wave one, second try\n\n" + CLEAN,
        "Wave one,,\nExported,2024-01-05,\n,,\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        ",inputs,inputs\n" + CLEAN,
        "# made by hand\n" + CLEAN + "# the end\n",
        "# id a b\n7 0.5 1200.25\n10 0.125 3\n",
        "%eval_id interface a b\n 7 NO_ID 0.5 1200.25\n 10 NO_ID 0.125 3\n",
        'B ,note,Run,A\n1200.25,"x; y, z",7,"0.5"\n3,,10,1.25D-1\n',
        ",a,b\n7,0.5,1200.25\n10,0.125,3\n",
        '"a" "b"\n"7" 0.5 1200.25\n"10" 0.125 3\n',
        'id,a,b,note\n7,0.5,1200.25,"two\nlines"\n10,0.125,3,\n',
    ],
)
def test_a_design_reads_the_same_however_it_was_saved(saved, text):
    design = read_design(saved(text), PARAMETERS)
    assert design.to_dict("index") == {"7": {"a": 0.5, "b": 1200.25}, "10": {"a": 0.125, "b": 3}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("id,a,b\n", "no rows"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("7,0.5,1\n8,0.6,2\n", "no header"),
        (CLEAN.replace("1200.25", "1,200.25"), "line 2: the row has 4 cells"),
        (CLEAN.replace("1200.25", '"1,200.25"'), "line 2, column b.*thousands separators"),
        (CLEAN.replace("1200.25", '"1,200"'), "line 2, column b.*may group thousands"),
        ("id;a;b\n7;0,5;1.200\n10;0,25;3\n", "line 2, column b.*may group thousands"),
        (CLEAN.replace("0.125", "#DIV/0!"), "line 3, column a: '#DIV/0!' is not a number"),
        (CLEAN.replace("0.125", "0_125"), "line 3, column a: '0_125' is not a number"),
        (CLEAN.replace("0.125", ""), "line 3, column a is empty"),
        (CLEAN.replace("b\n", "b\n-,m/s,kg\n"), "line 2.*units"),
        (CLEAN + "Total,0.625,1203.25\n", "line 4.*totals"),
        (CLEAN + "007,0.1,1\n", "7, 007 is repeated"),
        (CLEAN + ",0.1,1\n", "line 4, column id is empty"),
        ("id,a,a\n1,0.1,0.2\n", "2 columns called a"),
        ("id a b\n1 0.1 0.2\n2 0.3\n", "line 3: the row has 2 cells"),
        ('id,a,b,note\n1,0.1,0.2,"open\n2,0.3,0.4,x\n', "line 2: a quote is opened"),
    ],
)
def test_a_table_that_cannot_be_trusted_is_refused_with_the_cause(saved, text, cause):
    with pytest.raises(InputError, match=f"table.csv.*{cause}"):
        read_design(saved(text), PARAMETERS)


def test_rows_without_ids_are_numbered_and_the_id_column_may_be_named(saved):
    path = saved("case,a,b\nx,0.1,1\ny,0.2,2\n")
    assert list(read_design(path, PARAMETERS, start=11).index) == ["11", "12"]
    assert list(read_design(path, PARAMETERS, id="case").index) == ["x", "y"]


def test_points_keep_their_other_columns_as_text(saved):
    points = read_points(saved("ID,B,A\n007,1,0.5\n"), PARAMETERS)
    assert points.to_dict("list") == {"ID": ["007"], "b": [1], "a": [0.5]}


def test_a_design_describes_its_parameters(saved):
    found = describe_design(saved("run,a,scheme\n1,0.5,old\n2,0.25,new\n"))
    assert found == {"a": Parameter(0.25, 0.5), "scheme": Parameter(choices=("old", "new"))}


_AWKWARD = [
    "=1+1",
    "'=1",
    "@x",
    "-a b",
    "x; rm y",
    'say "no"',
    "<b>x</b>",
    "a,b",
    "NA",
    "# x",
    "%",
    "1,5",
    "é",
    "a b",
]
_TEXT = st.sampled_from(_AWKWARD) | st.text("ab=+-@'\",;# %1.", min_size=1).map(str.strip).filter(bool)


@given(
    st.lists(st.sampled_from(_AWKWARD), min_size=2, max_size=2, unique=True),
    st.lists(st.tuples(st.floats(allow_nan=False, allow_infinity=False), _TEXT), min_size=1, max_size=6),
    st.booleans(),
)
def test_tables_that_nroy_writes_read_back_exactly(saved, names, rows, with_ids):
    frame = pd.DataFrame(rows, columns=names)
    parameters = {names[0]: Parameter(0, 1), names[1]: Parameter(choices=("x", "y"))}
    frame = frame.set_axis(pd.Index(ids(len(rows)), name="id")) if with_ids else frame[names[::-1]]
    write_table(frame, path := saved(""))
    pd.testing.assert_frame_equal(
        (read_design if with_ids else read_points)(path, parameters), frame, check_exact=True
    )


def test_pandas_reads_a_long_written_table_exactly(saved):
    rng, rows = np.random.default_rng(0), 25_001
    frame = pd.DataFrame(
        {
            "x": rng.standard_normal(rows) * 10.0 ** rng.integers(-300, 300, rows),
            "gaps": rng.choice([np.nan, np.inf, -np.inf, 1.0], rows),
            "count": rng.integers(-(2**62), 2**62, rows),
            "kept": rng.random(rows) < 0.5,
            "note": rng.choice(np.array(['a,"b"', "c\nd", None]), rows),
        }
    )
    write_table(frame, path := saved(""))
    pd.testing.assert_frame_equal(pd.read_csv(path), frame, check_exact=True)
    write_table(numbers := frame[["x", "gaps", "count"]], path)
    assert path.read_text() == numbers.to_csv(index=False, lineterminator="\n")


@given(st.text('ab1,;.\t "\n#-e', max_size=60), st.sampled_from(["", "id,a,b\n", "a;b\n"]))
def test_any_text_gives_a_table_or_an_input_error(saved, text, header):
    path, messages = saved(header + text), []
    for read in (
        lambda: read_design(path, PARAMETERS),
        lambda: read_array(path, names=["a"], observed=True),
        lambda: read_matrix(path),
        lambda: read_parameter_table(path),
        lambda: from_files(path.parent, path.name, ids(2), "*"),
    ):
        try:
            read()
        except InputError as error:
            messages.append(str(error))
    assert all("table.csv" in message for message in messages)


@pytest.mark.parametrize(
    "text",
    [
        "k 5.e-4 10e-4 6e-4 log\nd\t0   2 \tlinear\n",
        "# name min max default scale\nk 5e-4 1e-3 6e-4 LOG  # a rate\n\nd 0 2\n",
        "Ranges\nParameter;Max;Min;Units;Scale;Default\nk;0,001;0,0005;1/s;log;0,0006\nd;2;0;m;;\n",
    ],
)
def test_parameter_tables(saved, text):
    table = read_parameter_table(saved(text))
    assert table == {"k": Parameter(5e-4, 1e-3, default=6e-4, scale="log"), "d": Parameter(0, 2)}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a 0 1\na 0 2\n", "line 2: a is listed twice"),
        ("a 1 0\n", "line 1: min .* is above max"),
        ("a 0 1\nb 0 x\n", "line 2: max is 'x'"),
        ("a 0 1 0.5 loglog\n", "line 1: scale"),
        ("name,min,max\na,0,1\nb,1,3\nTotal,1,4\n,,\n", "line 4: 'Total' looks like a row of totals"),
        ("a 0 1\nb 1 3\nSum: 1 4\nc 0 1\n", "line 3: 'Sum:' looks like"),
        ("a 0 1\nb 1 3\nAverage 0.5 2\n", "line 3: 'Average' looks like"),
        ("name,min,max,sclae\na,1,2,log\n", "Did you mean 'scale'"),
    ],
)
def test_a_faulty_parameter_table_names_the_line(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_parameter_table(saved(text))


def test_a_parameter_may_be_called_total_or_mean_but_a_run_may_not(saved):
    assert list(read_parameter_table(saved("sd 0 1\ntotal 0 9\nmean 0 3\n"))) == ["sd", "total", "mean"]
    with pytest.raises(InputError, match="line 4, column id is 'Total'"):
        read_design(saved("id,a,b\nr1,0,1\nr2,1,1\nTotal,1,2\n"), PARAMETERS)


@pytest.mark.parametrize(
    "text",
    [
        "time,ta,other\n0.5,1,9\n1.5,2,9\n",
        "time,value\n0.5,1\n1.5,2\n",
        ",time,ta\n0,0.5,1\n1,1.5,2\n",
        "ta,other,time\n1,9,0.5\n2,9,1.5\n",
        "other,ta,time\n9.1,1,0.5\n8.2,2,1.5\n",
        "# time ta\n0.5 1\n1.5 2\n",
        "Time;TA\n0,5;1\n1,5;2\n",
    ],
)
def test_an_observation_is_labelled_by_its_axis(saved, text):
    field = read_array(saved(text), names=["ta"], observed=True, outputs=["ta", "other"])
    assert field.to_series().to_dict() == {0.5: 1, 1.5: 2}


def test_another_output_s_column_never_stands_in_for_the_observation(saved):
    with pytest.raises(InputError, match=r"no variable 'flow2'\. Did you mean 'flow1'"):
        read_array(saved("time,flow1\n1,5\n2,6\n"), names=["flow2"], observed=True)


def test_scalar_outputs_find_their_own_row_or_column(saved):
    path = saved("name,value,sd\nx,1,0.1\ny,2,0.2\n")
    assert read_array(path, names=["y"], observed=True).item() == 2
    assert read_array(path, "sd", names=["y"]).item() == 0.2
    assert read_array(saved("x,y\n1,2\n"), names=["y"], observed=True).item() == 2


def test_leading_columns_label_a_map(saved):
    field = read_array(saved("lat,lon,ta\n10,0,1\n10,90,2\n-10,90,NA\n-10,0,3\n"), "ta")
    np.testing.assert_array_equal(field.sel(lat=[10, -10], lon=[0, 90]), [[1, 2], [3, np.nan]])


def test_a_repeated_label_is_refused(saved):
    with pytest.raises(InputError, match="line 4, column site: x is repeated"):
        read_array(saved("site,sd,ta\nx,0.1,1\ny,0.2,2\nx,0.3,3\n"), "ta")


def test_dates_are_dates(saved):
    field = read_array(saved("date,ta\n1990-01,1\n1990-02,2\n"), "ta")
    assert field["date"].dt.month.values.tolist() == [1, 2]


@pytest.mark.parametrize(
    "text", ["4 1\n1 9\n", "0,1\n4,1\n1,9\n", ",0,1\n0,4,1\n1,1,9\n", '"","V1","V2"\n"1",4,1\n"2",1,9\n']
)
def test_a_matrix_without_labels_is_bare(saved, text):
    assert read_matrix(saved(text)).tolist() == [[4, 1], [1, 9]]


@pytest.mark.parametrize(
    "text",
    [
        ",y,x\nx,1,4\ny,9,1\n",
        "y,x\n9,1\n1,4\n",
        "y 9 1\nx 1 4\n",
        "x,y,cell\n4,1,x\n1,9,y\n",
        ",x,y,note\nx,4,1,a\ny,1,9,b\n",
    ],
)
def test_a_labelled_matrix_keeps_its_labels(saved, text):
    assert read_matrix(saved(text)).loc[["x", "y"], ["x", "y"]].values.tolist() == [[4, 1], [1, 9]]


@given(st.permutations(["id", "a", "y1", "y2", "y3"]), st.permutations(range(4)), st.permutations(range(3)))
def test_the_order_of_rows_and_columns_changes_nothing(saved, columns, rows, cells):
    runs = pd.DataFrame({"id": range(1, 5), "a": 0.5} | {f"y{n}": np.arange(4.0) + 10 * n for n in (1, 2, 3)})
    observation = read_array(saved("cell,value\n" + "".join(f"y{n + 1},{n + 1}\n" for n in cells)))
    path = saved(runs.iloc[rows][columns].to_csv(index=False))
    ensemble = from_files(path.parent, path.name, ids(4), "*", {"parameters": ["a"]}, observed=observation)
    assert (ensemble.raw() - 10 * observed(ensemble)).tolist() == [[run] * 3 for run in range(4)]


@pytest.mark.parametrize("row", ["2,#NUM!,3", "2,crashed", "2,,", "2"])
def test_a_bad_row_fails_only_its_run(saved, row):
    path = saved(f"id,y1,y2\n1,1,2\n{row}\n3,5,6\n")
    ensemble = from_files(path.parent, path.name, ids(3), "y*")
    assert (ensemble.raw().tolist(), list(ensemble.failed)) == ([[1, 2], [5, 6]], ["2"])


def test_a_long_table_has_a_row_for_each_cell_of_each_run(saved):
    path = saved(
        "run,a,time,ta\n2,0.1,0.5,3\n2,0.1,1.5,4\n1,0.2,1.5,2\n1,0.2,0.5,1\n3,0.3,0.5,5\n3,0.3,1.5,oops\n"
    )
    ensemble = from_files(path.parent, path.name, ids(3), reading={"parameters": ["a"]})
    assert (ensemble.raw().tolist(), ensemble.grid.dims) == ([[1, 2], [3, 4]], ("time",))
    assert "line 7" in ensemble.failed["3"]


def test_a_table_without_ids_does_not_join_a_design_with_them(saved):
    path = saved("y1,y2\n1,2\n3,4\n")
    with pytest.raises(InputError, match="has no run ids"):
        from_files(path.parent, path.name, ids(2), "y*")


def test_a_pattern_passes_over_words_but_not_over_numbers_that_it_cannot_read(saved):
    path = saved('id,host,y1,y2\n1,node1,1,"1,200.5"\n2,node2,2,"1,300.5"\n')
    with pytest.raises(InputError, match="column y2"):
        from_files(path.parent, path.name, ids(2), "*")


@pytest.mark.parametrize("cell", ["(1.5)", "1.5-", '"1,200.5"', "12%"])
def test_a_formatted_number_is_refused_and_does_not_fail_its_run(saved, cell):
    path = saved(f"id,ta\n1,0.5\n2,{cell}\n3,2.5\n")
    with pytest.raises(InputError, match="line 3, column ta"):
        from_files(path.parent, path.name, ids(3))


def test_fortran_s_exponents(saved):
    assert read_array(saved(" 0.1500D+01\n 0.2500-100\n-0.1000+101\n")).tolist() == [1.5, 0.25e-100, -1e100]


@pytest.mark.parametrize("text", ["value,sd\n1.5,0.1\n2.5,0.2\n", "sd,value,site\n0.1,1.5,a\n0.2,2.5,b\n"])
def test_values_and_their_sds_never_label_each_other(saved, text):
    runs = pd.DataFrame({"a": [1.0, 2.0], "b": [3.0, 5.0]})
    ensemble = pooled(runs, observed=read_array(saved(text), names=["ta"], observed=True))
    assert observed(ensemble).tolist() == [1.5, 2.5]
    assert ensemble.by_cell(read_array(saved(text), "sd"), "sd").tolist() == [0.1, 0.2]


def test_accents_match_however_they_are_stored(saved):
    path = saved(unicodedata.normalize("NFD", "id,schéma\n1,été\n"))
    assert read_design(path, {"schéma": Parameter(choices=["été", "hiver"])})["schéma"].tolist() == ["été"]


@given(
    st.lists(
        st.lists(st.sampled_from(["1", "2.5", " 3 ", "", "x", "a b"]), min_size=2, max_size=4), min_size=1
    ),
    st.sampled_from(",;\t "),
)
def test_regular_tables_split_as_any_other_does(rows, separator):
    def outcome(lines):
        try:
            cells, numbers = grid(lines, Layout(separator, ["a", "b", "c"], 0), "table")
        except InputError as error:
            return str(error)
        return cells.shape, list(cells), numbers.tolist()

    lines = [separator.join(row) for row in rows]
    assert outcome(lines) == outcome([*lines, "# A comment takes the slow way."])


_CELL = st.text("a1 é,\n", max_size=4) | st.just("a long note " * 30)


@given(st.lists(st.lists(_CELL, min_size=3, max_size=3), min_size=2, max_size=5))
def test_cells_are_picked_as_from_an_array(rows):
    cells = Cells("".join(f"{cell}\0" for row in rows for cell in row).encode(), 3)
    array = np.array([[cell.strip() for cell in row] for row in rows], dtype=object)
    for key in (0, np.s_[:, 1], np.s_[1:, [2, 0, 2]], np.s_[9:]):
        assert cells[key] == array[key].ravel().tolist()
    assert (list(cells), cells.at(-1, 1)) == (array.ravel().tolist(), array[-1, 1])


@given(
    st.text("019+-.eE nNaA", max_size=6) | st.floats().map(repr) | st.sampled_from(["True", "1_0", "0x1"]),
    st.sampled_from(["", "0.12345678901234567"]),
)
def test_a_cell_is_the_same_number_in_a_short_and_in_a_long_table(cell, other):
    expected = numerals.number(cell.strip())
    for cells in ([cell], [cell, *[other or cell] * (120_000 // len(f"{other or cell} "))]):
        if (values := numerals.plain("\0".join([*cells, ""]).encode())) is not None:
            assert expected is not None
            assert len(values) == len(cells)
            np.testing.assert_equal(values[0], expected)


def test_a_long_table_is_read_to_the_last_digit_and_names_its_bad_line(saved):
    rng = np.random.default_rng(0)
    values = rng.standard_normal((30_000, 2)) * 10.0 ** rng.integers(-320, 300, (30_000, 2))
    lines = ["a,b", *(f"{a!r}, {b:.25e}" for a, b in values.tolist())]
    np.testing.assert_array_equal(read_points(saved("\n".join(lines)), PARAMETERS), values)
    lines[25_000] = "1,2e"
    with pytest.raises(InputError, match="line 25001, column b: '2e' is not a number"):
        read_points(saved("\n".join(lines)), PARAMETERS)
