"""The two questionnaires. Their statements are quoted exactly: rewording changes an instrument."""

from dataclasses import dataclass

import numpy as np

from clinaudit._typing import Floats
from clinaudit.errors import InputError, quoted

ITEMS = 10
CHOICES = ("Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree")


@dataclass(frozen=True)
class Item:
    """A statement, its label in charts, and key words that any faithful rewording keeps."""

    statement: str
    label: str
    key_words: str
    reversed: bool = False


@dataclass(frozen=True)
class Scale:
    """A questionnaire. Each item gives 0 to 4 points, so a person has 0 to 40."""

    key: str
    name: str
    credit: str
    bounds: tuple[float, float]
    items: tuple[Item, ...]

    def points(self, ratings: Floats) -> Floats:
        """Each rating from 1 to 5 as points, with more always better."""
        return np.where([item.reversed for item in self.items], 5 - ratings, ratings - 1)

    def score(self, ratings: Floats) -> Floats:
        """Each person's score from their ten ratings; NaN if one is missing."""
        low, high = self.bounds
        # Both scales move in steps of two decimals or fewer, so rounding only removes noise.
        return np.round(low + (high - low) * self.points(ratings).sum(axis=-1) / 40, 2)


SCS = Scale(
    "scs",
    "System Causability Scale",
    "Holzinger, Carrington and Müller (2020), Measuring the Quality of Explanations: "
    "The System Causability Scale, doi:10.1007/s13218-020-00636-z",
    (0.2, 1.0),
    (
        Item(
            "I found that the data included all relevant known causal factors with sufficient "
            "precision and granularity.",
            "All causal factors included",
            "factors",
        ),
        Item(
            "I understood the explanations within the context of my work.",
            "Understood in my work",
            "underst",
        ),
        Item("I could change the level of detail on demand.", "Detail on demand", "detail"),
        Item(
            "I did not need support to understand the explanations.",
            "No support needed",
            "support|help|assistance",
        ),
        Item(
            "I found the explanations helped me to understand causality.",
            "Helped with causality",
            "caus",
        ),
        Item(
            "I was able to use the explanations with my knowledge base.",
            "Usable with my knowledge",
            "knowledge",
        ),
        Item(
            "I did not find inconsistencies between explanations.",
            "No inconsistencies",
            "inconsisten",
        ),
        Item(
            "I think that most people would learn to understand the explanations very quickly.",
            "Quick to learn",
            "quickly",
        ),
        Item(
            "I did not need more references in the explanations: e.g., medical guidelines, "
            "regulations.",
            "No more references needed",
            "references",
        ),
        Item(
            "I received the explanations in a timely and efficient manner.",
            "Timely and efficient",
            "timely",
        ),
    ),
)

SUS = Scale(
    "sus",
    "System Usability Scale",
    "Brooke (1996), SUS: A quick and dirty usability scale; © Digital Equipment Corporation 1986",
    (0.0, 100.0),
    (
        Item(
            "I think that I would like to use this system frequently.",
            "Would use it often",
            "frequently|often|regularly",
        ),
        Item("I found the system unnecessarily complex.", "Too complex", "complex|complica", True),
        Item("I thought the system was easy to use.", "Easy to use", "easy"),
        Item(
            "I think that I would need the support of a technical person to be able to use "
            "this system.",
            "Would need support",
            "support|help|assistance",
            True,
        ),
        Item(
            "I found the various functions in this system were well integrated.",
            "Well integrated",
            "(?<!poorly )(?<!badly )integrated",
        ),
        Item(
            "I thought there was too much inconsistency in this system.",
            "Inconsistent",
            "inconsisten",
            True,
        ),
        Item(
            "I would imagine that most people would learn to use this system very quickly.",
            "Quick to learn",
            "quickly",
        ),
        Item(
            "I found the system very cumbersome to use.", "Cumbersome", "cumbersome|awkward", True
        ),
        Item("I felt very confident using the system.", "Felt confident", r"\bconfident"),
        Item(
            "I needed to learn a lot of things before I could get going with this system.",
            "Much to learn first",
            "a lot|many",
            True,
        ),
    ),
)

SCALES = {scale.key: scale for scale in (SCS, SUS)}


def scale_named(name: str) -> Scale:
    """The questionnaire that a user names, in any letter case."""
    try:
        return SCALES[str(name).strip().casefold()]
    except KeyError:
        raise InputError(f"The scale must be 'scs' or 'sus', not {quoted(name)}.") from None
