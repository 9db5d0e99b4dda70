"""What pooled counts alone cannot say: how sites differ, and how much repeated patients count."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from clinaudit.dossier import shares
from clinaudit.results import Json
from clinaudit.stats import holm, proportion
from clinaudit.stats.intervals import Z
from clinaudit.tables import label_key

_DEALS = 9999
_TESTED = (
    ("relative", "accuracy"),
    *(("performance", name) for name in ("accuracy", "sensitivity", "specificity", "precision")),
)


def between(models: Sequence[Json], seed: int) -> Json:
    """For each main proportion of one model at several sites, p that they differ only by chance,
    after Holm's correction; None where fewer than two sites have it."""
    p = {key: _p([shares.at(model, key) for model in models], seed) for key in _TESTED}
    tested = {key: value for key, value in p.items() if value is not None}
    adjusted = dict(zip(tested, holm(list(tested.values())), strict=True))
    found: Json = {}
    for key in _TESTED:
        shares.put(found, key, adjusted.get(key))
    return found


def _p(estimates: Sequence[Json], seed: int) -> float | None:
    """Pearson's statistic against its values when the hits are dealt to the sites at random."""
    counted = [e for e in estimates if "k" in e and e["n"]]
    if len(counted) < 2:
        return None
    sizes = np.array([max(1, round(e["n"] / _design_effect(e))) for e in counted])
    hits = np.rint(sizes * [e["value"] for e in counted]).astype(np.int64)
    dealt = np.random.default_rng(seed).multivariate_hypergeometric(sizes, hits.sum(), _DEALS)
    expected = sizes * (hits.sum() / sizes.sum())
    spread = ((np.vstack([hits, dealt]) - expected) ** 2 / sizes).sum(axis=1)
    return float(np.mean(spread >= spread[0] * (1 - 1e-9)))


def allowing_for_patients(pooled: Json, audits: Sequence[Json]) -> Json:
    """Pooled figures without the intervals and tests that took every row for a patient."""
    widened = dict(_widened(pooled, audits))
    for model in widened["models"].values():
        model["harms"] = model["deployment"] = None
    return widened


def _widened(node: Any, theirs: Sequence[Any]) -> Any:
    """``theirs`` holds what each site has at this place in its results."""
    if isinstance(node, list):
        return [_widened(entry, []) for entry in node]
    if not isinstance(node, dict):
        return node
    if not (node.keys() >= {"value", "low", "high"} and isinstance(node["low"], float)):
        return {key: _widened(child, _under(theirs, key)) for key, child in node.items()}
    parts = [part for part in theirs if part.get("n") and "k" in part]
    if not parts or any(sum(part[key] for part in parts) != node.get(key) for key in "kn"):
        return {**node, "low": None, "high": None, "reason": "no interval, as patients repeat"}
    if len(parts) == 1:
        return parts[0]
    effect = sum(part["n"] * _design_effect(part) for part in parts) / node["n"]
    return proportion(node["k"], node["n"], design_effect=effect)


def _under(nodes: Sequence[Any], key: str) -> list[Any]:
    """Each node's entry for a key, which a site may spell in its own way if it is a label."""
    found = []
    for node in nodes:
        if isinstance(node, dict):
            alike = (child for name, child in node.items() if label_key(name) == label_key(key))
            found.append(node[key] if key in node else next(alike, None))
    return [child for child in found if child is not None]


def _design_effect(estimate: Json) -> float:
    """How many rows counted as one in a proportion, found by inverting Wilson's interval."""
    share = estimate["value"]
    end = estimate["low"] if share > 0.5 else estimate["high"]
    effect = estimate["n"] * (share - end) ** 2 / (Z * Z * end * (1 - end))
    return max(1.0, round(float(effect), 6))
