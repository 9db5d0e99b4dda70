"""The events that a model misses, or warns of later, than the protocol."""

from collections.abc import Iterator

from clinaudit import text
from clinaudit.findings.alerts.wording import caught, complement, length, negated
from clinaudit.findings.audit.cases import GRAVE_FOR_CASES, MATERIAL, NEXT_TO_NONE
from clinaudit.findings.audit.groups import CONVINCING, GAPS, MOST_DESCRIBED
from clinaudit.findings.audit.wording import group_condition
from clinaudit.findings.finding import high, low, medium
from clinaudit.results import Finding
from clinaudit.results.alerts import AlertingModel, AlertsData, ModelInGroup

# With fewer events, catching next to none of them may be bad luck.
FEWEST_EVENTS = 5


def faults(data: AlertsData) -> Iterator[Finding]:
    """Each model's lost events, its harmed groups and its lost time."""
    for name, model in data["models"].items():
        if finding := _misses_events(data, name, model):
            yield finding
        yield from _harmed_groups(name, model)
        if finding := _warns_later(data, name, model):
            yield finding


def context(data: AlertsData) -> Iterator[Finding]:
    """The counts, and what these data cannot tell."""
    protocol, events = data["protocol"], data["events"]
    if not events["scored"]:
        return
    yield from _too_little_data(data)
    clauses = [
        f"{text.named(name)} catches {caught(x):,}: it keeps {x['events']['kept']:,} of the "
        f"protocol's, misses {x['events']['newly_missed']:,} of them and adds "
        f"{x['events']['newly_caught']:,}."
        for name, x in data["models"].items()
    ]
    unscored = events["total"] - events["scored"]
    yield low(
        "events_caught",
        f"Of {text.count(events['scored'], 'event')} with a score in the "
        f"{length(data, data['window'])} before, the protocol catches {caught(protocol):,}. "
        + " ".join(clauses)
        + (f" Another {unscored:,} had no score in that time." if unscored else ""),
    )
    for name, model in data["models"].items():
        paired = model["lead_time"]["paired"]
        if paired["model"]["n"] >= FEWEST_EVENTS and not _warns_later(data, name, model):
            yield low(
                "lead_time",
                f"Before the {paired['model']['n']:,} events that both catch, {text.named(name)} "
                f"first flags a median of {length(data, paired['model']['value'])} ahead, and the "
                f"protocol {length(data, paired['protocol']['value'])}.",
                model=name,
            )
        tested = any("p_adjusted" in x for by in model["groups"].values() for x in by.values())
        if tested and not catches_nothing(data, model) and not any(_harmed_groups(name, model)):
            yield low(
                "no_group_named",
                f"No group clearly loses more of the protocol's events than the rest under "
                f"{text.named(name)}; a group with few events could still hide a loss.",
                model=name,
            )


def catches_nothing(data: AlertsData, model: AlertingModel) -> bool:
    """Whether a model catches next to none of the events, and no more than the protocol."""
    events = data["events"]
    n = events["scored"] or events["total"]
    few = caught(model) <= NEXT_TO_NONE * n and caught(model) <= caught(data["protocol"]) / 2
    return few and n >= FEWEST_EVENTS


def _misses_events(data: AlertsData, name: str, model: AlertingModel) -> Finding | None:
    loss, hits, late = complement(model["events_kept"]), caught(model), model["flagged_late"]
    if catches_nothing(data, model):
        events = data["events"]
        return high(
            "misses_events",
            f"{text.named(name)} catches {f'only {hits:,}' if hits else 'none'} of "
            f"{text.count(events['scored'] or events['total'], 'event')} in time, where the "
            f"protocol catches {caught(data['protocol']):,}."
            + (f" It flags {late:,} too late, at or after the event." if late else ""),
            model=name,
        )
    if not MATERIAL.passed_by(loss):
        return None
    return (high if GRAVE_FOR_CASES.passed_by(loss) else medium)(
        "misses_events",
        f"{text.named(name)} misses {loss['k']:,} of the {text.count(loss['n'], 'event')} that the "
        f"protocol warns of ({text.percent(loss['value'])}; 95% interval {text.interval(loss)}). "
        f"It catches {model['events']['newly_caught']:,} that the protocol misses.",
        model=name,
    )


def _too_little_data(data: AlertsData) -> Iterator[Finding]:
    unsettled = {
        name: complement(model["events_kept"])["high"] or 0
        for name, model in data["models"].items()
        if not _misses_events(data, name, model)
    }
    unsettled = {name: x for name, x in unsettled.items() if x >= GRAVE_FOR_CASES.seen}
    if not (n := caught(data["protocol"])):
        words = "The protocol catches no event here, so these data cannot tell whether a model"
        yield low("too_little_data", f"{words} would keep those that it does.")
    elif unsettled:
        yield low(
            "too_little_data",
            f"The protocol catches only {text.count(n, 'event')}, too few to tell whether "
            f"{text.named(*unsettled)} would keep them: a loss of up to "
            f"{max(unsettled.values()):.0%} is not ruled out.",
        )


def _warns_later(data: AlertsData, name: str, model: AlertingModel) -> Finding | None:
    """The limits on a share of events lost also hold for a share of the window lost."""
    paired = model["lead_time"]["paired"]
    delay, n = negated(paired["difference"]), paired["model"]["n"]
    # Where every event is late by the same time, resampling finds no interval.
    share = negated(paired["difference"], data["window"])
    if share["low"] is None:
        share |= {"low": share["value"], "high": share["value"]}
    if n < FEWEST_EVENTS or not MATERIAL.passed_by(share):
        return None
    return medium(
        "warns_later",
        f"Before the {n:,} events that both catch, {text.named(name)} first flags "
        f"{length(data, delay['value'])} later than the protocol on average: a median of "
        f"{length(data, paired['model']['value'])} ahead, against "
        f"{length(data, paired['protocol']['value'])}.",
        model=name,
    )


def _gap(group: ModelInGroup) -> float:
    return (group["events_kept_elsewhere"]["value"] or 0) - (group["events_kept"]["value"] or 0)


def _harmed_groups(name: str, model: AlertingModel) -> Iterator[Finding]:
    material, grave = GAPS["cases"]
    harmed = [
        (column, value, group)
        for column, groups in model["groups"].items()
        for value, group in groups.items()
        if group.get("p_adjusted", 1) < CONVINCING and _gap(group) >= material
    ]
    harmed.sort(key=lambda x: (_gap(x[2]) < grave, x[2]["p_adjusted"]))
    for position, (column, value, group) in enumerate(harmed[:MOST_DESCRIBED], 1):
        loss, elsewhere = map(complement, (group["events_kept"], group["events_kept_elsewhere"]))
        further = harmed[position:] if position == MOST_DESCRIBED else []
        others = text.joined(f"where {group_condition(x, y)}" for x, y, _ in further)
        yield (high if _gap(group) >= grave else medium)(
            "harmed_group",
            f"Where {group_condition(column, value)}, {text.named(name)} misses {loss['k']:,} of "
            f"the {text.count(loss['n'], 'event')} that the protocol warns of "
            f"({text.percent(loss['value'])}), against {text.percent(elsewhere['value'])} "
            "elsewhere: a wider gap than chance explains."
            + (f" It also does clearly worse {others}." if further else ""),
            model=name,
            group=column,
            value=value,
        )
