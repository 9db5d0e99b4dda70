"""What each way to decide does to the cases and the non-cases."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from clinaudit._typing import Codes
from clinaudit.adherence.decisions.deployment import net_benefits
from clinaudit.adherence.streaming.rows import Rows
from clinaudit.mending.caught import Groups
from clinaudit.remedies.remedy import REFERRED
from clinaudit.results.mend import GroupOutcome, Outcome, WeighedOutcome
from clinaudit.stats import Estimate, undefined
from clinaudit.stats.censoring import NOBODY_FOLLOWED
from clinaudit.stats.contingency import Cells

_NO_CASES, _NO_NON_CASES = "there are no cases", "there are no non-cases"


@dataclass(frozen=True)
class Ways:
    """Several ways to decide the same patients, counted together so that they can be paired.

    A group has no cells if none of its patients was followed to the horizon. Who is referred is
    known for the censored too, so that is counted in ``unweighted``.
    """

    cells: Cells
    unweighted: Cells
    groups: dict[str, dict[str, Cells | None]]

    @classmethod
    def count(cls, rows: Rows, decisions: Mapping[str, Codes], groups: Groups, seed: int) -> Ways:
        """``decisions`` holds each way's, by its name."""
        keys = {"truth": rows.truth, "protocol": rows.protocol, **decisions}

        def within(scope: Codes) -> Cells | None:
            own = rows.take(scope)
            if own.censoring is not None and not own.censoring.reaches_horizon:
                return None
            return own.cells({k: x[scope] for k, x in keys.items()}, seed)

        by_group = {k: {value: within(x) for value, x in own.items()} for k, own in groups.items()}
        cells = unweighted = rows.cells(keys, seed)
        if rows.time is not None:
            unweighted = replace(rows, time=None).cells(keys, seed)
        return cls(cells, unweighted, by_group)

    def outcome(self, way: str) -> Outcome:
        """One way's figures."""
        cells = self.cells
        truth, protocol, decided = cells["truth"], cells["protocol"], cells[way]
        wrong, referred = protocol == 1 - truth, decided == REFERRED
        return {
            **_kept_and_alarms(cells, way),
            "found": cells.proportion(decided == 1, truth == 1, _NO_CASES),
            "referrals": self.unweighted.proportion(self.unweighted[way] == REFERRED),
            "fixed": cells.proportion(decided == truth, wrong, "the protocol gets nobody wrong"),
            "referred_cases": cells.proportion(referred, truth == 1, _NO_CASES),
            "referred_non_cases": cells.proportion(referred, truth == 0, _NO_NON_CASES),
            "tally": {
                "cases": cells.weight(truth == 1),
                "kept": cells.weight((truth == 1) & (decided == 1) & (protocol == 1)),
                "found": cells.weight((truth == 1) & (decided == 1)),
                "referred_cases": cells.weight((truth == 1) & referred),
                "non_cases": cells.weight(truth == 0),
                "false_alarms": cells.weight((truth == 0) & (decided == 1)),
                "referred_non_cases": cells.weight((truth == 0) & referred),
            },
            "groups": {
                column: {value: _kept_and_alarms(x, way) for value, x in values.items()}
                for column, values in self.groups.items()
            },
        }

    def weighed(self, way: str, keeps: bool, worth: float) -> WeighedOutcome:
        """The same with net benefits, which a way that refers has not."""
        benefit = gain = undefined("it depends on how clinicians decide the referrals")
        if not (self.cells[way] == REFERRED).any():
            benefit, gain = self.net_benefit(way, worth), self.net_benefit(way, worth, "as_is")
        return {"keeps": keeps, **self.outcome(way), "net_benefit": benefit, "gain": gain}

    def net_benefit(self, way: str, worth: float, baseline: str | None = None) -> Estimate:
        """Cases found less false alarms over ``worth``, a patient; or the gain over another way."""
        other = None if baseline is None else self.cells[baseline] == 1
        return net_benefits(self.cells, self.cells[way] == 1, [1 / (1 + worth)], other)[0]


def no_outcome(reason: str) -> WeighedOutcome:
    """The figures of a remedy that does not apply, so that a criterion on them is not met."""
    none = undefined(reason)
    return {
        "keeps": False,
        "kept": none,
        "false_alarms": none,
        "found": none,
        "referrals": none,
        "fixed": none,
        "referred_cases": none,
        "referred_non_cases": none,
        "groups": {},
        "net_benefit": none,
        "gain": none,
    }


def _kept_and_alarms(cells: Cells | None, way: str) -> GroupOutcome:
    if cells is None:
        return {"kept": undefined(NOBODY_FOLLOWED), "false_alarms": undefined(NOBODY_FOLLOWED)}
    truth, flagged = cells["truth"], cells[way] == 1
    caught = (truth == 1) & (cells["protocol"] == 1)
    return {
        "kept": cells.proportion(flagged, caught, "the protocol catches no case"),
        "false_alarms": cells.proportion(flagged, truth == 0, _NO_NON_CASES),
    }
