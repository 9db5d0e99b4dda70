"""The report on a protocol's conflicts, unreachable rules and gaps."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from markupsafe import Markup

from clinaudit.report.html import render
from clinaudit.report.text import count, joined, phrase

_KINDS = {"conflicts": "conflicts", "unreachable": "unreachable rules", "gaps": "gaps"}


def title(data: Mapping[str, Any]) -> str:
    return f"Check of “{data['protocol']['name']}”"


def findings(data: Mapping[str, Any]) -> list[str]:
    clear = [f"no {x}" for k, x in _KINDS.items() if not data[k] and k not in data["unfinished"]]
    sentences = [f"It has {joined(clear)}."] if clear else []
    sentences += _flaws(data)
    sentences += [f"There are more {_KINDS[kind]} than these." for kind in data["more"]]
    if data["unfinished"]:
        kinds = joined(_KINDS[kind] for kind in data["unfinished"])
        sentences.append(f"The protocol is too intricate to search fully for {kinds}.")
    if data["data"]:
        sentences += _rows(data)
    return sentences


def body(data: Mapping[str, Any], attachments: Mapping[str, Any]) -> Markup:
    return render("check.html", data=data)


def _flaws(data: Mapping[str, Any]) -> Iterator[str]:
    for conflict in data["conflicts"]:
        pairs = zip(conflict["rules"], conflict["outcomes"], strict=True)
        says = " but ".join(f"“{rule}” says {outcome}" for rule, outcome in pairs)
        yield _finding("conflict", says, conflict)
    if data["conflicts"]:
        yield "Make conflicting rules exclude each other, or add 'ordered: true'."
    for entry in data["unreachable"]:
        yield f"Unreachable: “{entry['rule']}”, because {entry['reason']}."
    for gap in data["gaps"]:
        yield _finding("gap", "no rule applies", gap)


def _finding(kind: str, what: str, found: Mapping[str, Any]) -> str:
    where = f"where {found['where']}" if found["where"] else "for everyone"
    rows = "" if found["n"] is None else f" ({count(found['n'], 'row')})"
    if found["certain"]:
        return f"{kind.capitalize()}: {what} {where}{rows}."
    return f"Possible {kind}: {what} {where}{rows}, if the formulas allow such values."


def _rows(data: Mapping[str, Any]) -> Iterator[str]:
    table, rules = data["data"], data["protocol"]["rules"]
    rest = table["abstentions"]["no rule applies"] - sum(gap["n"] for gap in data["gaps"])
    if rest and "gaps" not in data["more"] + data["unfinished"]:
        others = count(rest, "more row")
        yield f"No rule applies to {others}, whose missing values span several gaps."
    yield f"Of the table's rows, it decides {phrase(table['coverage'])}."
    by_rule = [f"“{rule['name']}” {rule['n']:,}" for rule in rules]
    yield f"Rows by rule: {joined(by_rule)}."
    if reasons := [f"{n:,} ({reason})" for reason, n in table["abstentions"].items() if n]:
        yield f"It abstains for {joined(reasons)}."
    if table["conflicts"]:
        yield f"Its rules conflict on {count(table['conflicts'], 'row')}, which an audit refuses."
    if blanks := [f"{name} {n:,}" for name, n in table["missing"].items() if n]:
        yield f"Missing values: {joined(blanks)}."
