"""The reasons for one patient, condition by condition: the protocol's, and a model's beside them.

Only figures that rest on the model's own answers are used. None rests on the true outcomes, so
a page tells a rater nothing about who is right.
"""

import math
from collections.abc import Collection, Iterator
from itertools import pairwise

import numpy as np

from clinaudit import text
from clinaudit.results.audit_conditions import ConditionFigures, Dependence, Reasons
from clinaudit.review.case_pool import Section
from clinaudit.review.look_ups import band_words
from clinaudit.review.outcome_words import OutcomeWords
from clinaudit.review.patients import Patient
from clinaudit.review.protocol_conditions import decides, protocol_reason, tested_features
from clinaudit.rules.language.conditions import Compare

_RESPONSES = {
    "follows": "It follows the protocol: its answers move the same way with {}.",
    "reverses": "It reverses the protocol: its answers move the opposite way with {}.",
    "ignores": "It ignores {}: its answers hardly move with it.",
    "unclear": "It is unclear how its answers move with {}.",
}
_UNUSED = "It does not use this value."


def reason_sections(
    patient: Patient, labels: OutcomeWords, model: Reasons, shown: Collection[str] = ()
) -> Iterator[Section]:
    """A row for each feature that the protocol tests, and each `shown` one that the model adds."""
    conditions = model.get("conditions", {})
    rows = [
        (
            f"{name}: {patient.value(name)}",
            protocol_reason(patient, name, labels),
            " ".join(_response(patient, name, conditions[name], labels))
            if name in conditions
            else "",
        )
        for name in (tested_features(patient.rules) if patient.is_eligible else ())
    ]
    rows += [
        (f"{x['feature']}: {patient.value(x['feature'])}", _UNUSED, _lean(x, labels))
        for x in model.get("beyond_protocol", ())
        if x["feature"] in shown and patient.is_eligible
    ]
    note = "Each line changes one value, and keeps the patient's others as they are."
    if not conditions:
        rows = _merged(rows)
    else:
        note = (
            "The protocol's lines are exact for this patient, with their other values unchanged. "
            "The model's lines describe its answers across many patients."
        )
    if rows:
        yield Section("Condition by condition", reasons=rows, note=note)


def _merged(rows: list[tuple[str, str, str]]) -> list[tuple[str, str, str]]:
    """Values of which the same is said share a row, which keeps a long score readable."""
    values: dict[tuple[str, str], list[str]] = {}
    for value, by_protocol, by_model in rows:
        values.setdefault((by_protocol, by_model), []).append(value)
    return [
        ("; ".join(alike), "Take each value alone. " * (len(alike) > 1) + by_protocol, by_model)
        for (by_protocol, by_model), alike in values.items()
    ]


def _response(
    patient: Patient, name: str, figures: ConditionFigures, labels: OutcomeWords
) -> Iterator[str]:
    together = text.joined(figures["together_with"])
    yield _RESPONSES[figures["verdict"]].format(
        f"this value (taken with {together})" if together else "this value"
    )
    if not patient.columns.missing(name)[0] and not patient.columns.inexact(name)[0]:
        yield from _cut(patient, name, figures)
        yield from _share(patient, name, figures, labels)


def _cut(patient: Patient, name: str, figures: ConditionFigures) -> Iterator[str]:
    """The model's cut, of those that were located, that lies nearest to the patient's value."""
    located = [(x, at) for x in figures["cuts"] if (at := x["model"]["value"]) is not None]
    if not located:
        return
    value = patient.columns.values(name)[0]
    cut, at = min(located, key=lambda pair: abs(pair[1] - value))
    theirs = patient.words.quantity(name, cut["protocol"])
    if not text.side(cut["model"], cut["protocol"]):
        yield f"Its own cut cannot be told apart from the protocol's, {theirs}."
        return
    yield f"Its own cut is near {patient.words.quantity(name, at)}, and the protocol's is {theirs}."
    if min(at, cut["protocol"]) < value < max(at, cut["protocol"]):
        yield "This patient lies between the two."


def _share(
    patient: Patient, name: str, figures: ConditionFigures, labels: OutcomeWords
) -> Iterator[str]:
    """The point of the model's response curve at the patient's value."""
    curve, outcome = figures["curve"], figures["outcome"]
    if curve is None or outcome is None or not curve["edges"]:
        return
    # The curve is that of the patients for whom the feature decides, and says nothing of others.
    if not decides(patient, name, outcome, labels):
        return
    # The bins hold the same end as the bands of the protocol's first cut.
    cut, tests = figures["protocol_cut"], set(patient.rules.atoms(eligibility=False))
    left = cut is None or any(Compare(name, sign, cut) in tests for sign in (">=", "<"))
    value = patient.columns.values(name)[0]
    position = int(np.searchsorted(curve["edges"], value, "right" if left else "left"))
    if (share := curve["model"][position]) is not None:
        low, high = list(pairwise([-math.inf, *curve["edges"], math.inf]))[position]
        yield (
            f"Of patients in this range ({band_words(low, high, left=left)}"
            f"{patient.words.unit(name)}) for whom {name} decides the protocol's answer, it says "
            f"{labels(outcome)} for about {100 * share:.0f} in 100."
        )


def _lean(dependence: Dependence, labels: OutcomeWords) -> str:
    if not (side := text.side(dependence["difference"])):
        return "Its answers also turn on this value, in no one direction."
    return (
        f"Among patients who are otherwise alike, it says {labels(dependence['outcome'])} "
        f"{'more' if side > 0 else 'less'} often where {dependence['where']}."
    )
