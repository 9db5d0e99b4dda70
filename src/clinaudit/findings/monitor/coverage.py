"""What a monitor could not judge, how large a change it would have seen, and what stayed steady."""

from collections.abc import Iterator

from clinaudit import text
from clinaudit.findings.audit.wording import cases, group_name
from clinaudit.findings.finding import low, medium
from clinaudit.findings.monitor.wording import period_name, period_names, share_name
from clinaudit.results import Finding
from clinaudit.results.monitor import Chart, MonitorData, Period

_ENOUGH_OUTCOMES = 0.8  # the share of the reference's rows that should have one
_ENOUGH_CASES = 30
_SOUND_REFERENCE = 0.8  # a model that kept fewer of the protocol's cases was never in order
_MOST_LISTED = 5


def findings(data: MonitorData) -> Iterator[Finding]:
    """Doubts first, so that no reassurance is read without them."""
    monitored = [x for x in data["periods"] if x["role"] == "monitored"]
    if data["absent"]:
        yield medium(
            "table_ends_early",
            f"The rows stop in {period_name(data, monitored[-1]['start'])}, "
            f"{text.count(data['absent'], data['every'])} before the last one asked for, so "
            "nothing is known of the time since. Check that the extract is still being made.",
            period=monitored[-1]["start"],
        )
    if data["alarm_counts"]["total"] is None:
        yield medium(
            "too_few",
            f"Nothing could be judged: the reference, or every {data['every']} after it, has too "
            "few patients. Use a longer reference or longer periods.",
        )
        return
    yield from _reference(data)
    yield from _inputs(data)
    yield from _steady(data, monitored)
    yield from _outcomes(data, monitored)
    if few := [x["start"] for x in monitored if x["n"] and "models" not in x]:
        yield low("too_few", f"There are too few patients to judge in {period_names(data, few)}.")
    if monitored[-1]["partial"]:
        last = period_name(data, monitored[-1]["start"])
        yield low(
            "partial_period",
            f"The table stops part of the way through {last}, so its flags may still change.",
            period=monitored[-1]["start"],
        )
    if data["patient_guessed"]:
        yield low(
            "repeated_patients",
            f"Patients seem to have several rows, told apart by {text.named(str(data['patient']))}"
            ". The limits and the intervals allow for that.",
        )


def _reference(data: MonitorData) -> Iterator[Finding]:
    reference = data["reference"]
    if odd := data["odd_periods"]:
        first = odd[0]
        yield medium(
            "reference_unsteady",
            f"The reference is not steady: in {period_name(data, first['period'])} the share of "
            f"{share_name(data, first)} was {text.percent(first['value']['value'])}, against "
            f"{text.percent(first['reference']['value'])} in the rest of it. A fault within the "
            "reference can hide a later one, or make sound periods look changed.",
            period=first["period"],
        )
    known, n = reference.get("with_outcome", 0), reference["n"]
    if 0 < known < n and "outcome_rate" in reference and reference["outcome_rate"]["value"] == 1:
        yield medium(
            "reference_incomplete",
            "Every known outcome in the reference is a case. A blank is read as not yet known, so "
            "false alarms cannot be judged. If a blank means no event, write the negative label "
            "there, and give an outcome delay.",
        )
    elif 0 < known < _ENOUGH_OUTCOMES * n:
        yield medium(
            "reference_incomplete",
            f"Only {text.percent(known / n)} of the reference's rows have an outcome. If those "
            "are not typical, as when cases are recorded first, the figures on outcomes mislead.",
        )
    for name, model in reference.get("models", {}).items():
        kept = model["relative"]["sensitivity"] if "relative" in model else None
        if kept and text.side(kept, _SOUND_REFERENCE) < 0:
            yield low(
                "reference_poor",
                f"Already in the reference, {text.named(name)} kept only {text.share(kept)} of the "
                f"protocol's {cases(data)}. A monitor flags changes alone; an audit judges that.",
                model=name,
            )


def _inputs(data: MonitorData) -> Iterator[Finding]:
    for name, why in data["unwatched"].items():
        if why == "is no longer in the table":
            words = f"The input {text.named(name)} of the reference audit {why}."
            yield medium("input_changed", words, feature=name)
    if start := data["reference"]["inputs_from"]:
        yield low(
            "inputs_unchecked",
            "The reference audit does not describe its inputs, so they are held against "
            f"{period_name(data, start)}. A change before then would not show.",
        )
    if names := [x for x, why in data["unwatched"].items() if why.endswith("stored audit")]:
        yield low(
            "inputs_unchecked",
            f"The reference audit does not describe {text.named(*names)}, so no change there "
            "would show.",
        )
    small = [group_name(x, value) for x, values in data["small_groups"].items() for value in values]
    if small:
        if len(small) > _MOST_LISTED:
            small[_MOST_LISTED:] = [f"{len(small) - _MOST_LISTED:,} more"]
        yield low(
            "groups_unchecked",
            "These groups are shown but not judged, as the reference has too few of their rows: "
            f"{'; '.join(small)}.",
        )


def _steady(data: MonitorData, monitored: list[Period]) -> Iterator[Finding]:
    if data["alarms"]:
        return
    judged = [x["start"] for x in monitored if "models" in x]
    watched = [text.count(len(data["watched"]), "input"), "the flag rates", "the disagreement"]
    watched += ["the figures on outcomes"] * bool(data["latest"] and _has_outcomes(data))
    yield low(
        "no_change",
        f"Nothing is flagged in {period_names(data, judged)}: no clear change shows in "
        f"{text.joined(watched, 'or')}. A small one would not show.",
    )


def _has_outcomes(data: MonitorData) -> bool:
    return "outcome_rate" in data["reference"]


def _outcomes(data: MonitorData, monitored: list[Period]) -> Iterator[Finding]:
    if not _has_outcomes(data) or not any(x.get("with_outcome") for x in monitored):
        where = "after the reference" if _has_outcomes(data) else "in the reference"
        why = "No outcomes were given" if data["truth"] is None else f"No outcome is known {where}"
        expected = data["truth"] is not None and (
            not _has_outcomes(data) or any(x["outcomes"] == "overdue" for x in monitored)
        )
        yield (medium if expected else low)(
            "no_outcomes",
            f"{why}, so only inputs and decisions are judged. A model can miss more cases while "
            "those stay the same.",
        )
        return
    if overdue := [x["start"] for x in monitored if x["outcomes"] == "overdue"]:
        yield medium(
            "outcomes_overdue",
            f"More than six months on, outcomes are still lacking for "
            f"{period_names(data, overdue)}, so missed cases there would not show. Check how "
            "outcomes are collected.",
            period=overdue[0],
        )
    if waiting := [x["start"] for x in monitored if x["outcomes"] == "incomplete"]:
        yield low(
            "outcomes_incomplete",
            f"Outcomes are still arriving for {period_names(data, waiting)}. Cases often come "
            "first, so only inputs and decisions are judged there.",
            period=waiting[0],
        )
    for chart in data["charts"]:
        if chart["figure"] == "relative.sensitivity" and "group" not in chart["subject"]:
            yield from _power(data, chart)


def _power(data: MonitorData, chart: Chart) -> Iterator[Finding]:
    """How far the kept cases would have to fall to be seen, unless they were seen to."""
    if any(
        x["code"] == "misses_cases" and x["subject"] == chart["subject"] for x in data["alarms"]
    ):
        return
    model, reference, last = chart["subject"]["model"], chart["reference"], chart["points"][-1]
    if reference["n"] < _ENOUGH_CASES or not last["lower"]:
        yield low(
            "too_few",
            f"The protocol catches too few {cases(data)} ({reference['n']:,} in the reference) for "
            f"one {data['every']} to show that {text.named(model)} keeps fewer of them. Only a "
            "large and lasting fall could be flagged.",
            model=model,
        )
        return
    yield low(
        "cases_kept",
        f"In {period_name(data, last['period'])}, {text.named(model)} kept "
        f"{text.percent(last['value'])} of the protocol's {cases(data)}, against "
        f"{text.percent(reference['value'])} in the reference. A fall to "
        f"{text.percent(last['lower'])} would have been flagged at once, and a smaller one only "
        "if it lasted.",
        model=model,
    )
