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


class AuditInputs(TypedDict, total=False):
    """The ``profile`` covers the features and the columns that the protocol or a model reads."""

    profile: dict[str, ColumnProfile]
