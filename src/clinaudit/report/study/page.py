"""The report of a study: what weighting by the protocol gains and costs."""

from collections.abc import Mapping

from markupsafe import Markup

from clinaudit.metrics import Family, all_metrics
from clinaudit.report.html import render
from clinaudit.report.study import charts as draw
from clinaudit.results.study import AlphaFigures, StudyData
from clinaudit.text import SIMILARITIES, count, figure, p_value, percent, phrase

ESTIMATORS = {
    "network": "a neural network with hidden layers of 12 and 8 units, trained for 25 epochs",
    "logistic": "logistic regression",
    "forest": "a random forest",
    "boosting": "gradient-boosted trees",
}


def title(data: StudyData) -> str:
    """The page's heading, which names the protocol."""
    return f"Training with the protocol: {data['protocol']['name']}"


def findings(data: StudyData) -> list[str]:
    """What the extra weight gains, what it costs, the α to use, and how the rules change."""
    return [_gain(data), _cost(data), _advice(data), *_explanations(data)]


def body(data: StudyData, attachments: Mapping[str, object]) -> Markup:
    """The charts, the tables and the method."""
    plain, weighted = _plain_and_weighted(data)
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
        metrics=[x for x in all_metrics() if x.key in plain[x.family]],
        similarities=SIMILARITIES,
        subsets=draw.SUBSETS,
        stars=draw.stars,
        mean_count=draw.mean_count,
    )


def _at(data: StudyData, alpha: float) -> AlphaFigures:
    return next(entry for entry in data["alphas"] if entry["alpha"] == alpha)


def _plain_and_weighted(data: StudyData) -> tuple[AlphaFigures, AlphaFigures]:
    return _at(data, 0), _at(data, data["design"]["integrated_alpha"])


def _unit(data: StudyData) -> str:
    return "row" if data["cohort"]["patients"] < data["cohort"]["analysed"] else "patient"


def _change(plain: AlphaFigures, weighted: AlphaFigures, family: Family, key: str) -> str:
    """``from 89% to 96%, a change of +7.0 points (95% interval …), p = 0.004``."""
    before, after = plain[family][key]["value"], weighted[family][key]["value"]
    assert weighted["tests"], "Only α = 0 has no tests."
    test = weighted["tests"][family][key]
    change = phrase(test["difference"], "points")
    if test["p"] is not None:
        change += ", p < 0.001" if test["p"] < 0.001 else f", p = {p_value(test['p'])}"
    return f"from {percent(before)} to {percent(after)}, a change of {change}"


def _gain(data: StudyData) -> str:
    plain, weighted = _plain_and_weighted(data)
    before, after = (draw.mean_count(side["changes"]["newly_wrong"]) for side in (plain, weighted))
    return (
        f"Of {count(data['protocol']['right'], _unit(data))} whom the protocol gets right, a model "
        f"trained on the data alone gets {before} wrong on average. Given an extra weight of "
        f"α = {weighted['alpha']:g} on such cases in training, it gets {after} wrong. The share "
        f"kept (relative accuracy) goes {_change(plain, weighted, 'relative', 'accuracy')}."
    )


def _cost(data: StudyData) -> str:
    plain, weighted = _plain_and_weighted(data)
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


def _advice(data: StudyData) -> str:
    advice = data["recommendation"]
    chosen = _at(data, advice["alpha"])
    families = chosen["relative"], chosen["performance"]
    kept, accuracy = (percent(family["accuracy"]["value"]) for family in families)
    return (
        f"Recommended: α = {advice['alpha']:g}{'' if advice['alpha'] else ' (no extra weight)'}, "
        f"with relative accuracy {kept} and accuracy {accuracy}. {advice['rule']} "
        "This choice was made on the same folds that measured it, so its figures may flatter it: "
        "check the model on new patients."
    )


def _explanations(data: StudyData) -> list[str]:
    tests = [entry["tests"]["similarity"]["xnor"] for entry in data["explanations"]]
    defined = [(x, test["p"]) for test in tests if (x := test["difference"]["value"]) is not None]
    if not defined:
        return []
    changes = [change for change, _ in defined]
    clear = [change for change, p in defined if p is not None and p < 0.05]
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
        f"the protocol's at {closer} of {count(len(changes), 'size')} tried{detail}. "
        f"Similarity (XNOR, on a scale of 0 to 1) changes by {span}."
    ]
