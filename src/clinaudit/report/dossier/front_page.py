"""Chooses what goes on a dossier's first page, so that it prints on one sheet.

The page is budgeted in lines, for a wide font on Letter paper, which is shorter than A4.
Whatever does not fit is counted there and given in full further on.
"""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, zip_longest
from typing import Any

from clinaudit import report
from clinaudit.report import criteria, text
from clinaudit.report.audit import page as audit
from clinaudit.report.pool import page as pool

Json = Mapping[str, Any]

_LINES = 50
_WIDTH = 100
_SUBJECTS = {
    "audit": "Against the protocol",
    "compare": "Since the approved audit",
    "pool": "Against the protocol, pooled",
    "review": "Clinicians' review",
    "similarity": "Likeness of rules",
    "study": "Training with the protocol",
    "survey": "Questionnaire",
    "train": "Training",
    "trust": "On images",
}


def findings(data: Json) -> dict[str, list[str]]:
    """The leading findings of each piece of evidence, the most telling first."""
    return {name: _findings(part) for name, part in data["evidence"].items()}


def limits(data: Json) -> list[str]:
    """The authors' limits, then the warnings of the dossier and of its evidence."""
    parts = data["evidence"].items()
    warned = [f"{name}: {warning}" for name, part in parts for warning in part["warnings"]]
    return [*data["limits"], *data["warnings"], *warned]


def lay_out(data: Json) -> dict[str, Any]:
    """Findings, criteria and limits take turns at the space, until each meets one too long."""
    found = findings(data)
    turns = zip_longest(*([(name, line) for line in lines] for name, lines in found.items()))
    queues: dict[str, list[Any]] = {
        "findings": [pair for pair in chain.from_iterable(turns) if pair],
        "criteria": criteria.rows(data) if data["criteria"] else [],
        "limits": limits(data),
    }
    costs = {
        "findings": [
            _lines(line, _WIDTH - 4) + 0.2 + 1.2 * _lines(name, _WIDTH / 2) * (turn < len(found))
            for turn, (name, line) in enumerate(queues["findings"])
        ],
        "criteria": [_row_lines(row) for row in queues["criteria"]],
        "limits": [_lines(limit, _WIDTH - 4) + 0.2 for limit in queues["limits"]],
    }
    examined = " ".join(_examined(data))
    if _lines(examined, _WIDTH) > 5:
        examined = "The models and protocols are too many to list here; see Provenance."
    room = _LINES - 1.8 * _lines(data["title"], _WIDTH * 0.52)
    room -= _lines(data["intended_use"], _WIDTH) + _lines(examined, _WIDTH)
    fit = _share(room, costs)
    shown = {key: queue[: fit[key]] for key, queue in queues.items()}
    return {
        **shown,
        "findings": {
            _subject(name, part): [line for source, line in shown["findings"] if source == name]
            for name, part in data["evidence"].items()
        },
        "more": {key: len(queue) - fit[key] for key, queue in queues.items()},
        "examined": examined,
        "tally": criteria.tally(data) if data["criteria"] else None,
    }


def _subject(name: str, part: Json) -> str:
    if part["kind"] == "pool" and len(part.get("sites", ())) == 1:
        return f"{_SUBJECTS['audit']} ({name})"
    return f"{_SUBJECTS[part['kind']]} ({name})"


def _share(room: float, costs: Mapping[str, Sequence[float]]) -> dict[str, int]:
    fit = dict.fromkeys(costs, 0)
    for turn in range(max(map(len, costs.values()))):
        for key, queue in costs.items():
            if fit[key] == turn < len(queue) and queue[turn] <= room:
                room -= queue[turn]
                fit[key] += 1
    return fit


def _row_lines(row: Json) -> float:
    cells = ((row["label"], 0.33), (row["limit"], 0.14), (row["brief"], 0.36))
    return 0.35 + max(_lines(cell, _WIDTH * share) for cell, share in cells)


def _lines(words: str, width: float) -> int:
    """Counts a capital as one and a third letters, and a Chinese or Japanese sign as two."""
    wide = sum(unicodedata.east_asian_width(sign) in "WF" for sign in words)
    return math.ceil((len(words) + wide + sum(map(str.isupper, words)) / 3) / width)


def _findings(part: Json) -> list[str]:
    if part.get("withheld"):
        return ["Withheld, as its small counts cannot be hidden."]
    if part["kind"] in ("audit", "pool"):
        # Many models must not crowd out a harmed group.
        models, few = pool.headlines(part), pool.MOST_DESCRIBED
        return [*models[:few], *pool.details({"sites": {}, **part}), *models[few:]]
    lines = report.findings(part)
    # A lesion audit opens with one verdict a model; the rest needs its chapter's explanations.
    return lines[: len(part["models"])] if part["kind"] == "trust" else lines


def _examined(data: Json) -> Iterator[str]:
    """What exactly an approval would cover."""
    for name, part in data["evidence"].items():
        if part.get("withheld") or part["kind"] not in ("audit", "pool", "trust"):
            continue
        names = text.joined(f"“{model}”" for model in part["models"])
        models = f"Model {names}" if len(part["models"]) == 1 else f"Models {names}"
        if part["kind"] == "trust":
            yield f"{models} on {text.count(part['cohort']['images'], 'image')} ({name})."
            continue
        size = part["cohort"]["audited"]
        unit = "row" if "hide_below" in part else audit.unit(part)
        where = f" on {text.count(size, unit)}" if size else ""
        yield f"{models} against the protocol “{part['protocol']['name']}”{where} ({name})."
        if any(model.get("decided_by") == "threshold" for model in part["models"].values()):
            yield f"A risk of {100 * part['threshold']:g}% or more counts as positive."
