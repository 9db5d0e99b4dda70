"""Chooses what goes on a dossier's first page, so that it prints on one sheet.

The page is budgeted in lines, for a wide font on Letter paper, which is shorter than A4.
Whatever does not fit is counted there and given in full further on.
"""

from __future__ import annotations

import math
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from clinaudit import text
from clinaudit.report import criteria
from clinaudit.report.dossier import examined, gains
from clinaudit.results import SEVERITIES, Finding
from clinaudit.results.dossier import DossierData, count_sites

_LINES = 47
_WIDTH = 100
_LONGEST = 450
_SCOPE_LINES = 6
# Printed at half the page's width, an inch of chart takes this many lines.
_LINES_AN_INCH = 5.1
# Whatever their severity, the first of each of these has a place kept for it.
_ALWAYS_NAMED = ("harmed_group", "worse_model")
_KINDS = {
    "alerts": "audit by event",
    "amend": "proposed amendments",
    "audit": "audit",
    "check": "check of the protocol",
    "compare": "re-audit",
    "mend": "proposed remedies",
    "monitor": "monitoring",
    "pool": "pooled audit",
    "review": "clinicians' review",
    "similarity": "similarity of rules",
    "study": "training study",
    "survey": "questionnaire",
    "train": "training run",
    "trust": "lesion audit",
}


def limits(data: DossierData) -> list[str]:
    """The authors' limits, then the warnings of the dossier and of its evidence."""
    parts = data["evidence"].items()
    warned = [f"{name}: {warning}" for name, part in parts for warning in part["warnings"]]
    return [*data["limits"], *data["warnings"], *warned]


def lay_out(data: DossierData) -> dict[str, object]:
    """The leading findings come first. Then serious findings, criteria and limits take turns at
    the space, until each meets one too long, and low findings fill what is left."""
    findings, verdicts, picture = data["findings"], data["criteria"], gains.picture(data)
    rows, caveats = criteria.rows(verdicts) if verdicts else [], limits(data)
    scope, evidence = examined.sentences(data), _evidence(data)
    if _lines(scope, _WIDTH) > _SCOPE_LINES:
        scope = examined.sentences(data, by_name=False)
    if _lines(scope, _WIDTH) > _SCOPE_LINES:
        scope = "The models and protocols are too many to list here; see Provenance."
    room = _LINES - 1.8 * _lines(data["title"], _WIDTH * 0.52)
    room -= sum(_lines(words, _WIDTH) for words in (data["intended_use"], scope, evidence))
    leading = _leading(findings)
    words = [
        textwrap.shorten(x["text"], _LONGEST, placeholder=" … (see Evidence)") for x in findings
    ]
    lines = [_lines(f"MEDIUM {line}", _WIDTH - 2) + 0.2 for line in words]
    # Only a page that its authors' own words have filled goes without the picture.
    needed = _LINES_AN_INCH * picture.height + _lines(picture.caption, _WIDTH) if picture else 0
    shown = leading[: _allocate(room, {"": [lines[i] for i in leading]})[""]]
    room -= sum(lines[i] for i in shown)
    fits = needed <= room
    room -= needed * fits
    others = [i for i in range(len(findings)) if i not in shown]
    serious = [i for i in others if findings[i]["severity"] != "low"]
    heights = {
        "findings": [lines[i] for i in serious],
        "criteria": [_row_lines(row) for row in rows],
        "limits": [_lines(limit, _WIDTH - 4) + 0.2 for limit in caveats],
    }
    fit = _allocate(room, heights)
    shown += serious[: fit["findings"]]
    if fit["findings"] == len(serious):
        room -= sum(sum(queue[: fit[key]]) for key, queue in heights.items())
        rest = others[len(serious) :]
        shown += rest[: _allocate(room, {"": [lines[i] for i in rest]})[""]]
    return {
        "findings": [{**findings[i], "text": words[i]} for i in sorted(shown)],
        "more_findings": _counted([x for i, x in enumerate(findings) if i not in shown]),
        "picture": picture,
        "picture_fits": fits,
        "criteria": rows[: fit["criteria"]],
        "limits": caveats[: fit["limits"]],
        "more": {key: len(queue) - fit[key] for key, queue in heights.items()},
        "examined": scope,
        "evidence": evidence,
        "tally": verdicts and criteria.tally(verdicts, findings),
    }


def _leading(findings: Sequence[Finding]) -> list[int]:
    """The positions of the first finding, and of the first of each kind that is always named."""
    codes = [finding["code"] for finding in findings]
    firsts = [codes.index(code) for code in _ALWAYS_NAMED if code in codes]
    return list(dict.fromkeys([0, *firsts])) if findings else []


def _counted(findings: Iterable[Finding], severities: Sequence[str] = SEVERITIES) -> str:
    """``2 high and 1 low``, or nothing if there are none of these severities."""
    counts = Counter[str](finding["severity"] for finding in findings)
    return text.joined(f"{counts[x]:,} {x}" for x in severities if counts[x])


def _evidence(data: DossierData) -> str:
    """A word on every piece of evidence, since its findings may not reach this page."""
    serious, parts = {}, []
    for name, part in data["evidence"].items():
        own = (x for x in data["findings"] if x["subject"]["evidence"] == name)
        serious[name] = _counted(own, SEVERITIES[:2])
        kind = _KINDS["audit" if count_sites(part) == 1 else part["kind"]]
        notes = [kind] * (kind != name) + ["withheld"] * ("withheld" in part)
        parts.append(f"{name} ({'; '.join([*notes, serious[name] or 'none high or medium'])})")
    if _lines(line := f"{', '.join(parts)}.", _WIDTH) <= 4:
        return line
    return (
        f"{text.count(len(parts), 'piece')}, of which {sum(map(bool, serious.values()))} with a "
        "high or medium finding. Each has its chapter."
    )


def _allocate(room: float, heights: Mapping[str, Sequence[float]]) -> dict[str, int]:
    """How many entries of each list fit, when the lists take turns."""
    fit = dict.fromkeys(heights, 0)
    for turn in range(max(map(len, heights.values()))):
        for key, queue in heights.items():
            if fit[key] == turn < len(queue) and queue[turn] <= room:
                room -= queue[turn]
                fit[key] += 1
    return fit


def _row_lines(row: criteria.Row) -> float:
    cells = ((row.label, 0.33), (row.limit, 0.14), (row.phrase.replace("95% interval ", ""), 0.36))
    return 0.35 + max(_lines(cell, _WIDTH * share) for cell, share in cells)


def _lines(words: str, width: float) -> int:
    """Counts a capital as one and a third letters, and a Chinese or Japanese sign as two."""
    wide = sum(unicodedata.east_asian_width(sign) in "WF" for sign in words)
    return math.ceil((len(words) + wide + sum(map(str.isupper, words)) / 3) / width)
