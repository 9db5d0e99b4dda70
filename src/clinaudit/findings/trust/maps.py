"""What the heat maps show. It is context: a map's score says little of what its model needs."""

from collections.abc import Iterator

from clinaudit.findings.finding import low
from clinaudit.findings.trust.wording import CONTROLS
from clinaudit.results import Finding
from clinaudit.results.trust import TIE, ModelComparison, ModelFigures, TrustData
from clinaudit.text import count, interval, joined, named, number, phrase, share

# With more models than this, they share their sentences and the figures stay in the tables.
_FEW = 2


def findings(data: TrustData) -> Iterator[Finding]:
    """The maps against the controls, against each other, and against the annotators."""
    models = data["models"]
    if len(models) > _FEW:
        yield from _shared(data)
    else:
        for name, model in models.items():
            text = f"{_whose(name)} {_standing(model, data)}.{_figures(model)}"
            yield low("map_scores", text, model=name)
        yield from (_comparison(pair) for pair in data["comparisons"] if pair["auc"]["n"])
    for name, model in models.items():
        if human := model["human"]:
            overlap = human["overlap"]
            text = (
                f"On {count(overlap['n'], 'image')} with several annotators, their outlines "
                f"overlap by {number(overlap['value'])} (95% interval {interval(overlap)}), the "
                f"human ceiling. {_whose(name)} reach "
                f"{number(human['model']['overlap']['value'])} against one annotator."
            )
            yield low("human_ceiling", text, model=name)


def _whose(*names: str) -> str:
    return "The heat maps" if names == ("precomputed",) else f"The heat maps of {named(*names)}"


def _standing(model: ModelFigures, data: TrustData) -> str:
    headline = model["headline"]
    if headline["control"] is None:
        return "could not be compared with the controls on any image"
    best = CONTROLS[headline["control"]].phrase
    if headline["verdict"] == "too_few":
        least = data["settings"]["min_units"]
        return f"are on too few independent images (under {least}) to compare with the controls"
    if abs(headline["difference"]["value"] or 0) < TIE:
        return f"tie with {best} at marking the lesion"
    # Another control may lead by chance; that the maps match this one still says the most.
    leads = {x: model["controls"][x]["difference"]["auc"]["value"] for x in headline["not_beaten"]}
    tied = [CONTROLS[x].phrase for x, lead in leads.items() if abs(lead or 0) < TIE]
    if tied and headline["verdict"] == "no_better":
        return f"tie with {joined(tied)} at marking the lesion, and are not shown to beat {best}"
    unbeaten = joined((CONTROLS[control].phrase for control in headline["not_beaten"]), "or")
    return {
        "better": "mark the lesion better than every control",
        "no_better": f"are not shown to mark the lesion better than {unbeaten}",
        "worse": f"mark the lesion less well than {best}",
    }[headline["verdict"]]


def _figures(model: ModelFigures) -> str:
    headline, scores, text = model["headline"], model["trust"], ""
    if control := headline["control"]:
        text += (
            f" Their AUC is {number(model['auc']['value'])} (0.5 is chance) against "
            f"{number(model['controls'][control]['auc']['value'])} for {CONTROLS[control].phrase}, "
            f"a difference of {phrase(headline['difference'], 'signed')}."
        )
    if scores["calibrated"]["n"]:
        text += (
            f" They favour the lesion beyond chance in {share(scores['calibrated'])} of the images."
        )
    if scores["paper"]["n"]:
        text += (
            " The trust score of Parra and colleagues, whose test noise often passes, is "
            f"{share(scores['paper'])}."
        )
    return text


def _shared(data: TrustData) -> Iterator[Finding]:
    alike: dict[str, list[str]] = {}
    for name, model in data["models"].items():
        alike.setdefault(_standing(model, data), []).append(name)
    for standing, names in alike.items():
        yield low("map_scores", f"{_whose(*names)} {standing}.")
    pairs = data["comparisons"]
    if clear := sum(pair["verdict"] in ("better", "worse") for pair in pairs):
        text = f"In {clear} of {len(pairs)} pairs of models, one's maps mark the lesion better."
        yield low("maps_compared", text)


def _comparison(pair: ModelComparison) -> Finding:
    first, second, lead = named(pair["first"]), named(pair["second"]), pair["auc"]
    verdict = {
        "better": f"the maps of {first} mark the lesion better",
        "worse": f"the maps of {second} mark the lesion better",
    }.get(pair["verdict"], "neither model's maps are shown to mark the lesion better")
    return low(
        "maps_compared",
        f"On the {count(lead['n'], 'diseased image')} that both get right, {verdict}: the AUC of "
        f"{first} minus that of {second} is {phrase(lead, 'signed')}.",
    )
