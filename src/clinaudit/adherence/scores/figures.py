"""Adds the protocol's own ranking of patients to an audit, and each model's figures against it."""

from dataclasses import replace
from typing import Literal

import numpy as np

from clinaudit._typing import Floats
from clinaudit.adherence.inputs.protocol_tiers import ProtocolTiers
from clinaudit.adherence.inputs.specification import AuditSpec
from clinaudit.adherence.scores.comparator import score_auc, versus_score
from clinaudit.adherence.scores.reclassification import default_edges, fate, reclassify
from clinaudit.adherence.scores.tier_order import levels, rank_tiers
from clinaudit.adherence.streaming.rows import Rows
from clinaudit.errors import InputError, option, quoted
from clinaudit.results.audit import AuditData
from clinaudit.results.audit_scores import Fate, ProtocolScore, Tier
from clinaudit.rules.evaluation.main_score import certainty, cuts
from clinaudit.rules.language.conditions import value_source

# With two tiers, a ROC AUC would only restate the protocol's balanced accuracy.
FEWEST_RANKS = 3


def add_protocol_ranking(figures: AuditData, spec: AuditSpec, rows: Rows) -> None:
    """From all the audited rows or, of a large table, from its sample."""
    tiers, seed = spec.tiers, spec.options.seed
    if tiers is None or rows.tier is None:
        return
    tier = rows.tier
    if rows.time is None:  # Each cell resamples its patients, which is slow if they are many.
        rows = replace(rows, patients=rows.resampled_units(len(rows.truth)))
    ranks = rank_tiers(tiers, np.unique(tier))
    shown = [*ranks, *[-1] * bool((tier < 0).any())]
    members = [tier == code for code in shown]
    score, values = _score(tiers, ranks, rows, seed)
    figures["protocol_ranking"] = {
        "rows": len(rows.truth),
        "of": figures["cohort"]["audited"],
        "tiers": [
            _tier(spec, tiers, code, fate(rows, inside, seed))
            for code, inside in zip(shown, members, strict=True)
        ],
        "score": score,
    }
    is_risk = score is not None and score["kind"] == "risk"
    own_edges = _risk_cuts(tiers) if is_risk else []
    horizon = spec.follow_up.horizon if spec.follow_up else None
    for model in spec.models:
        entry = figures["models"][model.name]
        edges = tiers.bands or default_edges(model.cut, own_edges)
        entry["reclassification"] = reclassify(rows, model.name, members, edges, horizon, seed)
        if values is not None and model.name in rows.risks:
            entry["versus_score"] = versus_score(rows, model.name, values, is_risk, seed)


def _tier(spec: AuditSpec, tiers: ProtocolTiers, code: int, fared: Fate) -> Tier:
    if code < 0:
        return {"name": None, "decision": None, **fared}
    decision = tiers.decisions[code]
    return {
        "name": tiers.rules.word(tiers.names[code]),
        "decision": None if decision < 0 else spec.classes.names[decision],
        **fared,
    }


def _score(
    tiers: ProtocolTiers, ranks: dict[int, int], rows: Rows, seed: int
) -> tuple[ProtocolScore | None, Floats | None]:
    """Its description, and each row's value: higher is worse, and a risk is from 0 to 1."""
    kind: Literal["score", "risk", "tiers"]
    labels: dict[str, str] = {}
    if tiers.score is not None and rows.score is not None:
        kind, direction = "score", tiers.direction or _seen_direction(tiers.score, rows)
        values, scale = direction * rows.score, certainty(tiers.rules, tiers.score)
        if scale and direction > 0 and not ((values < 0) | (values > scale)).any():
            kind, values = "risk", values / scale
        wordings = (x.labels for x in tiers.rules.scores if x.name == tiers.score)
        labels = {value_source(total): words for total, words in next(wordings, ())}
    elif len(set(ranks.values())) >= FEWEST_RANKS:
        kind, direction = "tiers", 1
        values = np.array([ranks.get(x, np.nan) for x in (*range(len(tiers.names)), -1)])[rows.tier]
    else:
        return None, None
    missing = int(np.isnan(values).sum())
    return {
        "name": tiers.score,
        "kind": kind,
        "direction": direction,
        "n": len(values) - missing,
        "missing": missing,
        "labels": labels,
        "roc_auc": score_auc(rows, values, seed),
    }, values


def _seen_direction(name: str, rows: Rows) -> int:
    """Of a score that no rule tests: whether the protocol flags its higher values, or its lower."""
    assert rows.score is not None
    scored = ~np.isnan(rows.score)
    decided = scored & (rows.protocol >= 0)
    used = decided if len(np.unique(rows.protocol[decided])) == 2 else scored
    level, rank = levels(rows.protocol[used]), np.unique(rows.score[used], return_inverse=True)[1]
    if len(np.unique(level)) < 2 or not rank.any():
        raise InputError(
            f"The protocol's decisions do not change with {quoted(name)} in this table, so they "
            f"cannot show whether its high or low values are worse. Name another {option('score')}."
        )
    return 1 if np.corrcoef(level, rank)[0, 1] > 0 else -1


def _risk_cuts(tiers: ProtocolTiers) -> list[float]:
    """The risks at which the protocol's own tiers change."""
    name = str(tiers.score)
    scale = certainty(tiers.rules, name) or 1
    return [cut / scale for cut in cuts(tiers.rules, name) if 0 < cut < scale]
