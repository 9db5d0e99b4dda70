"""The conclusions of `mend`: for each model what to do, then what is guaranteed."""

from collections.abc import Iterator, Mapping

from scipy.special import bdtr, bdtrc

from clinaudit import text
from clinaudit.findings.audit.wording import alike, cases, group_condition, unit
from clinaudit.findings.finding import high, low, medium
from clinaudit.findings.remedy import in_words, rounded_down
from clinaudit.results import Finding
from clinaudit.results.mend import MendData, MendedModel, Outcome, as_asked, remedies_of
from clinaudit.stats import Estimate
from clinaudit.stats.effective_size import effective_counts

WITHOUT_MODEL = {
    "protocol": "acting on the protocol's flags alone",
    "protocol_or_undecided": "acting on everybody whom the protocol does not clear",
    "everybody": "acting on everybody",
}
# A threshold that flags this share of the non-cases keeps its promise by flagging nearly all.
NEARLY_ALL = 0.8
# The chance of naming a group wrongly, shared between the groups.
GROUP_ERROR = 0.01
# A group that clearly fares worse than the others need only fall short at this level.
SHORTFALL_LEVEL = 0.025
_TOO_DEAR = "If it is too dear, ask to keep less."
_NEXT_STEPS = {
    "too_few_cases": "Add patients, or ask to keep less.",
    "no_risks": "Only overruling and referral apply; give risks to try the other remedies.",
    "keeps_all": "Ask to keep less than 100%.",
}


def findings(data: MendData) -> Iterator[Finding]:
    """Each model's findings stay together within a severity."""
    if data["protocol"]["alone"]["kept"]["value"] is None:
        words = f"The protocol catches no {cases(data)} here, so there is nothing to keep"
        needed = next(iter(data["models"].values()))["remedies"]["threshold"]["needed"]
        more = f": a guaranteed threshold needs {needed:,}" if needed else ""
        yield medium("too_few_cases", f"{words}{more}. No remedy is recommended.")
        return
    for name, model in data["models"].items():
        yield _recommendation(data, name, model)
        yield from _unclear_gain(data, name, model)
        yield from _chosen(data, name, model)
        yield from _guarantee(data, name, model)
        yield from _short_groups(data, name, model)
        yield from _recalibration(name, model)
    yield from _no_guarantee(data)
    if data["patient_inferred"]:
        yield low(
            "repeated_patients",
            f"Rows seem to repeat patients, going by {text.named(str(data['patient']))}, so each "
            "of its values was taken as one patient. If that is wrong, name the right column with "
            "--patient.",
            column=str(data["patient"]),
        )


def exchange_rate(worth: float) -> str:
    """How net benefit weighs the two errors.

    >>> exchange_rate(7 / 3)
    'counting a case found as worth 2.33 false alarms'
    """
    amount = f"{worth:.3g}" if worth < 1000 else f"{worth:,.0f}"
    return f"counting a case found as worth {amount} false alarm{'s' * (amount != '1')}"


def _weighing(data: MendData, model: MendedModel) -> str:
    """A verdict that rests on a default says how to change it."""
    return exchange_rate(model["worth"]) + ", which --worth changes" * (data["worth"] is None)


def _amount(estimate: Estimate) -> str:
    """A count; or under censoring, where counts would mislead, the weighted share."""
    return text.percent(estimate["value"]) if estimate.get("weighted") else f"{estimate['k']:,}"


def _keeps(data: MendData, kept: Estimate) -> str:
    if kept.get("weighted"):
        share = f"an estimated {text.percent(kept['value'])}"
        return f"{share} of the {cases(data)} that the protocol catches"
    share = text.percent(kept["value"])
    return f"{kept['k']:,} of the {cases(data, kept['n'])} that the protocol catches ({share})"


def _finds(outcome: Outcome, as_is: Outcome | None = None) -> str:
    found, alarms = outcome["found"], outcome["false_alarms"]
    now = [f" ({_amount(as_is[x])} now)" if as_is else "" for x in ("found", "false_alarms")]
    if found.get("weighted"):
        return (
            f"finds {_amount(found)} of all cases{now[0]} and flags {_amount(alarms)} of the "
            f"non-cases{now[1]}"
        )
    return (
        f"finds {found['k']:,} of all {text.count(found['n'], 'case')}{now[0]} and raises "
        f"{text.count(alarms['k'], 'false alarm')}{now[1]}"
    )


def _effects(outcome: Outcome, as_is: Outcome) -> str:
    kept = outcome["kept"]
    among = "" if kept.get("weighted") else f" of {kept['n']:,}"
    return f"keeps {_amount(kept)}{among}, {_finds(outcome, as_is)}"


def _recommendation(data: MendData, name: str, model: MendedModel) -> Finding:
    advice, as_is, keep = model["recommendation"], model["as_is"], as_asked(data["keep"])
    kept, best = as_is["kept"], remedies_of(model)[advice["best"]]
    if advice["verdict"] == "trained_on":
        return high(
            "trained_on",
            f"These patients include some that {text.named(name)} was trained on, so its figures "
            "are too good, no guarantee applies and no remedy is recommended. Run mend on other "
            "patients.",
            model=name,
        )
    short = text.side(kept, data["keep"]) < 0
    where = " in every group" * data["every_group"]
    standing = f"which does not show that it would keep {keep}{where}"
    standing += " whatever became of the censored patients" * ("time_to_event" in data)
    if short or as_is["keeps"]:
        standing = f"clearly less than {keep}" if short else f"enough to show {keep}{where}"
    words = f"{text.named(name)} keeps {_keeps(data, kept)}, {standing}."
    if advice["verdict"] == "not_needed":
        return low(
            "no_remedy_needed",
            f"{words} It {_finds(as_is)}. No remedy clearly does better, so none is recommended.",
            model=name,
        )
    assert best["steps"] is not None
    remedy = in_words(best["steps"], data["protocol"]["rules"])
    judge = medium if short or as_is["keeps"] else low
    if advice["verdict"] == "no_gain":
        return judge(
            "no_remedy_helps",
            f"{words} No remedy is recommended: even the best, {remedy}, does no "
            f"better than {WITHOUT_MODEL[advice['without_model']]}, with no model "
            f"({_weighing(data, model)}). To save it all the same, add --choose "
            f"{advice['best']}.",
            model=name,
        )
    return judge(
        "remedy_recommended",
        f"{words} The recommended remedy is {remedy}. It then "
        f"{_effects(best, as_is)}.{_price(data, model)}",
        model=name,
        remedy=advice["best"],
    )


def _price(data: MendData, model: MendedModel) -> str:
    """A remedy can be the best that keeps the cases, and still cost more than they are worth."""
    best, as_is = remedies_of(model)[model["recommendation"]["best"]], model["as_is"]
    if text.side(best["gain"]) >= 0:
        return ""
    gained = best["tally"]["found"] - as_is["tally"]["found"]
    alarms = best["tally"]["false_alarms"] - as_is["tally"]["false_alarms"]
    loss = f"a loss of net benefit ({_weighing(data, model)})"
    if gained < 1:
        return f" That gains no case here, and buys the assurance at {loss}. {_TOO_DEAR}"
    each = f"{text.number(alarms / gained, 1)} more false alarms for each case gained"
    return f" That is {each}, {loss}. {_TOO_DEAR}"


def _unclear_gain(data: MendData, name: str, model: MendedModel) -> Iterator[Finding]:
    advice = model["recommendation"]
    if advice["verdict"] in ("recommended", "not_needed") and text.side(advice["added"]) <= 0:
        worse, behind = text.side(advice["added"]) < 0, (advice["added"]["value"] or 0) < 0
        yield (medium if worse or (behind and advice["remedy"]) else low)(
            "model_adds_little",
            f"{'Under that remedy, ' * (advice['remedy'] is not None)}{text.named(name)} does "
            f"{'clearly worse' if worse else 'not clearly do better'} than "
            f"{WITHOUT_MODEL[advice['without_model']]}, with no model "
            f"({_weighing(data, model)}).",
            model=name,
        )


def _chosen(data: MendData, name: str, model: MendedModel) -> Iterator[Finding]:
    if (saved := model["saved"]) and saved != model["recommendation"]["remedy"]:
        outcome = remedies_of(model)[saved]
        assert outcome["steps"] is not None
        doubt = "" if outcome["keeps"] else " It is not shown to keep the share asked for."
        yield low(
            "remedy_chosen",
            f"As asked, the remedy that is saved for {text.named(name)} is "
            f"{in_words(outcome['steps'], data['protocol']['rules'])}.{doubt}",
            model=name,
            remedy=saved,
        )


def _guarantee(data: MendData, name: str, model: MendedModel) -> Iterator[Finding]:
    threshold = model["remedies"]["threshold"]
    if threshold["value"] is not None:
        words = (
            f"With {as_asked(data['confidence'])} confidence, {text.named(name)} keeps "
            f"{_promise(data, model)} if it flags at a risk of "
            f"{rounded_down(threshold['value'])} or more."
        )
        if model["recommendation"]["remedy"] != "threshold":
            words += f" Here that {_effects(threshold, model['as_is'])}."
        if (share := threshold["false_alarms"]["value"] or 0) >= NEARLY_ALL:
            words += f" It does so by flagging {text.percent(share)} of the non-cases."
        if censored := threshold["censored"]:
            words += (
                f" The worst is supposed of {text.count(censored, 'flagged patient')} whose "
                "follow-up was cut short, which may set the threshold lower than it need be."
            )
        if unknown := data["cohort"]["missing_truth"]:
            words += (
                f" That supposes that the {text.count(unknown, 'row')} with no outcome would be "
                "like the others."
            )
        yield low("guaranteed_threshold", words, model=name)


def _no_guarantee(data: MendData) -> Iterator[Finding]:
    """Models that meet the same obstacle share a finding."""
    thresholds = {name: x["remedies"]["threshold"] for name, x in data["models"].items()}
    for obstacle, names in alike({k: x["obstacle"] for k, x in thresholds.items()}).items():
        if obstacle not in _NEXT_STEPS:
            continue
        words = (
            f"{text.named(*names)} {'have' if names[1:] else 'has'} no guaranteed threshold: "
            f"{thresholds[names[0]].get('reason')}. {_NEXT_STEPS[obstacle]}"
        )
        subject = {} if names[1:] else {"model": names[0]}
        if obstacle == "too_few_cases":
            yield medium("too_few_cases", words, **subject)
        else:
            yield low("no_guarantee", words, **subject)


def _promise(data: MendData, model: MendedModel) -> str:
    keep = as_asked(data["keep"])
    words = f"at least {keep} of the protocol's cases in future patients like these"
    if unit(data["cohort"]) == "row":
        words = f"all the protocol's cases in at least {keep} of future patients who have any"
    exempt = [x for x in model["remedies"]["threshold"]["by_group"] if x["exempt"]]
    but = text.joined((group_condition(x["group"], x["value"]) for x in exempt), "or")
    where = f", in every group{f' but where {but}' if exempt else ''},"
    return words + where * data["every_group"]


def _short_groups(data: MendData, name: str, model: MendedModel) -> Iterator[Finding]:
    """A share that is kept overall can be lost in a group. The saved remedy is looked at first."""
    ways = {"As it is": model["as_is"]} if model["saved"] is None else {}
    for kind in filter(None, (model["saved"], "threshold")):
        outcome = remedies_of(model)[kind]
        if steps := outcome["steps"]:
            ways[f"After {in_words(steps, data['protocol']['rules'])}"] = outcome
    for way, own in ways.items():
        groups = {
            (column, value): x["kept"]
            for column, values in own["groups"].items()
            for value, x in values.items()
            if own["keeps"] and x["kept"]["value"] is not None
        }
        counts = {key: effective_counts(x) for key, x in groups.items()}
        chances = {key: _chance_of_shortfall(key, counts, data["keep"]) for key in groups}
        if chances and min(chances.values()) * len(chances) < GROUP_ERROR:
            column, value = min(chances, key=chances.__getitem__)
            kept = groups[column, value]
            yield medium(
                "group_not_kept",
                f"{way}, {text.named(name)} keeps only {_keeps(data, kept)} where "
                f"{group_condition(column, value)}."
                + " Ask for the guarantee in each group with --every-group."
                * (not data["every_group"]),
                model=name,
                group=column,
                value=value,
            )
            return


def _chance_of_shortfall(
    group: tuple[str, str], kept: Mapping[tuple[str, str], tuple[int, int]], keep: float
) -> float:
    """A p value for a group's keeping too few, by itself or beside its column's other groups.

    A guaranteed threshold loses few cases in all, so even a group that bears every loss may fall
    only a little short. That the losses all fall there is then the stronger evidence.
    """
    counts = {key: x for key, x in kept.items() if key[0] == group[0]}
    (hits, size), (all_hits, everyone) = counts[group], map(sum, zip(*counts.values(), strict=True))
    alone = float(bdtr(hits, size, keep))
    if alone >= SHORTFALL_LEVEL:
        return alone
    return min(alone, float(bdtrc(size - hits - 1, everyone - all_hits, size / everyone)))


def _recalibration(name: str, model: MendedModel) -> Iterator[Finding]:
    remedy = model["remedies"]["recalibration"]
    before, change = remedy["brier_before"], remedy["brier_change"]
    if before is not None and text.side(change) < 0:
        after = before + (change["value"] or 0)
        yield low(
            "recalibration_helps",
            f"Recalibration makes the risks of {text.named(name)} clearly truer (Brier score "
            f"{after:.3g}, from {before:.3g}), which matters wherever they are shown to people.",
            model=name,
        )
