"""What a clinicians' review concludes: whether explanations guard raters against errors."""

from collections.abc import Iterator, Mapping

from clinaudit import text
from clinaudit.findings.finding import high, low, medium
from clinaudit.findings.survey import score_findings
from clinaudit.results import Finding
from clinaudit.results.review import ReviewData, ReviewedModel
from clinaudit.stats import holm

SCORES = {
    "similarity": "similarity of the model's rule to the protocol's",
    "auc": "heat map's focus on the lesion",
    "trusted": "heat map's pass of the shift test",
}
# A link shares the 5% of false findings that a review may have with reliance on errors.
_LINK_ALPHA = 0.025


def findings(data: ReviewData) -> Iterator[Finding]:
    """Reliance on wrong predictions first, then agreement, links with our scores, and the SCS."""
    raters = data["raters"]
    rated = {name: model for name, model in data["models"].items() if model["raters"]}
    sentence = (
        f"Of {text.count(raters['invited'], 'rater')} invited, {raters['started']:,} started and "
        f"{raters['finished']:,} finished."
    )
    if unrated := [name for name in data["models"] if name not in rated]:
        sentence += f" No case of {text.named(*unrated)} has been rated yet."
    yield from _reliance(rated)
    yield low("participation", sentence)
    yield from _agreement(rated)
    yield from _links(rated)
    scs = {name: model["scs"] for name, model in data["models"].items()}
    yield from score_findings("scs", scs, data["comparisons"])


def _reliance(models: Mapping[str, ReviewedModel]) -> Iterator[Finding]:
    misled = {name: x for name, x in models.items() if text.side(x["on_wrong"], 0.5) > 0}
    if misled:
        yield high(
            "relies_on_errors",
            f"Most wrong predictions would be acted on. {_shares(misled)}",
            model=next(iter(misled)),
        )
    if others := {name: x for name, x in models.items() if name not in misled}:
        yield low("reliance", _shares(others))


def _shares(models: Mapping[str, ReviewedModel]) -> str:
    clauses = []
    for name, model in models.items():
        shares = f"{text.phrase(model['reliance'])} of answers"
        if model["on_wrong"]["value"] is not None:
            shares = f"{text.phrase(model['on_wrong'])} of answers where it was wrong"
            if model["on_right"]["value"] is not None:
                shares += f", and {text.share(model['on_right'])} where it was right"
        clauses.append(f"on {text.named(name)} in {shares}")
    return f"Raters would rely {'; '.join(clauses)}."


def _agreement(models: Mapping[str, ReviewedModel]) -> Iterator[Finding]:
    clauses = [
        f"{text.percent(model['agreement']['value'])} of the time for {text.named(name)}, with "
        f"kappa {text.phrase(model['kappa'])}"
        for name, model in models.items()
        if model["agreement"]["value"] is not None
    ]
    if clauses:
        yield low(
            "rater_agreement",
            f"Two raters answered a case alike {'; '.join(clauses)}. Kappa is 0 for chance.",
        )


def _links(models: Mapping[str, ReviewedModel]) -> Iterator[Finding]:
    """A link is claimed only on the permutation test, corrected for the number of models."""
    for score in ("similarity", "auc"):
        aucs = {
            name: auc
            for name, model in models.items()
            if (auc := model["tracking"].get(score)) and auc["value"] is not None
        }
        p_values = [models[name].get("tracking_p", {}).get(score) or 1 for name in aucs]
        sides = {
            name: text.side(aucs[name], 0.5) * int(p < _LINK_ALPHA)
            for name, p in zip(aucs, holm(p_values), strict=True)
        }
        for side, make, code, verb in (
            (-1, medium, "reliance_opposes_score", "fell"),
            (1, low, "reliance_tracks_score", "rose"),
        ):
            if names := [name for name in aucs if sides[name] == side]:
                each = (f"{text.named(x)}, with an AUC of {text.phrase(aucs[x])}" for x in names)
                sentence = f"Reliance {verb} with the {SCORES[score]} for {'; '.join(each)}."
                yield make(code, sentence, model=names[0], score=score)
        if names := [name for name in aucs if sides[name] == 0]:
            yield low(
                "no_clear_link",
                f"These answers do not show whether reliance on {text.named(*names)} follows the "
                f"{SCORES[score]}.",
                score=score,
            )
