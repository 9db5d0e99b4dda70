"""What a review is made from, whatever its source."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import pandas as pd

from clinaudit.results.review import Provenance


@dataclass(frozen=True)
class Section:
    """A titled piece of an explanation. A ``detail`` stays folded until the rater opens it.

    ``scale`` is a row of a look-up table: each band, its value, and whether it is the patient's.
    ``reasons`` holds a feature, what the protocol does with it, and what the model does.
    Reviews store these fields by name, so a new one needs a default.
    """

    title: str
    text: str = ""
    points: Sequence[str] = ()
    rows: Sequence[tuple[str, str]] = ()
    note: str = ""
    detail: bool = False
    scale: Sequence[tuple[str, str, bool]] = ()
    reasons: Sequence[tuple[str, str, str]] = ()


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
