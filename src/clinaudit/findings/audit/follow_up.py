"""How patients were followed to the horizon, and what casts doubt on a time to an event."""

import shlex
from collections.abc import Iterator

from clinaudit import text
from clinaudit.findings.audit.wording import Counted, event, horizon, unit
from clinaudit.findings.finding import high, low, medium
from clinaudit.results import Finding
from clinaudit.results.audit import AuditData

MISREAD = ("looks_censored", "survival_as_risk", "suspect_horizon")
CENSORED_ROWS = 0.05  # the share of censored rows from which ignoring them would bias the figures
# Few were followed if they are fewer than this, or than this share of those who had no event.
FEW_FOLLOWED, NEXT_TO_NONE, SMALL_SHARE = 30, 10, 0.1
# A horizon in other units leaves most events after it, and far fewer before it than are predicted.
LATER_EVENTS, FAR_TOO_HIGH = 3, 1 / 3
# The weights fail if they miss the share that a model flags by this much, and so many half-widths.
IMBALANCE, BEYOND_CHANCE = 0.02, 1.7


def doubts(data: AuditData) -> Iterator[Finding]:
    """Censoring that the audit was not told of, or else what undermines its weighted figures."""
    if "time_to_event" not in data:
        yield from looks_censored(data)
        return
    yield from _wrong_risks(data)
    yield from few_followed(data)
    gaps = data["time_to_event"]["imbalance"]
    for name in sorted(gaps, key=lambda name: -abs(gaps[name]["value"] or 0)):
        gap, half = gaps[name]["value"] or 0, (gaps[name]["high"] or 0) - (gaps[name]["value"] or 0)
        if abs(gap) >= max(IMBALANCE, BEYOND_CHANCE * half):
            yield medium(
                "uneven_follow_up",
                f"Patients whom {text.named(name)} flags were followed for "
                f"{'longer' if gap > 0 else 'less long'} than the others. The weights assume that "
                "censoring says nothing about risk, so the estimates for the whole cohort are "
                "biased. If a site or a period of entry explains it, give that as --group: each "
                "group's figures have their own weights.",
                model=name,
            )
            return


def few_followed(data: Counted) -> Iterator[Finding]:
    """Whether a handful of patients stand in for all who were censored."""
    followed, censored = data["cohort"].get("followed", 0), data["cohort"].get("censored", 0)
    if censored > followed and followed < max(FEW_FOLLOWED, SMALL_SHARE * (followed + censored)):
        yield (high if followed < NEXT_TO_NONE else medium)(
            "few_followed",
            f"Only {followed:,} of {text.count(data['cohort']['audited'], unit(data['cohort']))} "
            f"{'was' if followed == 1 else 'were'} followed to {horizon(data)} without an event, "
            f"while {censored:,} were censored earlier. The estimates lean heavily on those few. "
            "An earlier horizon, with risks for it, would be safer.",
        )


def followed(data: Counted) -> Iterator[Finding]:
    """What became of everyone by the horizon, and how to read the figures that follow."""
    cohort = data["cohort"]
    if "censored" not in cohort:
        return
    fates = [f"{cohort['cases']:,} had {event(data)} by {horizon(data)}"]
    fates += [f"{cohort['competing']:,} had a competing event first"] * bool(cohort["competing"])
    fates += [f"{cohort['followed']:,} were followed that long without an event"]
    fates += [f"{cohort['censored']:,} were censored earlier"] * bool(cohort["censored"])
    reading = (
        " Counts of cases and non-cases are real patients, and leave out the censored; "
        "percentages are estimates, weighted to stand for everyone."
    )
    yield low(
        "follow_up",
        f"Of {text.count(cohort['audited'], unit(cohort))}, {text.joined(fates)}."
        + reading * bool(cohort["censored"]),
    )


def observed_risk(data: AuditData) -> Iterator[Finding]:
    """The risk by the horizon, beside what each model expects."""
    if "time_to_event" not in data:
        return
    risk = data["time_to_event"]["risk"]
    calibrations = {k: x["calibration"] for k, x in data["models"].items() if "calibration" in x}
    clauses = [
        f"{text.named(name)} expects {text.percent(x['expected'])} (observed over expected "
        f"{text.number(ratio['value'])}; {text.interval(ratio)})"
        for name, x in calibrations.items()
        if (ratio := x["observed_expected"])["value"] is not None
    ]
    yield low(
        "observed_risk",
        f"The risk of {event(data)} by {horizon(data)} was {text.percent(risk['value'])} "
        f"(95% interval {text.interval(risk)})"
        + (f"; {text.joined(clauses)}." if clauses else "."),
    )


def _wrong_risks(data: AuditData) -> Iterator[Finding]:
    cases, later = data["cohort"]["cases"], data["time_to_event"]["later_events"]
    ratios = []
    for name, model in data["models"].items():
        if "calibration" not in model:
            continue
        if text.side(area := model["performance"]["roc_auc"], 0.5) < 0:
            yield high(
                "survival_as_risk",
                f"The risks of {text.named(name)} look like probabilities of survival: the higher "
                f"they are, the fewer events followed (ROC AUC {text.number(area['value'])}). Give "
                "1 − survival, the risk of the event by the horizon, before you read any figure.",
                model=name,
            )
        else:
            ratios.append(model["calibration"]["observed_expected"]["high"])
    too_high = ratios and all(x is not None and x < FAR_TOO_HIGH for x in ratios)
    if too_high and later >= LATER_EVENTS * max(cases, 1):
        yield high(
            "suspect_horizon",
            f"The horizon looks as if it is in other units than the times: only {cases:,} of "
            f"{cases + later:,} events come by {horizon(data)}, far fewer than the risks say. "
            "Check that --horizon is the time that the risks are for, in the unit of --time, "
            "before you read any figure.",
        )


def looks_censored(data: AuditData) -> Iterator[Finding]:
    """For a plain outcome: censored patients who were left out, or were counted as non-cases."""

    def offer(time: str, event: str) -> str:
        return (
            "If the risks are for an event by a horizon T, replace --truth with "
            f"--time {shlex.quote(time)} --event {shlex.quote(data.get('event_column', event))} "
            "--horizon T."
        )

    blank, rows = data["cohort"]["missing_truth"], data["cohort"]["rows"]
    if (column := data.get("follow_up")) and blank >= CENSORED_ROWS * rows:
        yield high(
            "looks_censored",
            f"This looks like censoring: the outcome is blank in {blank:,} of {rows:,} rows, and "
            f"{text.named(column)} behaves as a follow-up time does. Leaving out those who "
            "were not followed long enough makes the outcome look commoner than it is, so that "
            f"true risks look too low. {offer(column, 'COL')}",
            column=column,
        )
    elif (ends := data.get("early_ends")) and ends["early"] >= CENSORED_ROWS * ends["non_cases"]:
        yield (high if ends["cases_shorter"] else medium)(
            "looks_censored",
            f"This looks like censoring: going by {text.named(ends['column'])}, the follow-up of "
            f"{text.percent(ends['early'] / ends['non_cases'])} of the non-cases ended while "
            "others were still having the event. Counting them as free of it hides cases, so that "
            f"true risks look too high. {offer(ends['column'], data['truth'])}",
            column=ends["column"],
        )
