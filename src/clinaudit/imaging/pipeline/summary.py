"""Reduces the table of cases to estimates. Its column `unit` is what is resampled whole."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from clinaudit.imaging.metrics.controls import CONTROLS, PLAIN_CONTROLS
from clinaudit.imaging.metrics.map_scores import MEASURES
from clinaudit.imaging.metrics.rank_tests import ALPHA
from clinaudit.imaging.pipeline.reliance import MIN_UNITS, calls_by_group
from clinaudit.metrics import Decisions, count_metrics
from clinaudit.results import trust as typed
from clinaudit.stats import Estimate, mean_of, paired_difference_of, proportion_of, undefined

# The lesion's share of the field of view: each band's lower and upper end.
SIZES = {"small": [0.0, 0.02], "medium": [0.02, 0.1], "large": [0.1, 1.01]}

_PROPORTIONS = ("paper", "calibrated", "pointing", "accuracy")
_NONE_SCORED = "no image could be scored"


def scored(cases: pd.DataFrame, *, correct: bool = True) -> pd.DataFrame:
    """The diseased images with a scored map that the model gets right, or else wrong."""
    return cases[cases["p_paper"].notna() & cases["correct"].eq(correct).fillna(False)]


def _values(cases: pd.DataFrame, measure: str, prefix: str = "") -> pd.Series:
    """A measure for each image that has it; a test's outcome is 1 or 0."""
    column = MEASURES.get(measure, measure)
    values = cases[prefix + column].dropna()
    return (values < ALPHA if column.startswith("p_") else values).astype(float)


@dataclass(frozen=True)
class FigureEstimator:
    """Works out the audit's figures, with intervals from resamples drawn with `seed`."""

    seed: int

    def model(
        self,
        cases: pd.DataFrame,
        settings: typed.ExplainerSettings,
        groups: Mapping[str, pd.Series],
    ) -> typed.ModelFigures:
        """All the figures of one model, from its table of cases."""
        correct, reasons = scored(cases), cases["excluded"].value_counts()
        controls = {
            name: self._control(correct, name)
            for name in CONTROLS
            if name in PLAIN_CONTROLS or correct[f"{name}_p_paper"].notna().any()
        }
        headline = _headline(controls, correct.dropna(subset="auc")["unit"].nunique())
        stratum = partial(self._stratum, control=headline["control"])
        return {
            "settings": settings,
            "flow": {
                "images": len(cases),
                "not_diseased": reasons.get("not_diseased", 0),
                "scored": cases["excluded"].isna().sum(),
            },
            "excluded": reasons.drop("not_diseased", errors="ignore").sort_index().to_dict(),
            **self._classification(cases),
            **self._localisation(correct),
            **_secondary(partial(self._estimate, correct)),
            "chance": _chance(correct),
            "controls": controls,
            "headline": headline,
            "by_size": {
                size: stratum(correct[correct["lesion_share"].between(*ends, inclusive="left")])
                for size, ends in SIZES.items()
            },
            "groups": {
                name: {
                    value: {**self._classification(group), **stratum(scored(group))}
                    for value, group in cases.groupby(values, observed=True)
                }
                for name, values in groups.items()
            },
            "group_calls": {n: calls_by_group(cases, x, self.seed) for n, x in groups.items()},
            "misclassified": stratum(scored(cases, correct=False)),
            "human": self._human_ceiling(correct[correct["human_overlap"].notna()]),
            "maps": _map_quality(cases[cases["p_paper"].notna()]),
        }

    def comparison(
        self, first: str, second: str, tables: Mapping[str, pd.DataFrame]
    ) -> typed.ModelComparison:
        """The first model minus the second, on the images that both get right."""
        ours, theirs, units = scored(tables[first]), scored(tables[second]), tables[first]["unit"]
        leads = _paired(lambda m: self._difference(m, _values(ours, m), _values(theirs, m), units))
        both = _values(ours, "auc").index.intersection(_values(theirs, "auc").index)
        hits = [_values(tables[name], "correct") for name in (first, second)]
        return {
            "first": first,
            "second": second,
            "verdict": _verdict(leads["auc"], units[both].nunique()),
            "accuracy": self._difference("accuracy", hits[0], hits[1], units),
            **leads,
        }

    def _estimate(self, cases: pd.DataFrame, measure: str, prefix: str = "") -> Estimate:
        """A measure's proportion or mean over the images that have it."""
        values = _values(cases, measure, prefix)
        units = cases["unit"][values.index]
        reason = _NONE_SCORED if cases.empty else "no lesion leaves room for the test in the field"
        if measure in _PROPORTIONS:
            return proportion_of(values, reason, clusters=_if_repeated(units), seed=self.seed)
        return mean_of(values, reason, clusters=units, bounds=(0, 1), seed=self.seed)

    def _difference(
        self, measure: str, first: pd.Series, second: pd.Series, units: pd.Series
    ) -> Estimate:
        # Pairing by image takes the variation between images out of the interval.
        first, second = first.align(second, join="inner")
        units, reason = units[first.index], "no image has both"
        if measure in _PROPORTIONS:
            clusters = _if_repeated(units)
            return paired_difference_of(first, second, reason, clusters=clusters, seed=self.seed)
        return mean_of(first - second, reason, clusters=units, bounds=(-1, 1), seed=self.seed)

    def _lead(self, cases: pd.DataFrame, control: str, measure: str) -> Estimate:
        ours, theirs = _values(cases, measure), _values(cases, measure, f"{control}_")
        return self._difference(measure, ours, theirs, cases["unit"])

    def _control(self, cases: pd.DataFrame, name: str) -> typed.ControlFigures:
        estimate = partial(self._estimate, cases, prefix=f"{name}_")
        leads = _paired(partial(self._lead, cases, name))
        return {**_paired(estimate), **_secondary(estimate), "difference": leads}

    def _localisation(self, cases: pd.DataFrame) -> typed.Localisation:
        scores = {name: self._estimate(cases, name) for name in ("paper", "calibrated")}
        return {"trust": scores, "auc": self._estimate(cases, "auc")}

    def _stratum(self, cases: pd.DataFrame, control: str | None) -> typed.Stratum:
        lead = self._lead(cases, control, "auc") if control else undefined(_NONE_SCORED)
        return {"n": len(cases), **self._localisation(cases), "difference": lead}

    def _classification(self, cases: pd.DataFrame) -> typed.Classification:
        """The registry's proportions whose denominators the predictions do not change."""
        cases = cases[cases["correct"].notna()]
        truth = cases["diseased"].to_numpy(int)
        prediction = np.where(cases["correct"].to_numpy(bool), truth, 1 - truth)
        decisions = Decisions(truth, np.full_like(truth, -1), prediction, classes=2, positive=1)
        performance = {}
        for metric in count_metrics("performance"):
            if metric.paired and (masks := metric.masks(decisions)):
                hits, units = masks[0][masks[1]], _if_repeated(cases["unit"][masks[1]])
                estimate = proportion_of(hits, metric.reason, clusters=units, seed=self.seed)
                performance[metric.key] = estimate
        tn, fp, fn, tp = np.bincount(2 * truth + prediction, minlength=4)
        return {"performance": performance, "counts": {"tp": tp, "fn": fn, "tn": tn, "fp": fp}}

    def _human_ceiling(self, cases: pd.DataFrame) -> typed.HumanCeiling | None:
        if cases.empty:
            return None
        auc, overlap, dice = (
            self._estimate(cases, m, "human_") for m in ("auc", "overlap", "dice")
        )
        model = {m: self._estimate(cases, m, "human_model_") for m in ("auc", "overlap")}
        return {"auc": auc, "overlap": overlap, "dice": dice, "model": model}


def _paired(estimate: Callable[[str], Estimate]) -> typed.PairedMeasures:
    return {
        "auc": estimate("auc"),
        "calibrated": estimate("calibrated"),
        "paper": estimate("paper"),
    }


def _secondary(estimate: Callable[[str], Estimate]) -> typed.SecondaryMeasures:
    return {
        "auc_frame": estimate("auc_frame"),
        "pointing": estimate("pointing"),
        "mass_accuracy": estimate("mass_accuracy"),
        "rank_accuracy": estimate("rank_accuracy"),
        "overlap": estimate("overlap"),
    }


def _if_repeated(units: pd.Series) -> pd.Series | None:
    """The clusters of a proportion. Without repeats, its interval needs no resampling."""
    return None if units.is_unique else units


def _chance(cases: pd.DataFrame) -> dict[str, dict[str, float | None]]:
    """Each measure's mean for noise over the whole frame, and for noise kept to the field."""
    fixed = {"calibrated": ALPHA, "auc": 0.5}
    return {
        measure: {
            region: fixed.get(measure) or _values(cases, measure, f"chance_{region}_").mean()
            for region in ("frame", "field")
        }
        for measure in MEASURES
    }


def _verdict(difference: Estimate, units: int) -> typed.Verdict:
    if difference["low"] is None or difference["high"] is None:
        return "undefined"
    if units < MIN_UNITS:
        return "too_few"
    if abs(difference["value"] or 0) < typed.TIE:
        return "no_better"
    return "better" if difference["low"] > 0 else "worse" if difference["high"] < 0 else "no_better"


def _headline(controls: Mapping[str, typed.ControlFigures], units: int) -> typed.Headline:
    """The lead in AUC over the best control. It is "better" only if it clears every control,
    so choosing the best one after seeing the data cannot flatter the model."""
    leads = {name: control["difference"]["auc"] for name, control in controls.items()}
    verdicts = {name: _verdict(lead, units) for name, lead in leads.items()}
    usable = [name for name, verdict in verdicts.items() if verdict != "undefined"]
    if not usable:
        nothing = undefined(_NONE_SCORED, n=0)
        return {"control": None, "difference": nothing, "verdict": "undefined", "not_beaten": []}
    best = min(usable, key=lambda name: leads[name]["value"] or 0)
    unbeaten = [name for name in usable if verdicts[name] != "better"]
    verdict = "no_better" if verdicts[best] == "better" and unbeaten else verdicts[best]
    return {"control": best, "difference": leads[best], "verdict": verdict, "not_beaten": unbeaten}


def _map_quality(cases: pd.DataFrame) -> typed.MapQuality:
    def median_and_max(column: str) -> dict[str, float] | None:
        values = cases[column].dropna()
        return {"median": values.median(), "max": values.max()} if len(values) else None

    return {
        "n": len(cases),
        "resized": cases["map_resized"].sum(),
        "constant": cases["map_constant"].sum(),
        "completeness_error": median_and_max("completeness_error"),
        "steps": median_and_max("steps"),
    }
