"""Widgets in which the user's names stay text."""

from collections.abc import Callable
from typing import Any

import numpy as np
from bokeh.models import Column, Div, PreText, Select, Slider

from nroy.explore.trial import MULTIPLES
from nroy.plot.numbers import value_text
from nroy.plot.scales import Scale
from nroy.space import axes

Moved = Callable[[float], None]
_WIDTH = 230


class Control:
    """A slider under a label of its own, since Bokeh may take a slider's title for markup."""

    def __init__(self, name: str, label: Callable[[float], str], moved: Moved, **options: Any) -> None:
        self.slider = Slider(name=name, start=0, show_value=False, width=_WIDTH, margin=(2, 10), **options)
        self.title = text(f"{name} label", text=label(self.slider.value), width=_WIDTH, margin=(2, 5))

        def changed(attr: str, old: float, new: float) -> None:
            self.title.text = label(new)
            moved(new)

        self.slider.on_change("value", changed)


def parameter_control(scale: Scale, start: float, moved: Moved) -> Control:
    """Its slider runs along the unit cube."""

    def label(unit: float) -> str:
        number = axes.from_unit(scale.parameter, np.array([float(unit)]))[0]
        return f"{scale.name} = {value_text(scale.parameter, number, np.ptp(scale.parameter.limits) / 10)}"

    return Control(f"parameter {scale.name}", label, moved, end=1, step=0.001, value=float(start))


def tolerance_control(name: str, words: str, moved: Moved) -> Control:
    """Its slider steps through the multiples."""

    def label(step: float) -> str:
        return f"{words} times {MULTIPLES[int(step)]:g}"

    return Control(name, label, moved, end=len(MULTIPLES) - 1, step=1, value=MULTIPLES.index(1))


def scrolling(controls: list[Control]) -> Any:
    parts = [part for control in controls for part in (control.title, control.slider)]
    styles = {"max-height": "440px", "overflow-y": "auto", "overflow-x": "hidden"}
    return Column(children=parts, width=_WIDTH + 35, styles=styles)


def menu(title: str, options: list[str], value: str, changed: Callable[[], None]) -> Any:
    select = Select(name=title, title=title, options=options, value=value, width=_WIDTH)
    select.on_change("value", lambda attr, old, new: changed())
    return select


def text(name: str, **options: Any) -> Any:
    return Div(name=name, render_as_text=True, disable_math=True, **options)


def code(name: str) -> Any:
    look = "pre { white-space: pre-wrap; background: #f4f7fa; padding: 0.6em }"
    return PreText(name=name, disable_math=True, width=2 * _WIDTH, stylesheets=[look])
