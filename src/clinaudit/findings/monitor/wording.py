"""Periods, and the shares that a monitor watches, in words."""

import datetime
from collections.abc import Sequence

from clinaudit import text
from clinaudit.findings.audit.wording import cases, group_condition
from clinaudit.results.monitor import MonitorData, Watched

# Not the locale's names, so that a report reads the same wherever it is made.
_MONTHS = (
    "January", "February", "March", "April", "May", "June", "July", "August", "September",
    "October", "November", "December",
)  # fmt: skip
_MOST_LISTED = 3

_SHARES = {
    "missing": "rows in which {feature} is blank",
    "text": "values of {feature} that are not numbers",
    "new_category": "values of {feature} that were unknown or rare in the reference",
    "category": "rows in which {feature} is {category}",
    "unusual": "values of {feature} below {first} or above {last}",
    "far": "values of {feature} below {first} or above {last}",
    "low": "values of {feature} below {first}",
    "below_median": "values of {feature} below {first}",
    "high": "values of {feature} above {first}",
    "above_median": "values of {feature} above {first}",
    "middle": "values of {feature} between {first} and {last}",
    "no_prediction": "rows with no prediction from {model}",
    "protocol.coverage": "{unit}s that the protocol decides",
    "protocol.flagged": "{unit}s that the protocol flags",
    "flagged": "{unit}s that {model} flags",
    "cleared": "the protocol's flags that {model} clears",
    "disagreement": "the protocol's decisions that {model} contradicts",
    "outcome_rate": "{unit}s that are {cases}",
    "relative.sensitivity": "the protocol's {cases} that {model} keeps",
    "performance.sensitivity": "all {cases} that {model} finds",
    "relative.specificity": "the protocol's right clearances that {model} keeps",
    "performance.specificity": "non-cases that {model} clears",
    "performance.precision": "the flags of {model} that are right",
}


def unit(data: MonitorData) -> str:
    """What the counts count: patients, or rows if a patient can have several."""
    return "patient" if data["patient"] is None else "row"


def period_name(data: MonitorData, start: str, *, short: bool = False) -> str:
    """A period as it stands in a sentence, or `short` for an axis or a table.

    >>> [period_name({"every": x}, "2024-04-01") for x in ("week", "month", "quarter")]
    ['the week of 1 April 2024', 'April 2024', 'Q2 2024']
    """
    day = datetime.date.fromisoformat(start)
    month = f"{_MONTHS[day.month - 1][: 3 if short else None]} {day.year}"
    if data["every"] == "quarter":
        return f"Q{(day.month + 2) // 3} {day.year}"
    return month if data["every"] == "month" else f"{'the week of ' * (not short)}{day.day} {month}"


def period_names(data: MonitorData, starts: Sequence[str]) -> str:
    """A few periods by name, or else their number with the first and the last."""
    names = [period_name(data, x) for x in starts]
    if len(names) <= _MOST_LISTED:
        return text.joined(names)
    return f"{text.count(len(names), data['every'])} from {names[0]} to {names[-1]}"


def measurement(value: float) -> str:
    """A value of an input, with a true minus sign."""
    return f"{value:g}".replace("-", "−")


def share_name(data: MonitorData, watched: Watched) -> str:
    """What a share counts, as the words after "the share of"."""
    subject = watched["subject"]
    bounds = [measurement(x) for x in watched.get("bounds", ())] or [""]
    words = _SHARES[watched["figure"]].format(
        feature=text.named(subject.get("feature", "")),
        model=text.named(subject.get("model", "")),
        category=text.named(watched.get("category", "")),
        first=bounds[0],
        last=bounds[-1],
        unit=unit(data),
        cases=cases(data),
    )
    return words + place(watched)


def place(watched: Watched) -> str:
    """The group that a share is of, to follow its name; nothing for the whole table."""
    subject = watched["subject"]
    if "group" not in subject:
        return ""
    return f" where {group_condition(subject['group'], subject['value'])}"
