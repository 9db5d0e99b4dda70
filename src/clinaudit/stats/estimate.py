"""A figure with its 95% interval."""

from typing import NotRequired

from typing_extensions import TypedDict


class Estimate(TypedDict):
    """A value and its 95% interval. A proportion has `k` of `n`; a mean has `n`.

    `reason` says why the value, or only its interval, is undefined. An estimate that is
    `weighted` for censoring is not `k / n`: those still count real rows, whose outcome is known.
    """

    value: float | None
    low: float | None
    high: float | None
    k: NotRequired[float]
    n: NotRequired[float]
    reason: NotRequired[str]
    weighted: NotRequired[bool]


def make_estimate(
    value: float | None,
    low: float | None = None,
    high: float | None = None,
    *,
    k: float | None = None,
    n: float | None = None,
    reason: str | None = None,
) -> Estimate:
    """An estimate without the optional keys that do not apply to it."""
    estimate = Estimate(value=value, low=low, high=high)
    if k is not None:
        estimate["k"] = k
    if n is not None:
        estimate["n"] = n
    if reason is not None:
        estimate["reason"] = reason
    return estimate


def undefined(reason: str, *, k: float | None = None, n: float | None = None) -> Estimate:
    """An estimate that has no value, and says why."""
    return make_estimate(None, k=k, n=n, reason=reason)
