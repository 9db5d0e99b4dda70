"""Finds remedies for models that need no retraining, from an audit's inputs."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import get_args

from clinaudit.adherence.cohort_flow import describe_protocol
from clinaudit.adherence.follow_up import describe_follow_up
from clinaudit.adherence.inputs.arguments import Column, Groups
from clinaudit.adherence.inputs.preparation import prepare_audit
from clinaudit.adherence.whole_table import read_whole
from clinaudit.cohort.outcome_words import Label
from clinaudit.errors import InputError, listing, option, quoted, suggestion
from clinaudit.files import StrPath
from clinaudit.mending.candidates import FOLDS, Chooser
from clinaudit.mending.caught import Guarantee
from clinaudit.mending.cohort import MendCohort
from clinaudit.mending.figures import mend_model
from clinaudit.mending.guarantee import Promise
from clinaudit.mending.outcomes import Ways
from clinaudit.mending.result import MendResult
from clinaudit.mending.worth import acting_threshold, implied_worth
from clinaudit.results.mend import MendData, MendedModel, remedies_of
from clinaudit.results.remedy import RemedyKind
from clinaudit.rules.language.mapping import ABSTAIN, OutcomeMap, meanings
from clinaudit.rules.ruleset import RuleSet
from clinaudit.tables import MissingValues
from clinaudit.tables.durations import Duration


def mend(
    data: object,
    *,
    protocol: StrPath | RuleSet | None = None,
    protocol_column: Column | None = None,
    truth: Column | None = None,
    time: Column | None = None,
    event: Column | None = None,
    horizon: Duration | None = None,
    competing: Label | Sequence[Label] | None = None,
    date_order: str | None = None,
    time_unit: str | None = None,
    positive: object = None,
    labels: Mapping[Label, str] | None = None,
    predictions: Column | Mapping[str, Column] | None = None,
    risks: Column | Mapping[str, Column] | None = None,
    models: object = None,
    threshold: float | Mapping[str, float] | None = None,
    keep: float = 0.95,
    confidence: float = 0.95,
    every_group: bool = False,
    worth: float | None = None,
    choose: RemedyKind | None = None,
    features: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    groups: Groups = (),
    patient: str | None = None,
    predictions_table: object = None,
    on: str | Sequence[str] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    missing: MissingValues = None,
    outcome_map: OutcomeMap | None = None,
    allow_pickle: bool = False,
    random_state: int = 0,
) -> MendResult:
    """Find how models can keep the cases that a protocol catches, without retraining them.

    It tries a threshold with a finite-sample guarantee, recalibration, letting the protocol
    overrule the model, and referring their disagreements. Each is measured on patients who did
    not choose it, and one is recommended, or none. Use patients whom no model was trained on.

    Parameters
    ----------
    data : path or table
        The patients, as for `audit`.
    protocol, protocol_column, truth, positive, labels
        As for `audit`. There must be two classes, or a `positive` one.
    time, event, horizon, competing, date_order, time_unit
        As for `audit`. The guarantee then holds whatever became of the censored patients.
    predictions, risks, models, threshold
        As for `audit`. Without risks, a model can only be overruled or have its patients referred.
    keep : float
        The share of the protocol's cases to keep.
    confidence : float
        The chance that the guaranteed threshold does keep that share.
    every_group : bool
        Keep that share in each of the `groups`, with one threshold for all.
    worth : float, optional
        How many false alarms one more case found is worth, for the recommendation. By default it
        is what the model's threshold t implies: (1 − t) / t.
    choose : str, optional
        Save this remedy in place of the recommended one: `threshold`, `recalibration`,
        `overrule`, `overrule_undone` or `referral`.
    features, exclude
        As for `audit`. They give its inputs to a fitted model that does not know their names.
    groups, patient, predictions_table, on, sheet, encoding, missing, outcome_map, allow_pickle
        As for `audit`.
    random_state : int
        The seed of the folds and the resamples. The guaranteed threshold does not depend on it.

    Returns
    -------
    MendResult
        Each remedy's figures. Its `save` also writes `remedy.yaml`, which `audit`, `monitor` and
        `MendedClassifier` apply.

    Examples
    --------
    >>> risks = [i / 100 for i in range(100)]
    >>> table = {"died": [0] * 30 + [1] * 70, "triage": [0] * 35 + [1] * 65, "risk": risks}
    >>> result = mend(table, protocol_column="triage", truth="died", risks="risk")
    >>> result["models"]["risk"]["remedies"]["threshold"]["value"]
    0.35
    """
    promise = Promise(keep, confidence)
    _check_options(worth, choose)
    prepared = prepare_audit(
        data,
        protocol=protocol,
        protocol_column=protocol_column,
        truth=truth,
        time=time,
        event=event,
        horizon=horizon,
        competing=competing,
        date_order=date_order,
        time_unit=time_unit,
        positive=positive,
        labels=labels,
        predictions=predictions,
        risks=risks,
        models=models,
        threshold=threshold,
        features=features,
        exclude=exclude,
        groups=groups,
        patient=patient,
        predictions_table=predictions_table,
        on=on,
        sheet=sheet,
        encoding=encoding,
        missing=missing,
        outcome_map=outcome_map,
        allow_pickle=allow_pickle,
        random_state=random_state,
    )
    spec, seed = prepared.spec, prepared.spec.options.seed
    if spec.classes.positive is None:
        raise InputError(
            f"A remedy keeps the cases of one outcome. Say which with {option('positive')}: "
            f"{listing(spec.classes.names)}."
        )
    if every_group and not spec.groupings:
        raise InputError(f"Name the groups for {option('every_group')} with {option('groups')}.")
    whole = read_whole(prepared)
    cohort, described = MendCohort.of(whole), describe_protocol(spec)
    rows, rule_names = cohort.rows, [rule["name"] for rule in described["rules"]]
    guarantee = Guarantee.of(rows, cohort.patients, cohort.groups if every_group else {}, promise)
    mended = {}
    for model in spec.models:
        cut = acting_threshold(model, rows)
        rate = float(worth or implied_worth(cut))
        chooser = Chooser(model, rows, cohort.weights, rule_names, guarantee, cut, rate, seed)
        trained_on = whole.totals["trained_on", model.name] > 0
        mended[model.name] = mend_model(
            chooser, cohort.groups, trained_on=trained_on, choose=choose
        )
    figures: MendData = {
        "seed": seed,
        "inputs": prepared.hashes(),
        "tables": list(prepared.table.sha256.values()),
        "truth": spec.roles.truth,
        "classes": list(spec.classes.names),
        "positive": spec.classes.names[1],
        "labels": prepared.labels,
        "patient": cohort.patient,
        "patient_inferred": cohort.patient != spec.roles.patient,
        "keep": float(keep),
        "confidence": float(confidence),
        "every_group": bool(every_group),
        "worth": worth and float(worth),
        "folds": FOLDS,
        "cohort": cohort.flow,
        "protocol": {
            **described,
            "map": {str(k): x or ABSTAIN for k, x in meanings(outcome_map).items()},
            "alone": Ways.count(rows, {}, cohort.groups, seed).outcome("protocol"),
        },
        "models": mended,
    }
    if spec.follow_up:
        figures["time_to_event"] = describe_follow_up(spec.follow_up, rows, whole.totals)
    cautions = [*whole.cautions, *cohort.cautions, *_not_chosen(mended, choose)]
    return MendResult._build(figures, cautions=cautions)


def _check_options(worth: object, choose: object) -> None:
    if not (worth is None or (isinstance(worth, Real) and 0 < float(worth) < math.inf)):
        raise InputError(
            f"{option('worth')} must be a number of false alarms above 0; got {quoted(worth)}."
        )
    if choose not in (None, *get_args(RemedyKind)):
        raise InputError(
            f"{option('choose')} names {quoted(choose)}, which is not a remedy. "
            + suggestion(choose, get_args(RemedyKind))
        )


def _not_chosen(models: Mapping[str, MendedModel], choose: RemedyKind | None) -> list[str]:
    return [
        f"No remedy is saved for {quoted(name)}, since {quoted(choose)} does not apply: "
        f"{remedies_of(model)[choose].get('reason')}."
        for name, model in models.items()
        if choose and not model["saved"]
    ]
