"""Checks a re-audit's inputs against the approved audit's, with whatever the two have stored."""

from __future__ import annotations

from collections.abc import Iterator

from clinaudit.dossier.drift import ShareTest, compare_profiles
from clinaudit.results.audit import AuditData
from clinaudit.results.audit_inputs import ColumnProfile
from clinaudit.results.compare import InputChange, InputChangeKind, InputCheck

_LEVEL = 0.001
# The words of audits that have no profile.
_BLANK, _NO_VALUE = "is always missing", "a value is missing"


def check_inputs(old: AuditData, new: AuditData, design_effect: float) -> InputCheck:
    """What changed in the columns, and in the rows that could not be audited."""
    before, after = old.get("profile"), new.get("profile")
    test = ShareTest(_LEVEL, design_effect)
    changes = list(_rows_left_out(old, new, test))
    if before is None or after is None:
        changes[:0] = _without_profiles(old, new, test)
        return InputCheck(profiled=False, checked=[], unchecked=[], changes=changes)
    changes[:0] = compare_profiles(before, after, design_effect=design_effect)
    for name in (name for name in before if name not in after):
        # A column that the new audit left out on purpose is still in its table.
        if name not in new["features"]["left_out"]:
            changes.append(InputChange(column=name, change="absent", old=before[name], new=None))
    return InputCheck(
        profiled=True,
        checked=[name for name in before if name in after],
        unchecked=[name for name in before | after if (name in before) != (name in after)],
        changes=changes,
    )


def _rows_left_out(old: AuditData, new: AuditData, test: ShareTest) -> Iterator[InputChange]:
    """A model that gives no answer for its hardest patients seems to improve."""
    a, b = old["cohort"], new["cohort"]
    unanswered = [(x["missing_prediction"], x["rows"]) for x in (a, b)]
    yield from _rise("no_prediction", unanswered, test)
    yield from _rise("no_outcome", [(x["missing_truth"], x["rows"]) for x in (a, b)], test)


def _without_profiles(old: AuditData, new: AuditData, test: ShareTest) -> Iterator[InputChange]:
    left_out = new["features"]["left_out"]
    for name in old["features"]["used"]:
        if left_out.get(name) == _BLANK:
            yield InputChange(column=name, change="blank", old=None, new=None)
        elif name not in left_out and name not in new["features"]["used"]:
            yield InputChange(column=name, change="absent", old=None, new=None)
    if old["protocol"]["hash"] == new["protocol"]["hash"]:
        undecided = [
            (x["protocol"]["abstentions"].get(_NO_VALUE, 0), x["cohort"]["audited"])
            for x in (old, new)
        ]
        yield from _rise("protocol_lacks_value", undecided, test)


def _rise(
    change: InputChangeKind, shares: list[tuple[int, int]], test: ShareTest
) -> Iterator[InputChange]:
    if test.rose(shares[0], shares[1], by=0.05):
        old, new = (ColumnProfile(kind="category", n=n, missing=k) for k, n in shares)
        yield InputChange(column=None, change=change, old=old, new=new)
