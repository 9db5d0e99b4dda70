"""The JSON of `amend`."""

from typing import Literal

from typing_extensions import TypedDict

from clinaudit.results.audit_decisions import AuditedProtocol, CohortFlow
from clinaudit.results.audit_inputs import ColumnProfile, ProtocolInput
from clinaudit.results.criteria import Judged
from clinaudit.results.rules import RuleRow
from clinaudit.stats import Estimate

EditKind = Literal["move_cut", "new_rule", "exception"]
Verdict = Literal["confirmed", "no_clear_gain", "loses_too_many", "rests_on_unconfirmed"]


class Changes(TypedDict):
    """Counts of the rows whose decision is ``changed``.

    The ``gained`` are now right and the ``lost`` were; ``cases_found`` and ``cases_lost`` are the
    cases among them. ``cases_cleared`` were left undecided, and are now decided wrongly;
    ``non_cases_cleared`` were left undecided, and are now decided rightly.
    """

    changed: int
    gained: int
    lost: int
    cases_found: int
    cases_lost: int
    cases_cleared: int
    non_cases_cleared: int
    false_alarms_added: int
    false_alarms_removed: int
    newly_decided: int
    newly_undecided: int


class GroupEffect(TypedDict):
    """One subgroup's ``n`` confirming rows. ``p_harm`` is adjusted for the number of groups."""

    n: int
    changes: Changes
    kept: Estimate
    p_harm: float


class Effect(TypedDict):
    """What an edit, or all together, does to the confirming patients.

    Only ``changes_in_all`` also counts those who found it. ``kept`` is a share of the cases caught
    before. ``groups`` is by column, then by value. ``recovered`` is a share of each model's
    advantage over the protocol.
    """

    changes: Changes
    changes_in_all: Changes
    kept: Estimate
    groups: dict[str, dict[str, GroupEffect]]
    recovered: dict[str, Estimate]


# "from" is a keyword, so a class statement cannot declare it.
_From = TypedDict("_From", {"from": float | None})


class Amendment(_From, Effect):
    """One edit. A cut moves ``from`` one value ``to`` another, in a score's ``item`` or in rules.

    A new rule or an exception compares the ``feature`` by an ``operator`` with ``to``. ``before``
    and ``after`` hold the rules, or the item's bands, that differ. ``p`` is adjusted for the number
    of edits. A feature that ``leaks`` nearly gives away the truth on its own.
    """

    kind: EditKind
    feature: str
    operator: str | None
    to: float | str
    item: str | None
    summary: str
    before: list[RuleRow]
    after: list[RuleRow]
    confirmed: bool
    verdict: Verdict
    p: float
    leaks: bool


class Performance(TypedDict):
    """One way to decide the confirming patients.

    The cases are ``found``, ``missed`` or ``cases_undecided``, and the others are
    ``false_alarms``, ``cleared`` or ``non_cases_undecided``.
    """

    found: Estimate
    missed: Estimate
    cases_undecided: Estimate
    false_alarms: Estimate
    cleared: Estimate
    non_cases_undecided: Estimate


class AmendedProtocol(Effect):
    """The protocol with its ``edits`` confirmed edits. ``yaml`` is the text of `amended.yaml`."""

    edits: int
    hash: str
    yaml: str
    performance: Performance


class OriginalProtocol(AuditedProtocol):
    """The protocol as it stands."""

    performance: Performance


class ComparedModel(TypedDict):
    """``advantage`` is its right less its wrong decisions, a patient, beyond the protocol's."""

    performance: Performance
    advantage: Estimate


class Part(TypedDict):
    """One half of the cohort."""

    rows: int
    patients: int
    cases: int


class CaseWorth(TypedDict):
    """The false alarms that a case counts as, when it is found and when it is lost."""

    found: float
    lost: float


class SearchRecord(TypedDict):
    """The search weighed ``tried`` edits, with new comparisons on the ``features``.

    The model ``guide`` helped to rank them. A better edit may have been ``held_back`` by `keep`.
    """

    tried: int
    features: list[str]
    guide: str | None
    held_back: bool
    locked: list[str]
    barred: list[str]


class AmendData(Judged):
    """Proposed edits to a protocol. Every class but ``non_case`` is a kind of case.

    ``profile`` and ``protocol_inputs`` describe the numbers that it tests, as in an audit.
    """

    seed: int
    inputs: dict[str, str]
    truth: str
    classes: list[str]
    positive: str | None
    non_case: str
    labels: dict[str, str]
    patient: str | None
    keep: float
    worth: dict[str, CaseWorth]
    worth_given: bool
    cohort: CohortFlow
    profile: dict[str, ColumnProfile]
    protocol_inputs: dict[str, ProtocolInput]
    finding: Part
    confirming: Part
    search: SearchRecord
    protocol: OriginalProtocol
    amendments: list[Amendment]
    amended: AmendedProtocol
    models: dict[str, ComparedModel]
