"""Puts each model's reasons beside the protocol's, one feature at a time."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from clinaudit._typing import Codes, Floats
from clinaudit.adherence.conditions.adjustment import (
    adjusted_evidence,
    band_chances,
    choose_confounders,
)
from clinaudit.adherence.conditions.beyond import dependences
from clinaudit.adherence.conditions.covariates import Covariates
from clinaudit.adherence.conditions.curves import response_curves
from clinaudit.adherence.conditions.cuts import MAX_CUTS, locate_cuts, thresholds
from clinaudit.adherence.conditions.evidence import Evidence
from clinaudit.adherence.conditions.probing import draw_probes, probed_evidence
from clinaudit.adherence.conditions.regression import Units
from clinaudit.adherence.conditions.switches import (
    Bands,
    Switch,
    decide_all,
    find_bands,
    find_switches,
)
from clinaudit.adherence.conditions.verdicts import judge
from clinaudit.adherence.explanations.ordering import select_rows
from clinaudit.adherence.feature_choice import model_features
from clinaudit.adherence.inputs.specification import AuditSpec
from clinaudit.adherence.streaming.rows import Rows
from clinaudit.errors import InputError
from clinaudit.results.audit_conditions import ConditionFigures, Cut, Method, Reasons
from clinaudit.rules.evaluation.columns import TRUE, Columns
from clinaudit.rules.extraction.trees import in_name_order
from clinaudit.stats import undefined


def reason_figures(
    spec: AuditSpec,
    columns: Columns,
    rows: Rows,
    features: Sequence[str],
    weights: Floats | None = None,
) -> dict[str, Reasons]:
    """Each model's response to the protocol's features, and which other ``features`` it leans on.

    ``columns`` and ``rows`` are the same sample. Only rows that the protocol is meant for, and
    whose weight is above 0, take part.
    """
    protocol, weights = spec.protocol, np.ones(columns.n) if weights is None else weights
    included = weights > 0
    if protocol.eligible is not None:
        included &= columns.evaluate(protocol.eligible) == TRUE
    if spec.roles.protocol is not None:
        return _unanswered(spec, "recorded decisions do not show the protocol's conditions")
    if not included.any():
        return _unanswered(spec, "no patient is eligible for the protocol")
    if not included.all():
        kept = np.flatnonzero(included)
        columns, rows, weights = select_rows(columns, kept), rows.take(kept), weights[kept]
    if not (bands := find_bands(protocol, columns)):
        return _unanswered(spec, "the protocol has no conditions")
    patients = np.arange(columns.n) if rows.patients is None else pd.factorize(rows.patients)[0]
    units = Units(weights / weights.mean(), patients)
    covariates = Covariates(columns, {name: x.index for name, x in bands.items()})
    features = in_name_order(features)
    sample = _Sample(spec, covariates, bands, features, rows, units)
    by_feature = {name: sample.conditions(name) for name in bands}
    within = list(dict.fromkeys([*bands, *protocol.columns]))
    outside = [name for name in features if name not in {*within, *protocol.derived}]
    beyond = dependences(
        covariates,
        rows,
        units,
        classes=spec.classes,
        within=within,
        outside={x.name: model_features(x, protocol, outside) for x in spec.models},
    )
    return {
        model: {
            "conditions": {k: x[model] for k, x in by_feature.items()},
            "beyond_protocol": others,
        }
        for model, others in beyond.items()
    }


def _unanswered(spec: AuditSpec, reason: str) -> dict[str, Reasons]:
    return {
        model.name: {"conditions": {}, "beyond_protocol": [], "conditions_reason": reason}
        for model in spec.models
    }


@dataclass(frozen=True)
class _Sample:
    """What the analyses of all the protocol's features share."""

    spec: AuditSpec
    covariates: Covariates
    bands: Mapping[str, Bands]
    features: list[str]
    rows: Rows
    units: Units

    def conditions(self, feature: str) -> dict[str, ConditionFigures]:
        """Every model's figures on one feature."""
        protocol, columns = self.spec.protocol, self.covariates.columns
        switches = list(find_switches(protocol, self.spec.classes, columns, self.bands, feature))
        if not switches:
            return {name: self._undecided(feature) for name in self.rows.predictions}
        behind = set(protocol.columns_behind([feature]))
        tested = [name for name in self.bands if name != feature]
        # What a formula is made of cannot be held still while the formula changes.
        others = [
            name
            for name in self.features
            if name not in self.bands and behind.isdisjoint(protocol.columns_behind([name]))
        ]
        confounders, together = choose_confounders(self.covariates, switches, tested, others)
        probed = list(self._probe(switches, together))
        done = {name for figures in probed for name in figures}
        rest = {name: x for name, x in self.rows.predictions.items() if name not in done}
        by_outcome = [*probed, *self._adjust(switches, confounders, together, rest)]
        return {
            name: min((x[name] for x in by_outcome if name in x), key=_precedence)
            for name in self.rows.predictions
        }

    def _adjust(
        self,
        switches: list[Switch],
        confounders: list[str],
        together: list[str],
        predictions: Mapping[str, Codes],
    ) -> Iterator[dict[str, ConditionFigures]]:
        if not predictions:
            return
        terms, units = self.covariates.terms(confounders), self.units
        alone = set(together).isdisjoint(self.bands)
        chances = band_chances(switches[0].bands, terms, units.weights) if alone else None
        for switch in switches:
            evidence = adjusted_evidence(
                switch, chances, terms, self.rows.protocol, predictions.values(), units
            )
            figures = self._figures(switch, evidence, "predictions", together)
            yield dict(zip(predictions, figures, strict=True))

    def _probe(
        self, switches: list[Switch], together: list[str]
    ) -> Iterator[dict[str, ConditionFigures]]:
        spec, feature = self.spec, switches[0].bands.feature
        # A probe would run the bare model, whose answers such a remedy has changed.
        remedied = spec.remedy.beyond_threshold if spec.remedy else []
        models = [x for x in spec.models if x.predictor is not None and x.name not in remedied]
        if not models:
            return
        swapped = spec.protocol.columns_behind([feature, *together])
        needed = [*spec.protocol.columns, *swapped, *(x for model in models for x in model.inputs)]
        probes = draw_probes(switches, spec.options.seed)
        table = probes.table(self.covariates.columns.frame[list(dict.fromkeys(needed))], swapped)
        after: dict[str, Codes] = {}
        for model in models:
            # A model may refuse a patient who cannot exist. Its predictions still tell.
            with suppress(InputError):
                output = model.predict(table, spec.classes, spec.source)
                after[model.name] = output.codes
        if not after:
            return
        decisions = decide_all(spec.protocol, spec.classes, spec.protocol.view(table, spec.source))
        before = [self.rows.protocol, *(self.rows.predictions[name] for name in after)]
        moved = [x for x in self.bands if set(spec.protocol.columns_behind([x])) & set(swapped)]
        together = [name for name in dict.fromkeys([*together, *moved]) if name != feature]
        for switch in switches:
            evidence = probed_evidence(
                switch, probes, before, [decisions, *after.values()], self.units
            )
            yield dict(
                zip(after, self._figures(switch, evidence, "probing", together), strict=True)
            )

    def _figures(
        self, switch: Switch, evidence: Evidence, method: Method, together: list[str]
    ) -> Iterator[ConditionFigures]:
        """Each model's figures on one feature and one outcome."""
        own, seed = thresholds(switch), self.spec.options.seed
        located = [list(locate_cuts(switch, cut, evidence, seed)) for cut in own[:MAX_CUTS]]
        curves = response_curves(self.covariates.columns, switch.bands, own, evidence)
        for model, curve in enumerate(curves):
            response, trend = evidence.response[model], evidence.trend[model]
            verdict, rests_on = judge(response, trend, evidence.elsewhere[model])
            cuts = [x[model] for x in located]
            if verdict != "follows":
                # A correlated column alone can make a step, which would be no cut of the model's.
                unplaced = undefined("the model is not seen to follow this feature")
                cuts = [Cut(protocol=cut["protocol"], model=unplaced) for cut in cuts]
            yield self._undecided(switch.bands.feature) | {
                "response": response,
                "trend": trend,
                "elsewhere": evidence.elsewhere[model],
                "verdict": verdict,
                "rests_on": rests_on,
                "method": method,
                "outcome": self.spec.classes.names[switch.outcome],
                "together_with": together,
                "protocol_cut": cuts[0]["protocol"] if cuts else None,
                "model_cut": cuts[0]["model"]
                if cuts
                else undefined("the protocol has no cut here"),
                "cuts": cuts,
                "curve": curve,
            }

    def _undecided(self, feature: str) -> ConditionFigures:
        """The figures of a feature that has no say."""
        absent = undefined("it decides the protocol's answer for none of these patients")
        declared = self.covariates.columns.features.get(feature)
        return {
            "response": absent,
            "trend": absent,
            "elsewhere": absent,
            "verdict": "unclear",
            "rests_on": "response",
            "method": "predictions",
            "outcome": None,
            "unit": declared.unit if declared else None,
            "together_with": [],
            "protocol_cut": None,
            "model_cut": absent,
            "cuts": [],
            "curve": None,
        }


def _precedence(figures: ConditionFigures) -> tuple[int, float]:
    """Of more than two classes, one that is reversed speaks for the feature; else the surest.

    A model that swaps "high" and "low" follows the protocol on "normal", which must not hide it.
    """
    rank = ["reverses", "follows", "ignores", "unclear"].index(figures["verdict"])
    low, high = figures["response"]["low"], figures["response"]["high"]
    return rank, np.inf if low is None or high is None else round(high - low, 9)
