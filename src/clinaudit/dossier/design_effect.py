"""Allows for repeated patients in pooled figures, though sites share no identifiers.

A site's interval already allows for them, so its design effect can be read off that interval.
"""

from __future__ import annotations

from collections.abc import Sequence

from clinaudit.dossier.key_paths import is_estimate
from clinaudit.stats import proportion
from clinaudit.stats.effective_size import design_effect, widened
from clinaudit.tables import label_key


def widen_intervals(pooled: object, at_sites: Sequence[object]) -> None:
    """Replace, in place, the intervals under ``pooled`` that took every row for a patient.

    ``at_sites`` holds what each site has at the same place in its results. A proportion gets the
    mean of the sites' design effects, weighted by size. Any other figure loses its interval.
    """
    if is_estimate(pooled) and isinstance(pooled["low"], float):
        parts = [part for part in at_sites if is_estimate(part) and "k" in part and part["n"]]
        k, n = sum(part["k"] for part in parts), sum(part["n"] for part in parts)
        if not parts or (k, n) != (pooled.get("k"), pooled.get("n")):
            pooled.update({"low": None, "high": None, "reason": "no interval, as patients repeat"})
        elif len(parts) == 1:
            pooled.update(parts[0])
        else:
            effect = sum(part["n"] * design_effect(part) for part in parts) / n
            if pooled.get("weighted"):
                # Its interval allows for the weights already, as the sites' effects do too.
                pooled.update(widened(pooled, max(1.0, effect / design_effect(pooled))))
            else:
                pooled.update(proportion(k, n, design_effect=effect))
    elif isinstance(pooled, list):
        for entry in pooled:
            widen_intervals(entry, [])
    elif isinstance(pooled, dict):
        for key, entry in pooled.items():
            widen_intervals(entry, [_entry(site, key) for site in at_sites])


def _entry(node: object, key: str) -> object:
    """A site's entry for a key, which the site may spell in its own way if it is a label."""
    if not isinstance(node, dict):
        return None
    alike = (entry for name, entry in node.items() if label_key(name) == label_key(key))
    return node[key] if key in node else next(alike, None)
