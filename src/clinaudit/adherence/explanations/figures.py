"""The part of an audit that needs patients' features, done on the sample."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from clinaudit.adherence.explanations.similarity import ModelExplanations, explain_models
from clinaudit.adherence.inputs.models import Model
from clinaudit.adherence.inputs.specification import Plan
from clinaudit.adherence.streaming.rows import Rows
from clinaudit.cohort.features import Features, choose_features, giveaways
from clinaudit.errors import listing, quoted
from clinaudit.results.audit_explanations import Explanation
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.ruleset import RuleSet
from clinaudit.stats import Estimate

_MIN_ROWS_FOR_COPY = 30


@dataclass(frozen=True)
class Reasoning:
    """The chosen features with the models' explanations."""

    columns: Columns
    features: Features
    likeness: ModelExplanations

    def explanation(self, model: str) -> Explanation:
        return self.likeness.figures(model)

    def difference(self, first: str, second: str) -> dict[str, Estimate]:
        return self.likeness.difference(first, second)

    def rules(self, model: str) -> RuleSet | None:
        return self.likeness.rules(model)


def reason(
    plan: Plan,
    frame: pd.DataFrame,
    rows: Rows,
    reserved: Mapping[str, str],
    *,
    features: Sequence[str] | None,
    leaves: int,
) -> Reasoning:
    columns, supplied = plan.protocol.view(frame, plan.source), plan.supplied
    chosen = choose_features(
        columns,
        plan.protocol,
        reserved,
        features=features,
        labels=plan.classes.names + plan.classes.merged,
    )
    if not features:
        chosen = _without_copies(chosen, plan, columns, rows)
    cautions = [*chosen.cautions, *giveaways(columns, chosen.used, rows.truth)]
    cautions += _identifier_cautions(plan, frame, chosen)
    own = {x.name: _inputs(x, plan.protocol, chosen.used) for x in plan.models}
    found = explain_models(
        columns,
        rows,
        protocol=plan.protocol,
        recorded=bool(plan.protocol_column),
        classes=plan.classes,
        features=own,
        supplied=supplied,
        leaves=leaves,
        seed=plan.seed,
    )
    return Reasoning(columns, replace(chosen, cautions=cautions), found)


def _inputs(model: Model, protocol: RuleSet, features: list[str]) -> list[str]:
    """A model whose inputs are known is explained by those alone, and what derives from them."""
    if not model.inputs:
        return features
    return [x for x in features if set(protocol.columns_behind([x])) <= set(model.inputs)]


def _without_copies(chosen: Features, plan: Plan, columns: Columns, rows: Rows) -> Features:
    """Leave out columns that repeat the truth or recorded predictions under other labels."""
    recorded = [model.name for model in plan.models if model.predictor is None]
    originals = {"the truth": rows.truth}
    originals |= {f"the predictions of {quoted(x)}": rows.predictions[x] for x in recorded}
    trusted = {*plan.protocol.columns, *plan.protocol.formulas}
    copies: dict[str, str] = {}
    for name in chosen.used if columns.n >= _MIN_ROWS_FOR_COPY else ():
        codes = pd.factorize(columns.values(name), use_na_sentinel=False)[0]
        for what, original in originals.items():
            same = codes.any() and np.array_equal(codes, pd.factorize(original)[0])
            if same and name not in trusted:
                copies.setdefault(name, f"repeats {what}")
    cautions = [
        f"{quoted(name)} is not used as a feature: it {why}. Name it in --features to use it."
        for name, why in copies.items()
    ]
    used = [name for name in chosen.used if name not in copies]
    return Features(used, chosen.left_out | copies, chosen.cautions + cautions)


def _identifier_cautions(plan: Plan, frame: pd.DataFrame, chosen: Features) -> Iterator[str]:
    repeating = [
        name
        for name, why in chosen.left_out.items()
        if why.endswith("an identifier") and name in frame
        if len(frame) / 20 < frame[name].nunique() < frame[name].count()
    ]
    if repeating and plan.patient is None:
        yield (
            f"Values repeat in {listing(repeating)}. If patients have several rows, name the "
            "column with --patient; the intervals are otherwise too narrow."
        )
    for model in plan.models:
        if taken := [name for name in model.inputs if name in chosen.identifiers]:
            yield (
                f"Model {quoted(model.name)} takes {listing(taken)} as input, which looks like an "
                "identifier. The rules extracted from it leave that out."
            )
