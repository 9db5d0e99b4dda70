"""Arithmetic on a patient's values: ratios, logarithms, unit conversions."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from clinaudit._typing import Floats
from clinaudit.rules.language.conditions import name_source, value_source

SIGNIFICANT_DIGITS = 12
_DIGITS_IN_SUMS = 14


def _sum(left: Floats, right: Floats) -> Floats:
    """Without the noise that cancelling leaves: 1.2 − 1.5 × 0.8 is 0, not −2e-16."""
    return _rounded(left + right, np.maximum(np.abs(left), np.abs(right)), _DIGITS_IN_SUMS)


# Each function with the number of arguments that it takes.
FUNCTIONS: dict[str, tuple[Callable[..., Floats], int]] = {
    "abs": (np.abs, 1),
    "exp": (np.exp, 1),
    "ln": (np.log, 1),
    "log10": (np.log10, 1),
    "log2": (np.log2, 1),
    "sqrt": (np.sqrt, 1),
    "floor": (lambda x: np.floor(significant(x)), 1),
    "round": (lambda x: np.sign(x) * np.floor(np.abs(significant(x)) + 0.5), 1),
    "min": (np.minimum, 2),
    "max": (np.maximum, 2),
}
_OPERATORS: dict[str, Callable[..., Floats]] = {
    "+": _sum,
    "-": lambda left, right: _sum(left, -right),
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
}


@dataclass(frozen=True)
class Constant:
    """A number written in a formula."""

    value: float

    def __str__(self) -> str:
        return value_source(self.value)


@dataclass(frozen=True)
class Name:
    """A feature that a formula reads."""

    feature: str

    def __str__(self) -> str:
        return name_source(self.feature)


@dataclass(frozen=True)
class Operation:
    """An operator or a function, applied to its arguments."""

    symbol: str
    arguments: tuple[Formula, ...]

    def __str__(self) -> str:
        if self.symbol in FUNCTIONS:
            return f"{self.symbol}({', '.join(map(str, self.arguments))})"
        left, right = self.arguments
        chained = isinstance(left, Operation) and {left.symbol, self.symbol} in _CHAINS
        return f"{left if chained else _bracketed(left)} {self.symbol} {_bracketed(right)}"


Formula = Constant | Name | Operation

_CHAINS = ({"+"}, {"-"}, {"+", "-"}, {"*"}, {"/"}, {"*", "/"})


def _bracketed(formula: Formula) -> str:
    compound = isinstance(formula, Operation) and formula.symbol in _OPERATORS
    negative = isinstance(formula, Constant) and formula.value < 0
    return f"({formula})" if compound or negative else str(formula)


def inputs(formula: Formula) -> Iterator[str]:
    """The features that a formula reads."""
    if isinstance(formula, Name):
        yield formula.feature
    elif isinstance(formula, Operation):
        for argument in formula.arguments:
            yield from inputs(argument)


def function_of(symbol: str) -> Callable[..., Floats]:
    """What an operator, or a function's name, does."""
    return _OPERATORS.get(symbol) or FUNCTIONS[symbol][0]


def significant(values: Floats) -> Floats:
    """Round off binary noise, so that 0.3 / 0.1 meets a threshold of 3 as it does by hand."""
    return _rounded(values, np.abs(values), SIGNIFICANT_DIGITS)


def _rounded(values: Floats, size: Floats, digits: int) -> Floats:
    """Round to the decimal places that leave ``size`` this many significant digits."""
    with np.errstate(all="ignore"):
        decimals = digits - 1 - np.floor(np.log10(size))
        scale = 10.0 ** np.clip(decimals, 0, 22)
        return np.where(decimals <= 22, np.round(values * scale) / scale, values)


def calculate(formula: Formula, values: Mapping[str, Floats]) -> Floats:
    """A formula's values; missing where an input is, or where a step is undefined (x / 0)."""

    def step(node: Formula) -> Floats:
        if isinstance(node, Constant):
            return np.array(node.value)
        if isinstance(node, Name):
            return values[node.feature]
        arguments = [step(argument) for argument in node.arguments]
        result = function_of(node.symbol)(*arguments)
        # NaN ^ 0 is 1 to NumPy, so the arguments' gaps are carried over by hand.
        return np.where(np.isfinite(result) & ~np.isnan(sum(arguments)), result, np.nan)

    with np.errstate(all="ignore"):
        return significant(step(formula))
