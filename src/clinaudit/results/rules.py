"""The JSON that describes rule sets and their similarity, in any kind of result."""

from typing_extensions import TypedDict

from clinaudit.stats import Estimate

# "if" is a keyword, so this one cannot be a class.
RuleRow = TypedDict("RuleRow", {"name": str, "if": str, "then": str})
RuleRow.__doc__ = "A rule in plain language: its name, its condition and its outcome."

Measures = dict[str, Estimate]
"""Explanation similarity by measure: `xnor`, `jaccard`, `dice` and `cosine`."""

Chance = dict[str, float | None]
"""The same measures when patients are paired at random; null where nobody is covered."""


class CountedRule(RuleRow):
    """A rule in plain language, with the number of rows that it decides."""

    n: int
