import contextlib
import json
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from studies import SETTINGS, SIMULATOR, edit, refusal, start

import nroy
from nroy.settings.study import LARGEST_FILE


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("seed", "sead", "sead: unknown key. Did you mean 'seed'"),
        ("error =", "eror =", "outputs.curve.eror: unknown key. Did you mean 'error'"),
        ("seed = 3", "seed =\xa03", r"line 1, column 7): 'seed =\xa03'"),
        ("seed = 3", "seed = -1", "seed"),
        ("max = 1", "max = -1", "parameters.a: min (0.0) is above max"),
        ("seed = 3", 'constraints = ["c > 1"]', "'c'"),
        ("seed = 3", "allowed_failures = 1", "below the number of tests"),
        ("{wave}", "{wav}", "{wav} means nothing"),
        ("error =", "cutoff = 3\nprobability = 0.9\nerror =", "not both"),
        ("error =", 'kind = "scalars"\nbasis = { vectors = 2 }\nerror =', "takes no basis"),
        ("error =", 'transform = "log"\nerror =', "needs units"),
        ("sd = 0.1", 'scale = "fit"', "for the discrepancy only"),
        ("", "[waves.0]", "numbered from 1"),
        ("", '[waves.2]\noutputs = ["curv"]', "Did you mean 'curve'"),
        ("", "[waves.2.overrides.curve]\nsdd = 1", "waves.2.overrides.curve.sdd"),
        ("", '[waves.2.overrides.curve]\nmean_over = "x"', "same in all waves"),
        ("", '[waves.2]\ndesign = "waves/1/design.csv"', "same design"),
        ("", '[waves.1]\nruns = "elsewhere/{run}.nc"', "every output has its own"),
        ("", '[cluster]\nkind = "slurm"', "without a [simulator]"),
        ("", '[simulator]\ncommand = "./model {output}"', "no shell"),
        ("", SIMULATOR + 'function = "a:b"', "either command or function"),
        ("", SIMULATOR + '[cluster]\naccount = "a\\n#SBATCH --mem=1T"', "cluster.account"),
    ],
)
def test_a_mistake_is_refused_when_the_study_is_read(tmp_path, old, new, words):
    edit(start(tmp_path), old, new)
    message = refusal("check", tmp_path)
    assert "study.toml" in message
    assert words in message


def test_a_file_from_windows_gives_the_same_study(tmp_path):
    space = nroy.Study.open(start(tmp_path)).space
    (tmp_path / "study.toml").write_text(SETTINGS, encoding="utf-8-sig", newline="\r\n")
    assert nroy.Study.open(tmp_path).space == space
    (tmp_path / "study.toml").write_text(SETTINGS, encoding="utf-16")
    assert "Save it as UTF-8" in refusal("status", tmp_path)


@pytest.mark.parametrize(
    ("text", "words"),
    [("#" * (LARGEST_FILE + 1), "over the limit"), ("a = " + "[" * 5000, "nested")],
    ids=str.__len__,
)
def test_an_absurd_file_is_refused(tmp_path, text, words):
    assert words in refusal("status", start(tmp_path, text))


FULL = tomllib.loads(
    'constraints = ["b > a / 9"]\nnested = true\n'
    + SETTINGS
    + 'discrepancy = { sd = "5%", correlation = "matern32", length = { x = 1 } }\nvalid = { max = 99 }\n'
    + 'select = { x = { from = 0, to = 5 } }\nbasis = { vectors = 2, patterns = "observed.csv" }\n'
    + '[waves.1]\nid = "id"\ndesign = "waves/1/design.csv"\noutputs = ["curve"]\n'
    + "overrides = { curve = { probability = 0.9 } }\n"
    + SIMULATOR
    + 'time_limit = 5\n[cluster]\nkind = "pbs"\nmemory = "1G"\nsetup = ["true"]'
)


def places(table, path=()):
    for key, value in table.items():
        yield (*path, key)
        if isinstance(value, dict):
            yield from places(value, (*path, key))


def with_value(table, path, value):
    inner = table.get(path[0])
    return table | {
        path[0]: with_value(inner if isinstance(inner, dict) else {}, path[1:], value) if path[1:] else value
    }


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{toml(key)} = {toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml, value))}]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str | bool) else str(value)


KEYS = st.sampled_from(sorted({path[-1] for path in places(FULL)} | {"file", "variable", "self", "choices"}))
TEXTS = (
    st.text(max_size=6)
    | KEYS
    | st.sampled_from(["fit", "observed.csv", ".", "/", "*", "{run}", "a\0", "x" * 300])
)
VALUES = st.recursive(
    TEXTS | st.booleans() | st.integers() | st.floats() | st.dates() | st.times() | st.just(10**400),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS | TEXTS, inner, max_size=3),
    max_leaves=4,
)
EDITS = st.lists(st.tuples(st.sampled_from(list(places(FULL))), VALUES), min_size=1, max_size=2)


@pytest.fixture(scope="module")
def folder(stages, tmp_path_factory):
    folder = start(tmp_path_factory.mktemp("any"))
    for name in ("waves", "runs"):
        (folder / name).symlink_to(stages / "with_runs" / name)
    return folder


def read(folder, text):
    (folder / "study.toml").write_text(text, encoding="utf-8")
    study = nroy.Study.open(folder)
    return study.status(), study.check()


def as_file(table):
    return "\n".join(f"{key} = {toml(value)}" for key, value in table.items())


def test_the_file_that_is_mangled_below_is_sound(folder):
    assert read(folder, as_file(FULL))[1].waves[0]["outputs"]["curve"]["cells"] == 6


@settings(max_examples=150)
@given(EDITS)
def test_any_values_give_a_study_or_an_input_error(folder, edits):
    table = FULL
    for path, value in edits:
        table = with_value(table, path, value)
    with contextlib.suppress(nroy.InputError):
        read(folder, as_file(table))


@given(st.integers(0, len(SETTINGS)), st.integers(0, 9), st.text(max_size=4))
def test_any_text_gives_a_study_or_an_input_error(folder, at, length, text):
    with contextlib.suppress(nroy.InputError):
        read(folder, SETTINGS[:at] + text + SETTINGS[at + length :])
