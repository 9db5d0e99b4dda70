"""Whether a model's inputs changed, from two profiles of them. It needs no rows and no outcomes.

A change must be large as well as beyond chance, so a big cohort does not flag every small drift.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product

from scipy.stats import fisher_exact

from clinaudit.results.audit_inputs import ColumnProfile
from clinaudit.results.compare import InputChange, InputChangeKind
from clinaudit.tables import label_key

# The least change that counts, as a share of the rows: in those missing or in categories that
# came or went; in any other part of the distribution; and in one that hardly overlaps the old.
_APPEARED, _SHIFTED, _APART = 0.1, 0.2, 0.45
# A tail is stray if it lies this many times the old 5% to 95% range beyond it, given enough rows.
_STRAY, _ROWS_FOR_TAILS = 3, 200


def compare_profiles(
    reference: Mapping[str, ColumnProfile],
    current: Mapping[str, ColumnProfile],
    *,
    level: float = 0.005,
    design_effect: float = 1.0,
) -> list[InputChange]:
    """The changes in the columns that both profiles have.

    Unchanged inputs give one with a chance of at most `level`, by Bonferroni's correction.
    `design_effect` is the number of rows that count as one patient.
    """
    shared = [name for name in reference if name in current]
    test = ShareTest(level / (2 * len(shared) or 1), design_effect)
    return [
        InputChange(column=name, change=change, old=reference[name], new=current[name])
        for name in shared
        for change in _changes(reference[name], current[name], test)
    ]


@dataclass(frozen=True)
class ShareTest:
    """Fisher's test of two shares at a `level`, on counts divided by the design effect."""

    level: float
    design_effect: float = 1.0

    def rose(
        self, old: tuple[int, int], new: tuple[int, int], by: float = _APPEARED, tests: int = 1
    ) -> bool:
        """Whether a share, given as rows of so many, rose clearly and at least `by` this much."""
        if not (old[1] and new[1]) or new[0] / new[1] - old[0] / old[1] < by:
            return False
        table = [[round(x / self.design_effect) for x in (k, n - k)] for k, n in (old, new)]
        return bool(fisher_exact(table).pvalue < self.level / tests)


def _changes(old: ColumnProfile, new: ColumnProfile, test: ShareTest) -> Iterator[InputChangeKind]:
    missing = [(x["missing"], x["n"]) for x in (old, new)]
    if new["kind"] == "blank" and old["kind"] != "blank":
        # No correction: a column that is wholly blank is hardly ever so by chance.
        if ShareTest(0.01).rose(missing[0], missing[1], by=0):
            yield "blank"
    elif test.rose(missing[0], missing[1]) or test.rose(missing[1], missing[0]):
        yield "missing"
    if "blank" in (old["kind"], new["kind"]):
        return
    if old["kind"] != new["kind"]:
        yield "kind"
    elif change := _range_change(old, new, test) or _category_change(old, new, test):
        yield change


def _range_change(
    old: ColumnProfile, new: ColumnProfile, test: ShareTest
) -> InputChangeKind | None:
    before, after = ({float(p): q for p, q in x.get("quantiles", {}).items()} for x in (old, new))
    # Between codes such as 0 and 1, a small change in their shares moves a quantile all the way.
    if not (before and after) or (old.get("categories") and new.get("categories")):
        return None
    spread = max(before.values()) - min(before.values())
    sizes = [(x["n"] - x["missing"]) / test.design_effect for x in (old, new)]
    # Where two quantiles changed places, the distributions are at least the gap between their
    # levels apart: a lower bound on Kolmogorov and Smirnov's distance. Rounding gets some slack.
    distance = max(
        (
            round(abs(p - r), 2)
            for (p, was), (r, now) in product(before.items(), after.items())
            if (p - r) * (now - was) > 0 and abs(now - was) > spread / 50
        ),
        default=0.0,
    )
    clear = 2 * math.exp(-2 * distance**2 / (1 / sizes[0] + 1 / sizes[1])) < test.level
    if clear and len(after) > 1 and len(set(after.values())) == 1 and spread:
        return "constant"
    if clear and distance >= _APART:
        return "range"
    beyond = max(
        min(before.values()) - min(after.values()), max(after.values()) - max(before.values())
    )
    if min(sizes) >= _ROWS_FOR_TAILS and beyond > _STRAY * spread > 0:
        return "range"
    return "shift" if clear and distance >= _SHIFTED else None


def _category_change(
    old: ColumnProfile, new: ColumnProfile, test: ShareTest
) -> InputChangeKind | None:
    if "categories" not in old or "categories" not in new:
        return None
    counts = [{label_key(x): n for x, n in side["categories"].items()} for side in (old, new)]
    sides = [
        (listed, x.get("other", 0), x["n"] - x["missing"])
        for listed, x in zip(counts, (old, new), strict=True)
    ]
    both_ways, shared = (sides, sides[::-1]), counts[0].keys() & counts[1].keys()
    tests = len(shared) + 2
    for (_, rare, n), (listed, _, m) in both_ways:
        # A category that one side does not list may still be among its rare ones.
        alone = sum(k for name, k in listed.items() if name not in shared)
        if test.rose((rare, n), (alone, m), tests=tests):
            return "categories"
    for name, ((first, _, n), (second, _, m)) in product(shared, both_ways):
        if test.rose((first[name], n), (second[name], m), _SHIFTED, tests):
            return "shift"
    return None
