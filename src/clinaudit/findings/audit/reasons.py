"""Whether each model shares the protocol's reasons, and what else it leans on."""

from collections.abc import Iterator, Mapping

from clinaudit import text
from clinaudit.findings.audit.wording import outcome
from clinaudit.findings.finding import high, low, medium
from clinaudit.results import Finding
from clinaudit.results.audit import AuditData, AuditModel
from clinaudit.results.audit_conditions import ConditionFigures, Cut, Dependence, Verdict

# A model's cut has moved if it lies this many standard deviations away and is a clean step. A
# smooth model seldom passes one half just at the protocol's cut, so it must lie further off.
MIN_SHIFT, SHARP = 0.3, 0.9
FAR_SHIFT, FAIRLY_SHARP = 0.6, 0.75
# The shares of the variance of its decisions from which a column outside the protocol matters.
MEDIUM_SHARE, HIGH_SHARE, DOMINANT_SHARE = 0.02, 0.05, 0.2

_MOST_APART = 3  # more features than this with one verdict share a finding
_LOW_FIDELITY = 0.8

Conditions = Mapping[str, ConditionFigures]


def findings(data: AuditData) -> Iterator[Finding]:
    """Departures from the protocol's reasons, then what is followed or cannot be told."""
    models = data["models"]
    judged = {k: x for k, x in models.items() if x.get("conditions") and not _is_constant(x)}
    faults = [
        finding
        for check in (_reversed, _ignored, _moved)
        for name, model in judged.items()
        for finding in check(name, model["conditions"])
    ]
    yield from faults
    yield from _beyond(data, {k: x["beyond_protocol"] for k, x in judged.items()})
    faulty = {x["subject"]["model"] for x in faults if x["severity"] != "low"}
    yield from _followed({k: x["conditions"] for k, x in judged.items() if k not in faulty})
    yield from _unclear({k: x["conditions"] for k, x in judged.items()})
    yield from _unjudged({k: x for k, x in models.items() if k not in judged})
    yield from _similarity(models)


def _is_constant(model: AuditModel) -> bool:
    """Whether it departs from its usual answer a tenth as often as the truth does, or less.

    Such a model ignores every condition, which says less than the finding on whom it flags.
    """
    confusion = model["confusion"]
    by_truth = [sum(row.values()) for row in confusion.values()]
    by_answer = [sum(row[label] for row in confusion.values()) for label in confusion]
    return sum(by_answer) - max(by_answer) <= (sum(by_truth) - max(by_truth)) / 10


def _with(conditions: Conditions, verdict: Verdict) -> dict[str, ConditionFigures]:
    return {name: x for name, x in conditions.items() if x["verdict"] == verdict}


def _feature(name: str, figures: ConditionFigures) -> str:
    others = figures["together_with"]
    return f"{name} (taken with {text.joined(others)})" if others else name


def _per_100(value: float | None, sign: int = 1) -> str:
    return text.number(min(max(100 * sign * (value or 0), -100), 100), 0)


def _net(figures: ConditionFigures, sign: int = 1) -> str:
    """The response as so many patients in 100, with its interval."""
    response = figures["response"]
    ends = [_per_100(x, sign) for x in (response["low"], response["high"])][::sign]
    return f"a net {_per_100(response['value'], sign)} in 100 (95% interval {' to '.join(ends)})"


def _several(name: str, verb: str, some: Conditions, conditions: Conditions) -> str:
    count = "every one of" if len(some) == len(conditions) else f"{len(some)} of"
    return (
        f"{text.named(name)} {verb} {count} the protocol's {len(conditions)} conditions: "
        f"{text.joined(some)}."
    )


def _reversed(name: str, conditions: Conditions) -> Iterator[Finding]:
    some = _with(conditions, "reverses")
    if len(some) > _MOST_APART:
        yield high("reverses_condition", _several(name, "reverses", some, conditions), model=name)
        return
    for feature, x in some.items():
        evidence = (
            f"Where {feature} alone changes the protocol's answer, the model's changes the "
            f"opposite way for {_net(x, -1)}."
            if x["rests_on"] == "response"
            else "Between patients who are otherwise alike, its answers go the opposite way."
        )
        opening = f"{text.named(name)} reverses the protocol on {_feature(feature, x)}."
        yield high("reverses_condition", f"{opening} {evidence}", model=name, feature=feature)


def _ignored(name: str, conditions: Conditions) -> Iterator[Finding]:
    some = _with(conditions, "ignores")
    if len(some) > _MOST_APART:
        yield high("ignores_condition", _several(name, "ignores", some, conditions), model=name)
        return
    for feature, x in some.items():
        yield high(
            "ignores_condition",
            f"{text.named(name)} ignores {_feature(feature, x)}. Where that alone changes the "
            f"protocol's answer, the model's changes with it for {_net(x)}.",
            model=name,
            feature=feature,
        )


def _moved(name: str, conditions: Conditions) -> Iterator[Finding]:
    for feature, figures in conditions.items():
        for cut in filter(_differs, figures["cuts"]):
            unit, model = f" {figures['unit']}" if figures["unit"] else "", cut["model"]
            where = (
                f"{model['value']:g}{unit} (95% interval {model['low']:g} to {model['high']:g}), "
                f"where the protocol's cut is {cut['protocol']:g}{unit}"
            )
            sharp = cut["sharpness"] >= SHARP
            far = cut["sharpness"] >= FAIRLY_SHARP and cut["shift"] >= FAR_SHIFT
            verb = f"cuts {feature} at" if sharp else f"responds to {feature} gradually, around"
            yield (high if sharp else medium if far else low)(
                "moves_cut",
                f"{text.named(name)} {verb} {where}. Between the two, it contradicts the protocol "
                f"for {_per_100(cut['contradicts'])} in 100 patients whom {feature} decides.",
                model=name,
                feature=feature,
            )


def _differs(cut: Cut) -> bool:
    """Whether a model's cut lies well away, across patients whom the protocol decides."""
    low_end, high_end = cut["model"]["low"], cut["model"]["high"]
    if low_end is None or high_end is None or "contradicts" not in cut:
        return False
    return cut["shift"] >= MIN_SHIFT and not low_end <= cut["protocol"] <= high_end


def _beyond(data: AuditData, models: Mapping[str, list[Dependence]]) -> Iterator[Finding]:
    """To use more measurements than a protocol does is a model's purpose, if outcomes bear it out.

    A category such as the ward may be a shortcut even then, so it is always worth a look.
    """
    minor: dict[str, list[str]] = {}
    for name, x in ((name, x) for name, dependences in models.items() for x in dependences):
        difference = x["difference"]["value"] or 0
        borne_out = text.side(x["true_difference"]) * difference > 0
        expected = borne_out and not x["categorical"]
        if x["share"] < (DOMINANT_SHARE if expected else MEDIUM_SHARE):
            minor.setdefault(name, []).append(x["feature"])
            continue
        yield (high if x["share"] >= HIGH_SHARE and not borne_out else medium)(
            "beyond_protocol",
            f"The decisions of {text.named(name)} also turn on {x['feature']}, which the protocol "
            f"does not use. {_direction(data, x, borne_out)}",
            model=name,
            feature=x["feature"],
        )
    for features in dict.fromkeys(map(tuple, minor.values())):
        names = [name for name, own in minor.items() if tuple(own) == features]
        yield low(
            "beyond_protocol",
            f"{text.named(*names)} also lean{'s' * (len(names) == 1)} on {text.joined(features)}, "
            "which the protocol does not use, either slightly or as the outcomes bear out.",
            **_subject(names),
            feature=features[0],
        )


def _direction(data: AuditData, x: Dependence, borne_out: bool) -> str:
    if not text.side(x["difference"]):
        # A column can push flagged and cleared patients opposite ways, with no net difference.
        share = text.percent(round(x["share"], 2))
        return f"It explains {share} of the variation in them, in no one direction."
    difference = x["difference"]["value"] or 0
    return (
        "Among patients alike in the protocol's features, it says "
        f"{outcome(data, x['outcome'])} for {_per_100(abs(difference))} "
        f"{'more' if difference > 0 else 'fewer'} in 100 where {x['where']}. The outcomes "
        + ("differ that way too." if borne_out else "do not clearly differ that way.")
    )


def _subject(names: list[str]) -> dict[str, str]:
    return {"model": names[0]} if len(names) == 1 else {}


def _by_features(
    models: Mapping[str, Conditions], verdict: Verdict
) -> dict[tuple[str, ...], list[str]]:
    """The models that have a verdict on the same features, so that they can share a sentence."""
    grouped: dict[tuple[str, ...], list[str]] = {}
    for name, conditions in models.items():
        if features := tuple(_with(conditions, verdict)):
            grouped.setdefault(features, []).append(name)
    return grouped


def _followed(models: Mapping[str, Conditions]) -> Iterator[Finding]:
    for features, names in _by_features(models, "follows").items():
        responses = [models[name][x]["response"]["value"] or 0 for name in names for x in features]
        span = " to ".join(dict.fromkeys(map(_per_100, (min(responses), max(responses)))))
        yield low(
            "follows_conditions",
            f"{text.named(*names)} {'follows' if len(names) == 1 else 'follow'} the protocol's "
            f"direction on {text.joined(features)}. Where one feature alone changes the protocol's "
            f"answer, the model's changes with it for a net {span} in 100 patients.",
            **_subject(names),
        )


def _unclear(models: Mapping[str, Conditions]) -> Iterator[Finding]:
    for features, names in _by_features(models, "unclear").items():
        yield low(
            "condition_unclear",
            f"These patients are too few, or too much alike, to tell whether {text.named(*names)} "
            f"{'follows' if len(names) == 1 else 'follow'} the protocol on "
            f"{text.joined(features, 'or')}.",
            **_subject(names),
        )


def _unjudged(models: Mapping[str, AuditModel]) -> Iterator[Finding]:
    """Why some models have no verdict on their reasons. Older results did not ask."""
    by_reason: dict[str, list[str]] = {}
    for name, model in models.items():
        if "conditions" in model:
            reason = model.get("conditions_reason", "next to everybody gets the same answer")
            by_reason.setdefault(reason, []).append(name)
    for reason, names in by_reason.items():
        sentence = f"The reasons of {text.named(*names)} cannot be judged: {reason}."
        yield low("reasons_unknown", sentence, **_subject(names))


def _similarity(models: Mapping[str, AuditModel]) -> Iterator[Finding]:
    """The paper's figure, which is context and never a verdict."""
    explanations = {name: x["explanation"] for name, x in models.items()}
    scores = {k: x["similarity"]["xnor"]["value"] for k, x in explanations.items()}
    if not (names := [name for name, score in scores.items() if score is not None]):
        return
    listed = text.joined(f"{text.number(scores[x])} for {text.named(x)}" for x in names)
    poor = [x for x in names if (explanations[x]["fidelity"]["value"] or 0) < _LOW_FIDELITY]
    yield low(
        "similarity",
        f"Rules that mimic a model overlap with the protocol's, on a scale to 1, by {listed}. "
        "That score is blind to direction: the protocol's opposite scores as its copy does."
        + (f" The rules for {text.named(*poor)} mimic too poorly to rely on." if poor else ""),
        **_subject(names),
    )
