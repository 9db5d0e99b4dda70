"""Short rules that describe the patients whom the protocol gets right and a model gets wrong."""

from __future__ import annotations

import numpy as np
import pandas as pd

from clinaudit._typing import Codes, Mask
from clinaudit.adherence.streaming.rows import Rows
from clinaudit.metrics.harms import LEVEL
from clinaudit.results.audit_explanations import FailureRule, Failures
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.evaluation.decisions import decide
from clinaudit.rules.evaluation.wording import Wording
from clinaudit.rules.extraction.trees import Surrogates
from clinaudit.stats import holm
from clinaudit.stats.censored_cells import CensoredCells, excess_errors_p
from clinaudit.stats.contingency import Cells

LEAVES = 4  # so a rule has at most three conditions
MAX_RULES = 3
MIN_WRONG = 10
MIN_WRONG_IN_RULE = 3
_KEPT, _WRONG = "kept", "newly wrong"


def failure_rules(
    columns: Columns, features: list[str], rows: Rows, model: str, *, seed: int
) -> Failures:
    """Rules found on half of the patients whom the protocol gets right, counted on the others.

    Every estimate is a share of newly wrong rows in the second half. A rule is `confirmed`
    if that share is higher inside it than outside, after Holm's correction. Without rules,
    `reason` says why.
    """
    right = rows.protocol == rows.truth
    wrong = (rows.predictions[model] != rows.truth)[right]
    patients = np.arange(len(wrong)) if rows.patients is None else rows.patients[right]
    if reason := _why_no_search(features, patients, wrong):
        return {"rules": [], "reason": reason}
    search = _stratified_half(patients, wrong, seed)
    conditions, rule = _grow_rules(_subset(columns, right), features, wrong, search, seed)
    if not conditions:
        return {"rules": [], "reason": "no short rule sets the newly wrong patients apart"}
    held_out = ~search
    keys = {"rule": rule[held_out], "wrong": wrong[held_out].astype(int)}
    clusters = None if rows.patients is None else patients[held_out]
    if rows.censoring is None:
        cells = Cells.count(keys, patients=clusters, seed=seed)
    else:
        weights = rows.censoring.weights[right][held_out]
        sums = np.ones(len(weights)), weights, weights**2
        cells = CensoredCells.of_entries(keys, *sums, patients=clusters, seed=seed)
    failed, insides = cells["wrong"] == 1, [cells["rule"] == position for position in conditions]
    adjusted = holm([excess_errors_p(cells, failed, inside) for inside in insides])
    rules: list[FailureRule] = [
        {
            "if": condition,
            "newly_wrong": cells.proportion(failed, inside, "nobody in the second half fits it"),
            "rest": cells.proportion(failed, ~inside, "everybody in the second half fits it"),
            "p_adjusted": float(p),
            "confirmed": bool(p < LEVEL),
        }
        for condition, inside, p in zip(conditions.values(), insides, adjusted, strict=True)
    ]
    return {"rules": rules, "searched": int(search.sum()), "newly_wrong": cells.proportion(failed)}


def _why_no_search(features: list[str], patients: Codes, wrong: Mask) -> str | None:
    failed, kept = (len(np.unique(patients[mask])) for mask in (wrong, ~wrong))
    if failed == 0:
        return "nobody is newly wrong"
    if failed < MIN_WRONG:
        return f"it takes {MIN_WRONG} newly wrong patients to search, and there are {failed}"
    if kept < MIN_WRONG:
        return f"the model keeps only {kept} patients right, too few to contrast with"
    return None if features else "there are no features to describe patients with"


def _subset(columns: Columns, rows: Mask) -> Columns:
    """Without the other rows, a rule names no gap or category that only they have."""
    declared = columns.features.values(), columns.scores.values(), columns.categorical
    subset = Columns(columns.frame[rows], *declared, columns.source)
    subset.withheld = columns.withheld
    return subset


def _stratified_half(patients: Codes, wrong: Mask, seed: int) -> Mask:
    """The rows of half of the patients with a new error, and of half of those without."""
    rng = np.random.default_rng(seed)
    failed = np.unique(patients[wrong])
    strata = (failed, np.setdiff1d(patients, failed))
    return np.isin(patients, np.concatenate([rng.permutation(x)[::2] for x in strata]))


def _grow_rules(
    columns: Columns, features: list[str], wrong: Mask, search: Mask, seed: int
) -> tuple[dict[int, str], Codes]:
    """The wording of the leaves that hold most errors, by position, and every row's leaf.

    Both classes weigh the same, so a leaf is called wrong where errors exceed the average.
    """
    failed, kept = (search & wrong).sum(), (search & ~wrong).sum()
    if kept == 0:
        return {}, np.zeros(len(wrong), dtype=int)
    labels = pd.Categorical.from_codes(wrong.astype(int), pd.Index([_KEPT, _WRONG]))
    # Whole numbers: under fractions, rounding makes a pure leaf look mixed, and it is split.
    weights = search * np.where(wrong, kept, failed)
    tree = Surrogates(columns, features).extract(labels, leaves=LEAVES, weights=weights, seed=seed)
    rule = decide(tree, columns).rule
    wording = Wording(tree)
    errors = {
        position: int((search & wrong & (rule == position)).sum())
        for position, leaf in enumerate(tree.rules)
        if leaf.outcome == _WRONG
    }
    best = sorted(errors, key=lambda position: -errors[position])[:MAX_RULES]
    chosen = [position for position in best if errors[position] >= MIN_WRONG_IN_RULE]
    return {leaf: wording.condition(tree.rules[leaf].condition) for leaf in chosen}, rule
