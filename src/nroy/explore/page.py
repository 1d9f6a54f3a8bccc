"""One visitor's page: its controls, and what each one redraws."""

from collections.abc import Sequence
from functools import partial
from importlib.resources import files
from typing import Any

from bokeh.layouts import column, row
from bokeh.models import Button

from nroy.explore import controls
from nroy.explore.controls import Control
from nroy.explore.trial import MULTIPLES, Trials, in_words
from nroy.explore.views import WIDTH, FieldView, RegionView
from nroy.plot.content import likeliest
from nroy.plot.numbers import percent
from nroy.plot.scales import Scale, chosen_scales
from nroy.plot.style import BLUE, RED

_BOLD = {"font-weight": "600", "font-size": "15px"}
_UNCHANGED = "Move a tolerance slider, and the lines to put in study.toml appear here."


class Page:
    def __init__(self, trials: Trials) -> None:
        self._trials, self._wave = trials, trials.wave
        self._scales = {scale.name: scale for scale in chosen_scales(self._wave, None)}
        self._unit, self._multiples = likeliest(self._wave).copy(), dict.fromkeys(trials.outputs, 1.0)
        self._is_moving_many = False

        outputs = list(dict.fromkeys([*trials.outputs, *self._wave.fits]))
        narrowest = chosen_scales(self._wave, None, 2)
        self._output = controls.menu("Output", outputs, outputs[0], self._change_output)
        self._across = controls.menu("Across", list(self._scales), narrowest[0].name, self._change_pair)
        self._up = controls.menu("Up", list(self._scales), narrowest[-1].name, self._change_pair)
        self._verdict = controls.text("verdict", styles=_BOLD, width=WIDTH, min_height=40)
        self._share = controls.text("share", styles=_BOLD, width=WIDTH)
        self._caption, self._lines = controls.text("caption"), controls.code("lines")
        self._fields, self._region = column(), RegionView()
        self._change_output()
        self._change_pair()

    def add_to(self, document: Any) -> None:
        """Each part is a root, since Bokeh lays out all of a root again whenever some text in it changes."""
        parts = {
            "point": self._point_controls(),
            "verdict": self._verdict,
            "caption": self._caption,
            "fields": self._fields,
            "multiples": self._tolerance_controls(),
            "share": self._share,
            "region": self._region.plot,
            "pair": row(self._across, self._up),
            "lines": self._lines,
        }
        for name, part in parts.items():
            part.name = name
            document.add_root(part)
        document.title = f"nroy: wave {self._wave.number}"
        document.template = files("nroy.explore").joinpath("page.html").read_text(encoding="utf-8")
        document.template_variables["wave"] = self._wave.number

    def _point_controls(self) -> Any:
        scales = self._scales.values()
        sliders = [
            controls.parameter_control(scale, self._unit[scale.column], partial(self._move, scale.column))
            for scale in scales
        ]
        jumps = {
            "Best fit": likeliest(self._wave).tolist(),
            "Defaults": [s.default for s in scales],
        }
        buttons = [Button(label=label, name=label) for label, unit in jumps.items() if None not in unit]
        for button in buttons:
            button.on_click(lambda event: self._move_many(sliders, jumps[event.model.label]))
        return column(self._output, controls.scrolling(sliders), row(buttons))

    def _tolerance_controls(self) -> Any:
        sliders = []
        for name in self._multiples:
            words = f"{name}: {'discrepancy' if self._wave.fits[name].target.discrepancy else 'error'} sd"
            sliders.append(
                controls.tolerance_control(f"tolerance {name}", words, partial(self._loosen, name))
            )
        together = controls.tolerance_control(
            "tolerances", "All outputs:", lambda step: self._move_many(sliders, [step] * len(sliders))
        )
        return controls.scrolling([together, *sliders] if len(sliders) > 1 else sliders)

    def _move_many(self, sliders: Sequence[Control], values: Sequence[float]) -> None:
        """Redraw once, not once for each slider."""
        self._is_moving_many = True
        for control, value in zip(sliders, values, strict=True):
            control.slider.value = value
        self._is_moving_many = False
        self._show_point()
        self._show_region()

    def _move(self, column: int, unit: float) -> None:
        self._unit[column] = unit
        if not self._is_moving_many:
            self._show_point()

    def _loosen(self, name: str, step: float) -> None:
        self._multiples[name] = float(MULTIPLES[int(step)])
        if not self._is_moving_many:
            self._show_verdict()
            self._show_region()

    def _change_output(self) -> None:
        self._field = FieldView(self._wave, self._wave.fits[self._output.value])
        self._fields.children = [row(self._field.plots)] if self._field.is_map else self._field.plots
        self._caption.text = self._field.caption
        self._show_point()

    def _change_pair(self) -> None:
        self._region.label(*self._pair)
        self._show_region()
        self._mark_point()

    def _show_point(self) -> None:
        self._field.show(self._unit)
        self._mark_point()
        self._show_verdict()

    def _mark_point(self) -> None:
        self._region.mark(*(self._unit[scale.column] for scale in self._pair))

    def _show_verdict(self) -> None:
        judgement = self._trials.judge(self._unit, self._multiples)
        self._verdict.styles = _BOLD | {"color": RED if judgement.obstacles else BLUE}
        self._verdict.text = in_words(judgement, self._output.value)

    def _show_region(self) -> None:
        share, depth = self._trials.region(self._multiples, *self._pair)
        self._region.show(depth)
        stated = percent(self._wave.nroy_fraction)
        self._share.text = f"{percent(share)} of the space is not ruled out. As the study stands: {stated}."
        self._lines.text = self._trials.lines(self._multiples) or _UNCHANGED

    @property
    def _pair(self) -> tuple[Scale, Scale]:
        return self._scales[self._across.value], self._scales[self._up.value]
