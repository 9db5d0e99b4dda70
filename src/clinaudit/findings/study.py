"""What a study concludes: the α to use, if any, and what that α gains and costs."""

from collections.abc import Iterator

from clinaudit import text
from clinaudit.findings.audit.wording import cases
from clinaudit.findings.finding import high, low, medium
from clinaudit.metrics import Family
from clinaudit.results import Finding
from clinaudit.results.audit_follow_up import horizon_words
from clinaudit.results.study import (
    FEWEST_FOUND,
    AlphaFigures,
    FoldTest,
    StudyData,
    finds_cases,
    recommended,
    unit,
)

# A clear fall of this size in a metric is a price that someone should agree to.
_COSTLY = 0.03
# A model that clearly keeps less of the protocol's right cases does not respect the protocol.
_CASES_KEPT = 0.8
_FOLLOWED_SHARE, _FOLLOWED = 0.1, 30


def findings(data: StudyData) -> Iterator[Finding]:
    """Models that find no case, then the recommendation with its own gains and costs."""
    plain, chosen = data["alphas"][0], recommended(data)
    yield from _useless_models(data, chosen)
    yield from _censoring(data)
    if chosen is None:
        return
    alpha = f"{chosen['alpha']:g}"
    yield from _missed_cases(data, chosen)
    yield low("recommended_alpha", _recommendation(data, chosen), alpha=alpha)
    if chosen is not plain:
        yield low("weight_gains", _gains(data, plain, chosen), alpha=alpha)
        yield _costs(data, plain, chosen)
    yield from _explanations(data, chosen)


def _censoring(data: StudyData) -> Iterator[Finding]:
    if "time_to_event" not in data:
        return
    cohort, horizon = data["cohort"], horizon_words(data["time_to_event"])
    censored, followed = cohort["censored"], cohort["followed"]
    everyone = text.count(cohort["rows"], unit(data))
    if censored and followed < max(_FOLLOWED_SHARE * (censored + followed), _FOLLOWED):
        yield medium(
            "few_followed",
            f"Only {followed:,} of {everyone} were followed to the horizon ({horizon}). They "
            f"stand in for the {censored:,} who were censored before it, so the models and their "
            "figures rest on few. Consider an earlier horizon.",
        )
    yield low(
        "weighted_estimates",
        f"The outcome is the event by {horizon}. Of {everyone}, {followed:,} were followed that "
        f"long without it, and {censored:,} were censored earlier. Counts are of the "
        f"{cohort['analysed']:,} whose outcome is known; percentages are weighted for the rest.",
    )


def _flagged(data: StudyData, entry: AlphaFigures, truth: int) -> str:
    """How many with this true outcome the model flags, on average, in a pass through the table."""
    total = sum(n for _, actual, said, n in entry["counts"]["rows"] if (actual, said) == (truth, 1))
    return mean_count(total / data["design"]["repeats"])


def mean_count(value: float) -> str:
    """A mean of counts, with a decimal only if it has one."""
    return f"{value:,.1f}".removesuffix(".0")


def _decisions(data: StudyData, entry: AlphaFigures) -> str:
    if data["positive"] is None:
        performance = entry["performance"]
        return (
            f"has an accuracy of {text.percent(performance['accuracy']['value'])} and a balanced "
            f"accuracy of {text.percent(performance['balanced_accuracy']['value'])}"
        )
    others, ill = data["cohort"]["classes"].values()
    return (
        f"finds {_flagged(data, entry, 1)} of {cases(data, ill)} and flags "
        f"{_flagged(data, entry, 0)} of the {others:,} other {unit(data)}s"
    )


def _useless_models(data: StudyData, chosen: AlphaFigures | None) -> Iterator[Finding]:
    useless = [entry for entry in data["alphas"] if not finds_cases(entry)]
    if not useless:
        return
    code, fault, remedy = "one_outcome", "gives nearly everyone one outcome", "another estimator"
    if data["positive"] is not None:
        code, fault, direction = "flags_nobody", "finds no case, or next to none", "lower"
        if (useless[0]["performance"]["sensitivity"]["value"] or 0) >= FEWEST_FOUND:
            code, fault, direction = "flags_everybody", "flags nearly everybody", "higher"
        remedy = f"a {direction} threshold than {data['threshold']:g}, or another estimator"
    where = text.joined(f"{entry['alpha']:g}" for entry in useless)
    where = "every α tried" if len(useless) == len(data["alphas"]) else f"α = {where}"
    sentence = (
        f"At {where} the model {fault}: at α = {useless[0]['alpha']:g} it "
        f"{_decisions(data, useless[0])}."
    )
    if chosen is None:
        yield high(code, f"No α is recommended. {sentence} Run the study again with {remedy}.")
    else:
        yield medium(code, f"{sentence} Such a model is never recommended; consider {remedy}.")


def _missed_cases(data: StudyData, chosen: AlphaFigures) -> Iterator[Finding]:
    kept = chosen["relative"]["sensitivity"]
    if data["positive"] is not None and text.side(kept, _CASES_KEPT) < 0:
        yield high(
            "misses_cases",
            f"Of the {cases(data)} that the protocol finds, the model at the recommended "
            f"α = {chosen['alpha']:g} finds only {text.phrase(kept, 'percent')}. A lower threshold "
            f"than {data['threshold']:g} would find more, with more false alarms.",
            alpha=f"{chosen['alpha']:g}",
        )


def _recommendation(data: StudyData, chosen: AlphaFigures) -> str:
    sentence = f"Recommended: α = {chosen['alpha']:g}"
    if chosen["alpha"]:
        sentence += (
            f", so that in training each {unit(data)} whom the protocol gets right counts "
            f"{1 + chosen['alpha']:g} times. "
        )
    else:
        kept = text.phrase(chosen["relative"]["accuracy"], "percent")
        sentence += (
            f", no extra weight. Trained on the data alone, the model keeps {kept} of the "
            "protocol's right answers, and no weight tried adds enough to that for its cost. "
        )
    return (
        f"{sentence}That model {_decisions(data, chosen)}, on average. The choice was made on the "
        "same folds that measured it, so check the model on new patients."
    )


def _test(entry: AlphaFigures, family: Family, key: str) -> FoldTest:
    assert entry["tests"], "Only α = 0 has no tests."
    return entry["tests"][family][key]


def _change(plain: AlphaFigures, chosen: AlphaFigures, family: Family, key: str) -> str:
    """`falls from 85% to 79% (−6.0 points; 95% interval −8.1 to −3.9)`."""
    before, after = (text.percent(side[family][key]["value"]) for side in (plain, chosen))
    difference = _test(chosen, family, key)["difference"]
    verb = {1: "rises", 0: "goes", -1: "falls"}[text.side(difference)]
    size = f"{text.figure(difference['value'], 'points')} points"
    lead = "" if difference["low"] is None else "95% interval "
    return f"{verb} from {before} to {after} ({size}; {lead}{text.interval(difference, 'points')})"


def _moved(data: StudyData, chosen: AlphaFigures, *, down: bool) -> list[str]:
    """The headline metrics that fell, or those that did not. Each is a gain or a cost."""
    keys = ["balanced_accuracy"] if data["positive"] is None else ["sensitivity", "specificity"]
    return [
        key
        for key in [*keys, "accuracy"]
        if ((_test(chosen, "performance", key)["difference"]["value"] or 0) < 0) == down
    ]


def _changes(plain: AlphaFigures, chosen: AlphaFigures, keys: list[str]) -> str:
    return "".join(
        f" {key.replace('_', ' ').capitalize()} {_change(plain, chosen, 'performance', key)}."
        for key in keys
    )


def _gains(data: StudyData, plain: AlphaFigures, chosen: AlphaFigures) -> str:
    before, after = (mean_count(side["changes"]["newly_wrong"]) for side in (plain, chosen))
    right = text.count(data["protocol"]["right"], unit(data))
    return (
        f"What α = {chosen['alpha']:g} gains. Of {right}"
        f" whom the protocol gets right, the model gets {after} wrong, against {before} without "
        f"the weight: the share kept {_change(plain, chosen, 'relative', 'accuracy')}."
        + _changes(plain, chosen, _moved(data, chosen, down=False))
    )


def _costs(data: StudyData, plain: AlphaFigures, chosen: AlphaFigures) -> Finding:
    alpha, fallen = f"{chosen['alpha']:g}", _moved(data, chosen, down=True)
    before, after = (mean_count(side["changes"]["fixed"]) for side in (plain, chosen))
    corrected = "The protocol makes no error here that a model could correct."
    if wrong := data["protocol"]["wrong"]:
        corrected = (
            f"Of {text.count(wrong, unit(data))} whom the protocol gets wrong, the model corrects "
            f"{after}, against {before} without the weight."
        )
    falls = (_test(chosen, "performance", key)["difference"] for key in fallen)
    is_costly = any(text.side(x) < 0 and (x["value"] or 0) <= -_COSTLY for x in falls)
    sentence = f"What the recommended α = {alpha} costs.{_changes(plain, chosen, fallen)}"
    return (medium if is_costly else low)("weight_costs", f"{sentence} {corrected}", alpha=alpha)


def _explanations(data: StudyData, chosen: AlphaFigures) -> Iterator[Finding]:
    tests = (entry["tests"]["similarity"]["xnor"]["difference"] for entry in data["explanations"])
    sides = [text.side(change) for change in tests if change["value"] is not None]
    if not sides:
        return
    alpha = data["design"]["integrated_alpha"]
    aside = "" if alpha == chosen["alpha"] else ", which is not the recommended α"
    sizes = f"of {text.count(len(sides), 'size')} tried"
    verdict = f"clearly more like the protocol's at {sides.count(1) or 'none'} {sizes}"
    if -1 in sides:
        verdict += f", and clearly less like them at {sides.count(-1)}"
    yield low(
        "rule_similarity",
        f"The models were summarised as a few rules at α = {alpha:g}{aside}. Beside those of the "
        f"unweighted model, these rules are {verdict}.",
        alpha=f"{alpha:g}",
    )
