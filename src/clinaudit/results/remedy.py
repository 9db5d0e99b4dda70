"""The JSON of a remedy, as `mend` proposes it and as an audit or a monitor has applied it."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

RemedyKind = Literal["threshold", "recalibration", "overrule", "overrule_undone", "referral"]


class RemedySteps(TypedDict):
    """What a remedy does. Log odds become ``intercept + slope × log odds``, and a risk of
    ``threshold`` or more is positive. ``rules`` are the only ones that overrule the model."""

    remedy: RemedyKind
    threshold: NotRequired[float]
    intercept: NotRequired[float]
    slope: NotRequired[float]
    rules: NotRequired[list[str]]


class AppliedSteps(RemedySteps):
    """``same_data`` says that these very rows chose the remedy.

    The protocol ``overruled`` so many decisions. Of the ``referred`` rows, which every figure
    counts as flagged, so many are known to be cases, and so many not to be.
    """

    same_data: bool
    overruled: int
    referred: int
    referred_cases: int
    referred_non_cases: int


class AppliedRemedy(TypedDict):
    """The remedy file that the figures of ``models`` were computed under."""

    file: str
    sha256: str
    same_protocol: bool
    models: dict[str, AppliedSteps]
