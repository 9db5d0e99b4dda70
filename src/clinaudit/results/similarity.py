"""The JSON of a comparison of rule sets' explanations."""

from typing import NotRequired

from typing_extensions import TypedDict

from clinaudit.results.criteria import Judged
from clinaudit.results.rules import Chance, CountedRule, Measures
from clinaudit.stats import Estimate


class ComparedRuleSet(TypedDict):
    """One of the rule sets in plain language, with the share of rows that it decides."""

    name: str
    source: str | None
    hash: str
    coverage: Estimate
    notes: list[str]
    rules: list[CountedRule]


class Agreement(TypedDict):
    """How alike the reasons are, and how often the outcomes are the same."""

    similarity: Measures
    outcome_agreement: Estimate


class WeightedXnor(TypedDict):
    """XNOR with cells weighted by their patients, and the same when patients are paired at random.

    Its share of the way from `chance` to 1 does not depend on which other sets were given.
    """

    xnor: Estimate
    chance: float | None


class PairAgreement(Agreement):
    """The agreement of two of the rule sets."""

    first: str
    second: str
    chance: Chance
    by_patients: NotRequired[WeightedXnor]


class SimilarityData(Judged, Agreement):
    """Explanation similarity on the rows that every rule set decides, averaged over pairs.

    `grid` names each feature's cells, `weighted` weighs them by `length` and by `patients`,
    `by_feature` is XNOR on one feature's cells, and `by_rule` follows the first set's rules.
    """

    seed: int
    inputs: dict[str, str]
    truth: str | None
    positive: str | None
    patient: str | None
    rows: int
    rule_sets: list[ComparedRuleSet]
    grid: dict[str, list[str]]
    coverage: Estimate
    missing_truth: int | None
    similarity_all_right: Measures | None
    weighted: dict[str, Measures]
    chance: Chance
    pairs: list[PairAgreement]
    by_feature: dict[str, Estimate]
    by_rule: dict[str, Agreement]
