"""Evidence, from the user's own runs, that the match can be trusted."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from nroy import progress
from nroy.fit import held_out
from nroy.fit.diagnostics import emulator_rows, emulator_warning
from nroy.fit.misfit import Misfit
from nroy.fit.output import OutputFit
from nroy.fit.record import pooled_design
from nroy.parallel import serial_blas
from nroy.wave.stages import Stage, latest_fits
from nroy.wave.transplant import summarise_transplants

_PROMISED = 0.99


@dataclass(frozen=True, repr=False)
class Validation:
    outputs: Mapping[str, Mapping[str, Any]]
    warnings: Sequence[str]

    def summary(self) -> dict[str, Any]:
        """What `nroy validate --json` prints."""
        return deepcopy({"outputs": dict(self.outputs), "warnings": list(self.warnings)})

    @property
    def emulators(self) -> pd.DataFrame:
        """A row for each emulator, from cross-validation."""
        rows = [
            {"output": name, **row, "worst_runs": ", ".join(worst["run"] for worst in row["worst_runs"])}
            for name, output in self.outputs.items()
            for row in output["emulators"]
        ]
        return pd.DataFrame(rows)

    @property
    def held_out(self) -> pd.DataFrame:
        """A row for each observed output, from the held-out-run test."""
        return self._tabulate("held_out")

    @property
    def transplanted(self) -> pd.DataFrame:
        """A row for each observed output, from the transplanted-residual test."""
        return self._tabulate("transplanted")

    @property
    def withheld(self) -> pd.DataFrame:
        """A row for each output that had cells withheld, with the scores of their forecasts."""
        return self._tabulate("withheld")

    def describe_tests(self) -> Iterator[str]:
        """A sentence for each row of `held_out`, `transplanted` and `withheld`."""
        for test in self.held_out.to_dict("records"):
            low, high = (f"{100 * end:.3g}%" for end in test["interval"])
            yield (
                f"{test['output']}: {test['kept']} of {test['runs']} held-out runs survive as the truth (95% "
                f"interval {low} to {high}), leaving {100 * test['nroy_fraction']:.3g}% of the space on "
                "average."
            )
        for test in self.transplanted.to_dict("records"):
            covered = (
                f", and 95% intervals hold {test['coverage']:.0%} of their parameters"
                if pd.notna(test["coverage"])
                else ""
            )
            yield (
                f"{test['output']}: with the residual of run {test['best_run']} transplanted, "
                f"{test['kept']} of {test['trials']} survive{covered}."
            )
        for test in self.withheld.to_dict("records"):
            yield (
                f"{test['output']}: 90% forecast intervals hold {test['coverage']:.0%} of "
                f"{test['cells']:,} withheld cells. The CRPS is {test['crps']:.3g}, against "
                f"{test['crps_of_runs']:.3g} for the raw runs."
            )

    def __repr__(self) -> str:
        table = self.emulators.to_string(index=False, float_format="{:.3g}".format)
        return "\n".join([table, "", *self.describe_tests(), *self.warnings])

    def _tabulate(self, key: str) -> pd.DataFrame:
        return pd.DataFrame(
            [{"output": name, **output[key]} for name, output in self.outputs.items() if output[key]]
        )


def validate(
    stages: Sequence[Stage], forecast_scores: Mapping[str, Mapping[str, Any]], rng: np.random.Generator
) -> Validation:
    outputs, warnings = {}, list[str | None]()
    for name, fit in latest_fits(stages).items():
        test, transplanted = _hold_out_runs(stages, fit, rng) if fit.tests else (None, None)
        outputs[name] = {
            "emulators": emulator_rows(fit),
            "held_out": test,
            "transplanted": transplanted,
            "withheld": forecast_scores.get(name),
        }
        warnings.append(emulator_warning(fit))
        if test and test["interval"][1] < _PROMISED:
            warnings.append(
                f"{name} rules out too many held-out runs, so it could rule out the truth too. Look at those "
                "runs, and add more runs or more discrepancy."
            )
    return Validation(outputs, [warning for warning in warnings if warning])


@serial_blas()
def _hold_out_runs(
    stages: Sequence[Stage], fit: OutputFit, rng: np.random.Generator
) -> tuple[dict[str, Any] | None, dict[str, Any] | None]:
    """The summaries of the held-out-run test and of the transplanted-residual test."""
    last = max(number for number, (_, fits) in enumerate(stages, 1) if fit.name in fits)
    points = fit.space.to_unit(pooled_design([plan for plan, _ in stages[:last]], fit.name))
    allowed, best_index = stages[-1][0].rules.allowed_failures, int(Misfit(fit).run_squares.argmin())
    with progress.task(f"Holding out runs of {fit.name}", min(len(points), held_out.MOST_RUNS)) as advance:
        trials = list(held_out.trials(fit, fit.space.features(points), allowed, rng, advance, best_index))
    plain, transplants = (
        [trial for trial in trials if trial.is_transplant == kind] for kind in (False, True)
    )
    with progress.task(f"Transplanting the residual of {fit.name}"):
        transplanted = summarise_transplants(fit, transplants, points, rng) if transplants else None
    return (
        _held_out_summary(plain) if plain else None,
        transplanted and {"best_run": fit.ensemble.ids[best_index], **transplanted},
    )


def _held_out_summary(trials: Sequence[held_out.Trial]) -> dict[str, Any]:
    lost = [trial.run for trial in trials if not trial.kept]
    kept = len(trials) - len(lost)
    # The Clopper-Pearson interval.
    low = special.betaincinv(kept, len(lost) + 1, 0.025) if kept else 0
    high = special.betaincinv(kept + 1, len(lost), 0.975) if lost else 1
    return {
        "runs": len(trials),
        "kept": kept,
        "share_kept": kept / len(trials),
        "interval": [float(low), float(high)],
        "nroy_fraction": float(np.mean([trial.nroy_fraction for trial in trials])),
        "lost": lost,
    }
