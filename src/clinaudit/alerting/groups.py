"""The figures in each group of stays, and the test for a group that loses more of its events."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from clinaudit._typing import Codes, Mask
from clinaudit.alerting.figures import NONE_TO_KEEP, Figures, caught
from clinaudit.alerting.specification import AlertsSpec
from clinaudit.cohort.groups import pool_rare_values, rare_cautions
from clinaudit.cohort.identifiers import are_dates
from clinaudit.errors import InputError, option, quoted
from clinaudit.results.alerts import AlertsInGroup, ModelInGroup
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.stats import holm
from clinaudit.stats.contingency import Cells
from clinaudit.stats.fisher import excess_p
from clinaudit.tables.codebook import ATTRIBUTE, Codebook


@dataclass(frozen=True)
class Groups:
    """By grouping: each stay's code, and the code of each group, in the order shown."""

    codes: dict[str, Codes]
    names: dict[str, dict[str, int]]
    cautions: list[str]

    @classmethod
    def of(cls, spec: AlertsSpec, stays: pd.DataFrame, codebook: Codebook) -> Groups:
        """Each stay is in the group of its first score; one without a row at risk is in none."""
        if not spec.groupings:
            return cls({}, {}, [])
        frame = pd.DataFrame({name: stays[f"group {name}"] for name in spec.group_columns})
        patient = spec.patient or spec.placing.encounter
        at_risk = stays["rows"].to_numpy() > 0
        frame = frame.assign(**{patient: stays["patient"]})[at_risk].set_axis(
            stays["first row"][at_risk].astype(int)
        )
        frame.attrs[ATTRIBUTE] = codebook
        _refuse_dates(spec, frame)
        columns = Columns(frame, source=spec.source)
        groupings = pool_rare_values(spec.groupings, [columns], patient)
        codes, names = {}, {}
        for grouping in groupings:
            codes[grouping.name] = np.full(len(stays), -1)
            codes[grouping.name][at_risk], found = grouping.split(columns)
            names[grouping.name] = {x: found.index(x) for x in sorted(found, key=grouping.order)}
        return cls(codes, names, list(rare_cautions(groupings)))

    def of_protocol(self, figures: Figures) -> dict[str, dict[str, AlertsInGroup]]:
        """The protocol's figures."""
        return {
            grouping: {
                name: figures.in_group(figures.protocol, self.codes[grouping] == code)
                for name, code in names.items()
            }
            for grouping, names in self.names.items()
        }

    def of_model(self, figures: Figures, tally: pd.DataFrame) -> dict[str, dict[str, ModelInGroup]]:
        """A model's figures. Its tests of all the groups share one error rate."""
        hits, warned = caught(tally), figures.warned
        groups: dict[str, dict[str, ModelInGroup]] = {grouping: {} for grouping in self.names}
        tested, p_values = [], []
        for grouping, names in self.names.items():
            cells = _cells(figures, self.codes[grouping], hits) if warned.any() else None
            for name, code in names.items():
                inside = self.codes[grouping] == code
                groups[grouping][name] = group = ModelInGroup(
                    stays=int((inside & figures.at_risk).sum()),
                    events=figures.changes(hits, inside),
                    events_kept=figures.by.share(hits, warned & inside, NONE_TO_KEEP),
                    events_kept_elsewhere=figures.by.share(hits, warned & ~inside, NONE_TO_KEEP),
                    **figures.in_group(tally, inside),
                )
                if cells and (warned & inside).any() and (warned & ~inside).any():
                    tested.append(group)
                    p_values.append(excess_p(cells, cells["kept"] == 0, cells["group"] == code))
        for group, p in zip(tested, holm(p_values), strict=True):
            group["p_adjusted"] = float(p)
        return groups


def _refuse_dates(spec: AlertsSpec, frame: pd.DataFrame) -> None:
    for name in spec.group_columns:
        if are_dates(frame[name].dropna().drop_duplicates().tolist()):
            raise InputError(
                f"{option('groups')} cannot be {quoted(name)}: it holds dates, which would be "
                "printed in the report. Group by a column of years or quarters instead."
            )


def _cells(figures: Figures, group: Codes, hits: Mask) -> Cells:
    """The protocol's events, by group and by whether the model keeps them."""
    warned, patients = figures.warned, figures.by.patient[figures.warned]
    keys = {"group": group[warned], "kept": hits[warned].astype(int)}
    repeat = len(np.unique(patients)) < len(patients)
    # The test reads each patient's counts, and none of the resamples.
    return Cells.count(keys, patients=patients if repeat else None, resamples=1)
