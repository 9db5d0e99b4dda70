"""Names a model's response to one feature: follows, reverses, ignores or unclear."""

from clinaudit.results.audit_conditions import Ground, Verdict
from clinaudit.stats import Estimate

# No adjustment is perfect, so a response must clear zero by a margin to have a direction.
MARGIN = 0.05
# To ignore is a claim of equivalence: the whole interval must lie this near to zero.
EQUIVALENCE = 0.15


def judge(response: Estimate, trend: Estimate, elsewhere: Estimate) -> tuple[Verdict, Ground]:
    """The verdict, and the estimate that it rests on.

    A model may use a feature only far from the protocol's cut, or only in other patients. Its
    response is then zero, but it does not ignore the feature, as ``trend`` or ``elsewhere`` shows.
    Being second looks, they must clear the wider margin.
    """
    if direction := _direction(response, MARGIN):
        return direction, "response"
    if direction := _direction(trend, EQUIVALENCE):
        return direction, "trend"
    if direction := _direction(elsewhere, EQUIVALENCE):
        return direction, "elsewhere"
    low, high = response["low"], response["high"]
    narrow = low is not None and high is not None and max(-low, high) <= EQUIVALENCE
    in_doubt = _direction(trend, MARGIN) or _direction(elsewhere, MARGIN)
    return "ignores" if narrow and not in_doubt else "unclear", "response"


def _direction(estimate: Estimate, margin: float) -> Verdict | None:
    value, high = estimate["value"], estimate["high"]
    if value is None or high is None or abs(value) - (high - value) <= margin:
        return None
    return "follows" if value > 0 else "reverses"
