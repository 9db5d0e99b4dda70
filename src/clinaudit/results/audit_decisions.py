"""The JSON of the figures that follow from counts alone, which an audit and a pool share."""

from typing import NotRequired

from typing_extensions import TypedDict

from clinaudit.metrics import MetricEstimates
from clinaudit.metrics.harms import Harms
from clinaudit.results.audit_follow_up import FollowedRows
from clinaudit.results.audit_risks import GroupCalibration
from clinaudit.results.rules import RuleRow
from clinaudit.stats import Estimate


class ProtocolRule(RuleRow):
    """A protocol's rule. Once counted, it decides ``n`` rows and gets ``right`` of them right."""

    n: NotRequired[int]
    right: NotRequired[int]


class AuditedProtocol(TypedDict):
    """What the protocol says. Decisions recorded in a ``column`` have no ``definition``."""

    name: str
    source: str | None
    column: str | None
    hash: str
    definition: dict[str, object] | None
    rules: list[ProtocolRule]
    notes: list[str]


class ProtocolFigures(AuditedProtocol):
    """The protocol and how it did. ``decisions`` counts rows by decision, then by truth.

    The undecided rows are counted by truth in ``abstained``, and by cause in ``abstentions``.
    """

    coverage: Estimate
    accuracy: Estimate
    decisions: dict[str, dict[str, int]]
    abstained: dict[str, int]
    abstentions: dict[str, int]


class ClassFigures(MetricEstimates):
    """One class against all others."""

    n: int
    changes: dict[str, int]


class GroupFigures(ClassFigures):
    """One subgroup. It is ``small`` if it has too few patients for its figures to say much.

    Its ``n`` rows include any that are ``censored``.
    """

    small: bool
    coverage: Estimate
    calibration: NotRequired[GroupCalibration]
    censored: NotRequired[int]


class RuleFigures(TypedDict):
    """The rows that one of the protocol's rules decides."""

    n: int
    relative: dict[str, Estimate]
    changes: dict[str, int]


class VersusProtocol(TypedDict):
    """A model beside the protocol, where the protocol decides and where it is silent."""

    agreement: Estimate
    accuracy_covered: Estimate
    accuracy_uncovered: Estimate
    accuracy_difference: Estimate
    fixed: Estimate


class Consequences(TypedDict):
    """Errors as shares of all rows, and the net benefit at each of the thresholds."""

    missed: Estimate
    false_alarms: Estimate
    net_benefit: list[Estimate]


class Scenario(Consequences):
    """A strategy once its referrals are decided, with its paired difference from the protocol."""

    versus_protocol: NotRequired[Consequences]


class Strategy(TypedDict):
    """One way to combine model and protocol.

    ``best`` supposes that every referral is decided rightly, and ``worst`` that none is.
    """

    missed: Estimate
    false_alarms: Estimate
    referrals: Estimate
    best: Scenario
    worst: Scenario


class BestWay(TypedDict):
    """Of the ways that refer nobody, that of highest net benefit at ``threshold``.

    It is ``clear`` if its paired interval puts it above every way that decides otherwise.
    """

    threshold: float
    way: str
    clear: bool


class Deployment(TypedDict):
    """Decision curves of the ``ways`` to use a model. Net benefits follow ``thresholds``."""

    thresholds: list[float]
    treat_all: list[Estimate]
    treat_none: float
    ways: dict[str, Strategy]
    best: NotRequired[list[BestWay]]


class ModelDecisions(MetricEstimates):
    """A model's figures from counts. ``confusion`` counts rows by truth, then by prediction.

    ``changes`` counts the rows kept, newly wrong, fixed, still wrong and uncovered. ``groups`` is
    by column, then by value. ``deployment`` needs two classes, and ``harms`` needs subgroups.
    """

    confusion: dict[str, dict[str, int]]
    changes: dict[str, int]
    versus_protocol: VersusProtocol
    by_class: dict[str, ClassFigures]
    by_rule: dict[str, RuleFigures]
    groups: dict[str, dict[str, GroupFigures]]
    harms: Harms | None
    deployment: Deployment | None


class PairedMetrics(MetricEstimates):
    """The ``first`` model's figures minus the ``second``'s, on the same patients."""

    first: str
    second: str


class CountWeights(TypedDict):
    """For each row of the counts, the sum of its censoring weights and that of their squares."""

    rows: list[list[float]]
    groups: dict[str, dict[str, list[list[float]]]]


class CountTable(TypedDict):
    """Rows of codes that end in a count, for everyone and for each subgroup. Sites add them up.

    For a time to an event they have ``weights``, and the truth of the censored is -2.
    """

    columns: list[str]
    rows: list[list[int]]
    groups: dict[str, dict[str, list[list[int]]]]
    weights: NotRequired[CountWeights]


class CountFigures(TypedDict):
    """Everything that follows from the counts."""

    protocol: ProtocolFigures
    models: dict[str, ModelDecisions]
    comparisons: list[PairedMetrics]
    counts: CountTable


class CohortFlow(FollowedRows):
    """From the table's rows to those audited, and their classes.

    ``patients`` is null where identifiers repeat in a table too large to hold them.
    Censored rows are ``audited``, but in none of the ``classes``.
    """

    rows: int
    missing_truth: int
    missing_prediction: int
    audited: int
    patients: int | None
    classes: dict[str, int]
