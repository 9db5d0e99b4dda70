"""A patient's values and a protocol's reasons, as sections of a card."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from clinaudit.review.case_pool import Section
from clinaudit.review.look_ups import look_ups
from clinaudit.review.outcome_words import OutcomeWords
from clinaudit.rules import RuleSet
from clinaudit.rules.evaluation.columns import TRUE
from clinaudit.rules.evaluation.decisions import decide
from clinaudit.rules.evaluation.wording import Wording, distinct_roundings
from clinaudit.rules.language.conditions import by_feature, constants, value_source
from clinaudit.rules.language.scores import Score
from clinaudit.tables import label_key

_LONG_DECIMAL = re.compile(r"-?\d{1,6}\.\d{7,}")


class Patient:
    """One row of a table, read as a bound protocol reads it. `rare` text is never shown."""

    def __init__(
        self, row: pd.DataFrame, rules: RuleSet, rare: Mapping[str, frozenset[str]] | None = None
    ) -> None:
        self._rare = rare or {}
        self.rules, self.columns, self.words = rules, rules.view(row), Wording(rules)

    @property
    def is_eligible(self) -> bool:
        """Whether the protocol is known to be meant for this patient."""
        return self.rules.eligible is None or self.columns.evaluate(self.rules.eligible)[0] == TRUE

    @property
    def outcome(self) -> str | None:
        """The protocol's decision; None if it abstains."""
        return [*self.rules.outcomes, None][int(decide(self.rules, self.columns).outcome[0])]

    def value(self, name: str) -> str:
        """With its unit. A number is never rounded onto one of the protocol's cut-offs."""
        value = self.columns.values(name)[0]
        if np.isnan(value):
            return "not recorded"
        if self.columns.inexact(name)[0] and (bounds := self.columns.bounds(name)):
            text = bounds.spell(0)
        elif self.columns.is_categorical(name):
            text = self.columns.spell(name, value)
            if label_key(text) in map(label_key, self._rare.get(name, ())):
                return "a rare value"
            text = f"{float(text):.6g}" if _LONG_DECIMAL.fullmatch(text) else text
        else:
            cuts = constants(by_feature(self.rules.atoms()).get(name, []))
            text = distinct_roundings([value, *map(float, cuts)])[value]
        return text + self.words.unit(name)

    def values(self, title: str, names: Sequence[str], *, detail: bool = False) -> list[Section]:
        """A section that lists these values; none if there are no names."""
        rows = [(name, self.value(name)) for name in names]
        return [Section(title, rows=rows, detail=detail)] if rows else []

    def reasons(self, title: str, labels: OutcomeWords) -> Iterator[Section]:
        """The rule that decides the patient and, for a score, each item's points."""
        decision = self.rules.report(self.columns, explained=True).iloc[0]
        explanation = decision["reason"]
        *steps, reason = explanation.split("; ") if self.rules.scores else [explanation]
        sentence, note = f"It gives no answer: {reason}.", ""
        if pd.notna(outcome := decision["outcome"]):
            sentence = f"It says {labels(outcome)}, because {reason}."
            if labels.own(outcome) != labels(outcome):
                note = f"Its own answer, {labels.own(outcome)}, counts here as {labels(outcome)}."
        if not steps:
            yield Section(title, sentence, note=note)
            return
        rows = [row for score in self.rules.scores for row in _points(score, decision, self.words)]
        totals = [x for x in self.rules.score_formulas if x.feature in decision]
        rows += [(x.feature, f"{decision[x.feature]}{self.words.unit(x.feature)}") for x in totals]
        sums = " ".join(f"{x.feature} is {x.formula}." for x in totals)
        yield Section(title, sentence, rows=rows, note=f"{sums} {note}".strip())
        if self.is_eligible:
            yield from look_ups(self.columns, decide(self.rules, self.columns), self.words)
        yield Section("How each item was scored", points=steps, detail=True)


def _points(score: Score, decision: pd.Series, words: Wording) -> Iterator[tuple[str, str]]:
    total = f"{decision[score.name]}{words.unit(score.name)}"
    if len(score.items) == 1:
        yield score.items[0].name, total
        return
    for item in score.items:
        points = decision[f"{score.name}: {item.name}"]
        sign = "+" if points > 0 else ""
        yield item.name, "unknown" if np.isnan(points) else sign + value_source(points)
    yield f"Total ({score.name})", total


def features_of(rules: RuleSet) -> list[str]:
    """The columns that a protocol reads, then the features that it derives from them."""
    return list(dict.fromkeys([*rules.columns, *rules.formulas]))


def whole_protocol(rules: RuleSet, labels: OutcomeWords) -> Section:
    """A folded section with every rule of the protocol in words."""
    lines = [f"If {row['if']}: {labels(row['then'])}." for row in Wording(rules).rule_rows()]
    # How the table spells categories and missing values is of no use to a rater.
    features = tuple(replace(feature, missing=()) for feature in rules.features)
    words = Wording(replace(rules, features=features, scores=()))
    return Section(
        "The whole protocol",
        f"{rules.name}. {rules.description or ''}".strip(),
        points=[*words.preamble(), *lines],
        note=f"Source: {rules.source}" if rules.source else "",
        detail=True,
    )
