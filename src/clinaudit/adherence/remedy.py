"""Puts an audit's models under a saved remedy."""

from __future__ import annotations

from dataclasses import replace

from clinaudit.adherence.cohort_flow import describe_protocol
from clinaudit.adherence.inputs.preparation import PreparedAudit
from clinaudit.adherence.streaming.coding import Totals
from clinaudit.errors import quoted
from clinaudit.files import StrPath
from clinaudit.remedies.applying import bind_remedies
from clinaudit.results.remedy import AppliedRemedy


def under_remedy(prepared: PreparedAudit, path: StrPath | None) -> PreparedAudit:
    """A remedy's threshold replaces the model's own, and any prediction that was recorded."""
    if path is None:
        return prepared
    spec, protocol = prepared.spec, describe_protocol(prepared.spec)
    remedies, cautions = bind_remedies(
        path,
        {x.name: x.risk is not None or x.predictor is not None for x in spec.models},
        positive=None if spec.classes.positive is None else spec.classes.names[1],
        protocol_hash=protocol["hash"],
        rule_names=[rule["name"] for rule in protocol["rules"]],
        horizon=spec.follow_up.horizon if spec.follow_up else None,
    )
    models = []
    for model in spec.models:
        remedy = remedies.models.get(model.name)
        if remedy is not None and remedy.threshold is not None:
            # Replacing the threshold is the whole point of that remedy, but not of the others.
            if remedy.remedy != "threshold" and model.threshold not in (None, remedy.threshold):
                cautions.append(
                    f"The remedy for {quoted(model.name)} was chosen at a threshold of "
                    f"{remedy.threshold:g}, which is used in place of {model.cut:g}."
                )
            model = replace(model, prediction=None, threshold=remedy.threshold)
        models.append(model)
    spec = replace(spec, models=models, remedy=remedies)
    return replace(prepared, spec=spec, cautions=[*prepared.cautions, *cautions])


def describe_remedy(prepared: PreparedAudit, totals: Totals) -> AppliedRemedy | None:
    """The JSON of the remedy that was applied, if any was."""
    remedies = prepared.spec.remedy
    return remedies.describe(totals, prepared.table.sha256.values()) if remedies else None
