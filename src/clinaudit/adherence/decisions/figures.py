"""Every figure of an audit that follows from its counts alone."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

from clinaudit.adherence.decisions.deployment import deployment_figures
from clinaudit.adherence.streaming.counts import KEYS, Counts, model_key
from clinaudit.adherence.streaming.rows import UNKNOWN
from clinaudit.metrics.estimates import changes, model_estimates, paired_estimates
from clinaudit.metrics.harms import find_harms
from clinaudit.results.audit_decisions import (
    AuditedProtocol,
    CountFigures,
    GroupFigures,
    ModelDecisions,
    PairedMetrics,
    ProtocolFigures,
    RuleFigures,
)
from clinaudit.rules.evaluation.decisions import ABSTENTIONS
from clinaudit.stats.censoring import NOBODY_FOLLOWED
from clinaudit.stats.contingency import Cells

SMALL_GROUP = 30

_NOBODY_COVERED = "the protocol covers nobody"


def count_figures(
    counts: Counts,
    *,
    classes: Sequence[str],
    models: Sequence[str],
    protocol: AuditedProtocol,
    seed: int,
) -> CountFigures:
    """`protocol` (its description, completed), `models`, `comparisons` and `counts`.

    A model's figures do not depend on which other models are audited beside it.
    """
    positive = 1 if len(classes) == 2 else None
    rules = [rule["name"] for rule in protocol["rules"]]
    comparisons: list[PairedMetrics] = []
    for (i, first), (j, second) in combinations(enumerate(models), 2):
        keys = (model_key(i), model_key(j))
        cells = counts.cells(["protocol", "truth", *keys], seed)
        paired = paired_estimates(cells, *keys, len(classes), positive)
        comparisons.append({"first": first, "second": second, **paired})
    return {
        "protocol": _protocol(*_both(counts, KEYS, seed), classes, protocol),
        "models": {
            name: _model(counts, model_key(i), classes, rules, seed)
            for i, name in enumerate(models)
        },
        "comparisons": comparisons,
        "counts": counts.to_json(models),
    }


def _both(counts: Counts, keys: Sequence[str], seed: int) -> tuple[Cells, Cells]:
    """The cells for estimates, and those of all real rows. Only censoring makes them differ."""
    cells = counts.cells(keys, seed)
    return cells, counts.unweighted().cells(keys, seed) if counts.is_weighted else cells


def _protocol(
    cells: Cells, real: Cells, classes: Sequence[str], description: AuditedProtocol
) -> ProtocolFigures:
    protocol, truth, rule = cells["protocol"], cells["truth"], cells["rule"]
    right = protocol == truth

    def by_truth(decision: int) -> dict[str, int]:
        return {
            x: cells.total((protocol == decision) & (truth == i)) for i, x in enumerate(classes)
        }

    return {
        **description,
        "rules": [
            {**row, "n": real.total(real["rule"] == i), "right": cells.total(right & (rule == i))}
            for i, row in enumerate(description["rules"])
        ],
        "coverage": real.proportion(real["protocol"] >= 0),
        "accuracy": cells.proportion(right, protocol >= 0, _NOBODY_COVERED),
        "decisions": {name: by_truth(i) for i, name in enumerate(classes)},
        "abstained": by_truth(-1),
        "abstentions": {why: real.total(real["rule"] == code) for code, why in ABSTENTIONS.items()},
    }


def _model(
    counts: Counts, model: str, classes: Sequence[str], rules: list[str], seed: int
) -> ModelDecisions:
    positive = 1 if len(classes) == 2 else None
    keys = ["protocol", "truth", model]
    cells, real = _both(counts, keys, seed)
    protocol, truth, prediction = cells["protocol"], cells["truth"], cells[model]
    correct, covered = prediction == truth, protocol >= 0
    groups = {x: counts.group_cells(x, keys, seed) for x in counts.groups}
    real_groups = groups
    if counts.is_weighted:
        real_groups = {x: counts.unweighted().group_cells(x, keys, seed) for x in groups}

    def group(name: str, value: str) -> GroupFigures:
        position, tables = groups[name][1].index(value), (groups[name][0], real_groups[name][0])
        ours, all_ours = (x.where(x["group"] == position) for x in tables)
        figures = _group(ours, all_ours, model, classes)
        if counts.is_weighted:
            figures["censored"] = all_ours.total(all_ours["truth"] == UNKNOWN)
        return figures

    return {
        "confusion": {
            actual: {
                x: cells.total((truth == i) & (prediction == j)) for j, x in enumerate(classes)
            }
            for i, actual in enumerate(classes)
        },
        **model_estimates(cells, model, len(classes), positive),
        "changes": changes(cells, model),
        "versus_protocol": {
            "agreement": real.proportion(
                real[model] == real["protocol"], real["protocol"] >= 0, _NOBODY_COVERED
            ),
            "accuracy_covered": cells.proportion(correct, covered, _NOBODY_COVERED),
            "accuracy_uncovered": cells.proportion(
                correct, ~covered, "the protocol covers everybody"
            ),
            "accuracy_difference": cells.difference(
                correct, protocol == truth, covered, _NOBODY_COVERED
            ),
            "fixed": cells.proportion(
                correct, covered & (protocol != truth), "the protocol gets nobody wrong"
            ),
        },
        "by_class": {
            name: {
                "n": cells.total(truth == code),
                **model_estimates(cells, model, len(classes), code, by_class=True),
                "changes": changes(cells, model, truth == code),
            }
            for code, name in enumerate(classes)
        },
        "by_rule": _by_rule(*_both(counts, [*KEYS, model], seed), model, rules),
        "groups": {
            name: {value: group(name, value) for value in table["group"].unique()}
            for name, table in counts.groups.items()
        },
        "harms": find_harms(groups, model, classes) if groups else None,
        "deployment": None if positive is None else deployment_figures(cells, model),
    }


def _by_rule(cells: Cells, real: Cells, model: str, rules: list[str]) -> dict[str, RuleFigures]:
    correct, right = cells[model] == cells["truth"], cells["protocol"] == cells["truth"]
    figures: dict[str, RuleFigures] = {}
    for position, name in enumerate(rules):
        decided = cells["rule"] == position
        kept = cells.proportion(correct, decided & right, "the rule gets nobody right")
        figures[name] = {
            "n": real.total(real["rule"] == position),
            "relative": {"accuracy": kept},
            "changes": changes(cells, model, decided),
        }
    return figures


def _group(cells: Cells, real: Cells, model: str, classes: Sequence[str]) -> GroupFigures:
    estimates = model_estimates(cells, model, len(classes), 1 if len(classes) == 2 else None)
    if not cells.total():
        for estimate in (*estimates["performance"].values(), *estimates["relative"].values()):
            estimate["reason"] = NOBODY_FOLLOWED
    return {
        "n": real.total(),
        "small": cells.units() < SMALL_GROUP,
        "coverage": real.proportion(real["protocol"] >= 0),
        **estimates,
        "changes": changes(real, model, real["truth"] != UNKNOWN),
    }
