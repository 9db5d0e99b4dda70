"""The lesion audit in words and as a page."""

from __future__ import annotations

import base64
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from markupsafe import Markup

from clinaudit.metrics import get_metric
from clinaudit.report.html import render
from clinaudit.report.trust import charts as trust_charts
from clinaudit.report.trust.wording import CONTROLS, MEASURES, METHODS, REASONS, VERDICTS
from clinaudit.results import plain
from clinaudit.results.trust import ModelComparison, ModelFigures, TrustData
from clinaudit.text import count, interval, joined, number, phrase

PAGE = "trust_page.html"


def title(data: TrustData) -> str:
    """The report's heading."""
    subject = "Does the model" if len(data["models"]) == 1 else "Do the models"
    return f"{subject} look at the lesion?"


def findings(data: TrustData) -> list[str]:
    """Each model against the controls, then against each other, then each one's scores."""
    models = {_display_name(name): model for name, model in data["models"].items()}
    sentences = [_against_controls(name, model, data) for name, model in models.items()]
    sentences += [_comparison(pair) for pair in data["comparisons"] if pair["auc"]["n"]]
    for name, model in models.items():
        sentences += _scores(name, model)
    return sentences


def _display_name(name: str) -> str:
    return "The model" if name == "precomputed" else f"Model “{name}”"


def _against_controls(name: str, model: ModelFigures, data: TrustData) -> str:
    headline = model["headline"]
    if headline["control"] is None:
        return f"{name} has no image on which its map could be compared with the controls."
    best, lead = CONTROLS[headline["control"]].phrase, headline["difference"]
    unbeaten = joined((CONTROLS[control].phrase for control in headline["not_beaten"]), "or")
    verdict = {
        "better": f"finds the lesion better than every control, of which the best is {best}",
        "no_better": f"does no better at finding the lesion than {unbeaten}, as far as these "
        "images can show",
        "worse": f"does no better at finding the lesion than a control: it does worse than {best}",
        "too_few": f"has too few independent images (under {data['settings']['min_units']}) to "
        f"show that it does better than a control such as {best}",
    }[headline["verdict"]]
    theirs = model["controls"][headline["control"]]["auc"]["value"]
    return (
        f"{name} {verdict}. On {count(lead['n'], 'diseased image')} that it gets right, its heat "
        f"map picks out the lesion with an AUC of {number(model['auc']['value'])} (0.5 is chance, "
        f"1 is perfect), against {number(theirs)} for {best}: a difference of "
        f"{phrase(lead, 'signed')}."
    )


def _comparison(pair: ModelComparison) -> str:
    first, second, lead = f"“{pair['first']}”", f"“{pair['second']}”", pair["auc"]
    verdict = {
        "better": f"{first} finds the lesion better than {second}",
        "worse": f"{second} finds the lesion better than {first}",
    }.get(pair["verdict"], f"neither {first} nor {second} is shown to find the lesion better")
    return (
        f"On the {count(lead['n'], 'diseased image')} that both get right, {verdict}: the AUC of "
        f"{first} minus that of {second} is {phrase(lead, 'signed')}."
    )


def _scores(name: str, model: ModelFigures) -> Iterator[str]:
    scores, counts = model["trust"], model["counts"]
    others = counts["tn"] + counts["fp"]
    flags = f", and wrongly flags {counts['fp']:,} of {count(others, 'other')}" if others else ""
    yield (
        f"{name} misses the disease in {counts['fn']:,} of "
        f"{count(counts['tp'] + counts['fn'], 'diseased image')}{flags}: an accuracy of "
        f"{phrase(model['performance']['accuracy'])}."
    )
    if scores["paper"]["n"]:
        yield (
            f"{name} has a calibrated score of {phrase(scores['calibrated'])}: the share of images "
            "on which its heat map favours the lesion beyond chance. Noise scores about 5%. The "
            "trust score of Parra and colleagues' paper, a test that noise often passes, is "
            f"{phrase(scores['paper'])}."
        )
    if human := model["human"]:
        overlap = human["overlap"]
        yield (
            f"On {count(overlap['n'], 'image')} with several annotators, their outlines overlap by "
            f"{number(overlap['value'])} (95% interval {interval(overlap)}), the human ceiling. "
            f"{name} reaches {number(human['model']['overlap']['value'])} against one annotator."
        )
    if excluded := {r: n for r, n in model["excluded"].items() if r != "misclassified"}:
        reasons = joined(f"{REASONS[reason]} ({n:,})" for reason, n in excluded.items())
        total = count(sum(excluded.values()), "image")
        yield f"{name} could not be scored on {total}, which may differ from the rest: {reasons}."


def body(data: TrustData, attachments: Mapping[str, Any]) -> Markup:
    """The sections after the findings."""
    models = data["models"]
    first = next(iter(models.values()))
    comparable = {name: model for name, model in models.items() if model["headline"]["control"]}
    cases = attachments.get("cases") if attachments.get("per_image") else None
    return render(
        "trust.html",
        data=data,
        models=models,
        metrics=[get_metric("performance", key) for key in first["performance"]],
        measures=MEASURES,
        controls=CONTROLS,
        reasons=REASONS,
        verdicts=VERDICTS,
        methods=METHODS,
        excluded=[r for r in REASONS if any(r in model["excluded"] for model in models.values())],
        controls_chart=trust_charts.against_controls(comparable) if comparable else None,
        accuracy_chart=trust_charts.accuracy_against_trust(comparable) if comparable else None,
        gallery=plain(attachments.get("gallery", {})),
        png=lambda picture: "data:image/png;base64," + base64.b64encode(picture).decode(),
        per_image=None if cases is None else _per_image(cases),
    )


def _per_image(cases: pd.DataFrame) -> object:
    """The diseased images, in the manifest's order."""
    shown = ["model", "excluded", "mean_lesion", "mean_rest", "p_paper", "p_shift", "auc"]
    diseased = cases[cases["diseased"]]
    names = [Path(image).name for image in diseased["image"]]
    return plain(diseased[shown].assign(name=names).to_dict("records"))
