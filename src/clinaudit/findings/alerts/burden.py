"""What a model's alerts cost, and whether it gains anything at the protocol's cost."""

from collections.abc import Iterator

from clinaudit import text
from clinaudit.findings.alerts.events import catches_nothing
from clinaudit.findings.alerts.wording import caught, negated, rate, threshold
from clinaudit.findings.audit.cases import MATERIAL, Limit
from clinaudit.findings.finding import high, low, medium
from clinaudit.results import Finding
from clinaudit.results.alerts import AlertingModel, AlertsData, OperatingPoint

# Times the protocol's alerts.
MORE_ALERTS, FLOOD = Limit(seen=1.5, ruled_out=1.2), Limit(seen=4, ruled_out=3)
# A share of all the scored events, lost at equal burden.
WORSE = Limit(seen=0.05, ruled_out=0.01)
# Tied risks can leave the nearest threshold well short of the protocol's alerts. Under this share
# of them, a lower catch says nothing.
NEARLY_EQUAL = 0.9


def faults(data: AlertsData) -> Iterator[Finding]:
    """Each model's faults at equal burden, and its added burden."""
    for name, model in data["models"].items():
        verdict = _at_equal_burden(data, name, model)
        if verdict and verdict["severity"] != "low":
            yield verdict
        yield from _added_burden(data, name, model)


def context(data: AlertsData) -> Iterator[Finding]:
    """The comparisons at equal burden that show no fault, and the counts of alerts."""
    for name, model in data["models"].items():
        verdict = _at_equal_burden(data, name, model)
        if verdict and verdict["severity"] == "low":
            yield verdict
    burdens = {"the protocol": data["protocol"]["burden"]}
    burdens |= {text.named(name): model["burden"] for name, model in data["models"].items()}
    rates = [f"{who} {text.number(rate(data, x)[0]['value'], 1)}" for who, x in burdens.items()]
    stays = [f"{who} {x['event_free_stays_alerted']['k']:,}" for who, x in burdens.items()]
    quiet = data["cohort"]["event_free_stays"]
    yield low(
        "alert_burden",
        f"Alerts per {rate(data, data['protocol']['burden'])[1]}: {', '.join(rates)}."
        + (f" Stays alerted, of {quiet:,} without an event: {', '.join(stays)}." if quiet else ""),
    )


def _at_equal_burden(data: AlertsData, name: str, model: AlertingModel) -> Finding | None:
    protocol, point, who = data["protocol"], model["matched"]["burden"], text.named(name)
    if not data["events"]["scored"] or catches_nothing(data, model):
        return None
    if point is None:
        words = (
            f"{who} cannot be compared at equal burden: {model['matched']['reasons']['burden']}."
        )
        return low("burden_not_matched", words, model=name)
    gain, apparent = point["caught_difference"], model["caught_difference"]
    if text.side(gain) <= 0 and (point["burden"]["alert_ratio"]["value"] or 0) < NEARLY_EQUAL:
        return low(
            "burden_not_matched",
            f"{who} cannot be compared at equal burden: its risks are tied, and the nearest "
            f"threshold raises {point['burden']['alerts']:,} alerts to the protocol's "
            f"{protocol['burden']['alerts']:,}.",
            model=name,
        )
    counts, at_stays = _counts(data, point), model["matched"]["stays"]
    held = "Held to the protocol's number of alerts"
    # A model that keeps flagging a patient in decline spends its alerts on events already caught.
    if text.side(gain) <= 0 and at_stays and text.side(at_stays["caught_difference"]) > 0:
        return low(
            "gain_at_equal_burden",
            f"Held to the protocol's number of event-free stays alerted, {who} catches more: "
            f"{_counts(data, at_stays)}. It then misses {at_stays['events']['newly_missed']:,} of "
            f"the protocol's. But it repeats itself, with {at_stays['burden']['alerts']:,} alerts "
            f"to the protocol's {protocol['burden']['alerts']:,}; held to that number it catches "
            f"{caught(point):,}. The gain needs a longer snooze, or room for more alerts.",
            model=name,
        )
    if WORSE.passed_by(negated(gain)):
        finding = high if MATERIAL.passed_by(negated(gain)) else medium
        return finding("worse_at_equal_burden", f"{held}, {who} catches only {counts}.", model=name)
    spread, undone = _spread(data, point, at_stays)
    if text.side(gain) > 0 and undone:
        words = f"{held}, {who} catches more events, but by alerting more patients: {counts}."
        return medium("gain_by_spreading", words + spread, model=name)
    if text.side(gain) > 0:
        lost = point["events"]["newly_missed"]
        words = f"{held}, {who} catches more: {counts}. It then misses {lost:,} of the protocol's."
        return low("gain_at_equal_burden", words + spread, model=name)
    # The gain that the model shows at its own threshold is ruled out at the protocol's burden.
    if text.side(apparent) > 0 and text.side(gain, apparent["value"] or 0) < 0:
        return medium(
            "no_gain_at_equal_burden",
            f"{who} catches more events than the protocol ({caught(model):,}), but by flagging "
            f"more. There is no clear gain at equal burden, where it catches {counts}.",
            model=name,
        )
    words = f"{held}, {who} shows no clear gain: it catches {counts}."
    return low("no_gain_at_equal_burden", words + spread, model=name)


def _counts(data: AlertsData, point: OperatingPoint) -> str:
    gain = point["caught_difference"]
    return (
        f"{caught(point):,} events to the protocol's {caught(data['protocol']):,} (at a threshold "
        f"of {threshold(point['threshold'])}; difference {text.figure(gain['value'], 'points')} "
        f"points, 95% interval {text.interval(gain, 'points')})"
    )


def _spread(
    data: AlertsData, at_burden: OperatingPoint, at_stays: OperatingPoint | None
) -> tuple[str, bool]:
    """What to add if as many alerts reach many more stays, and whether that explains any gain.

    A protocol repeats its alerts in the same patients, so even random flags can match its catch.
    """
    if not MATERIAL.passed_by(at_burden["burden"]["stays_alerted_difference"]):
        return "", False
    ours, theirs = (
        x["event_free_stays_alerted"]["k"]
        for x in (at_burden["burden"], data["protocol"]["burden"])
    )
    words = f" Those alerts reach {ours:,} event-free stays to the protocol's {theirs:,}"
    if at_stays is None:
        return f"{words}.", False
    side = text.side(at_stays["caught_difference"])
    if side <= 0 and at_stays["burden"]["event_free_stays_alerted"]["k"] < NEARLY_EQUAL * theirs:
        return f"{words}.", False
    verdict = {1: "still more than", 0: "not clearly more than", -1: "fewer than"}[side]
    words += f"; held to as many stays, it catches {caught(at_stays):,}, {verdict} the protocol."
    return words, side <= 0


def _added_burden(data: AlertsData, name: str, model: AlertingModel) -> Iterator[Finding]:
    ours, theirs = model["burden"], data["protocol"]["burden"]
    ratio, stays = ours["alert_ratio"], ours["event_free_stays_alerted"]
    if MORE_ALERTS.passed_by(ratio):
        (own, per), (other, _) = rate(data, ours), rate(data, theirs)
        yield (high if FLOOD.passed_by(ratio) else medium)(
            "more_alerts",
            f"{text.named(name)} raises {text.number(ratio['value'], 1)} times as many alerts as "
            f"the protocol: {text.number(own['value'], 1)} per {per}, against "
            f"{text.number(other['value'], 1)}.",
            model=name,
        )
    if MATERIAL.passed_by(ours["stays_alerted_difference"]):
        yield medium(
            "more_stays_alerted",
            f"{text.named(name)} raises an alert in {text.share(stays)} of the stays without an "
            f"event, and the protocol in {text.share(theirs['event_free_stays_alerted'])}.",
            model=name,
        )
