"""Puts several rule sets on one footing, so that they can share a grid."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from clinaudit.errors import InputError, quoted
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.language.formulas import Formula
from clinaudit.rules.language.rulebase import Feature
from clinaudit.rules.ruleset import RuleSet


def bind_together(
    rule_sets: Sequence[RuleSet], columns: Sequence[str], source: str = "The table"
) -> list[RuleSet]:
    """Bind each set to a table. A formula that several hold takes the name that it has first."""
    names: dict[Formula, str] = {}
    bound = []
    for rules in rule_sets:
        rules = rules.bind(columns, source)
        # Renaming one formula can make another, which reads it, equal to a known one.
        for position in [*range(len(rules.features))] * 2:
            feature = rules.features[position]
            name = names.get(feature.formula) if feature.formula else None
            if name and name not in {*rules.formulas, *rules.columns}:
                rules = rules.renamed({feature.feature: name})
        names = {x.formula: x.feature for x in rules.features if x.formula} | names
        bound.append(rules)
    return bound


def shared_view(
    rule_sets: Sequence[RuleSet], frame: pd.DataFrame, source: str = "The table"
) -> Columns:
    """The table for a grid over bound sets: a value is missing if any of them declares it so.

    Each set still decides and explains under its own ``view``.
    """
    _refuse_disagreements(rule_sets)
    features: dict[str, Feature] = {}
    kinds: dict[str, bool] = {}
    for rules in rule_sets:
        kinds |= rules.categorical
        for feature in rules.features:
            known = features.get(feature.feature, feature)
            features[feature.feature] = replace(
                known,
                missing=tuple(dict.fromkeys(known.missing + feature.missing)),
                formula=known.formula or feature.formula,
            )
    return Columns(frame, features.values(), categorical=kinds, source=source)


def _refuse_disagreements(rule_sets: Sequence[RuleSet]) -> None:
    seen: dict[tuple[str, str], tuple[str, str]] = {}
    for rules in rule_sets:
        origins = dict.fromkeys(rules.columns, "a column")
        origins |= {x.feature: f"the formula {x.formula}" for x in rules.features if x.formula}
        origins |= dict.fromkeys(rules.total_names, "a points score")
        kinds = {k: "a category" if x else "a number" for k, x in rules.categorical.items()}
        for aspect, meanings in (("origin", origins), ("kind", kinds)):
            for name, meaning in meanings.items():
                first, earlier = seen.setdefault((aspect, name), (rules.name, meaning))
                if earlier != meaning:
                    raise InputError(
                        f"{quoted(name)} is {earlier} in {quoted(first)} but {meaning} in "
                        f"{quoted(rules.name)}. To be compared, they must mean the same by it."
                    )
