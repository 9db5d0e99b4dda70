"""The part of an audit that needs patients' features, done on the sample."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from clinaudit.adherence.explanations import surrogates as accounts
from clinaudit.adherence.explanations.similarity import Likeness, unexplained
from clinaudit.adherence.explanations.surrogates import Account, Design
from clinaudit.adherence.inputs.models import Model
from clinaudit.adherence.inputs.specification import Plan
from clinaudit.adherence.streaming.rows import Rows
from clinaudit.cohort.features import Features, choose_features, giveaways
from clinaudit.errors import listing, quoted
from clinaudit.results import Json
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.evaluation.explanations import explain
from clinaudit.rules.ruleset import RuleSet
from clinaudit.rules.similarity.alignment import shared_view
from clinaudit.rules.similarity.grid import MEASURES
from clinaudit.stats import Estimate, undefined

_MIN_ROWS_FOR_COPY = 30


@dataclass(frozen=True)
class Reasoning:
    """``accounts`` holds each model's rules, or why it has none."""

    columns: Columns
    features: Features
    likeness: Likeness
    accounts: dict[str, Account | str]

    def explanation(self, model: str) -> Json:
        account = self.accounts[model]
        if isinstance(account, str):
            return unexplained(account)
        return self.likeness.figures(model, account)

    def difference(self, first: str, second: str) -> dict[str, Estimate]:
        a, b = self.accounts[first], self.accounts[second]
        if isinstance(a, str) or isinstance(b, str):
            return dict.fromkeys(MEASURES, undefined("one of the models has no rules"))
        return self.likeness.difference(a, b)

    def rules(self, model: str) -> RuleSet | None:
        account = self.accounts[model]
        return None if isinstance(account, str) else account.fitted.rules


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
    design = Design.of(rows.patients, columns.n, plan.seed)
    found: dict[str, Account | str] = {}
    for model in plan.models:
        own, said = _inputs(model, plan.protocol, chosen.used), rows.predictions[model.name]
        if model.name in supplied:
            found[model.name] = accounts.supplied(
                supplied[model.name], columns, plan.classes, plan.seed
            )
        elif not own:
            found[model.name] = "there are no features to extract rules from"
        elif design.size < accounts.MIN_PATIENTS:
            found[model.name] = f"it takes {accounts.MIN_PATIENTS} patients to extract rules"
        else:
            found[model.name] = accounts.extracted(
                columns, own, said, plan.classes, design, name=model.name, leaves=leaves
            )
    common = shared_view([plan.protocol, *supplied.values()], frame, plan.source)
    protocol = None if plan.protocol_column else explain(plan.protocol, columns)
    likeness = Likeness(
        common if supplied else columns, rows, protocol, len(plan.classes.names), design
    )
    return Reasoning(columns, replace(chosen, cautions=cautions), likeness, found)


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
