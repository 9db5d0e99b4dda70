"""All of one model's remedies as JSON, with the one that is recommended."""

from __future__ import annotations

import numpy as np

from clinaudit import text
from clinaudit.mending.candidates import NO_RISKS, Candidate, Chooser
from clinaudit.mending.caught import Groups, Guarantee
from clinaudit.mending.outcomes import Ways, no_outcome
from clinaudit.mending.recommendation import recommend, ways_without_model
from clinaudit.remedies.remedy import checksum, fingerprint
from clinaudit.results.mend import (
    MendedModel,
    Obstacle,
    Outcome,
    RecalibrationOutcome,
    RemedyOutcome,
    ThresholdOutcome,
)
from clinaudit.results.remedy import RemedyKind
from clinaudit.stats import mean_of, undefined


def mend_model(
    chooser: Chooser, groups: Groups, *, trained_on: bool, choose: RemedyKind | None
) -> MendedModel:
    """The remedy to ``choose`` is saved in place of the recommended one, if it applies."""
    rows, worth = chooser.rows, chooser.worth
    obstacle = _obstacle(chooser, trained_on)
    guaranteed = None if obstacle else chooser.threshold()
    obstacle = None if guaranteed else obstacle or "too_few_cases"
    # In the order in which they are preferred among equals: the least change comes first.
    found: dict[RemedyKind, Candidate | str] = {
        "threshold": guaranteed or _reason(obstacle, chooser.guarantee),
        "recalibration": chooser.recalibration(),
        "overrule_undone": chooser.overrule_undone(),
        "overrule": chooser.fixed("overrule"),
        "referral": chooser.fixed("referral"),
    }
    decisions = ways_without_model(rows.protocol) | {"as_is": chooser.decisions}
    decisions |= {k: x.decisions for k, x in found.items() if isinstance(x, Candidate)}
    ways = Ways.count(rows, decisions, groups, chooser.seed)
    keeps = not trained_on and chooser.guarantee.is_kept_by(chooser.decisions)
    as_is = ways.weighed("as_is", keeps, worth)
    outcomes: dict[RemedyKind, RemedyOutcome] = {
        kind: {"steps": None, "reason": x, **no_outcome(x)}
        if isinstance(x, str)
        else {"steps": x.remedy.steps(), **ways.weighed(kind, x.keeps, worth)}
        for kind, x in found.items()
    }
    recommendation = recommend(ways, as_is, outcomes, worth, trained_on=trained_on)
    saved = recommendation["remedy"] if choose is None else choose
    saved = saved if saved and outcomes[saved]["steps"] else None
    mended: Outcome = ways.outcome(saved or "as_is")
    return {
        "threshold": chooser.own_threshold,
        "acts_at": chooser.acts_at,
        "worth": worth,
        "as_is": as_is,
        "remedies": {
            "threshold": _threshold(chooser, outcomes["threshold"], obstacle),
            "recalibration": _with_brier(
                chooser, outcomes["recalibration"], found["recalibration"]
            ),
            "overrule_undone": outcomes["overrule_undone"],
            "overrule": outcomes["overrule"],
            "referral": outcomes["referral"],
        },
        "recommendation": recommendation,
        "saved": saved,
        "mended": mended,
        "fingerprint": fingerprint(checksum(rows.truth, chooser.decisions, chooser.risk)),
    }


def _obstacle(chooser: Chooser, trained_on: bool) -> Obstacle | None:
    if chooser.risk is None:
        return "no_risks"
    if trained_on:
        return "trained_on"
    return "keeps_all" if chooser.guarantee.promise.keep == 1 else None


def _reason(obstacle: Obstacle | None, guarantee: Guarantee) -> str:
    if obstacle == "no_risks":
        return NO_RISKS
    if obstacle == "trained_on":
        return "the model was trained on these patients, so no guarantee applies"
    needed, cases = guarantee.promise.cases_needed, guarantee.overall.cases
    if needed is None:
        return "no number of cases can guarantee that every future one is kept"
    if cases < needed:
        repeated = (guarantee.overall.is_case[guarantee.overall.owner]).sum() > cases
        counted = text.count(
            cases, *(["patient with a case", "patients with a case"] if repeated else ["case"])
        )
        return f"the protocol catches {counted}, and {needed:,} are needed"
    short = {
        key: x.cases
        for key, x in guarantee.groups.items()
        if x.cases < needed and not guarantee.is_exempt(*key)
    }
    column, value = min(short, key=short.__getitem__)
    others = f" ({text.count(len(short) - 1, 'other group')} also fall short)" * (len(short) > 1)
    return (
        f"the protocol catches {text.count(short[column, value], 'case')} in the group "
        f"{column}: {value}, and {needed:,} are needed in each{others}"
    )


def _threshold(
    chooser: Chooser, outcome: RemedyOutcome, obstacle: Obstacle | None
) -> ThresholdOutcome:
    guarantee, risk, steps = chooser.guarantee, chooser.risk, outcome["steps"]
    if obstacle not in (None, "too_few_cases"):
        risk = None
    return {
        "value": steps["threshold"] if steps else None,
        "obstacle": obstacle,
        "cases": guarantee.overall.cases,
        "censored": len(guarantee.overall.patients) - guarantee.overall.cases,
        "needed": guarantee.promise.cases_needed,
        "by_group": [
            {
                "group": column,
                "value": value,
                "cases": caught.cases,
                "threshold": None if risk is None else caught.threshold(risk, guarantee.promise),
                "exempt": guarantee.is_exempt(column, value),
            }
            for (column, value), caught in guarantee.groups.items()
        ],
        **outcome,
    }


def _with_brier(
    chooser: Chooser, outcome: RemedyOutcome, candidate: Candidate | str
) -> RecalibrationOutcome:
    if isinstance(candidate, str):
        return {**outcome, "brier_before": None, "brier_change": undefined(candidate)}
    assert chooser.risk is not None and candidate.risk is not None
    rows, weights = chooser.rows, chooser.weights / chooser.weights.mean()
    before, after = (weights * (x - rows.truth) ** 2 for x in (chooser.risk, candidate.risk))
    order = np.argsort(after - before)  # So that the resamples do not follow the table's order.
    changes = (after - before)[order]
    clusters = None if rows.patients is None else rows.patients[order]
    reach = float(np.abs(changes).max()) or 1.0
    change = mean_of(changes, clusters=clusters, bounds=(-reach, reach), seed=chooser.seed)
    return {**outcome, "brier_before": float(before.mean()), "brier_change": change}
