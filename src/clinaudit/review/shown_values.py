"""Finds which of an audit's columns raters must not see, or would learn the truth from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from clinaudit.cohort.features import choose_features, leakage_cautions
from clinaudit.errors import listing, quoted
from clinaudit.results.audit import AuditData
from clinaudit.review.patients import features_of
from clinaudit.review.source_run import SourceRun
from clinaudit.rules import RuleSet

_LEAKAGE_ROWS = 10_000


@dataclass(frozen=True)
class ShownValues:
    """`names` are shown, but for their `rare` values. `hidden` ones may name a patient.

    `stored` gives the feature behind each column of the case list. Each of `leaks` is shown, and
    alone nearly gives the true outcome, or is the time for which the patient was followed.
    """

    names: list[str]
    hidden: list[str]
    rare: Mapping[str, frozenset[str]]
    stored: Mapping[str, str]
    leaks: list[str]
    in_protocol: list[str]

    def cautions(self) -> Iterator[str]:
        """For the report, since such a column undoes the blinding."""
        for name in self.leaks:
            way_out = "To hide it, audit again with --exclude."
            if name in self.in_protocol:
                way_out = "It cannot be hidden, because the protocol reads it."
            yield f"Raters see {quoted(name)}, which may give away the true outcome. {way_out}"

    def advice(self) -> Iterator[str]:
        """For the organiser."""
        if self.hidden:
            yield f"Raters do not see {listing(self.hidden)}, whose text may identify a patient."


def shown_values(run: SourceRun[AuditData], rules: RuleSet) -> ShownValues:
    """Only what the protocol or the explanations read: any other column may give the truth away."""
    names = list(dict.fromkeys([*features_of(rules), *run.results["features"]["used"]]))
    stored = {_stored_as(name, run.cases): name for name in names if name not in rules.formulas}
    run.require(list(stored))
    cases = run.cases[run.cases["model"] == run.models[0]]
    rows = cases[list(stored)].rename(columns=stored).astype(object)
    rows = rows.mask(rows == "")
    others = rows.drop(columns=rules.columns)
    numbers = others.apply(pd.to_numeric, errors="coerce")
    is_text = numbers.count() < others.count() / 2
    # A model may use any column, and stored audits chose features less strictly, but raters need
    # no names: so no text that is not a plain category, and no rare value of a category.
    texts = RuleSet("", ()).view(others.loc[:, is_text])
    hidden = list(choose_features(texts, None, {}).left_out)
    names = [name for name in names if name not in hidden]
    rows = rows.assign(**numbers.loc[:, ~is_text])[cases["truth"] != ""]
    leaks = _leaks(rows, cases["truth"], rules, names)
    if (follow_up := run.results.get("follow_up")) in set(names) - set(leaks):
        leaks.append(str(follow_up))
    return ShownValues(names, hidden, texts.withheld, stored, leaks, features_of(rules))


def _leaks(rows: pd.DataFrame, truth: pd.Series, rules: RuleSet, names: list[str]) -> list[str]:
    """The audit's own test, run on the columns as raters see them."""
    rows = rows.sample(min(len(rows), _LEAKAGE_ROWS), random_state=np.random.default_rng(0))
    columns, codes = rules.view(rows), pd.factorize(truth[rows.index])[0]
    return [name for name in names if any(leakage_cautions(columns, [name], codes))]


def _stored_as(name: str, cases: pd.DataFrame) -> str:
    """The case list renames a column of the data that is called like one of its own."""
    return f"{name} (data)" if f"{name} (data)" in cases else name
