"""The report on a protocol's conflicts, unreachable rules and gaps."""

from collections.abc import Iterator, Mapping

from markupsafe import Markup

from clinaudit.report.html import render
from clinaudit.results.check import CheckData, Region, RowCounts
from clinaudit.text import count, joined, phrase

_KINDS = {"conflicts": "conflicts", "unreachable": "unreachable rules", "gaps": "gaps"}


def title(data: CheckData) -> str:
    """The page's heading."""
    return f"Check of “{data['protocol']['name']}”"


def findings(data: CheckData) -> list[str]:
    """The flaws, or their absence, and then what the protocol makes of the table's rows."""
    flaws = zip(_KINDS, (data["conflicts"], data["unreachable"], data["gaps"]), strict=True)
    clear = [f"no {_KINDS[k]}" for k, listed in flaws if not listed and k not in data["unfinished"]]
    sentences = [f"It has {joined(clear)}."] if clear else []
    sentences += _flaws(data)
    sentences += [f"There are more {_KINDS[kind]} than these." for kind in data["more"]]
    if data["unfinished"]:
        kinds = joined(_KINDS[kind] for kind in data["unfinished"])
        sentences.append(f"The protocol is too intricate to search fully for {kinds}.")
    if data["data"]:
        sentences += _rows(data, data["data"])
    return sentences


def body(data: CheckData, attachments: Mapping[str, object]) -> Markup:
    """The protocol in plain language, and the method."""
    return render("check.html", data=data)


def _flaws(data: CheckData) -> Iterator[str]:
    for conflict in data["conflicts"]:
        pairs = zip(conflict["rules"], conflict["outcomes"], strict=True)
        disagreement = " but ".join(f"“{rule}” says {outcome}" for rule, outcome in pairs)
        yield _finding("conflict", disagreement, conflict)
    if data["conflicts"]:
        yield "Make conflicting rules exclude each other, or add 'ordered: true'."
    for entry in data["unreachable"]:
        yield f"Unreachable: “{entry['rule']}”, because {entry['reason']}."
    for gap in data["gaps"]:
        yield _finding("gap", "no rule applies", gap)


def _finding(kind: str, what: str, region: Region) -> str:
    where = f"where {region['where']}" if region["where"] else "for everyone"
    rows = "" if region["n"] is None else f" ({count(region['n'], 'row')})"
    if region["certain"]:
        return f"{kind.capitalize()}: {what} {where}{rows}."
    return f"Possible {kind}: {what} {where}{rows}, if the formulas allow such values."


def _rows(data: CheckData, table: RowCounts) -> Iterator[str]:
    rest = table["abstentions"]["no rule applies"] - sum(gap["n"] or 0 for gap in data["gaps"])
    if rest and "gaps" not in data["more"] + data["unfinished"]:
        others = count(rest, "more row")
        yield f"No rule applies to {others}, whose missing values span several gaps."
    yield f"Of the table's rows, it decides {phrase(table['coverage'])}."
    by_rule = [f"“{rule['name']}” {rule['n']:,}" for rule in data["protocol"]["rules"]]
    yield f"Rows by rule: {joined(by_rule)}."
    if reasons := [f"{n:,} ({reason})" for reason, n in table["abstentions"].items() if n]:
        yield f"It abstains for {joined(reasons)}."
    if table["conflicts"]:
        yield f"Its rules conflict on {count(table['conflicts'], 'row')}, which an audit refuses."
    if blanks := [f"{name} {n:,}" for name, n in table["missing"].items() if n]:
        yield f"Missing values: {joined(blanks)}."
