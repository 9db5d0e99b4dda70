"""Reduces the table of cases to estimates. Its column ``unit`` is what is resampled whole."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import pandas as pd

from clinaudit.imaging.metrics.controls import CONTROLS, PLAIN_CONTROLS
from clinaudit.imaging.metrics.rank_tests import ALPHA
from clinaudit.results import Json
from clinaudit.stats import (
    Estimate,
    mean_of,
    paired_difference_of,
    proportion_of,
    undefined,
)

# Each measure's column in the table of cases.
MEASURES = {
    "paper": "p_paper",
    "calibrated": "p_shift",
    "auc": "auc",
    "auc_frame": "auc_frame",
    "pointing": "pointing",
    "mass_accuracy": "mass_accuracy",
    "rank_accuracy": "rank_accuracy",
    "overlap": "overlap",
}
# The lesion's share of the field of view: each band's lower and upper end.
SIZES = {"small": (0.0, 0.02), "medium": (0.02, 0.1), "large": (0.1, 1.01)}
# Fewer differences than this cannot reach p < 0.05 even when they all have one sign.
MIN_UNITS = 6

_SHARES = ("paper", "calibrated", "pointing")
_PAIRED = ("auc", "calibrated", "paper")
_NONE_SCORED = "no image could be scored"


def scored(cases: pd.DataFrame, *, correct: bool = True) -> pd.DataFrame:
    """The diseased images with a scored map that the model gets right, or else wrong."""
    return cases[cases["p_paper"].notna() & cases["correct"].eq(correct).fillna(False)]


def _values(cases: pd.DataFrame, measure: str, prefix: str = "") -> pd.Series:
    """A measure for each image that has it; a test's outcome is 1 or 0."""
    values = cases[prefix + MEASURES[measure]].dropna()
    return (values < ALPHA).astype(float) if MEASURES[measure].startswith("p_") else values


@dataclass(frozen=True)
class Summariser:
    seed: int

    def model(self, cases: pd.DataFrame, groups: Mapping[str, pd.Series]) -> Json:
        right, reasons = scored(cases), cases["excluded"].value_counts()
        controls = {
            name: self._control(right, name)
            for name in CONTROLS
            if name in PLAIN_CONTROLS or right[f"{name}_p_paper"].notna().any()
        }
        headline = _headline(controls, right[right["auc"].notna()]["unit"].nunique())
        best = headline["control"]
        share = right["lesion_share"]
        return {
            "flow": {
                "images": len(cases),
                "not_diseased": reasons.get("not_diseased", 0),
                "scored": cases["excluded"].isna().sum(),
            },
            "excluded": reasons.drop("not_diseased", errors="ignore").sort_index().to_dict(),
            **self._performance(cases),
            **self._measures(right),
            "chance": _chance(right),
            "controls": controls,
            "headline": headline,
            "by_size": {
                size: self._part(right[share.between(*ends, inclusive="left")], best)
                for size, ends in SIZES.items()
            },
            "groups": {
                name: {
                    value: self._performance(part) | self._part(scored(part), best)
                    for value, part in cases.groupby(values, observed=True)
                }
                for name, values in groups.items()
            },
            "misclassified": self._part(scored(cases, correct=False), best),
            "human": self._human(right),
            "maps": _about_maps(cases[cases["p_paper"].notna()]),
        }

    def comparisons(self, tables: Mapping[str, pd.DataFrame]) -> list[Json]:
        """Each pair of models, first minus second, on the images that both get right."""
        found = []
        for (first, ours), (second, theirs) in combinations(tables.items(), 2):
            right = [table["correct"].dropna().astype(float) for table in (ours, theirs)]
            row = {
                measure: self._difference(
                    measure, _values(scored(ours), measure), _values(scored(theirs), measure), ours
                )
                for measure in _PAIRED
            }
            accuracy = self._difference("accuracy", right[0], right[1], ours)
            both = (
                scored(ours)
                .dropna(subset="auc")
                .index.intersection(scored(theirs).dropna(subset="auc").index)
            )
            verdict = _verdict(row["auc"], ours["unit"][both].nunique())
            found.append(
                {"first": first, "second": second, "verdict": verdict, "accuracy": accuracy, **row}
            )
        return found

    def _estimate(self, values: pd.Series, cases: pd.DataFrame, is_share: bool) -> Estimate:
        units, reason = cases["unit"][values.index], _why_none(cases)
        if is_share:
            return proportion_of(values, reason, clusters=_if_repeated(units), seed=self.seed)
        return mean_of(values, reason, clusters=units, bounds=(0, 1), seed=self.seed)

    def _measure(self, cases: pd.DataFrame, measure: str, prefix: str = "") -> Estimate:
        return self._estimate(_values(cases, measure, prefix), cases, measure in _SHARES)

    def _measures(self, cases: pd.DataFrame, names: tuple[str, ...] = tuple(MEASURES)) -> Json:
        found = {name: self._measure(cases, name) for name in names}
        return {"trust": {name: found.pop(name) for name in ("paper", "calibrated")}, **found}

    def _difference(
        self, measure: str, first: pd.Series, second: pd.Series, cases: pd.DataFrame
    ) -> Estimate:
        first, second = first.align(second, join="inner")
        units, reason = cases["unit"][first.index], "no image has both"
        if measure in (*_SHARES, "accuracy"):
            clusters = _if_repeated(units)
            return paired_difference_of(first, second, reason, clusters=clusters, seed=self.seed)
        return mean_of(first - second, reason, clusters=units, bounds=(-1, 1), seed=self.seed)

    def _lead(self, cases: pd.DataFrame, measure: str, control: str) -> Estimate:
        ours, theirs = _values(cases, measure), _values(cases, measure, f"{control}_")
        return self._difference(measure, ours, theirs, cases)

    def _control(self, cases: pd.DataFrame, name: str) -> Json:
        return {
            **{measure: self._measure(cases, measure, f"{name}_") for measure in MEASURES},
            "difference": {measure: self._lead(cases, measure, name) for measure in _PAIRED},
        }

    def _part(self, cases: pd.DataFrame, control: str | None) -> Json:
        """The main measures on some of the images, and the lead over the headline's control."""
        lead = self._lead(cases, "auc", control) if control else undefined(_NONE_SCORED)
        return {"n": len(cases), **self._measures(cases, _PAIRED), "difference": lead}

    def _performance(self, cases: pd.DataFrame) -> Json:
        known = cases[cases["correct"].notna()]
        parts = {
            "accuracy": (known, "no image has a prediction"),
            "sensitivity": (known[known["diseased"]], "no diseased images"),
            "specificity": (known[~known["diseased"]], "no images without the disease"),
        }
        found = {
            name: proportion_of(
                part["correct"].astype(bool),
                reason,
                clusters=_if_repeated(part["unit"]),
                seed=self.seed,
            )
            for name, (part, reason) in parts.items()
        }
        (tp, diseased), (tn, others) = (
            (int(found[name]["k"]), int(found[name]["n"]))
            for name in ("sensitivity", "specificity")
        )
        counts = {"tp": tp, "fn": diseased - tp, "tn": tn, "fp": others - tn}
        return {"performance": found, "counts": counts}

    def _human(self, cases: pd.DataFrame) -> Json | None:
        """The annotators' agreement, and the model's figures on the same images."""
        shared = cases[cases["human_overlap"].notna()]
        if shared.empty:
            return None

        def means(prefix: str, *names: str) -> Json:
            return {n: self._estimate(shared[prefix + n].dropna(), shared, False) for n in names}

        model = means("human_model_", "auc", "overlap")
        return {**means("human_", "auc", "overlap", "dice"), "model": model}


def _if_repeated(units: pd.Series) -> pd.Series | None:
    return None if units.is_unique else units


def _why_none(cases: pd.DataFrame) -> str:
    return _NONE_SCORED if cases.empty else "no lesion leaves room for the test in the field"


def _chance(cases: pd.DataFrame) -> Json:
    """Each measure's mean for noise over the whole frame, and for noise kept to the field."""
    fixed = {"calibrated": ALPHA, "auc": 0.5}
    return {
        measure: {
            region: fixed.get(measure) or _values(cases, measure, f"chance_{region}_").mean()
            for region in ("frame", "field")
        }
        for measure in MEASURES
    }


def _verdict(difference: Estimate, units: int) -> str:
    if difference["low"] is None or difference["high"] is None:
        return "undefined"
    if units < MIN_UNITS:
        return "too_few"
    return "better" if difference["low"] > 0 else "worse" if difference["high"] < 0 else "no_better"


def _headline(controls: Json, units: int) -> Json:
    """The lead in AUC over the best control. It is "better" only if it clears every control,
    so choosing the best one after seeing the data cannot flatter the model."""
    leads = {name: control["difference"]["auc"] for name, control in controls.items()}
    verdicts = {name: _verdict(lead, units) for name, lead in leads.items()}
    usable = [name for name, verdict in verdicts.items() if verdict != "undefined"]
    if not usable:
        nothing = undefined(_NONE_SCORED, n=0)
        return {"control": None, "difference": nothing, "verdict": "undefined", "not_beaten": []}
    best = min(usable, key=lambda name: leads[name]["value"])
    not_beaten = [name for name in usable if verdicts[name] != "better"]
    verdict = "no_better" if verdicts[best] == "better" and not_beaten else verdicts[best]
    return {
        "control": best,
        "difference": leads[best],
        "verdict": verdict,
        "not_beaten": not_beaten,
    }


def _about_maps(cases: pd.DataFrame) -> Json:
    def spread(column: str) -> Json | None:
        values = cases[column].dropna()
        return {"median": values.median(), "max": values.max()} if len(values) else None

    return {
        "n": len(cases),
        "resized": cases["map_resized"].sum(),
        "constant": cases["map_constant"].sum(),
        "completeness_error": spread("completeness_error"),
        "steps": spread("steps"),
    }
