"""The JSON of an audit's reasons: each model's response to the protocol's features, and others."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from clinaudit.stats import Estimate

Verdict = Literal["follows", "reverses", "ignores", "unclear"]
Ground = Literal["response", "trend", "elsewhere"]
Method = Literal["predictions", "probing"]


class Cut(TypedDict):
    """One of the protocol's cuts, and where the model's answer steps the same way.

    The other keys are there when the model's cut is located and differs. ``shift`` is the
    distance in standard deviations of the feature's normal scores. ``patients`` lie between the
    cuts and are decided by the protocol, and the model ``contradicts`` it for that share of them.
    ``sharpness`` is 1 for a clean step at the model's cut, and 0.5 for an even slope.
    """

    protocol: float
    model: Estimate
    shift: NotRequired[float]
    patients: NotRequired[int]
    contradicts: NotRequired[float]
    sharpness: NotRequired[float]


class Curve(TypedDict):
    """The adjusted share given the outcome in each bin of a feature; null in too small a bin.

    A number's bins lie between and beyond its ``edges``. A category's bins have ``labels``.
    """

    edges: list[float]
    labels: list[str]
    protocol: list[float | None]
    model: list[float | None]


class ConditionFigures(TypedDict):
    """How a model responds to one feature of the protocol: 1 as its copy, -1 as its opposite.

    ``response`` is taken across the protocol's cut, in the patients for whom that decides whether
    it gives ``outcome``. ``trend`` is taken in them over the feature's whole range, and
    ``elsewhere`` across the cut in the other patients. The verdict ``rests_on`` one of the three.
    The feature cannot be told apart from those that it is taken ``together_with``.
    ``protocol_cut`` and ``model_cut`` repeat the first of ``cuts``, which decides most patients.
    """

    response: Estimate
    trend: Estimate
    elsewhere: Estimate
    verdict: Verdict
    rests_on: Ground
    method: Method
    outcome: str | None
    unit: str | None
    together_with: list[str]
    protocol_cut: float | None
    model_cut: Estimate
    cuts: list[Cut]
    curve: Curve | None


class Dependence(TypedDict):
    """A column outside the protocol that explains a ``share`` of the variance of the decisions.

    Among patients alike in the protocol's features, those ``where`` something holds are given
    ``outcome`` more often by ``difference``, and truly have it more often by ``true_difference``.
    """

    feature: str
    categorical: bool
    share: float
    p_adjusted: float
    outcome: str
    where: str
    difference: Estimate
    true_difference: Estimate


class Reasons(TypedDict, total=False):
    """A model's reasons, condition by condition; or why the audit has no ``conditions``."""

    conditions: dict[str, ConditionFigures]
    beyond_protocol: list[Dependence]
    conditions_reason: str
