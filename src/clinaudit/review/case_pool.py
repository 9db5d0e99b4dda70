"""What a review is made from, whatever its source."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import pandas as pd

from clinaudit.results.review import Provenance
from clinaudit.text import percent


@dataclass(frozen=True)
class Section:
    """A titled piece of an explanation. A ``detail`` stays folded until the rater opens it."""

    title: str
    text: str = ""
    points: Sequence[str] = ()
    rows: Sequence[tuple[str, str]] = ()
    note: str = ""
    detail: bool = False


def confidence(outcome: str, probability: float) -> Section:
    """The folded section that gives the model's probability."""
    text = f"It puts the probability of {outcome} at {percent(probability)}."
    return Section("How sure the model is", text, detail=True)


@dataclass(frozen=True)
class Card:
    """Everything that a rater sees of one case. Nothing else about it reaches a page."""

    verdict: str
    sections: Sequence[Section]
    image: bytes | None = None
    heat_map: bytes | None = None


@dataclass(frozen=True)
class CasePool:
    """The cases that could be shown.

    ``candidates`` has a row for each case and model: ``model``, ``stratum``, ``reference`` (the
    case's row or file in the source), ``prediction``, ``truth``, ``correct`` (missing where
    unknown), and a column for each of ``scores``. ``card`` builds a case from its index there.
    ``background`` is shown, folded, under every case. ``shown`` names the columns that
    raters see. ``cautions`` reach the report, and ``advice`` only the organiser.
    """

    source: str
    candidates: pd.DataFrame
    strata: Sequence[str]
    card: Callable[[int], Card]
    scores: Sequence[str] = ()
    background: Sequence[Section] = ()
    provenance: Provenance = field(default_factory=lambda: Provenance())
    cautions: Sequence[str] = ()
    shown: Sequence[str] = ()
    advice: Sequence[str] = ()
