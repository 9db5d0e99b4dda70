"""Ways to put a model to work beside a protocol, compared by their errors and net benefit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from clinaudit._typing import Codes, Mask
from clinaudit.adherence.streaming.risk_counts import THRESHOLDS
from clinaudit.results.audit_decisions import BestWay, Consequences, Deployment, Scenario, Strategy
from clinaudit.stats import Estimate
from clinaudit.stats.combination import subtract
from clinaudit.stats.contingency import Cells
from clinaudit.stats.resampling import NO_SPREAD

REFERRED = -1  # the code that an abstaining protocol has, too
JUDGED_AT = (0.1, 0.3, 0.5)  # the thresholds at which the best way is sought


def deployment_figures(cells: Cells, prediction: str) -> Deployment:
    """Each strategy's missed cases, false alarms and referrals, as shares of all patients.

    A referral is a patient left undecided: by the protocol's silence, or by a disagreement.
    """
    protocol, model = cells["protocol"], cells[prediction]
    silent = protocol == REFERRED
    strategies = {
        "model": model,
        "model_where_silent": np.where(silent, model, protocol),
        "either_positive": np.where(protocol == 1, 1, model),
        "refer_on_disagreement": np.where(silent | (protocol == model), model, REFERRED),
    }
    return {
        "thresholds": list(THRESHOLDS),
        "treat_all": net_benefits(cells, np.ones_like(silent), THRESHOLDS),
        "treat_none": 0.0,
        "ways": {"protocol": _strategy(cells, protocol, None)}
        | {name: _strategy(cells, decision, protocol) for name, decision in strategies.items()},
        "best": _best_ways(cells, {"protocol": protocol} | strategies),
    }


def _best_ways(cells: Cells, strategies: Mapping[str, Codes]) -> list[BestWay]:
    """Ways that refer are left out, as the data do not show how clinicians would decide."""
    nobody = np.zeros_like(cells["truth"])
    ways: dict[str, Mask] = {}
    for name, decision in {"treat_none": nobody, "treat_all": nobody + 1, **strategies}.items():
        # Of ways that decide alike, the first and simplest stands for all.
        is_new = not any(np.array_equal(decision == 1, x) for x in ways.values())
        if is_new and (decision != REFERRED).all():
            ways[name] = decision == 1
    rows = []
    for t in JUDGED_AT:
        worth = cells.weights * np.where(cells["truth"] == 1, 1, -t / (1 - t))
        benefits = {name: float(worth @ treated) for name, treated in ways.items()}
        best = max(benefits, key=benefits.__getitem__)
        gains = (net_benefits(cells, ways[best], [t], ways[x])[0] for x in ways if x != best)
        rows.append(BestWay(threshold=t, way=best, clear=all((x["low"] or 0) > 0 for x in gains)))
    return rows


def net_benefits(
    cells: Cells, treated: Mask, thresholds: Sequence[float], baseline: Mask | None = None
) -> list[Estimate]:
    """TP/n − FP/n · t/(1 − t) at each threshold t (Vickers and Elkin 2006).

    With a `baseline`, it is the gain over treating those patients instead.
    """
    case = cells["truth"] == 1
    true_positives, false_positives = (_share(cells, x, treated, baseline) for x in (case, ~case))
    # The two shares come from the same patients, so their interval needs their correlation.
    change = 1.0 * treated - (0 if baseline is None else baseline)
    totals = cells.draws @ np.column_stack([change * case, change * ~case])
    shares = totals / cells.draws.sum(axis=1, keepdims=True)
    varies = np.ptp(shares, axis=0).min() > NO_SPREAD
    correlation = float(np.corrcoef(shares.T)[0, 1]) if varies else 0.0
    benefits = (
        subtract(true_positives, false_positives, weight=t / (1 - t), correlation=correlation)
        for t in thresholds
    )
    return [cells.marked(x | {"n": true_positives["n"]}) for x in benefits]


def _strategy(cells: Cells, decision: Codes, protocol: Codes | None) -> Strategy:
    case = cells["truth"] == 1

    def scenario(treated_if_referred: Mask) -> Scenario:
        treated = np.where(decision == REFERRED, treated_if_referred, decision == 1)
        figures: Scenario = {**_consequences(cells, treated, None)}
        if protocol is not None:
            baseline = np.where(protocol == REFERRED, treated_if_referred, protocol == 1)
            figures["versus_protocol"] = _consequences(cells, treated, baseline)
        return figures

    return {
        "missed": cells.proportion(case & (decision == 0)),
        "false_alarms": cells.proportion(~case & (decision == 1)),
        "referrals": cells.proportion(decision == REFERRED),
        "best": scenario(case),
        "worst": scenario(~case),
    }


def _consequences(cells: Cells, treated: Mask, baseline: Mask | None) -> Consequences:
    case = cells["truth"] == 1
    return {
        "missed": _share(cells, case, ~treated, None if baseline is None else ~baseline),
        "false_alarms": _share(cells, ~case, treated, baseline),
        "net_benefit": net_benefits(cells, treated, THRESHOLDS, baseline),
    }


def _share(cells: Cells, outcome: Mask, chosen: Mask, baseline: Mask | None) -> Estimate:
    """The share of all patients with the outcome who are chosen, less any baseline's share."""
    if baseline is None:
        return cells.proportion(outcome & chosen)
    return cells.difference(outcome & chosen, outcome & baseline)
