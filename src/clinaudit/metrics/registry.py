"""Standard and relative metrics from tables of counts, for any number of tables at once."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

PERFORMANCE = (
    "accuracy",
    "sensitivity",
    "specificity",
    "precision",
    "f1",
    "balanced_accuracy",
    "mcc",
)
RELATIVE = ("accuracy", "sensitivity", "specificity")


def ratio(numerator: Any, denominator: Any) -> Floats:
    """A quotient that is NaN, without a warning, for 0 / 0."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.divide(numerator, denominator, dtype=float)


def count_table(*codes: NDArray[Any], classes: int) -> Floats:
    """Counts with one axis for each array of class codes. Rows with a -1 are left out."""
    known = np.min(codes, axis=0) >= 0
    shape = (classes,) * len(codes)
    flat = np.ravel_multi_index([code[known] for code in codes], shape)
    return np.bincount(flat, minlength=classes ** len(codes)).reshape(shape).astype(float)


def performance(confusion: Floats, positive: int | None) -> dict[str, Floats]:
    """``PERFORMANCE`` from counts shaped (..., truth, prediction); NaN where undefined.

    Without a ``positive`` class, figures by class are averaged with equal weight, and are
    undefined if they are for any class.
    """
    hits = np.diagonal(confusion, axis1=-2, axis2=-1)
    actual, called = confusion.sum(axis=-1), confusion.sum(axis=-2)
    n = actual.sum(axis=-1)
    others = n[..., None] - actual
    by_class = {
        "sensitivity": ratio(hits, actual),
        "specificity": ratio(others - (called - hits), others),
        "precision": ratio(hits, called),
        "f1": ratio(2 * hits, actual + called),
    }
    spread = (n**2 - (actual**2).sum(axis=-1)) * (n**2 - (called**2).sum(axis=-1))
    return {
        "accuracy": ratio(hits.sum(axis=-1), n),
        **{name: _pick(values, positive) for name, values in by_class.items()},
        "balanced_accuracy": by_class["sensitivity"].mean(axis=-1),
        "mcc": ratio(hits.sum(axis=-1) * n - (actual * called).sum(axis=-1), np.sqrt(spread)),
    }


def relative(counts: Floats, positive: int | None) -> dict[str, Floats]:
    """``RELATIVE`` from covered rows' counts shaped (..., truth, protocol, prediction)."""
    other = 1 - np.eye(counts.shape[-1])
    right, kept = np.einsum("...iik->...i", counts), np.einsum("...iii->...i", counts)
    cleared = np.einsum("...ijk,ic,jc->...kc", counts, other, other, optimize=True)
    specificity = ratio((cleared * other).sum(axis=-2), cleared.sum(axis=-2))
    return {
        "accuracy": ratio(kept.sum(axis=-1), right.sum(axis=-1)),
        "sensitivity": _pick(ratio(kept, right), positive),
        "specificity": _pick(specificity, positive),
    }


def _pick(by_class: Floats, positive: int | None) -> Floats:
    return by_class.mean(axis=-1) if positive is None else by_class[..., positive]
