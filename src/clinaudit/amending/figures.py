"""What the protocol, its amendments and the models do to the confirming patients."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clinaudit._typing import Codes, Floats
from clinaudit.adherence.streaming.scan import PATIENT_BUCKETS
from clinaudit.amending.cohort import AmendCohort
from clinaudit.results.amend import Changes, ComparedModel, Effect, GroupEffect, Part, Performance
from clinaudit.stats import Estimate, from_replicates, holm, undefined
from clinaudit.stats.contingency import Cells

_NO_CASES, _NO_OTHERS = "there are no cases", "there are no non-cases"


@dataclass(frozen=True)
class Comparison:
    """``stages`` holds every row's decision under versions of the protocol, the original first."""

    cohort: AmendCohort
    stages: list[Codes]

    def performance(self, way: str) -> Performance:
        """The figures of a key of `cells`."""
        cells = self.cells
        case = cells["truth"] != self.cohort.worth.non_case
        right, undecided = cells[way] == cells["truth"], cells[way] < 0
        return {
            "found": cells.proportion(right, case, _NO_CASES),
            "missed": cells.proportion(~right & ~undecided, case, _NO_CASES),
            "cases_undecided": cells.proportion(undecided, case, _NO_CASES),
            "false_alarms": cells.proportion(~right & ~undecided, ~case, _NO_OTHERS),
            "cleared": cells.proportion(right, ~case, _NO_OTHERS),
            "non_cases_undecided": cells.proportion(undecided, ~case, _NO_OTHERS),
        }

    def model(self, name: str) -> ComparedModel:
        """A model beside the protocol."""
        way = model_key(name)
        return {"performance": self.performance(way), "advantage": self._advantage(way)}

    def effect(self, first: int, last: int) -> Effect:
        """The difference between two stages."""
        cohort, before, after = self.cohort, self.stages[first], self.stages[last]
        old, new = stage_key(first), stage_key(last)
        return {
            "changes": changes(cohort, cohort.confirming, before, after),
            "changes_in_all": changes(cohort, np.arange(len(before)), before, after),
            "kept": self._kept(self.cells, old, new),
            "groups": self._by_group(first, last),
            "recovered": {x: self._recovered(old, new, x) for x in cohort.rows.predictions},
        }

    @cached_property
    def cells(self) -> Cells:
        """The confirming rows by truth, `stage_key` and `model_key`."""
        models = {model_key(name): x for name, x in self.cohort.rows.predictions.items()}
        return self._count(models)

    @cached_property
    def _group_cells(self) -> dict[str, Cells]:
        return {name: self._count({"group": x}) for name, (x, _) in self.cohort.groups.items()}

    def _count(self, more: dict[str, Codes]) -> Cells:
        cohort, rows = self.cohort, self.cohort.confirming
        keys = {"truth": cohort.rows.truth, **{stage_key(i): x for i, x in enumerate(self.stages)}}
        # Many patients are resampled in bundles, which is as valid and much quicker.
        units = np.unique(cohort.patients[rows], return_inverse=True)[1] % PATIENT_BUCKETS
        return Cells.count(
            {name: x[rows] for name, x in (keys | more).items()},
            patients=units if cohort.patient else None,
            seed=cohort.spec.options.seed,
        )

    def _kept(self, cells: Cells, old: str, new: str) -> Estimate:
        truth = cells["truth"]
        caught = (truth != self.cohort.worth.non_case) & (cells[old] == truth)
        return cells.proportion(cells[new] == truth, caught, "the protocol catches no case")

    def _by_group(self, first: int, last: int) -> dict[str, dict[str, GroupEffect]]:
        cohort, before, after = self.cohort, self.stages[first], self.stages[last]
        groups: dict[str, dict[str, GroupEffect]] = {}
        for grouping in cohort.spec.groupings:
            (codes, names), cells = cohort.groups[grouping.name], self._group_cells[grouping.name]
            groups[grouping.name] = {}
            for i in sorted(np.unique(cells["group"]), key=lambda i: grouping.order(names[i])):
                rows = cohort.confirming[codes[cohort.confirming] == i]
                own = cells.where(cells["group"] == i)
                groups[grouping.name][names[i]] = {
                    "n": len(rows),
                    "changes": changes(cohort, rows, before, after),
                    "kept": self._kept(own, stage_key(first), stage_key(last)),
                    # A group is harmed if undoing the edit would itself be confirmed there.
                    "p_harm": cohort.p_value(rows, after, before),
                }
        listed = [x for values in groups.values() for x in values.values()]
        for group, p in zip(listed, holm([x["p_harm"] for x in listed]), strict=True):
            group["p_harm"] = float(p)
        return groups

    def _net_right(self, old: str, new: str) -> Floats:
        """The mean difference in right less wrong decisions, followed by its resamples."""
        cells, score = self.cells, self.cohort.worth.net_right
        values = score(cells["truth"], cells[new]) - score(cells["truth"], cells[old])
        return cells.weights_and_draws @ values / cells.weights_and_draws.sum(axis=1)

    def _advantage(self, way: str) -> Estimate:
        value, *draws = self._net_right(stage_key(0), way)
        return from_replicates(value, draws, "nobody confirms", n=self.cells.units())

    def _recovered(self, old: str, new: str, model: str) -> Estimate:
        if (self._advantage(model_key(model))["low"] or 0) <= 0:
            return undefined("the model has no clear advantage over the protocol")
        advantage = self._net_right(stage_key(0), model_key(model))
        with np.errstate(divide="ignore", invalid="ignore"):
            value, *draws = self._net_right(old, new) / advantage
        return from_replicates(value, draws, "nobody confirms", n=self.cells.units())


def stage_key(position: int) -> str:
    """The key of a version of the protocol."""
    return f"stage {position}"


def model_key(name: str) -> str:
    """The key of a model."""
    return f"model {name}"


def changes(cohort: AmendCohort, rows: Codes, before: Codes, after: Codes) -> Changes:
    """How the decisions of these rows change."""
    rows = rows[before[rows] != after[rows]]
    truth, old, new = cohort.rows.truth[rows], before[rows], after[rows]
    case = truth != cohort.worth.non_case
    was_wrong, is_wrong = (old >= 0) & (old != truth), (new >= 0) & (new != truth)
    return {
        "changed": len(rows),
        "gained": int((new == truth).sum()),
        "lost": int((old == truth).sum()),
        "cases_found": int((case & (new == truth)).sum()),
        "cases_lost": int((case & (old == truth)).sum()),
        "cases_cleared": int((case & (old < 0) & is_wrong).sum()),
        "non_cases_cleared": int((~case & (old < 0) & (new == truth)).sum()),
        "false_alarms_added": int((~case & is_wrong & ~was_wrong).sum()),
        "false_alarms_removed": int((~case & was_wrong & ~is_wrong).sum()),
        "newly_decided": int((old < 0).sum()),
        "newly_undecided": int((new < 0).sum()),
    }


def describe_part(cohort: AmendCohort, rows: Codes) -> Part:
    """The size of one half."""
    return {
        "rows": len(rows),
        "patients": len(np.unique(cohort.patients[rows])),
        "cases": int((cohort.rows.truth[rows] != cohort.worth.non_case).sum()),
    }
