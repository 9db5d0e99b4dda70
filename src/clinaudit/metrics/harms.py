"""Finds subgroups in which a model is wrong more often than it is for like patients elsewhere.

Relative accuracy mixes cases with non-cases, so a group with more cases would look harmed by a
model that treats every case alike. Each test therefore stays within one true outcome.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, NotRequired

from typing_extensions import TypedDict

from clinaudit._typing import Mask
from clinaudit.stats import Estimate, holm, undefined
from clinaudit.stats.censored_cells import excess_errors_p
from clinaudit.stats.combination import subtract
from clinaudit.stats.contingency import Cells
from clinaudit.stats.effective_size import widened

LEVEL = 0.05


class Harm(TypedDict):
    """A subgroup for which the model is right less often than for the rest of its column.

    The test is `among` the patients of one true `outcome`, where the `protocol` is right or is
    silent. Of those, the model gets `share` right in the group and `share_elsewhere` outside it.
    `relative_accuracy`, `rest` and `difference` describe all outcomes together.
    """

    group: str
    value: str
    among: Literal["cases", "non_cases"]
    outcome: str
    protocol: Literal["right", "silent"]
    share: Estimate
    share_elsewhere: Estimate
    share_difference: Estimate
    relative_accuracy: Estimate
    rest: Estimate
    difference: Estimate
    p: float
    p_adjusted: float


class Harms(TypedDict):
    """The harms that survive Holm's correction over all `tests`, clearest first.

    `tested` and `untested` count subgroups. Stored results without `tests` compared relative
    accuracy, and their harms lack the keys from `among` to `share_difference`.
    """

    level: float
    tested: int
    untested: int
    tests: NotRequired[int]
    harmed: list[Harm]


class _Test(NamedTuple):
    column: str
    value: str
    outcome: int
    protocol: Literal["right", "silent"]
    cells: Cells
    inside: Mask
    among: Mask


def find_harms(
    groups: Mapping[str, tuple[Cells, list[str]]],
    prediction: str,
    classes: Sequence[str],
    *,
    design_effect: float = 1,
) -> Harms:
    """Test each subgroup against the rest of its column, one true outcome at a time.

    `design_effect` is for cells that do not know their patients, although patients repeat.
    """
    tests = [x for column, group in groups.items() for x in _tests(column, *group, len(classes))]
    p = []
    for test in tests:
        cells = test.cells.where(test.among)
        wrong = cells[prediction] != cells["truth"]
        p.append(excess_errors_p(cells, wrong, test.inside[test.among], design_effect))

    def compared(test: _Test, among: Mask) -> tuple[Estimate, Estimate, Estimate]:
        right, reason = (
            test.cells[prediction] == test.cells["truth"],
            "the protocol gets none right",
        )
        own, rest = (
            test.cells.proportion(right, among & x, reason) for x in (test.inside, ~test.inside)
        )
        if design_effect > 1:
            own, rest = (widened(x, design_effect) for x in (own, rest))
        return own, rest, subtract(own, rest) if own["n"] and rest["n"] else undefined(reason)

    harmed: list[Harm] = []
    for test, raw, adjusted in zip(tests, p, holm(p), strict=True):
        if adjusted < LEVEL:
            share, elsewhere, gap = compared(test, test.among)
            own, rest, difference = compared(test, test.cells["protocol"] == test.cells["truth"])
            harmed.append(
                {
                    "group": test.column,
                    "value": test.value,
                    "among": "cases" if _is_case(test.outcome, len(classes)) else "non_cases",
                    "outcome": classes[test.outcome],
                    "protocol": test.protocol,
                    "share": share,
                    "share_elsewhere": elsewhere,
                    "share_difference": gap,
                    "relative_accuracy": own,
                    "rest": rest,
                    "difference": difference,
                    "p": raw,
                    "p_adjusted": float(adjusted),
                }
            )
    harmed.sort(key=lambda harm: harm["p"])
    tested = len({(test.column, test.value) for test in tests})
    untested = sum(len(values) for _, values in groups.values()) - tested
    return Harms(level=LEVEL, tested=tested, untested=untested, tests=len(tests), harmed=harmed)


def _tests(column: str, cells: Cells, values: list[str], classes: int) -> Iterator[_Test]:
    """Every test that has patients both inside and outside its group."""
    truth, protocol = cells["truth"], cells["protocol"]
    for outcome in range(classes):
        strata: dict[Literal["right", "silent"], Mask] = {"right": protocol == truth}
        if _is_case(outcome, classes):
            strata["silent"] = protocol < 0
        for state, stratum in strata.items():
            among = stratum & (truth == outcome)
            for position, value in enumerate(values):
                inside = cells["group"] == position
                if 0 < cells.total(among & inside) < cells.total(among):
                    yield _Test(column, value, outcome, state, cells, inside, among)


def _is_case(outcome: int, classes: int) -> bool:
    """With more than two classes, a patient of any class is a case of it."""
    return classes > 2 or outcome == 1
