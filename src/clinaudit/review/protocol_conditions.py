"""What one feature does in a protocol for one patient: what other values would have given."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from clinaudit import text
from clinaudit._typing import Floats
from clinaudit.review.outcome_words import OutcomeWords
from clinaudit.review.patients import Patient
from clinaudit.rules import RuleSet
from clinaudit.rules.evaluation.columns import OTHER
from clinaudit.rules.evaluation.decisions import NOT_ELIGIBLE, decide
from clinaudit.rules.language.conditions import (
    And,
    Atom,
    Compare,
    Condition,
    Member,
    Missing,
    Not,
    by_feature,
    constants,
)
from clinaudit.rules.language.scores import Categories

# An answer as it follows "would", and where it is given. None is a patient who is not eligible.
Answer = str | None
Alternative = tuple[str, Condition]


def tested_features(rules: RuleSet) -> list[str]:
    """The features that a rule or a score's item tests, as an audit's reasons have them."""
    return [x for x in by_feature(rules.atoms(eligibility=False)) if x not in rules.total_names]


def protocol_reason(patient: Patient, name: str, labels: OutcomeWords) -> str:
    """Whether the feature decides for this patient, and if so where the answer would change."""
    columns, rules = patient.columns, patient.rules
    tests = by_feature(rules.atoms())[name]
    if columns.missing(name)[0]:
        asks = any(isinstance(test, Missing) for test in tests)
        return (
            "It asks whether this value is missing." if asks else "It must do without this value."
        )
    if columns.inexact(name)[0]:
        return "It uses the laboratory's limit wherever that settles a condition."
    if name in columns.recorded_behind(rules.total_names):
        return "It adds this value into its total."
    tested = (x for x in by_feature(rules.atoms()) if x != name)
    if formulas := [x for x in tested if name in rules.behind([x])]:
        return f"It tests this value, and also works out {text.joined(formulas)} from it."
    if not constants(tests):
        return "It asks only whether this value is missing."
    (own,) = _answers(patient, name, columns.values(name), labels)
    listed = [
        axis
        for axis in (axis for score in rules.scores for item in score.items for axis in item.axes)
        if isinstance(axis, Categories) and axis.feature == name
    ]
    if listed or not any(isinstance(test, Compare) for test in tests):
        options = [group[0] for x in listed for group in x.groups] or constants(tests)
        found = _other_categories(patient, name, options, own, labels, open_ended=not listed)
    else:
        found = _nearest_ranges(patient, name, tests, own, labels)
    changes = [f"{answer} if {patient.words.condition(where)}" for answer, where in found]
    if not changes:
        eligible = " for which the patient is eligible" if rules.eligible else ""
        return f"It would still {own} with any other value{eligible}."
    return f"It would {', and '.join(changes)}."


def decides(patient: Patient, name: str, outcome: str, labels: OutcomeWords) -> bool:
    """Whether some values of this number make the protocol give `outcome`, and others do not."""
    values = patient.columns.candidates(name, by_feature(patient.rules.atoms())[name])
    answers = filter(None, _answers(patient, name, values, labels))
    return len({answer == f"say {labels(outcome)}" for answer in answers}) == 2


def _answers(patient: Patient, name: str, values: Floats, labels: OutcomeWords) -> list[Answer]:
    """The protocol's answer at each of these values, with the patient otherwise unchanged."""
    rules = patient.rules
    others = [x for x in (*by_feature(rules.atoms()), *rules.total_names) if x != name]
    supposed = patient.columns.with_totals({name: values}, np.zeros(len(values), int), others)
    decisions = decide(rules, supposed, mark_conflicts=True)
    answers = [*(f"say {labels(outcome)}" for outcome in rules.outcomes), "give no answer"]
    pairs = zip(decisions.rule, decisions.outcome, strict=True)
    return [None if rule == NOT_ELIGIBLE else answers[outcome] for rule, outcome in pairs]


def _nearest_ranges(
    patient: Patient, name: str, tests: list[Atom], own: Answer, labels: OutcomeWords
) -> Iterator[Alternative]:
    """The nearest range with another answer, below the patient's value and above it."""
    # The candidates alternate: below the first cut, on it, between it and the next, and so on.
    values = patient.columns.candidates(name, tests)
    cuts, value = values[1::2].tolist(), patient.columns.values(name)[0]
    position = np.searchsorted(cuts, value, "left") + np.searchsorted(cuts, value, "right")
    answers = _answers(patient, name, values, labels)
    runs = [(answer, list(run)) for answer, run in groupby(range(len(values)), answers.__getitem__)]
    others = [(answer, run) for answer, run in runs if answer and answer != own]
    below = [(answer, run) for answer, run in others if run[-1] < position]
    above = [(answer, run) for answer, run in others if run[0] > position]
    for answer, run in below[-1:] + above[:1]:
        first, last = run[0], run[-1]
        bounds: list[Condition] = []
        if first > 0:
            bounds.append(Compare(name, ">=" if first % 2 else ">", cuts[(first - 1) // 2]))
        if last < len(values) - 1:
            bounds.append(Compare(name, "<=" if last % 2 else "<", cuts[last // 2]))
        on_a_cut = first == last and first % 2
        yield answer, Member(name, (cuts[first // 2],)) if on_a_cut else And(tuple(bounds))


def _other_categories(
    patient: Patient,
    name: str,
    options: Sequence[float | str],
    own: Answer,
    labels: OutcomeWords,
    *,
    open_ended: bool,
) -> Iterator[Alternative]:
    """The categories with another answer. If `open_ended`, there may be some that no rule names."""
    options = list(dict.fromkeys(options))
    codes = patient.columns.encode(name, options)
    unnamed = [OTHER if patient.columns.is_categorical(name) else np.inf] * open_ended
    answers = _answers(patient, name, np.append(codes, unnamed), labels)
    for answer in dict.fromkeys(x for x in answers if x and x != own):
        # The answer of the unnamed categories is worded by those that do not give it.
        inverted = open_ended and answer == answers[-1]
        named = tuple(
            x for x, y in zip(options, answers, strict=False) if (y == answer) != inverted
        )
        yield answer, Not(Member(name, named)) if inverted else Member(name, named)
