import base64
import html
import re
from xml.etree import ElementTree

import numpy as np
import pictured
import pytest
from browser import chromium, errors
from pictured import CHOICE, MARKUP, PLANE, one_output
from studies import answer, edit, refusal, simulate, start

import nroy
from nroy import Covariance, Target
from nroy.plot.numbers import percent
from nroy.report import tables, verdict, write_report


@pytest.fixture(scope="module")
def wave():
    return pictured.two_waves()


@pytest.fixture(scope="module")
def report(wave, tmp_path_factory):
    answers = {
        "posterior": wave.calibrate(50, 2),
        "forecast": wave.forecast(over="nroy", outputs=["ocean", MARKUP, "a/b"], draws=100),
        "sensitivity": wave.sensitivity(samples=64),
    }
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(wave, path, answers=answers, title=MARKUP)
    return path


def said(wave):
    return {one.topic: " ".join(one.sentences) for one in verdict.findings(wave, verdict.ruled_out(wave))}


def test_a_shift_of_a_shrinking_nroy_is_told_but_is_no_warning():
    space = nroy.Space({"a": (0, 1)})
    design = space.design(12, seed=1)

    def refocused(observed, sd):
        more, targets = first.design(4), {"y": Target(observed, error={"sd": sd})}
        return first.refocus(more, {"y": more["a"]}, targets)

    first = nroy.match(space, design, {"y": design["a"]}, {"y": Target(0.5, error={"sd": 0.02})})
    shifted = refocused(0.545, 0.015)
    assert not shifted.warnings
    assert "gives a little space back" in said(shifted)["Last wave"]
    for wave in (refocused(0.5, 0.03), refocused(0.7, 0.015)):
        assert "gives space back" in said(wave)["Warnings"]


def test_a_choice_has_chances_in_place_of_quantiles():
    space = nroy.Space({"a": (0, 1), "scheme": {"choices": ["old", "new"]}})
    design = space.design(16, seed=1)
    runs = design["a"] + 5 * (design["scheme"] == "new")
    wave = nroy.match(space, design, {"y": runs}, {"y": Target(5.5, error={"sd": 0.1})})
    assert tables.posterior(wave, wave.calibrate(50, 2)).rows[1] == ["scheme", "", "new", "old 0%, new 100%"]


def figures(path):
    """Each one's title, and the text in it."""
    found = re.findall(r'base64,([^"]*)" alt="([^"]*)"', path.read_text(encoding="utf-8"))
    return [
        (html.unescape(title), "".join(ElementTree.fromstring(base64.b64decode(svg)).itertext()))
        for svg, title in found
    ]


def headings(path):
    return re.findall(r"<h2>(?:<small>Output</small> )?(.*)</h2>", path.read_text(encoding="utf-8"))


def test_the_verdict_names_what_did_the_ruling_out(wave):
    words = said(wave)
    low, high = map(float, re.search(r"NROY: a \((\S+) to (\S+)\)", words["Parameters"]).groups())
    np.testing.assert_allclose([low, high], wave.sample(2000)["a"].quantile([0.025, 0.975]), atol=0.01)
    assert "scheme" in words["Parameters"].split("Barely narrowed:")[1]
    assert words["Outputs"].startswith("The share of the space that fails each: ocean")
    assert words["Outputs"].endswith("Next to nothing is ruled out by idle.")
    assert words["Runs"].startswith("1 failed and 1 missing.")
    assert words["Defaults"] == "The default parameters survive."
    assert said(wave.within(pictured.space(default=0.05)))["Defaults"].endswith("ruled out, by ocean.")


def test_each_outputs_share_is_what_screening_gives(wave):
    screened = wave.screen(wave.space.design(1000))
    share = np.mean(screened["implausibility_ocean"] > wave.summary()["outputs"]["ocean"]["threshold"])
    assert verdict.ruled_out(wave)["ocean"] == pytest.approx(share, abs=0.03)


def test_another_wave_is_advised_only_while_the_emulators_are_the_limit():
    options = {"observed": 0.97, "error": Covariance(sd=0.02)}
    exact = said(one_output(lambda a, b: a[:, 0], **options))
    assert exact["What next"].startswith("Calibrate")
    assert "presses against the maximum of a." in exact["What next"]
    assert exact["Emulators"].startswith("They pass")
    rough = said(one_output(lambda a, b: np.sin(40 * a + 30 * b)[:, 0], **options))
    assert rough["What next"].startswith("Run another wave (nroy design --runs 10)")
    assert "fails validation" in rough["Emulators"]


def test_a_parameter_with_two_answers_is_said_to_be_in_pieces():
    options = {"observed": 0.1, "error": Covariance(sd=0.01), "emulator": PLANE | {"mean": "quadratic"}}
    wave = one_output(lambda a, b: (a[:, 0] - 0.5) ** 2, **options)
    assert verdict.middle_range(wave, "a").endswith(", in pieces")
    assert "pieces" not in verdict.middle_range(wave, "b")


def test_the_report_has_every_figure_and_names_stay_text_in_them(report):
    drawn = figures(report)
    assert {title for title, _ in drawn} >= {
        *("NROY by wave", "Tolerance curve", "Pairs of parameters", "Each parameter", "Sobol' indices"),
        *("Against the observation", "Runs by wave", "What NROY is made of", "VarMSE plot"),
        *("Basis vectors", "Cross-validation"),
    }
    assert headings(report)[-4:] == ["Failed and missing runs", "Posterior", "Forecast", "Sensitivity"]
    assert "$$\\frac$$" in dict(drawn)["Sobol' indices"]


def test_the_report_opens_offline_in_a_browser(wave, report):
    with chromium() as browser:
        browser.get(report.as_uri())
        ask = browser.execute_script
        assert ask("return document.querySelector('h1').innerText").startswith(percent(wave.nroy_fraction))
        assert browser.title == f"{MARKUP}: wave 2"
        assert {MARKUP, f"old, {CHOICE}"} <= set(
            ask("return [...document.querySelectorAll('td')].map(e => e.textContent)")
        )
        widths = ask("return [...document.images].map(image => image.naturalWidth)")
        assert len(widths) == len(figures(report))
        assert min(widths) > 300
        assert ask("return performance.getEntriesByType('resource').length") == 0
        assert ask("return document.documentElement.scrollWidth <= window.innerWidth")
        assert errors(browser) == []


def test_a_terminal_wave_says_why_and_is_written_the_same_each_time(tmp_path):
    for name in "ab":
        write_report(pictured.terminal(), tmp_path / name)
    page = (tmp_path / "a").read_text(encoding="utf-8")
    assert page == (tmp_path / "b").read_text(encoding="utf-8")
    assert "<h1>No combination of the runs comes close enough" in page
    assert f"Why</dt>\n<dd><p>{pictured.terminal().warnings[0]}" in html.unescape(page)


@pytest.mark.parametrize(
    "options",
    [
        {"observed": np.ones(4)},
        {"observed": np.array([1, np.nan, 1, 1]), "kind": "scalars"},
        {"observed": np.ones(4), "basis": "none"},
        {"error": None},
    ],
    ids=["field", "scalars", "by cell", "unobserved"],
)
def test_an_output_that_never_varies_is_reported(options, tmp_path):
    write_report(one_output(lambda a, b: np.ones(4) + 0 * a, **options), tmp_path / "report.html")
    assert "<h1>100% of the parameter space" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_of_many_parameters_and_outputs_those_that_matter_are_drawn(tmp_path):
    space = nroy.Space({f"p{index}": (0, 1) for index in range(12)})
    design = space.design(20)
    runs = {f"y{index}": design["p11"].to_numpy() * (1 if index == 9 else 1e-3) for index in range(10)}
    targets = {name: Target(0.0, error=Covariance(sd=0.1), emulator=PLANE) for name in runs}
    write_report(nroy.match(space, design, runs, targets), path := tmp_path / "report.html")
    assert [name for name in headings(path) if name in runs] == ["y9", *(f"y{index}" for index in range(7))]
    shown = set(re.findall(r"p\d+", dict(figures(path))["Pairs of parameters"]))
    assert len(shown) == 8
    assert "p11" in shown
    assert "For figures of y7, y8" in path.read_text(encoding="utf-8")


def test_a_notebook_shows_a_summary_in_which_names_stay_text(wave):
    summary = wave._repr_html_()
    assert percent(wave.nroy_fraction) in summary
    assert "<img" not in summary
    assert MARKUP in html.unescape(summary)


def test_the_command_shows_answers_only_while_they_are_current(tmp_path):
    folder = start(tmp_path)
    answer("design", folder, "--runs", 10)
    simulate(folder, 1)
    answer("match", folder)
    answer("calibrate", folder, "--draws", 50, "--chains", 2)
    answer("forecast", folder, "--over", "nroy", "--draws", 50)
    path = folder / "results" / "report.html"
    assert answer("report", folder) == {"file": str(path)}
    assert headings(path)[-2:] == ["Posterior", "Forecast"]

    edit(folder, "max = 1 }", "max = 1, prior = { normal = { mean = 0.2, sd = 0.01 } } }")
    answer("sensitivity", folder, "--samples", 64)
    answer("report", folder)
    assert headings(path)[-2:] == ["curve", "Sensitivity"]

    edit(folder, "sd = 0.1", "sd = 0.2")
    assert "stale" in refusal("report", folder)
    answer("match", folder)
    assert "Did you mean 'curve'" in refusal("report", folder, "--output", "curv")
    assert "never overwritten" in refusal("report", folder, "--out", folder / "study.toml")
    answer("report", folder)
    assert headings(path)[-1] == "curve"
