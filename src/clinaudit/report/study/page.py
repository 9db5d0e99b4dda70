"""The report of a study: what weighting by the protocol gains and costs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from markupsafe import Markup

from clinaudit.report.html import render
from clinaudit.report.study import charts as draw
from clinaudit.report.text import count, figure, p_value, percent, phrase

Data = Mapping[str, Any]

ESTIMATORS = {
    "network": "a neural network with hidden layers of 12 and 8 units, trained for 25 epochs",
    "logistic": "logistic regression",
    "forest": "a random forest",
    "boosting": "gradient-boosted trees",
}
# Section of the results, key, name, style and meaning.
MEASURES = (
    ("relative", "accuracy", "Relative accuracy", "percent",
     "of those whom the protocol gets right, the share that the model gets right too"),
    ("relative", "sensitivity", "Relative sensitivity", "percent",
     "the same, among those with the condition"),
    ("relative", "specificity", "Relative specificity", "percent",
     "the same, among those without it"),
    ("performance", "accuracy", "Accuracy", "percent", "the share of predictions that are right"),
    ("performance", "balanced_accuracy", "Balanced accuracy", "percent",
     "the share found of each outcome, averaged over outcomes"),
    ("performance", "sensitivity", "Sensitivity", "percent",
     "of those with the condition, the share found"),
    ("performance", "specificity", "Specificity", "percent",
     "of those without it, the share cleared"),
    ("performance", "precision", "Precision", "percent",
     "of those flagged, the share with the condition"),
    ("performance", "f1", "F1", "fine", "precision and sensitivity in one figure, from 0 to 1"),
    ("performance", "mcc", "MCC", "fine",
     "Matthews' correlation of predictions with the truth; 0 is chance"),
    ("performance", "roc_auc", "ROC AUC", "fine",
     "how often a case gets a higher risk than a non-case; 0.5 is chance"),
)  # fmt: skip


def title(data: Data) -> str:
    return f"Training with the protocol: {data['protocol']['name']}"


def findings(data: Data) -> list[str]:
    return [_gain(data), _cost(data), _advice(data), *_explanations(data)]


def body(data: Data, attachments: Mapping[str, Any]) -> Markup:
    plain, weighted = _pair(data)
    charts = {
        "trade": draw.trade(data),
        "metrics": draw.metrics(data),
        "changes": draw.changes(plain, weighted),
    }
    if data["explanations"]:
        charts |= {"similarity": draw.similarity(data), "surrogates": draw.surrogates(data)}
    estimator = data["design"]["estimator"]
    return render(
        "study.html",
        data=data,
        plain=plain,
        weighted=weighted,
        charts=charts,
        unit=_unit(data),
        estimator=ESTIMATORS.get(estimator, estimator),
        measures=[m for m in MEASURES if m[1] in plain[m[0]]],
        similarities=draw.SIMILARITIES,
        subsets=draw.SUBSETS,
        stars=draw.stars,
        mean_count=draw.mean_count,
    )


def _at(data: Data, alpha: float) -> Data:
    return next(entry for entry in data["alphas"] if entry["alpha"] == alpha)


def _pair(data: Data) -> tuple[Data, Data]:
    return _at(data, 0), _at(data, data["design"]["integrated_alpha"])


def _unit(data: Data) -> str:
    return "row" if data["cohort"]["patients"] < data["cohort"]["analysed"] else "patient"


def _change(plain: Data, weighted: Data, section: str, key: str) -> str:
    """``from 89% to 96%, a change of +7.0 points (95% interval …), p = 0.004``."""
    before, after = plain[section][key]["value"], weighted[section][key]["value"]
    test = weighted["tests"][section][key]
    change = phrase(test["difference"], "points")
    if test["p"] is not None:
        change += ", p < 0.001" if test["p"] < 0.001 else f", p = {p_value(test['p'])}"
    return f"from {percent(before)} to {percent(after)}, a change of {change}"


def _gain(data: Data) -> str:
    plain, weighted = _pair(data)
    before, after = (draw.mean_count(side["changes"]["newly_wrong"]) for side in (plain, weighted))
    return (
        f"Of {count(data['protocol']['right'], _unit(data))} whom the protocol gets right, a model "
        f"trained on the data alone gets {before} wrong on average. Given an extra weight of "
        f"α = {weighted['alpha']:g} on such cases in training, it gets {after} wrong. The share "
        f"kept (relative accuracy) goes {_change(plain, weighted, 'relative', 'accuracy')}."
    )


def _cost(data: Data) -> str:
    plain, weighted = _pair(data)
    before, after = (draw.mean_count(side["changes"]["fixed"]) for side in (plain, weighted))
    wrong = data["protocol"]["wrong"]
    fixes = (
        f"Of {count(wrong, _unit(data))} whom the protocol gets wrong, the model corrects "
        f"{before} without that weight and {after} with it."
        if wrong
        else "The protocol makes no error here that a model could correct."
    )
    balanced = (percent(s["performance"]["balanced_accuracy"]["value"]) for s in (plain, weighted))
    return (
        f"{fixes} Over all {data['cohort']['analysed']:,}, accuracy goes "
        f"{_change(plain, weighted, 'performance', 'accuracy')}. "
        f"Balanced accuracy goes from {' to '.join(balanced)}."
    )


def _advice(data: Data) -> str:
    advice = data["recommendation"]
    chosen = _at(data, advice["alpha"])
    kept, accuracy = (percent(chosen[s]["accuracy"]["value"]) for s in ("relative", "performance"))
    return (
        f"Recommended: α = {advice['alpha']:g}{'' if advice['alpha'] else ' (no extra weight)'}, "
        f"with relative accuracy {kept} and accuracy {accuracy}. {advice['rule']} "
        "This choice was made on the same folds that measured it, so its figures may flatter it: "
        "check the model on new patients."
    )


def _explanations(data: Data) -> list[str]:
    tests = [entry["tests"]["similarity"]["xnor"] for entry in data["explanations"]]
    tests = [test for test in tests if test["difference"]["value"] is not None]
    if not tests:
        return []
    changes = [test["difference"]["value"] for test in tests]
    clear = [x["difference"]["value"] for x in tests if x["p"] is not None and x["p"] < 0.05]
    closer, clearly_closer = (sum(change > 0 for change in x) for x in (changes, clear))
    detail = ""
    if closer:
        some = "all" if clearly_closer == closer > 1 else clearly_closer or "none"
        detail = f", clearly so (p < 0.05) at {some} of these"
    if clearly_further := len(clear) - clearly_closer:
        detail += f", and clearly less like them at {count(clearly_further, 'size')}"
    span = " to ".join(dict.fromkeys(figure(x, "signed") for x in (min(changes), max(changes))))
    return [
        f"When each model is summarised as a few rules, those of the weighted model are more like "
        f"the protocol's at {closer} of {count(len(tests), 'size')} tried{detail}. "
        f"Similarity (XNOR, on a scale of 0 to 1) changes by {span}."
    ]
