"""The report of a study: what weighting by the protocol gains and costs."""

from collections.abc import Mapping

from markupsafe import Markup

from clinaudit.findings.audit.wording import outcome
from clinaudit.findings.study import mean_count
from clinaudit.metrics import all_metrics
from clinaudit.report.html import render
from clinaudit.results.audit_follow_up import horizon_words
from clinaudit.results.study import AlphaFigures, StudyData, finds_cases, recommended, unit
from clinaudit.text import SIMILARITIES

ESTIMATORS = {
    "network": "a neural network with hidden layers of 12 and 8 units, trained for 25 epochs",
    "logistic": "logistic regression",
    "forest": "a random forest",
    "boosting": "gradient-boosted trees",
}


def title(data: StudyData) -> str:
    """The page's heading, which names the protocol."""
    return f"Training with the protocol: {data['protocol']['name']}"


def body(data: StudyData, attachments: Mapping[str, object]) -> Markup:
    """The charts, the tables and the method."""
    # Matplotlib is slow to import, and the terminal summary draws nothing.
    from clinaudit.report.study import charts as draw

    plain, chosen = data["alphas"][0], recommended(data)
    weighted = chosen if chosen and chosen["alpha"] else _integrated(data)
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
        chosen=chosen,
        finds_cases=finds_cases,
        words={x: outcome(data, x) for x in data["classes"]},
        unit=unit(data),
        horizon="time_to_event" in data and horizon_words(data["time_to_event"]),
        estimator=ESTIMATORS.get(estimator, estimator),
        metrics=[x for x in all_metrics() if x.key in plain[x.family]],
        similarities=SIMILARITIES,
        subsets=draw.SUBSETS,
        stars=draw.stars,
        mean_count=mean_count,
    )


def _integrated(data: StudyData) -> AlphaFigures:
    return next(x for x in data["alphas"] if x["alpha"] == data["design"]["integrated_alpha"])
