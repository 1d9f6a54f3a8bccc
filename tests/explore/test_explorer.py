import json
import re
import signal
import subprocess
import sys
import tomllib
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pictured
import psutil
import pytest
from bokeh.document import Document
from browser import chromium, errors
from pictured import MARKUP
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait
from studies import SETTINGS, answer, edit, refusal, simulate, start

import nroy
from nroy.explore import Trials
from nroy.explore.page import Page
from nroy.explore.settings import changed_lines
from nroy.explore.trial import MULTIPLES
from nroy.plot.scales import chosen_scales

# Bokeh keeps its widgets in shadow roots.
ELEMENT = """
const model = Bokeh.documents[0].get_model_by_name(arguments[0]);
return Bokeh.index.get_one(model).shadow_el.querySelector(arguments[1])"""


@pytest.fixture(scope="module")
def trials():
    wave = pictured.two_waves()
    return Trials(wave, {"outputs": {name: {"error": {"sd": pictured.SD}} for name in wave.fits}})


@pytest.fixture
def document(trials):
    Page(trials).add_to(made := Document())
    return made


def matched(folder, settings=SETTINGS):
    start(folder, settings)
    answer("design", folder, "--runs", 10)
    simulate(folder, 1)
    answer("match", folder)
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def explorer(tmp_path_factory):
    """The command, running on a study: its process, its address and the folder."""
    settings = SETTINGS.replace("outputs.curve", f"outputs.{json.dumps(MARKUP)}") + 'variable = "curve"'
    folder = matched(tmp_path_factory.mktemp("study"), settings)
    before = contents(folder)
    command = [sys.executable, "-m", "nroy", "explore", folder]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(found[0] for line in process.stderr if (found := re.search(r"http://\S+", line)))
            yield psutil.Process(process.pid), address, folder
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    assert contents(folder) == before


def test_a_point_is_judged_as_screening_judges_it(trials):
    wave = trials.wave
    points = np.vstack([np.random.default_rng(0).random((20, 3)), wave.survey.points[:10]])
    for unit, (_, screened) in zip(points, wave.screen(wave.space.from_unit(points)).iterrows(), strict=True):
        judgement = trials.judge(unit, {})
        assert (not judgement.obstacles) == screened["nroy"]
        assert judgement.worst["ocean"][0] == pytest.approx(screened["implausibility_ocean"])


def test_parameter_sliders_redraw_the_prediction(trials, document):
    named = document.get_model_by_name
    named("parameter a").value, named(f"parameter {MARKUP}").value, named("parameter scheme").value = (
        0.1,
        0.75,
        0,
    )
    assert named(f"parameter {MARKUP} label").text == f"{MARKUP} = 10"
    predicted = trials.wave.predict({"a": 0.1, MARKUP: 10, "scheme": "old"})
    np.testing.assert_allclose(
        named("field").data["predicted"][0], predicted["ocean_mean"][0].sortby("lat"), 1e-6
    )
    assert named("verdict").text.startswith("Ruled out, by ocean")
    named("Output").value = "a/b"
    np.testing.assert_allclose(named("field").data["predicted"], [1.2], atol=1e-3)


def test_one_slider_moves_every_tolerance(document):
    named = document.get_model_by_name
    left = np.isfinite(named("depth").data["depth"][0]).sum()
    named("tolerances").value = MULTIPLES.index(3)
    assert np.isfinite(named("depth").data["depth"][0]).sum() > left
    assert tomllib.loads(named("lines").text) == {
        "outputs": {name: {"error": {"sd": 0.6}} for name in ("ocean", MARKUP, "idle")}
    }


def test_the_lines_give_the_share_that_was_shown(tmp_path):
    stated = 'discrepancy = { sd = "5%", correlation = "matern32", length = 2 }'
    study = nroy.Study.open(matched(tmp_path, f"{SETTINGS}{stated}\n"))
    trials = Trials.of(study)
    shown = trials.region({"curve": 2.5}, *chosen_scales(trials.wave, None))[0]
    assert shown > 1.5 * trials.wave.nroy_fraction
    edit(tmp_path, stated, trials.lines({"curve": 2.5}).splitlines()[1])
    assert study.match().nroy_fraction == pytest.approx(shown, rel=0.15)


def test_each_line_goes_where_the_tolerance_is_stated():
    by_cell = {"sd": {"file": "a.nc"}, "times": 3}
    settings = {
        "outputs": {
            "kept": {"error": {"sd": 1}},
            "a.b": {"error": {"sd": 1}, "discrepancy": {"sd": 1}},
            "two": {"observed": [{"file": "a.nc", "error": by_cell}]},
        },
        "waves": {number: {"overrides": {"a.b": {"discrepancy": {"scale": "fit"}}}} for number in "24"},
    }
    assert tomllib.loads(changed_lines(settings, 3, {"kept": 1, "a.b": 2, "two": 0.1})) == {
        "waves": {"2": {"overrides": {"a.b": {"discrepancy": {"scale": "fit", "times": 2}}}}},
        "outputs": {"two": {"observed": [{"file": "a.nc", "error": by_cell | {"times": 0.3}}]}},
    }


def test_only_this_machine_and_only_the_secret_address_reach_it(explorer):
    process, address, folder = explorer
    port = urlsplit(address).port
    assert [tuple(one.laddr) for one in process.net_connections() if one.status == "LISTEN"] == [
        ("127.0.0.1", port)
    ]
    with pytest.raises(HTTPError, match="404") as refused:
        build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/")
    assert urlsplit(address).path not in refused.value.read().decode()
    assert f"Port {port} cannot be used" in refusal("explore", folder, "--port", port)


def test_sliders_work_in_a_browser(explorer):
    with chromium() as browser:
        browser.get(explorer[1])
        wait = WebDriverWait(browser, 60, 0.1)
        wait.until(lambda _: browser.execute_script("return window.Bokeh?.documents[0]?.is_idle"))

        def shown(name):
            return browser.execute_script(f"{ELEMENT}.textContent", name, ".bk-clearfix")

        def press(name, key):
            handle = browser.execute_script(ELEMENT, name, ".noUi-handle")
            ActionChains(browser).click(handle).send_keys(key).perform()

        assert shown("verdict").startswith(f"Not ruled out. {MARKUP} has implausibility")
        press("parameter a", Keys.END)
        wait.until(lambda _: shown("verdict").startswith("Ruled out"))
        assert shown("parameter a label") == "a = 1"
        press(f"tolerance {MARKUP}", Keys.END)
        wait.until(lambda _: shown("share").startswith("100% of the space"))
        assert tomllib.loads(shown("lines")) == {"outputs": {MARKUP: {"error": {"sd": 10}}}}
        browser.execute_script(ELEMENT, "Best fit", "button").click()
        wait.until(lambda _: shown("parameter a label").startswith(("a = 0.2", "a = 0.3")))

        fetched = browser.execute_script("return performance.getEntriesByType('resource').map(e => e.name)")
        assert {urlsplit(name).hostname for name in fetched} == {"127.0.0.1"}
        assert browser.title == "nroy: wave 1"
        assert errors(browser) == []
