"""The JSON of a comparison between two audits."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from clinaudit.results.audit_inputs import ColumnProfile
from clinaudit.results.criteria import Judged
from clinaudit.stats import Estimate

ChangeVerdict = Literal["worse", "moved", "better", "possible", "no_clear_change", "undefined"]
Pairing = Literal["paired", "worst_pairing", "unpaired"]
InputChangeKind = Literal[
    "blank",
    "missing",
    "kind",
    "range",
    "constant",
    "categories",
    "shift",
    "absent",
    "no_prediction",
    "no_outcome",
    "protocol_lacks_value",
]


class Settings(Judged):
    """The labels and threshold of the audits in `inputs`, which holds the SHA-256 of each."""

    inputs: dict[str, str]
    classes: list[str]
    positive: str | None
    labels: NotRequired[dict[str, str]]
    threshold: float


class ProtocolIdentity(TypedDict):
    """A protocol's name, and the SHA-256 of its rules."""

    name: str
    hash: str


class Change(TypedDict):
    """One figure in both audits. `difference` is new minus old, and `p_adjusted` is Holm's."""

    old: Estimate
    new: Estimate
    difference: Estimate
    method: Pairing | None
    p_adjusted: float | None
    verdict: ChangeVerdict


class Changes(TypedDict, total=False):
    """The change in each figure that both audits have. `groups` is by column, then by value."""

    relative: dict[str, Change]
    performance: dict[str, Change]
    calibration: dict[str, Change]
    groups: dict[str, dict[str, "Changes"]]


class ModelChanges(Changes):
    """A model against the one that it `was`. It is `identical` if no row's decision changed."""

    was: str
    identical: bool


class InputChange(TypedDict):
    """How a `column` changed, with its profile in each audit where that has one.

    Without a column it is about whole rows, and `missing` counts those that lack something.
    """

    column: str | None
    change: InputChangeKind
    old: ColumnProfile | None
    new: ColumnProfile | None


class InputCheck(TypedDict):
    """The columns that were `checked`, which needs both audits to have been `profiled`."""

    profiled: bool
    checked: list[str]
    unchecked: list[str]
    changes: list[InputChange]


class CompareData(Settings):
    """A re-audit against an earlier audit. `cohort` holds the changes in the patients.

    Audits of a time to an event share a `horizon`, and their prevalence is the risk by then.
    """

    protocol: ProtocolIdentity
    horizon: NotRequired[float]
    same_cohort: bool
    audited: dict[str, int]
    input_check: NotRequired[InputCheck]
    cohort: dict[str, Change]
    models: dict[str, ModelChanges]
