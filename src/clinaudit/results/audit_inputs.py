"""The part of an audit's JSON that describes its input columns. It exposes no patient."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict


class ColumnProfile(TypedDict):
    """A column in ``n`` rows, of which ``missing`` have no value.

    Numbers have rounded ``quantiles``, keyed by level from ``"0.05"`` to ``"0.95"``. One is absent
    where too few patients lie beyond it. Text, and numbers with few values, have the rows in each
    of the ``categories`` that enough patients share; ``other`` counts the rows of the rest.
    """

    kind: Literal["number", "category", "blank"]
    n: int
    missing: int
    quantiles: NotRequired[dict[str, float]]
    categories: NotRequired[dict[str, int]]
    other: NotRequired[int]


class ProtocolInput(TypedDict):
    """A number that the protocol compares with ``cuts``, and the ``columns`` that it comes from.

    ``near`` counts the rows within a factor of two of the cuts. Rules that ask for values under a
    cut, and a score's bands, look for ``low_values``. Where the values form two clusters far apart,
    ``two_scales`` holds the rows in the lower and in the upper one.
    """

    columns: list[str]
    unit: str | None
    cuts: list[float]
    near: int
    low_values: bool
    two_scales: list[int] | None


class RepeatedPatients(TypedDict):
    """The sample's ``rows`` seem to be those of fewer ``patients``, whom ``column`` identifies.

    The columns in ``constant`` do not change within one. ``design_effect`` is the factor by which
    the variance of an accuracy is understated, for the model where it is greatest.
    """

    column: str
    rows: int
    patients: int
    constant: list[str]
    design_effect: float


class EarlyEnds(TypedDict):
    """By ``column``, ``early`` of a sample's ``non_cases`` left before nine in ten events had come.

    ``cases_shorter`` says that the cases' times are clearly the shorter, as follow-up makes them.
    """

    column: str
    early: int
    non_cases: int
    cases_shorter: bool


class AuditInputs(TypedDict, total=False):
    """The ``profile`` covers the features and the columns that the protocol or a model reads.

    ``repeats`` is null if a column was named as the patient's, or if no patients seem to repeat.
    ``unseen_categories`` counts, by model and column, the rows whose value it was not trained on.
    ``follow_up`` names a column that seems to hold how long each patient was followed, if every
    non-case reached the horizon; ``early_ends`` is there if many did not. With either,
    ``event_column`` may name another column that seems to say what ended follow-up. A follow-up
    between two columns of dates goes by ``START,END``.
    """

    profile: dict[str, ColumnProfile]
    protocol_inputs: dict[str, ProtocolInput]
    repeats: RepeatedPatients | None
    unseen_categories: dict[str, dict[str, int]]
    follow_up: str | None
    early_ends: EarlyEnds
    event_column: str
