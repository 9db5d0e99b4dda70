"""The report of an audit against a protocol."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from markupsafe import Markup

from clinaudit.report import criteria
from clinaudit.report.audit import charts as audit_charts
from clinaudit.report.audit import utility
from clinaudit.report.html import render
from clinaudit.report.text import count, interval, joined, number, percent, phrase

Json = Mapping[str, Any]

PERFORMANCE = {
    "accuracy": ("Accuracy", "patients called correctly"),
    "sensitivity": ("Sensitivity", "cases that it finds"),
    "specificity": ("Specificity", "non-cases that it clears"),
    "precision": ("Precision", "its positive calls that are cases"),
    "f1": ("F1", "sensitivity and precision in one; 1 is best"),
    "balanced_accuracy": ("Balanced accuracy", "accuracy if the classes were equally common"),
    "mcc": ("MCC", "correlation with the truth; 0 is chance"),
    "roc_auc": ("ROC AUC", "chance that a case is ranked above a non-case"),
}
RELATIVE = {
    "accuracy": ("Relative accuracy", "the protocol's right decisions that it keeps"),
    "sensitivity": ("Relative sensitivity", "cases the protocol finds that it finds too"),
    "specificity": ("Relative specificity", "non-cases the protocol clears that it clears too"),
}
MEASURES = {"xnor": "XNOR", "jaccard": "Jaccard", "dice": "Dice", "cosine": "Cosine"}
MAX_PLANES = 6

_MOST_DESCRIBED = 4
_LOW_FIDELITY = 0.8


def title(data: Json) -> str:
    names = list(data["models"])
    subject = joined(names) if len(names) <= 3 else f"{len(names)} models"
    return f"Audit of {subject} against “{data['protocol']['name']}”"


def findings(data: Json) -> list[str]:
    models = data["models"]
    # With many models, those that lose most are described; the tables have all.
    worst = sorted(models, key=lambda name: -models[name]["changes"]["newly_wrong"])
    described = [name for name in models if name in worst[:_MOST_DESCRIBED]]
    found = [*criteria.findings(data), _coverage(data)]
    found += [_trade(data, name) for name in described]
    found += [*_comparisons(data), *_reasons(data, described), *utility.findings(data)]
    return found


def body(data: Json, attachments: Json) -> Markup:
    models, plot = data["models"], data.get("plot")
    explained = {k: x["explanation"] for k, x in models.items() if x["explanation"]["rules"]}
    compared = {k: x for k, x in explained.items() if x["similarity"]["xnor"]["value"] is not None}
    points = attachments.get("points", {})
    return render(
        "audit.html",
        data=data,
        unit=unit(data),
        criteria=criteria.section(data),
        utility=utility.sections(data),
        changes=audit_charts.changes(models),
        planes=plot and audit_charts.planes(data, list(models)[:MAX_PLANES], points),
        points=bool(points),
        explained=explained,
        compared=compared,
        likeness=compared and audit_charts.likeness(compared),
        performance=PERFORMANCE,
        relative=RELATIVE,
        measures=MEASURES,
        label=lambda name: audit_charts.class_label(data, name),
    )


def unit(data: Json) -> str:
    """What the counts count."""
    return "patient" if data["cohort"]["patients"] == data["cohort"]["audited"] else "row"


def _coverage(data: Json) -> str:
    coverage, accuracy = data["protocol"]["coverage"], data["protocol"]["accuracy"]
    everyone = count(coverage["n"], unit(data))
    if coverage["k"] == 0:
        return f"The protocol decides none of the {everyone}."
    return (
        f"The protocol decides {coverage['k']:,} of {everyone} ({percent(coverage['value'])}), "
        f"and is right for {accuracy['k']:,} of them ({percent(accuracy['value'])})."
    )


def _trade(data: Json, name: str) -> str:
    model = data["models"][name]
    changes, kept = model["changes"], model["relative"]["accuracy"]
    sentences = []
    if kept["n"]:
        lost = changes["newly_wrong"]
        sentences.append(
            f"Of {count(kept['n'], unit(data))} the protocol gets right, {name} gets "
            f"{f'{lost:,}' if lost else 'none'} wrong{_kinds(data, model)}. It keeps "
            f"{percent(kept['value'])} (95% interval {interval(kept)})."
        )
    wrong = changes["fixed"] + changes["still_wrong"]
    silent = changes["uncovered_right"] + changes["uncovered_wrong"]
    gains = [f"fixes {changes['fixed']:,} of the protocol's {count(wrong, 'error')}"] * bool(wrong)
    if silent:
        gains.append(
            f"is right for {changes['uncovered_right']:,} of the {silent:,} left undecided"
        )
    if gains:
        sentences.append(f"{'It' if sentences else name} {joined(gains)}.")
    return " ".join(sentences)


def _kinds(data: Json, model: Json) -> str:
    """What the new errors are, as the end of a sentence."""
    lost = {name: x["changes"]["newly_wrong"] for name, x in model["by_class"].items()}
    lost = {name: n for name, n in reversed(lost.items()) if n}
    if data["positive"] is None:
        return (
            ": " + joined(f"{n:,} who are truly {name}" for name, n in lost.items()) if lost else ""
        )
    nouns = {name: "missed case" if name == data["positive"] else "false alarm" for name in lost}
    if len(lost) == 1:
        ((name, n),) = lost.items()
        return f", a {nouns[name]}" if n == 1 else f"; all {n:,} are {nouns[name]}s"
    return ": " + joined(count(n, nouns[name]) for name, n in lost.items()) if lost else ""


def _comparisons(data: Json) -> Iterator[str]:
    pairs = [x for x in data["comparisons"] if x["relative"]["accuracy"]["low"] is not None]
    if len(data["comparisons"]) > 1:
        return
    for pair in pairs:
        gap, first, second = pair["relative"]["accuracy"], pair["first"], pair["second"]
        if gap["low"] <= 0 <= gap["high"]:
            yield (
                f"Neither model clearly keeps more of the protocol's right decisions: {first} "
                f"minus {second} is {phrase(gap, 'points')}."
            )
        else:
            yield (
                f"{first} keeps {'more' if gap['value'] > 0 else 'fewer'} of the protocol's right "
                f"decisions than {second}: {phrase(gap, 'points')}."
            )


def _reasons(data: Json, names: list[str]) -> Iterator[str]:
    for name in names:
        found = data["models"][name]["explanation"]
        xnor, chance = found["similarity"]["xnor"], found["chance"]["xnor"]
        if xnor["value"] is None or chance["value"] is None:
            continue
        verdict = ", so this could be chance" if xnor["value"] <= chance["high"] else ""
        loose = ", too seldom to rely on" if found["fidelity"]["value"] < _LOW_FIDELITY else ""
        yield (
            f"The reasons of {name} resemble the protocol's at {number(xnor['value'])} on a scale "
            f"to 1 (95% interval {interval(xnor)}); shuffled predictions score {interval(chance)}"
            f"{verdict}. The rules that stand for it match {percent(found['fidelity']['value'])} "
            f"of its decisions{loose}."
        )
