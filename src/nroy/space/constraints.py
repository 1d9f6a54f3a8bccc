"""Constraints between parameters. They are parsed against a whitelist, and never executed."""

import ast
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from nroy.arrays import Floats, Mask
from nroy.errors import InputError, suggestion
from nroy.settings.parameters import Parameter
from nroy.space.axes import position_of, to_values

LONGEST = 2000
DEEPEST = 100

Numbers = Mapping[str, Floats]

_WORD = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|\w+(\s*\()?""")
_ARITHMETIC: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.Mod: np.mod,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_COMPARISONS: dict[type, Any] = {
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
_FUNCTIONS: dict[str, Any] = {
    "abs": np.abs,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "log10": np.log10,
    "min": np.minimum,
    "max": np.maximum,
}


@dataclass(frozen=True)
class Constraint:
    """A condition on the parameters. A comparison with an undefined value, like sqrt(-1), is false."""

    tree: ast.expr
    words: dict[str, str]
    """What each name in the tree stands for. Python's parser never sees the user's own words."""
    parameters: Mapping[str, Parameter]

    @classmethod
    def parse(cls, text: Any, parameters: Mapping[str, Parameter]) -> Constraint:
        try:
            constraint = cls(*_parse(text), parameters)
            # Evaluation is the whitelist: it visits every node, and refuses those it does not know.
            constraint.holds(
                {name: np.array([parameter.limits[0]]) for name, parameter in parameters.items()}
            )
        except InputError as error:
            raise InputError(f"constraint {text!r:.120}: {error}") from None
        return constraint

    def holds(self, numbers: Numbers) -> Mask:
        with np.errstate(all="ignore"):
            return self._truth(self.tree, numbers)

    def _truth(self, node: ast.expr, numbers: Numbers) -> Any:
        match node:
            case ast.BoolOp(op, parts):
                join = np.logical_and if isinstance(op, ast.And) else np.logical_or
                return reduce(join, [self._truth(part, numbers) for part in parts])
            case ast.UnaryOp(ast.Not(), operand):
                return np.logical_not(self._truth(operand, numbers))
            case ast.Compare(first, ops, rest) if all(type(op) in _COMPARISONS for op in ops):
                pairs = zip(ops, pairwise([first, *rest]), strict=True)
                return reduce(np.logical_and, [self._compare(op, *sides, numbers) for op, sides in pairs])
        raise InputError(
            "expected a comparison with <, <=, >, >=, == or !=, or several joined by and, or, not."
        )

    def _compare(self, op: ast.cmpop, left: ast.expr, right: ast.expr, numbers: Numbers) -> Any:
        compare = _COMPARISONS[type(op)]
        for one, other in ((left, right), (right, left)):
            word = self._word(other)
            is_choice = word[:1] in ("'", '"') or word.lower() in ("true", "false")
            if is_choice and word not in self.parameters and isinstance(op, ast.Eq | ast.NotEq):
                name = self._name(one)
                return compare(numbers[name], self._position(name, word[1:-1] if word[0] in "'\"" else word))
        return compare(self._value(left, numbers), self._value(right, numbers))

    def _value(self, node: ast.expr, numbers: Numbers) -> Any:
        match node:
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                return _ARITHMETIC[type(op)](self._value(left, numbers), self._value(right, numbers))
            case ast.UnaryOp(op, operand) if type(op) in _ARITHMETIC:
                return _ARITHMETIC[type(op)](self._value(operand, numbers))
            case ast.Call(ast.Name() as function, arguments, []):
                return _function(self._word(function), len(arguments))(
                    [self._value(argument, numbers) for argument in arguments]
                )
            case ast.Name():
                return self._leaf(node, numbers)
        raise InputError(
            "arithmetic may use + - * / % and ** (for powers), brackets, and functions like log."
        )

    def _leaf(self, node: ast.expr, numbers: Numbers) -> Any:
        word = self._word(node)
        if word[0] == "." or word[0].isdecimal():
            return float(word)
        name = self._name(node)
        parameter = self.parameters[name]
        if any(isinstance(choice, str) for choice in parameter.choices or ()):
            raise InputError(f"{name} is text: test it with == or != against a choice in quotes.")
        return to_values(parameter, numbers[name]).astype(float, copy=False)

    def _word(self, node: ast.expr) -> str:
        return self.words[node.id] if isinstance(node, ast.Name) else ""

    def _name(self, node: ast.expr) -> str:
        name = self._word(node).strip("`")
        if name not in self.parameters:
            hint = suggestion(name, self.parameters)
            raise InputError(
                f"{name!r} is not a parameter. {hint} Names with signs or spaces go in backticks."
            )
        return name

    def _position(self, name: str, choice: str) -> float:
        choices = self.parameters[name].choices
        if choices is None:
            raise InputError(f"{name} is a number, so it cannot be compared with {choice!r}.")
        if np.isnan(position := position_of(choice, choices)):
            raise InputError(f"{choice!r} is not a choice of {name}. {suggestion(choice, choices)}")
        return position


def _function(name: str, count: int) -> Callable[[list[Any]], Any]:
    if name not in _FUNCTIONS:
        raise InputError(f"{name!r} is not a known function. {suggestion(name, _FUNCTIONS)}")
    function = _FUNCTIONS[name]
    if function.nin == 1 and count == 1:
        return lambda values: function(values[0])
    if function.nin == 2 and count >= 2:
        return lambda values: reduce(function, values)
    raise InputError(f"{name} takes {'one value' if function.nin == 1 else 'two values or more'}.")


def _parse(text: Any) -> tuple[ast.expr, dict[str, str]]:
    if not isinstance(text, str) or len(text) > LONGEST:
        raise InputError(f"expected text of at most {LONGEST:,} characters.")
    words: dict[str, str] = {}

    def stand_in(found: re.Match[str]) -> str:
        bracket = found[1] or ""
        word = found[0].removesuffix(bracket)
        if word in ("and", "or", "not"):
            return found[0]
        words[key := f"w{len(words)}"] = word
        return f" {key} {bracket}"

    source = " ".join(_WORD.sub(stand_in, text).split())
    if stray := re.search(r"[^\w <>=!+\-*/%(),]|[^\x20-\x7e]", source):
        raise InputError(
            f"{stray[0]!r} has no meaning here. Write ** for a power, and join tests with and, or."
        )
    try:
        tree = ast.parse(source, mode="eval").body
    except SyntaxError, RecursionError, MemoryError:
        raise InputError('it cannot be read. An example: "b > 2 * a and `x/y` <= 1".') from None
    level: list[ast.AST] = [tree]
    for _ in range(DEEPEST):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise InputError(f"it is nested more than {DEEPEST} deep.")
    return tree, words
