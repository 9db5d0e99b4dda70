"""A monitor's alarms as findings: what changed, when, and what changed first."""

from collections.abc import Iterator, Sequence

from clinaudit import text
from clinaudit.findings.finding import low
from clinaudit.findings.monitor.wording import measurement, period_name, place, share_name
from clinaudit.results import SEVERITIES, Finding
from clinaudit.results.base import Severity
from clinaudit.results.monitor import Alarm, MonitorData

# Within a period, a cause comes before what it may explain, and a plain sign before a subtle one.
_ORDER = (
    "rows", "missing", "text", "new_category", "low", "high", "far", "unusual", "category",
    "middle", "below_median", "above_median", "no_prediction", "relative.sensitivity",
    "performance.sensitivity", "protocol.coverage", "protocol.flagged", "flagged", "cleared",
    "disagreement", "outcome_rate", "performance.specificity", "relative.specificity",
    "performance.precision",
)  # fmt: skip
_TAILS = ("low", "high", "unusual")
# A rise in blanks or in a tail of this size is rarely a change in the patients.
_BROKEN = 0.25
_MOST_GROUPS, _MOST_PASSED = 8, 3


def findings(data: MonitorData) -> Iterator[Finding]:
    """One for each change, the earliest first. Several alarms can be signs of one change."""
    told = _distinct(data["alarms"])
    passed = [x for x in told if SEVERITIES[_rank(x)] == "low"][_MOST_PASSED:]
    by_group = [x for x in told if "group" in x["subject"] and x not in passed]
    spare = sorted(by_group, key=_rank)[_MOST_GROUPS:]
    for alarm in (x for x in told if x not in passed and x not in spare):
        words = [_headline(data, alarm), _evidence(data, alarm), _sequence(data, alarm, told)]
        words += [_course(data, alarm), _advice(data, alarm)]
        yield Finding(
            code=alarm["code"],
            severity=SEVERITIES[_rank(alarm)],
            subject=alarm["subject"] | {"period": alarm["period"]},
            text=" ".join(filter(None, words)),
        )
    if spare:
        yield Finding(
            code="more_groups",
            severity=SEVERITIES[_rank(spare[0])],
            subject={},
            text=f"The report lists {text.count(len(spare), 'more change')} within groups.",
        )
    if passed:
        yield low(
            "more_ended",
            f"The report lists {text.count(len(passed), 'more lesser change')} that came and went.",
        )


def _distinct(alarms: Sequence[Alarm]) -> list[Alarm]:
    """Without the alarms that say again what an earlier one, or the whole table's, has said."""
    ordered = sorted(
        alarms, key=lambda x: (x["period"], _ORDER.index(x["figure"]), "group" in x["subject"])
    )
    whole = [x for x in ordered if "group" not in x["subject"]]
    told: list[Alarm] = []
    for alarm in ordered:
        if "group" in alarm["subject"] and not alarm.get("stands_out"):
            subject = {k: v for k, v in alarm["subject"].items() if k not in ("group", "value")}
            if any(_repeats(alarm, x) and x["subject"] == subject for x in whole):
                continue
        same = [x for x in told if x["subject"] == alarm["subject"] and _repeats(alarm, x)]
        if any(_rank(x) <= _rank(alarm) for x in same):
            continue
        told = [x for x in told if not (x in same and x["period"] == alarm["period"])]
        told.append(alarm)
    return told


def _repeats(alarm: Alarm, other: Alarm) -> bool:
    """Whether two alarms are of one kind, and overlap in time."""
    alike = alarm["code"] == other["code"]
    alike &= (alarm["figure"] == "missing") == (other["figure"] == "missing")
    if alarm["code"] != "input_changed":
        alike &= alarm["direction"] == other["direction"]
    ends = [x["ended"] for x in (alarm, other) if x["ended"]]
    return alike and all(max(alarm["period"], other["period"]) < end for end in ends)


def _values(alarm: Alarm) -> tuple[float, float]:
    return alarm["reference"]["value"] or 0, alarm["value"]["value"] or 0


def _severity(alarm: Alarm) -> Severity:
    figure, (was, now) = alarm["figure"], _values(alarm)
    if alarm["code"] == "misses_cases" or figure in ("rows", "text", "far"):
        return "high"
    if figure in ("missing", "no_prediction", "new_category", "category", "middle", *_TAILS):
        rise = abs(now - was) if figure in ("category", "missing") else now - was
        bar = 0.4 if figure in ("category", "middle") else _BROKEN
        return "high" if rise >= bar or (figure == "missing" and now == 1) else "medium"
    if alarm["code"] in ("flag_rate_changed", "coverage_changed") and not was / 2 < now < was * 2:
        return "high"
    return "medium"


def _rank(alarm: Alarm) -> int:
    """The position of its severity, which is one step less once it has ended."""
    return SEVERITIES.index(_severity(alarm)) + (alarm["ended"] is not None)


def _what(alarm: Alarm) -> str:
    """The change as a clause in the past tense."""
    subject, code, figure = alarm["subject"], alarm["code"], alarm["figure"]
    more, model = "more" if alarm["direction"] == "up" else "less", subject.get("model")
    who = "the protocol" if model is None else text.named(model)
    if code == "input_changed":
        verb = "changed"
        if figure == "missing":
            was, now = _values(alarm)
            verb = "went blank" if was < 0.5 and now >= 0.95 else f"was blank {more} often"
        return f"the input {text.named(subject['feature'])} {verb}{place(alarm)}"
    return {
        "rows_missing": "the number of rows collapsed",
        "predictions_missing": f"{who} gave no prediction more often",
        "coverage_changed": f"the protocol reached a decision {more} often",
        "flag_rate_changed": f"{who} flagged {more} often",
        "disagreement_rose": f"{who} disagreed more with the protocol",
        "outcome_rate_changed": f"the outcome was {more} common",
        "misses_cases": f"{who} missed more cases",
        "more_false_alarms": f"more of the flags of {who} were false"
        if figure == "performance.precision"
        else f"{who} raised more false alarms",
    }[code] + place(alarm)


def _headline(data: MonitorData, alarm: Alarm) -> str:
    # An alarm that took several periods to show does not tell in which of them the change came.
    link = "In" if alarm["since"] == alarm["period"] else "By"
    return f"{link} {period_name(data, alarm['period'])}, {_what(alarm)}."


def _evidence(data: MonitorData, alarm: Alarm) -> str:
    (was, now), span = _values(alarm), ""
    if alarm["since"] != alarm["last"]:
        span = f" from {period_name(data, alarm['since'])} to {period_name(data, alarm['last'])}"
    if alarm["figure"] == "rows":
        return f"There were {now:,.0f} a {data['every']}{span}, against the usual {was:,.0f}."
    name = share_name(data, alarm).removesuffix(place(alarm))
    # A stored audit's quantiles only bound the share that lay beyond them.
    bound = (
        "bounds" in alarm and data["reference"]["audit"] and not data["reference"]["inputs_from"]
    )
    words = (
        f"The share of {name} was {text.share(alarm['value'])}{span}, against "
        f"{'at most ' * bool(bound)}{text.percent(was)} in the reference."
    )
    if alarm["figure"] in (*_TAILS, "below_median", "above_median"):
        words += _medians(data, alarm)
    if alarm["code"] == "misses_cases":
        lost = round((was - now) * alarm["value"]["n"])
        words += f" That is about {lost:,} more missed than at the reference's share."
    if alarm.get("stands_out") is False:
        words += " The other groups may have changed too."
    if names := alarm.get("new_categories"):
        words += f" They include {text.named(*names[:4])}."
    return words


def _medians(data: MonitorData, alarm: Alarm) -> str:
    """They show at a glance whether the units changed."""
    period = next(x for x in data["periods"] if x["start"] == alarm["period"])
    now, was = (
        x["inputs"][alarm["subject"]["feature"]].get("quantiles", {}).get("0.5")
        for x in (period, data["reference"])
    )
    if now is None or was is None or now == was or "group" in alarm["subject"]:
        return ""
    return f" The median went from {measurement(was)} to {measurement(now)}."


def _sequence(data: MonitorData, alarm: Alarm, told: Sequence[Alarm]) -> str:
    """Where a change stands among the others. Only those that a reader meets first say so."""
    first, leading = told[0], min(told, key=_rank)
    if len(told) == 1 or not (alarm is first or alarm is leading):
        return ""
    together = sum(x["period"] == first["period"] for x in told) - 1
    if alarm["period"] != first["period"]:
        return f"The first change came in {period_name(data, first['period'])}: {_what(first)}."
    if together:
        return f"Nothing was flagged earlier; {text.count(together, 'other change')} came with it."
    return "This was the first change."


def _course(data: MonitorData, alarm: Alarm) -> str:
    if alarm["ended"]:
        return f"It had ended by {period_name(data, alarm['ended'])}."
    return "" if alarm["last"] == data["periods"][-1]["start"] else "No recovery has shown."


def _advice(data: MonitorData, alarm: Alarm) -> str:
    fell = (alarm["code"], alarm["direction"]) == ("outcome_rate_changed", "down")
    if fell and not alarm["ended"] and data["outcome_delay"] is None:
        return "If cases read as negative until they are recorded, run again with an outcome delay."
    if alarm["ended"] or alarm["code"] not in ("input_changed", "rows_missing"):
        return ""
    if alarm["code"] == "rows_missing" and "models" not in data["periods"][-1]:
        return "Check the feed, and that the dates of the last few rows are not mistyped."
    if _severity(alarm) != "high":
        return "The patients or the recording may differ."
    return f"Check {'its units and ' * (alarm['figure'] in ('far', *_TAILS))}the feed."
