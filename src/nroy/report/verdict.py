"""What a wave means, in plain words."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nroy.errors import listing
from nroy.fit.diagnostics import emulator_rows, emulator_warning
from nroy.plot import content
from nroy.plot.numbers import percent, range_text, share_text
from nroy.space import axes

if TYPE_CHECKING:
    from nroy.wave import Wave

_POINTS, _IMAGINED_RUNS = 2000, 500
_NARROWED = 0.85
_MOST_NAMED = 4
_EDGE, _CROWDED = 0.15, 0.75


class Finding(NamedTuple):
    topic: str
    sentences: list[str]
    is_trouble: bool = False


def headline(wave: Wave) -> str:
    return {
        "ok": f"{percent(wave.nroy_fraction)} of the parameter space is not ruled out.",
        "empty": "The whole parameter space is ruled out.",
        "terminal": "No combination of the runs comes close enough to the observation.",
    }[wave.status]


def ruled_out(wave: Wave) -> dict[str, float]:
    """For each observed output, the share of the space that fails one of its tests, the largest first."""
    fits = [fit for fit in wave.fits.values() if fit.tests]
    if len(fits) == 1 and not (wave.rules.allowed_failures or wave.rules.nested or wave.space.constraints):
        return {fits[0].name: 1 - wave.nroy_fraction}
    thresholds = [test.threshold for fit in fits for test in fit.tests]
    fails = wave.region().implausibilities(content.anywhere(wave, _POINTS))[0] > thresholds
    parts = np.split(fails, np.cumsum([len(fit.tests) for fit in fits], dtype=int), axis=1)
    shares = [float(part.any(axis=1).mean()) for part in parts[:-1]]
    return dict(sorted(zip((fit.name for fit in fits), shares, strict=True), key=lambda entry: -entry[1]))


def findings(wave: Wave, ruled_out: Mapping[str, float]) -> list[Finding]:
    doubts = {name: warning for name, fit in wave.fits.items() if (warning := emulator_warning(fit))}
    warnings = [warning for warning in wave.warnings if warning not in doubts.values()]
    found = [
        Finding("Warnings" if wave.status == "ok" else "Why", warnings, True),
        Finding("Parameters", _parameters(wave) if wave.status == "ok" else []),
        Finding("Outputs", _outputs(ruled_out)),
        Finding("Emulators", _doubted(doubts) if doubts else _trusted(wave), bool(doubts)),
        _defaults(wave),
        Finding("Last wave", wave.summary().get("notes", [])),
        Finding("Runs", _runs(wave)),
        Finding("What next", _next_steps(wave)),
    ]
    return [finding for finding in found if finding.sentences]


def _parameters(wave: Wave) -> list[str]:
    widths = wave.narrowing()["nroy_width"].sort_values(kind="stable")
    narrowed, free = list(widths.index[widths < _NARROWED]), list(widths.index[widths >= _NARROWED])
    if not narrowed:
        jointly = " What is ruled out depends on their combinations."
        return ["None is narrowed much by itself." + jointly * (wave.nroy_fraction < _NARROWED)]
    named = [f"{name} ({middle_range(wave, name)})" for name in narrowed]
    sentence = f"Narrowed most, with the range that holds 95% of NROY: {listing(named, _MOST_NAMED)}."
    return [sentence + f" Barely narrowed: {listing(free, _MOST_NAMED)}." * bool(free)]


def middle_range(wave: Wave, name: str) -> str:
    parameter, along = wave.space.parameters[name], wave.survey.points[:, wave.space.free.index(name)]
    if parameter.choices:
        counts = np.bincount(axes.from_unit(parameter, along).astype(int))
        order = np.argsort(-counts, kind="stable")
        needed = 1 + np.searchsorted(np.cumsum(counts[order]), 0.95 * len(along))
        return " or ".join(str(parameter.choices[index]) for index in order[:needed])
    ends = np.quantile(along, [0.025, 0.975])
    # A sparse stretch with crowded ones on both sides.
    counts = np.histogram(along, 12, tuple(ends))[0]
    crowded = np.flatnonzero(counts > counts.max() / 5)
    is_split = not parameter.integer and counts[crowded[0] : crowded[-1] + 1].min() < counts.max() / 50
    return range_text(parameter, *axes.from_unit(parameter, ends)) + ", in pieces" * bool(is_split)


def _outputs(ruled_out: Mapping[str, float]) -> list[str]:
    if not ruled_out:
        return ["None has an observation, so nothing can be ruled out."]
    named = [f"{name} ({share_text(share)})" for name, share in ruled_out.items() if share > 0]
    idle = [name for name, share in ruled_out.items() if share == 0]
    sentences = [f"The share of the space that fails each: {listing(named, _MOST_NAMED)}."] * bool(named)
    sentences += [f"Next to nothing is ruled out by {listing(idle, _MOST_NAMED)}."] * bool(idle)
    return [" ".join(sentences)]


def _doubted(doubts: Mapping[str, str]) -> list[str]:
    others = list(doubts)[2:]
    return [
        *list(doubts.values())[:2],
        *[f"Those of {listing(others, _MOST_NAMED)} fail too."] * bool(others),
    ]


def _trusted(wave: Wave) -> list[str]:
    fits = [fit for fit in wave.fits.values() if fit.processes]
    if not fits:
        return []
    coverage = np.mean([row["coverage"] for fit in fits for row in emulator_rows(fit)])
    return [f"They pass cross-validation: their 95% intervals hold {coverage:.0%} of unseen runs."]


def _defaults(wave: Wave) -> Finding:
    defaults = {name: wave.space.parameters[name].default for name in wave.space.free}
    if lacking := [name for name, value in defaults.items() if value is None]:
        whose = "any parameter" if len(lacking) == len(defaults) else listing(lacking)
        return Finding("Defaults", [f"Not judged, since no default is given for {whose}."])
    answer = wave.screen(defaults).iloc[0]
    if answer["nroy"]:
        return Finding("Defaults", ["The default parameters survive."])
    return Finding("Defaults", [f"The default parameters are ruled out, by {answer['ruled_out_by']}."], True)


def _runs(wave: Wave) -> list[str]:
    runs = wave.summary()["runs"]
    lost = " and ".join(f"{len(runs[key]):,} {key}" for key in ("failed", "missing") if runs[key])
    return [f"{lost}. That is not counted against their parameter values."] * bool(lost)


def _next_steps(wave: Wave) -> list[str]:
    if wave.status != "ok":
        return [
            "Look at where the anomalies are large, and check the observation's units and error there. If "
            "the model cannot do better, state a larger discrepancy: the tolerance curve shows how large. "
            "If the best fit is at the end of a range, widen that range."
        ]
    share = _lasting_share(wave)
    lasting = f"Perfect emulators would probably keep {share_text(share, 0.01)} of NROY"
    if share < 0.5:
        runs = max(len(runs.ids) for runs in wave.batch.runs.values()) or len(wave.batch.design)
        step = f"Run another wave (nroy design --runs {runs}). {lasting}."
    else:
        step = f"Calibrate (nroy calibrate), or add observations. {lasting}, so more runs will remove little."
    return [step, *_crowded_edges(wave)]


def _lasting_share(wave: Wave) -> float:
    points, rng = wave.survey.points[:_IMAGINED_RUNS], wave.rng("pictures")
    ratios = [content.imagined_runs(wave, fit, points, rng) for fit in wave.fits.values() if fit.tests]
    return float(np.mean(sum(np.sum(part > 1, axis=1) for part in ratios) <= wave.rules.allowed_failures))


def _crowded_edges(wave: Wave) -> list[str]:
    crowded = [
        f"the {end} of {name}"
        for name, along in zip(wave.space.free, wave.survey.points.T, strict=True)
        for end, gaps in (("minimum", along), ("maximum", 1 - along))
        if not wave.space.parameters[name].choices and np.mean(gaps < _EDGE) > _CROWDED and gaps.min() < 0.005
    ]
    sentence = f"NROY presses against {listing(crowded)}. Widen the range, if values beyond it make sense."
    return [sentence] * bool(crowded)
