"""Chooses what goes on a dossier's first page, so that it prints on one sheet.

The page is budgeted in lines, for a wide font on Letter paper, which is shorter than A4.
Whatever does not fit is counted there and given in full further on.
"""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, zip_longest

from clinaudit import report, text
from clinaudit.report import criteria
from clinaudit.report.audit.page import unit
from clinaudit.report.pool import page as pool
from clinaudit.results.dossier import (
    DossierData,
    Evidence,
    count_sites,
    is_audit_or_pool,
    is_suppressed,
    is_trust,
)

_LINES = 50
_WIDTH = 100
_SUBJECTS = {
    "audit": "Against the protocol",
    "check": "Check of the protocol",
    "compare": "Since the approved audit",
    "pool": "Against the protocol, pooled",
    "review": "Clinicians' review",
    "similarity": "Similarity of rules",
    "study": "Training with the protocol",
    "survey": "Questionnaire",
    "train": "Training",
    "trust": "On images",
}


def findings(part: Evidence) -> list[str]:
    """The leading findings of a piece of evidence, the most telling first."""
    if "withheld" in part:
        return ["Withheld, as its small counts cannot be hidden."]
    if is_audit_or_pool(part):
        # Many models must not crowd out a harmed group.
        models, few = pool.headlines(part), pool.MOST_DESCRIBED
        return [*models[:few], *pool.details(part), *models[few:]]
    lines = report.findings(part)
    # A lesion audit opens with one verdict a model; the rest needs its chapter's explanations.
    return lines[: len(part["models"])] if is_trust(part) else lines


def limits(data: DossierData) -> list[str]:
    """The authors' limits, then the warnings of the dossier and of its evidence."""
    parts = data["evidence"].items()
    warned = [f"{name}: {warning}" for name, part in parts for warning in part["warnings"]]
    return [*data["limits"], *data["warnings"], *warned]


def lay_out(data: DossierData) -> dict[str, object]:
    """Findings, criteria and limits take turns at the space, until each meets one too long."""
    evidence, verdicts = data["evidence"], data["criteria"]
    turns = zip_longest(*([(name, x) for x in findings(part)] for name, part in evidence.items()))
    sentences = [pair for pair in chain.from_iterable(turns) if pair]
    rows, caveats = criteria.rows(verdicts) if verdicts else [], limits(data)
    heights = {
        # The first finding of each piece of evidence brings its heading.
        "findings": [
            _lines(line, _WIDTH - 4) + 0.2 + 1.2 * _lines(name, _WIDTH / 2) * (turn < len(evidence))
            for turn, (name, line) in enumerate(sentences)
        ],
        "criteria": [_row_lines(row) for row in rows],
        "limits": [_lines(limit, _WIDTH - 4) + 0.2 for limit in caveats],
    }
    examined = " ".join(_examined(data))
    if _lines(examined, _WIDTH) > 5:
        examined = "The models and protocols are too many to list here; see Provenance."
    room = _LINES - 1.8 * _lines(data["title"], _WIDTH * 0.52)
    room -= _lines(data["intended_use"], _WIDTH) + _lines(examined, _WIDTH)
    fit = _allocate(room, heights)
    return {
        "findings": {
            _subject(name, part): [
                x for source, x in sentences[: fit["findings"]] if source == name
            ]
            for name, part in evidence.items()
        },
        "criteria": rows[: fit["criteria"]],
        "limits": caveats[: fit["limits"]],
        "more": {key: len(queue) - fit[key] for key, queue in heights.items()},
        "examined": examined,
        "tally": verdicts and criteria.tally(verdicts),
    }


def _subject(name: str, part: Evidence) -> str:
    return f"{_SUBJECTS['audit' if count_sites(part) == 1 else part['kind']]} ({name})"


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


def _examined(data: DossierData) -> Iterator[str]:
    """What exactly an approval would cover."""
    for name, part in data["evidence"].items():
        if "withheld" in part or not (is_audit_or_pool(part) or is_trust(part)):
            continue
        names = text.joined(f"“{model}”" for model in part["models"])
        models = f"Model {names}" if len(part["models"]) == 1 else f"Models {names}"
        if is_trust(part):
            yield f"{models} on {text.count(part['cohort']['images'], 'image')} ({name})."
            continue
        size = part["cohort"]["audited"]
        noun = "row" if is_suppressed(part) else unit(part["cohort"])
        where = f" on {text.count(size, noun)}" if size else ""
        yield f"{models} against the protocol “{part['protocol']['name']}”{where} ({name})."
        if any(model.get("decided_by") == "threshold" for model in part["models"].values()):
            yield f"A risk of {100 * part['threshold']:g}% or more counts as positive."
