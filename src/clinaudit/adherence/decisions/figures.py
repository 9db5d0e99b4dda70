"""Every figure of an audit that follows from its counts alone."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

from clinaudit.adherence.decisions.deployment import deployment_figures
from clinaudit.adherence.decisions.harms import find_harms
from clinaudit.adherence.streaming.counts import KEYS, Counts, model_key
from clinaudit.metrics.estimates import changes, model_estimates, paired_estimates
from clinaudit.results import Json
from clinaudit.rules.evaluation.decisions import ABSTENTIONS
from clinaudit.stats.contingency import Cells

SMALL_GROUP = 30

_NOBODY_COVERED = "the protocol covers nobody"


def count_figures(
    counts: Counts,
    *,
    classes: Sequence[str],
    models: Sequence[str],
    protocol: Mapping[str, Any],
    seed: int,
) -> Json:
    """``protocol`` (its description, completed), ``models``, ``comparisons`` and ``counts``.

    A model's figures do not depend on which other models are audited beside it.
    """
    positive = 1 if len(classes) == 2 else None
    rules = [rule["name"] for rule in protocol["rules"]]
    comparisons = []
    for (i, first), (j, second) in combinations(enumerate(models), 2):
        keys = (model_key(i), model_key(j))
        cells = counts.cells(["protocol", "truth", *keys], seed)
        paired = paired_estimates(cells, *keys, len(classes), positive)
        comparisons.append({"first": first, "second": second, **paired})
    return {
        "protocol": _protocol(counts.cells(KEYS, seed), classes, protocol),
        "models": {
            name: _model(counts, model_key(i), classes, rules, seed)
            for i, name in enumerate(models)
        },
        "comparisons": comparisons,
        "counts": counts.to_json(models),
    }


def _protocol(cells: Cells, classes: Sequence[str], description: Mapping[str, Any]) -> Json:
    protocol, truth, rule = cells["protocol"], cells["truth"], cells["rule"]
    right = protocol == truth

    def by_truth(decision: int) -> dict[str, int]:
        return {
            x: cells.total((protocol == decision) & (truth == i)) for i, x in enumerate(classes)
        }

    return dict(description) | {
        "rules": [
            row | {"n": cells.total(rule == i), "right": cells.total(right & (rule == i))}
            for i, row in enumerate(description["rules"])
        ],
        "coverage": cells.proportion(protocol >= 0),
        "accuracy": cells.proportion(right, protocol >= 0, _NOBODY_COVERED),
        "decisions": {name: by_truth(i) for i, name in enumerate(classes)},
        "abstained": by_truth(-1),
        "abstentions": {why: cells.total(rule == code) for code, why in ABSTENTIONS.items()},
    }


def _model(counts: Counts, model: str, classes: Sequence[str], rules: list[str], seed: int) -> Json:
    positive = 1 if len(classes) == 2 else None
    cells = counts.cells(["protocol", "truth", model], seed)
    protocol, truth, said = cells["protocol"], cells["truth"], cells[model]
    hit, covered = said == truth, protocol >= 0
    groups = {x: counts.group_cells(x, ["protocol", "truth", model], seed) for x in counts.groups}
    return {
        "confusion": {
            actual: {x: cells.total((truth == i) & (said == j)) for j, x in enumerate(classes)}
            for i, actual in enumerate(classes)
        },
        **model_estimates(cells, model, len(classes), positive),
        "changes": changes(cells, model),
        "versus_protocol": {
            "agreement": cells.proportion(said == protocol, covered, _NOBODY_COVERED),
            "accuracy_covered": cells.proportion(hit, covered, _NOBODY_COVERED),
            "accuracy_uncovered": cells.proportion(hit, ~covered, "the protocol covers everybody"),
            "accuracy_difference": cells.difference(
                hit, protocol == truth, covered, _NOBODY_COVERED
            ),
            "fixed": cells.proportion(
                hit, covered & (protocol != truth), "the protocol gets nobody wrong"
            ),
        },
        "by_class": {name: _class(cells, model, len(classes), i) for i, name in enumerate(classes)},
        "by_rule": _by_rule(counts.cells([*KEYS, model], seed), model, rules),
        "groups": {
            name: {
                value: _group(found.where(found["group"] == values.index(value)), model, classes)
                for value in counts.groups[name]["group"].unique()
            }
            for name, (found, values) in groups.items()
        },
        "harms": find_harms(groups, model) if groups else None,
        "deployment": None if positive is None else deployment_figures(cells, model),
    }


def _class(cells: Cells, model: str, classes: int, code: int) -> Json:
    """One class against all others."""
    return {
        "n": cells.total(cells["truth"] == code),
        **model_estimates(cells, model, classes, code, by_class=True),
        "changes": changes(cells, model, cells["truth"] == code),
    }


def _by_rule(cells: Cells, model: str, rules: list[str]) -> Json:
    hit, right = cells[model] == cells["truth"], cells["protocol"] == cells["truth"]
    figures = {}
    for position, name in enumerate(rules):
        decided = cells["rule"] == position
        kept = cells.proportion(hit, decided & right, "the rule gets nobody right")
        figures[name] = {
            "n": cells.total(decided),
            "relative": {"accuracy": kept},
            "changes": changes(cells, model, decided),
        }
    return figures


def _group(cells: Cells, model: str, classes: Sequence[str]) -> Json:
    return {
        "n": cells.total(),
        "small": cells.units() < SMALL_GROUP,
        "coverage": cells.proportion(cells["protocol"] >= 0),
        **model_estimates(cells, model, len(classes), 1 if len(classes) == 2 else None),
        "changes": changes(cells, model),
    }
