"""Figures as words."""

from __future__ import annotations

from collections.abc import Iterable

from clinaudit.stats import Estimate

SIMILARITIES = {"xnor": "XNOR", "jaccard": "Jaccard", "dice": "Dice", "cosine": "Cosine"}
_DIFFERENCES = ("signed", "points")


def percent(value: float | None) -> str:
    """A share as a percentage that never rounds to 0% or 100% unless it is."""
    if value is None:
        return "undefined"
    if 0 < value < 0.0005:
        return "<0.1%"
    if 0.9995 <= value < 1:
        return ">99.9%"
    return f"{value:.1%}".replace(".0%", "%")


def number(value: float | None, digits: int = 2, *, signed: bool = False) -> str:
    """A number with a real minus sign, and no sign on zero."""
    if value is None:
        return "undefined"
    value = round(value, digits) or 0.0
    return f"{value:{'+' if signed and value else ''},.{digits}f}".replace("-", "−")


def figure(value: float | None, style: str, *, off_zero: bool = False) -> str:
    """A value in a style: ``percent``, ``points`` (of a percentage), ``number``, ``signed``,
    ``fine`` (three decimals) or ``coarse`` (one). ``off_zero`` adds digits to avoid a zero."""
    if style == "percent" or value is None:
        return percent(value)
    if style == "points":
        value *= 100
    digits = {"fine": 3, "coarse": 1, "points": 1}.get(style, 2)
    if off_zero:
        digits = next((more for more in range(digits, 7) if round(value, more)), digits)
    return number(value, digits, signed=style in _DIFFERENCES)


def default_style(estimate: Estimate) -> str:
    """A proportion reads as a percentage, and anything else as a number."""
    return "percent" if "k" in estimate else "number"


def interval(estimate: Estimate, style: str | None = None) -> str:
    """The interval alone, or why there is none. A clear difference never rounds to zero.

    >>> interval({"low": 0.003, "high": 0.04}, "signed")
    '+0.003 to +0.04'
    >>> interval({"low": -0.052, "high": -0.0002}, "points")
    '−5.2 to −0.02'
    >>> interval({"low": -0.003, "high": 0.04}, "signed")
    '0.00 to +0.04'
    """
    if estimate["low"] is None:
        return estimate.get("reason") or "no interval"
    style = style or default_style(estimate)
    is_clear = style in _DIFFERENCES and side(estimate) != 0
    ends = estimate["low"], estimate["high"]
    return " to ".join(figure(end, style, off_zero=is_clear) for end in ends)


def side(estimate: Estimate, reference: float = 0) -> int:
    """1 if the interval lies wholly above ``reference``, -1 if wholly below it, and otherwise 0.

    >>> side({"low": 0.2, "high": 0.9}, 1), side({"low": None, "high": None})
    (-1, 0)
    """
    low, high = estimate["low"], estimate["high"]
    return 0 if low is None or high is None else int(low > reference) - int(high < reference)


def estimated(estimate: Estimate) -> str:
    """A share beside its counts, from which it does not follow if it is weighted for censoring."""
    return "an estimated " * estimate.get("weighted", False) + percent(estimate["value"])


def seen(estimate: Estimate) -> str:
    """A proportion's counts: ``182 of 200``, or ``182 of 200 seen`` under a weighted one."""
    return f"{estimate['k']:,} of {estimate['n']:,}" + " seen" * estimate.get("weighted", False)


def phrase(estimate: Estimate, style: str | None = None) -> str:
    """An estimate inside a sentence.

    >>> phrase({"value": 0.91, "low": 0.862, "high": 0.942, "k": 182, "n": 200})
    '91% (182 of 200; 95% interval 86.2% to 94.2%)'
    """
    if estimate["value"] is None:
        return f"undefined ({estimate['reason']})"
    style = style or default_style(estimate)
    counts = f"{seen(estimate)}; " if "k" in estimate else ""
    lead = "" if estimate["low"] is None else "95% interval "
    unit = " points" if style == "points" else ""
    return f"{figure(estimate['value'], style)}{unit} ({counts}{lead}{interval(estimate, style)})"


def share(estimate: Estimate) -> str:
    """A proportion with its counts: ``91% (182 of 200)``."""
    return f"{percent(estimate['value'])} ({seen(estimate)})"


def per_100(estimate: Estimate) -> str:
    """A proportion as so many in a hundred: ``9.1``."""
    return percent(estimate["value"]).removesuffix("%")


def p_value(p: float | None) -> str:
    """A p value to three decimals."""
    return "undefined" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def count(n: float, noun: str, plural: str | None = None) -> str:
    """``1 patient``, ``2,000 patients``."""
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def named(*names: str) -> str:
    """Names set apart from their sentence, so that `risk` or `forest` reads as a name.

    >>> named("risk", "forest")
    '“risk” and “forest”'
    """
    return joined(f"“{name}”" for name in names)


def joined(words: Iterable[str], last: str = "and") -> str:
    """``a, b and c``."""
    *most, final = list(words) or [""]
    return f"{', '.join(most)} {last} {final}" if most else final
