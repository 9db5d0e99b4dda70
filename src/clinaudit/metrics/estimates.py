"""One model's standard and relative metrics, with intervals, and paired differences of two."""

from __future__ import annotations

from typing import Any

import numpy as np

from clinaudit.metrics import registry as metrics
from clinaudit.stats import Estimate, from_replicates
from clinaudit.stats.contingency import Cells, Floats, Mask

Key = tuple[str, str]

_REASONS = {
    ("performance", "accuracy"): "there are no patients",
    ("performance", "sensitivity"): "nobody has the outcome",
    ("performance", "specificity"): "everybody has the outcome",
    ("performance", "precision"): "the model never gives the outcome",
    ("performance", "f1"): "the outcome never occurs and is never given",
    ("performance", "balanced_accuracy"): "a class never occurs",
    ("performance", "mcc"): "the truth or the predictions have only one class",
    ("relative", "accuracy"): "the protocol gets nobody right",
    ("relative", "sensitivity"): "the protocol finds nobody who has the outcome",
    ("relative", "specificity"): "the protocol clears nobody who is without the outcome",
}


def model_estimates(
    cells: Cells, model: str, classes: int, positive: int | None
) -> dict[str, dict[str, Estimate]]:
    """``performance`` and ``relative`` for a ``positive`` class, or else as macro averages."""
    shares = _shares(cells, model, positive)
    drawn = _drawn(cells, model, classes, positive)
    return _nested(
        {
            key: cells.proportion(*shares[key], _REASONS[key])
            if key in shares
            else _resampled(key, values, cells, positive, (-1 if key[1] == "mcc" else 0, 1))
            for key, values in drawn.items()
        }
    )


def paired_estimates(
    cells: Cells, first: str, second: str, classes: int, positive: int | None
) -> dict[str, dict[str, Estimate]]:
    """The first model's figures minus the second's, on the same patients."""
    shares, others = (_shares(cells, model, positive) for model in (first, second))
    a, b = (_drawn(cells, model, classes, positive) for model in (first, second))
    return _nested(
        {
            key: cells.difference(shares[key][0], others[key][0], shares[key][1], _REASONS[key])
            if key in shares and key[1] != "precision"  # Each model has its own denominator there.
            else _resampled(key, a[key] - b[key], cells, positive, (-1, 1))
            for key in a
        }
    )


def change_masks(protocol: Any, truth: Any, prediction: Any) -> dict[str, Mask]:
    """What becomes of each patient when the model decides in place of the protocol."""
    right, silent, hit = protocol == truth, protocol < 0, prediction == truth
    wrong = ~right & ~silent
    return {
        "kept": right & hit,
        "newly_wrong": right & ~hit,
        "fixed": wrong & hit,
        "still_wrong": wrong & ~hit,
        "uncovered_right": silent & hit,
        "uncovered_wrong": silent & ~hit,
    }


def changes(cells: Cells, model: str, among: Mask | bool = True) -> dict[str, int]:
    masks = change_masks(cells["protocol"], cells["truth"], cells[model])
    return {name: cells.total(mask & among) for name, mask in masks.items()}


def _shares(cells: Cells, model: str, positive: int | None) -> dict[Key, tuple[Mask, Mask]]:
    """The figures that are plain proportions: the cells counted, and those counted among."""
    truth, protocol, hit = cells["truth"], cells["protocol"], cells[model] == cells["truth"]
    shares = {
        ("performance", "accuracy"): (hit, np.ones_like(hit)),
        ("relative", "accuracy"): (hit, protocol == truth),
    }
    if positive is None:
        return shares
    case, called = truth == positive, cells[model] == positive
    return shares | {
        ("performance", "sensitivity"): (called, case),
        ("performance", "specificity"): (~called, ~case),
        ("performance", "precision"): (case, called),
        ("relative", "sensitivity"): (called, case & (protocol == positive)),
        ("relative", "specificity"): (~called, ~case & (protocol >= 0) & (protocol != positive)),
    }


def _drawn(cells: Cells, model: str, classes: int, positive: int | None) -> dict[Key, Floats]:
    """Every figure on the counts themselves, followed by its value on each resample."""
    counts = np.vstack([cells.counts, cells.draws])
    tables = np.zeros((classes, classes + 1, classes, len(counts)))
    np.add.at(tables, (cells["truth"], cells["protocol"], cells[model]), counts.T)
    tables = np.moveaxis(tables, -1, 0)
    found = {
        "performance": metrics.performance(tables.sum(axis=2), positive),
        "relative": metrics.relative(tables[:, :, :classes], positive),
    }
    return {(kind, name): x for kind, figures in found.items() for name, x in figures.items()}


def _resampled(
    key: Key, values: Floats, cells: Cells, positive: int | None, bounds: tuple[float, float]
) -> Estimate:
    averaged = positive is None and key[1] not in ("balanced_accuracy", "mcc")
    reason = f"for one of the classes, {_REASONS[key]}" if averaged else _REASONS[key]
    return from_replicates(values[0], values[1:], reason, n=cells.units(), bounds=bounds)


def _nested(estimates: dict[Key, Estimate]) -> dict[str, dict[str, Estimate]]:
    nested: dict[str, dict[str, Estimate]] = {}
    for (kind, name), estimate in estimates.items():
        nested.setdefault(kind, {})[name] = estimate
    return nested
