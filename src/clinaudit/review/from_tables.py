"""A review's cases from a table of patients: an audit's models, or a protocol itself."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from clinaudit.cohort.checks import refuse_truth_leak
from clinaudit.cohort.labels import match_labels
from clinaudit.errors import option, quoted
from clinaudit.results.audit import AuditData, threshold_of
from clinaudit.review import horizon
from clinaudit.review.audit_checks import audit_cautions, name_cautions
from clinaudit.review.case_pool import Card, CasePool, Section
from clinaudit.review.outcome_words import OutcomeWords
from clinaudit.review.patients import Patient, features_of, whole_protocol
from clinaudit.review.reasons import reason_sections
from clinaudit.review.remedies import left_to_protocol, remedy_cautions, safeguard_sections
from clinaudit.review.shown_values import shown_values
from clinaudit.review.source_run import SourceRun
from clinaudit.review.thresholds import risk_section
from clinaudit.rules import RuleSet, parse_protocol
from clinaudit.rules.evaluation.ranges import Ranges
from clinaudit.tables import Table, find_column, label_key, to_labels

_ABSTAINS = "protocol abstains"
_STRATA = ("model and protocol agree", "model and protocol disagree", _ABSTAINS)
_COLUMNS = ("row", "truth", "protocol", "prediction", "risk", "model_rule", "model_rule_outcome")
_VALUES = "The patient's values"
_PROTOCOL = "The clinical protocol"
_LEFT = " (decided by the protocol)"
_UNUSED_RISK = "This risk has no say in the answer, because the protocol decides here."
_HOW = Section(
    "Where the model's rule comes from",
    "The rules are a short summary of the model's answers for many patients. They come close to "
    "what it does, but it may also use values that they leave out.",
    detail=True,
)


def from_protocol(
    table: Table, rules: RuleSet, truth: str | None, words: Mapping[object, str]
) -> CasePool:
    """A table's patients with the protocol's own decisions, in strata by outcome."""
    rules = rules.bind(table.columns, table.name)
    if truth is not None:
        truth = find_column(table.columns, truth, role=option("truth"), source=table.name)
        refuse_truth_leak(f"The protocol {quoted(rules.name)}", rules.columns, truth)
    frame = table.read([*rules.columns, *filter(None, [truth])] or table.columns[:1])
    columns = rules.view(frame, table.name)
    outcome = rules.report(columns)["outcome"]
    actual = pd.Series(to_labels(frame[truth]) if truth else None, frame.index, object)
    expected, cautions = _as_outcomes(actual, rules) if truth else (actual, ())
    strata = {label: f"protocol says {label}" for label in rules.outcomes}
    candidates = pd.DataFrame(
        {
            "model": rules.name,
            "stratum": outcome.map(strata).fillna(_ABSTAINS),
            "reference": frame.index,
            "prediction": outcome,
            "truth": actual,
            "correct": _same_label(outcome, expected),
        }
    )
    labels = OutcomeWords(words, rules.outcomes, truth or "outcome", rules.labels)

    def card(index: int) -> Card:
        patient = Patient(frame.loc[[index]], rules)
        sections = patient.values(_VALUES, features_of(rules))
        sections += patient.reasons(rules.name, labels)
        sections += reason_sections(patient, labels, {})
        return Card(labels(outcome[index]) if pd.notna(outcome[index]) else "no answer", sections)

    return CasePool(
        "protocol",
        candidates,
        [*strata.values(), _ABSTAINS],
        card,
        background=[whole_protocol(rules, labels)],
        provenance={"inputs": table.sha256, "protocol": {"name": rules.name, "hash": rules.hash}},
        cautions=[*cautions, *Ranges.of(rules, columns).cautions(rules, table.columns)],
        shown=features_of(rules),
        advice=labels.cautions(),
    )


def _as_outcomes(truth: pd.Series, rules: RuleSet) -> tuple[pd.Series, tuple[str, ...]]:
    """The outcome that would be right for each patient, and any warnings about the labels.

    Of two outcomes, one that the truth never uses, such as "no cirrhosis", stands for all the
    truth's other labels.
    """
    labels = truth.dropna().unique()
    keys = set(map(label_key, labels))
    used = [outcome for outcome in rules.outcomes if label_key(outcome) in keys]
    positive = None if len(rules.outcomes) > 2 else (used or rules.outcomes)[0]
    classes = match_labels(labels, {"The protocol": rules.outcomes}, positive)
    if (len(rules.outcomes), len(used)) == (2, 1):
        (rest,) = set(rules.outcomes) - set(used)
        truth = truth.where(classes.encode(to_labels(truth)) != 0, rest)
    return truth, classes.cautions


def _same_label(first: pd.Series, second: pd.Series) -> pd.Series:
    """1 where two columns hold the same label, 0 where not, and NaN where either is blank."""
    a, b = (pd.Series(to_labels(x), x.index).map(label_key).astype(object) for x in (first, second))
    return (a == b).astype(float).where(a.notna() & b.notna())


def from_audit(run: SourceRun[AuditData], words: Mapping[object, str]) -> CasePool:
    """An audit's patients, in strata by whether the model agrees with the protocol."""
    run.require([*_COLUMNS, "similarity"])
    left = left_to_protocol(run)
    results, cases = run.results, run.cases
    correct, agrees = (_same_label(cases["prediction"], cases[x]) for x in ("truth", "protocol"))
    candidates = run.candidates(
        correct,
        stratum=np.select([agrees == 1, agrees == 0], _STRATA[:2], _ABSTAINS),
        reference=cases["row"],
        truth=cases["truth"],
        similarity=run.numbers("similarity"),
    )
    covered = results["protocol"]["coverage"]["k"]
    for model in run.models:
        run.check_count(model, "patients whom the protocol covers", agrees.notna(), covered)
    definition = results["protocol"]["definition"]
    rules = RuleSet("", ())
    if definition is not None:
        rules = parse_protocol(json.dumps(definition, ensure_ascii=False))
    refuse_truth_leak(f"The protocol {quoted(rules.name)}", rules.columns, results["truth"])
    values = shown_values(run, rules)
    shown, stored, positive = values.names, values.stored, results["positive"]
    known = [*results["classes"], *results["merged"], *rules.outcomes]
    defaults = {**horizon.event_words(results), **rules.labels, **results.get("labels", {})}
    against_rest = positive if results["merged"] else None
    labels = OutcomeWords(words, known, results["truth"], defaults, against_rest)
    risks = run.numbers("risk")
    stated = {model: threshold_of(results, model) for model in run.models}
    thresholds = run.thresholds(risks.mask(left), positive, stated) if positive is not None else {}

    def card(index: int) -> Card:
        case = cases.loc[index]
        row = cases.loc[[index], list(stored)].rename(columns=stored)
        patient = Patient(row, rules, values.rare)
        cited = [x for x in shown if x in features_of(rules) or _cites(case["model_rule"], x)]
        sections = list(safeguard_sections(run, case["model"], left=left[index]))
        sections += horizon.horizon_sections(results)
        sections += patient.values(_VALUES, cited or shown)
        if np.isfinite(risks[index]) and positive is not None:
            risk = risk_section(labels(positive), risks[index], thresholds[case["model"]])
            sections.append(replace(risk, text=_UNUSED_RISK, note="") if left[index] else risk)
        if not left[index]:
            sections.append(_model_rule(case, labels, values.hidden, rules.formulas))
        if definition is None:
            sections.append(Section(_PROTOCOL, _said(case["protocol"], labels)))
        else:
            if _said(patient.outcome, labels) != _said(case["protocol"], labels):
                raise run.mismatch(f"the values in row {case['row']} give another decision")
            sections += patient.reasons(_PROTOCOL, labels)
            sections += reason_sections(patient, labels, results["models"][case["model"]], shown)
        others = [name for name in shown if cited and name not in cited]
        sections += patient.values("Other values", others, detail=True)
        return Card(labels(case["prediction"]) + (_LEFT if left[index] else ""), sections)

    name, digest = results["protocol"]["name"], results["protocol"]["hash"]
    texts = [*shown, rules.name, rules.description or "", rules.source or ""]
    return CasePool(
        "audit",
        candidates,
        _STRATA,
        card,
        scores=("similarity",),
        background=[_HOW] if definition is None else [whole_protocol(rules, labels), _HOW],
        provenance=run.provenance | {"protocol": {"name": name, "hash": digest}},
        cautions=[
            *values.cautions(),
            *audit_cautions(run),
            *remedy_cautions(run, left),
            *name_cautions(run.models, texts),
            *horizon.censoring_cautions(results),
        ],
        shown=shown,
        advice=[*labels.cautions(), *values.advice(), *horizon.horizon_advice(results, labels)],
    )


def _said(outcome: str | None, labels: OutcomeWords) -> str:
    return f"It says {labels(outcome)}." if outcome else "It gives no answer."


def _cites(rule: str, feature: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(feature)} [<>≤≥=≠!in]", rule))


def _model_rule(
    case: pd.Series, labels: OutcomeWords, hidden: list[str], formulas: Iterable[str]
) -> Section:
    title, rule, usual = "The model's rule", case["model_rule"], case["model_rule_outcome"]
    if not usual:
        return Section(title, "No rule describes the model for this patient.")
    if any(_cites(rule, name) for name in hidden):
        return Section(title, "Its rule is not shown, as it may identify patients.")
    for name in formulas:
        # The case list appends a formula's value to every rule of a tree that uses it anywhere.
        rule = re.sub(rf" \({re.escape(name)} is [^()]*\)", "", rule)
    where = "For everyone," if rule == "always" else f"Where {rule},"
    note = ""
    if label_key(usual) != label_key(case["prediction"]):
        note = "This patient is an exception, so the rule does not explain the model's answer."
    return Section(title, f"{where} it mostly says {labels(usual)}.", note=note)
