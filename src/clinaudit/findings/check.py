"""What the check of a protocol found."""

from collections.abc import Iterator

from clinaudit.findings.finding import high, low, medium
from clinaudit.results import Finding
from clinaudit.results.check import CheckData, Region, RowCounts
from clinaudit.text import count, joined, named, phrase

_KINDS = {"conflicts": "conflicts", "unreachable": "unreachable rules", "gaps": "gaps"}


def findings(data: CheckData) -> Iterator[Finding]:
    """The flaws, or their absence, and then what the protocol makes of the table's rows."""
    flaws = zip(_KINDS, (data["conflicts"], data["unreachable"], data["gaps"]), strict=True)
    clear = [f"no {_KINDS[k]}" for k, listed in flaws if not listed and k not in data["unfinished"]]
    if clear:
        yield low("no_flaw", f"It has {joined(clear)}.")
    yield from _conflicts(data)
    for entry in data["unreachable"]:
        text = f"Unreachable: {named(entry['rule'])}, because {entry['reason']}."
        yield medium("unreachable_rule", text, rule=entry["rule"])
    for gap in data["gaps"]:
        yield low("gap", _flaw("gap", "no rule applies", gap))
    for kind in data["more"]:
        severity = low if kind == "gaps" else medium
        yield severity("more_flaws", f"There are more {_KINDS[kind]} than these.", kind=kind)
    if unfinished := data["unfinished"]:
        severity, kinds = (
            low if unfinished == ["gaps"] else medium,
            map(_KINDS.__getitem__, unfinished),
        )
        text = f"The protocol is too intricate to search fully for {joined(kinds)}."
        yield severity("search_unfinished", text)
    if data["data"]:
        yield from _rows(data, data["data"])


def _conflicts(data: CheckData) -> Iterator[Finding]:
    for position, conflict in enumerate(data["conflicts"]):
        pairs = zip(conflict["rules"], conflict["outcomes"], strict=True)
        disagreement = " but ".join(f"{named(rule)} says {outcome}" for rule, outcome in pairs)
        text = _flaw("conflict", disagreement, conflict)
        if position == 0:
            text += " Make conflicting rules exclude each other, or add 'ordered: true'."
        severity, (rule, other) = high if conflict["certain"] else medium, conflict["rules"]
        yield severity("conflict", text, rule=rule, other=other)


def _flaw(kind: str, what: str, region: Region) -> str:
    where = f"where {region['where']}" if region["where"] else "for everyone"
    rows = "" if region["n"] is None else f" ({count(region['n'], 'row')})"
    if region["certain"]:
        return f"{kind.capitalize()}: {what} {where}{rows}."
    return f"Possible {kind}: {what} {where}{rows}, if the formulas allow such values."


def _rows(data: CheckData, table: RowCounts) -> Iterator[Finding]:
    if table["conflicts"]:
        text = f"Its rules conflict on {count(table['conflicts'], 'row')}, which an audit refuses."
        yield high("conflicting_rows", text)
    rest = table["abstentions"]["no rule applies"] - sum(gap["n"] or 0 for gap in data["gaps"])
    if rest and "gaps" not in data["more"] + data["unfinished"]:
        others = count(rest, "more row")
        yield low("gap", f"No rule applies to {others}, whose missing values span several gaps.")
    text = f"Of the table's rows, it decides {phrase(table['coverage'])}."
    if reasons := [f"{n:,} ({reason})" for reason, n in table["abstentions"].items() if n]:
        text += f" It abstains for {joined(reasons)}."
    yield low("coverage", text) if table["coverage"]["k"] else medium("decides_nobody", text)
    by_rule = [f"{named(rule['name'])} {rule['n']:,}" for rule in data["protocol"]["rules"]]
    yield low("rows_by_rule", f"Rows by rule: {joined(by_rule)}.")
    if blanks := [f"{name} {n:,}" for name, n in table["missing"].items() if n]:
        yield low("missing_values", f"Missing values: {joined(blanks)}.")
