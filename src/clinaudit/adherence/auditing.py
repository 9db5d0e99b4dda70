"""Audits models against a clinical protocol.

The table goes down the layers once. `inputs` checks the arguments against it, `streaming` reduces
it to counts and samples, and `decisions`, `risks` and `explanations` work from those alone.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from clinaudit.adherence.case_list import case_list, check_case_count
from clinaudit.adherence.cohort_flow import cohort_cautions, describe_cohort, describe_protocol
from clinaudit.adherence.conditions.figures import reason_figures
from clinaudit.adherence.decisions.error_slices import failure_rules
from clinaudit.adherence.decisions.figures import count_figures
from clinaudit.adherence.explanations.decision_regions import choose_axes
from clinaudit.adherence.explanations.ordering import in_canonical_order
from clinaudit.adherence.explanations.similarity import explain_models
from clinaudit.adherence.feature_choice import audit_features, by_likely_patient, model_features
from clinaudit.adherence.follow_up import describe_follow_up, reversed_risks
from clinaudit.adherence.input_checks import describe_inputs
from clinaudit.adherence.inputs.arguments import (
    Column,
    Groups,
)
from clinaudit.adherence.inputs.models import (
    DEFAULT_THRESHOLD,
    Model,
)
from clinaudit.adherence.inputs.preparation import prepare_audit
from clinaudit.adherence.inputs.tier_choice import settle_tiers
from clinaudit.adherence.remedy import describe_remedy, under_remedy
from clinaudit.adherence.result import AuditResult
from clinaudit.adherence.risks.censored import censored_auc_difference
from clinaudit.adherence.risks.discrimination import auc_difference, class_aucs
from clinaudit.adherence.risks.figures import censored_risk_figures, risk_figures
from clinaudit.adherence.risks.subgroups import add_group_risks
from clinaudit.adherence.scores.figures import add_protocol_ranking
from clinaudit.adherence.streaming.scan import TableSummary, fingerprint, summarise_table
from clinaudit.cohort.outcome_words import Label
from clinaudit.files import StrPath
from clinaudit.results.audit import AuditAttachments, AuditData, AuditModel, ModelComparison
from clinaudit.rules.extraction.trees import DEFAULT_LEAVES
from clinaudit.rules.language.mapping import OutcomeMap
from clinaudit.rules.ruleset import RuleSet
from clinaudit.tables import MissingValues
from clinaudit.tables.durations import Duration


def audit(
    data: object,
    *,
    protocol: StrPath | RuleSet | None = None,
    protocol_column: Column | None = None,
    truth: Column | None = None,
    time: Column | None = None,
    event: Column | None = None,
    horizon: Duration | None = None,
    competing: Label | Sequence[Label] | None = None,
    time_unit: str | None = None,
    date_order: str | None = None,
    positive: object = None,
    labels: Mapping[Label, str] | None = None,
    predictions: Column | Mapping[str, Column] | None = None,
    risks: Column | Mapping[str, Column] | None = None,
    models: object = None,
    threshold: float | Mapping[str, float] | None = None,
    score: str | None = None,
    bands: Sequence[float] | None = None,
    remedy: StrPath | None = None,
    explanations: Mapping[str, StrPath | RuleSet] | None = None,
    features: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    leaves: int = DEFAULT_LEAVES,
    groups: Groups = (),
    patient: str | None = None,
    predictions_table: object = None,
    on: str | Sequence[str] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    missing: MissingValues = None,
    outcome_map: OutcomeMap | None = None,
    allow_pickle: bool = False,
    cases: bool = False,
    points: bool = False,
    plot: Sequence[str] | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    random_state: int = 0,
) -> AuditResult:
    """Find whom models get wrong that a protocol gets right, and whether their reasons agree.

    Every patient is counted as kept, newly wrong, fixed, still wrong or not covered by the
    protocol. A small tree that mimics each model stands for its reasons, and is compared with the
    protocol's rules. Agreement with a protocol is not correctness, so read the relative figures
    beside those against the truth. A row without a true outcome, or without some model's
    prediction, is left out for every model and counted.

    Parameters
    ----------
    data : path or table
        A CSV, Excel or Parquet file, or a pandas, Polars or Arrow table.
    protocol : path or RuleSet, optional
        The protocol. Give this or `protocol_column`.
    protocol_column : str or array-like, optional
        The protocol's recorded decisions, blank where it abstained. Here and below, a column is
        given as its name, or as its values in the table's order.
    truth : str or array-like, optional
        The true outcomes. Give this, or else `time`, `event` and `horizon`.
    time : column or pair of columns, optional
        How long each patient was followed, or the dates on which follow-up started and ended.
        Figures are then weighted for those who were not followed to the horizon.
    event : column, optional
        What ended follow-up: 1 for the event, or the `positive` label, and 0 for censoring.
    horizon : float or str, optional
        The time by which the event is predicted, in the unit of `time`. With dates or
        `time_unit`, it can have a unit of its own, as in `"5y"`.
    competing : label or list of labels, optional
        The codes in `event` of other events that rule this one out, such as another cause of death.
    time_unit : str, optional
        What the numbers in `time` count, such as `"days"`. The report then names it.
    date_order : {"dmy", "mdy", "ymd"}, optional
        How to read dates such as 03/04/2024, if the table leaves it open.
    positive : label, optional
        The positive label, which may be left out for 0/1 and true/false. With more than two
        classes, it sets that label against all others.
    labels : mapping, optional
        Words for outcomes, such as `{1: "diabetes"}`. They replace the protocol's own `labels`.
    predictions : column, list of str or mapping, optional
        Predicted labels: one column, a list of names, or a mapping from model to column.
    risks : column, list of str or mapping, optional
        Probabilities of the positive class. A risk named after a prediction belongs to it.
    models : classifier or path, or a list or mapping of them, optional
        Fitted classifiers or pipelines, or skops or ONNX files.
    threshold : float or mapping, optional
        A risk at or above it is positive; 0.5 by default. A mapping gives each model that it
        names its own. `models` decide for themselves unless they are given one.
    score : str, optional
        The protocol's score, formula or column that the models' risks are compared with. By
        default it is the one that the rules divide into tiers, if there is one.
    bands : list of float, optional
        The risks at which the bands of the reclassification table start, such as `[0.1, 0.2]`.
    remedy : path, optional
        The `remedy.yaml` that `mend` wrote, or its folder. The models are audited under it.
    explanations : mapping, optional
        For a model's name, rules from another extractor to use in place of CART's.
    features : list of str, optional
        The only columns that extracted rules may use.
    exclude : list of str, optional
        Columns that extracted rules may not use.
    leaves : int
        The most rules to extract for a model.
    groups : list of str, array-like or mapping
        Subgroups: `"Sex"`, bands such as `"Age:40,65"`, or both, as `"Sex*Age:65"`. Or each
        row's group as values, alone, in that list, or in a mapping from a name to the values.
    patient : str, optional
        The column that identifies patients who have several rows. Intervals then resample
        whole patients.
    predictions_table : path or table, optional
        A second table that holds the predictions.
    on : str or list of str, optional
        The columns that join that table; `patient` by default.
    sheet : str, optional
        The sheet to read, if `data` is a workbook with several.
    encoding : str, optional
        The encoding of the tables, such as `cp1252`, if it is not UTF-8.
    missing : str or list of str, optional
        Cells to read as missing in every column, such as `UNK` or `-99`.
    outcome_map : mapping, optional
        What the protocol's outcomes mean in the truth's labels, such as
        `{"poor": 1, "good": 0, "moderate": "abstain"}`.
    allow_pickle : bool
        Open pickle and joblib files, which can run code.
    cases : bool
        Keep a case list, which holds patient data, in `result.cases`.
    points : bool
        Show single patients in the report's plot.
    plot : list of two str, optional
        The features on the axes of that plot.
    jobs : int
        The number of local processes, or -1 for one a core. The figures do not change.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then read the table.
    random_state : int
        The seed of every random draw.

    Returns
    -------
    AuditResult
        The figures with their 95% intervals. An undefined one has a reason in place of a value.

    Examples
    --------
    >>> table = {"died": [1, 1, 0, 0], "triage": [1, 1, 0, None], "model": [1, 0, 0, 0]}
    >>> result = audit(table, protocol_column="triage", truth="died", predictions="model")
    >>> result["models"]["model"]["changes"]["newly_wrong"]
    1
    """
    prepared = prepare_audit(
        data,
        protocol=protocol,
        protocol_column=protocol_column,
        truth=truth,
        time=time,
        event=event,
        horizon=horizon,
        competing=competing,
        time_unit=time_unit,
        date_order=date_order,
        positive=positive,
        labels=labels,
        predictions=predictions,
        risks=risks,
        models=models,
        threshold=threshold,
        explanations=explanations,
        features=features,
        exclude=exclude,
        leaves=leaves,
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
    prepared = under_remedy(prepared, remedy)
    table, spec = prepared.table, prepared.spec
    spec = replace(spec, tiers=settle_tiers(spec, table, protocol, score, bands))
    roles, seed = spec.roles, spec.options.seed
    if cases:
        check_case_count(spec)

    totals, summary = summarise_table(spec, table, jobs=jobs, scheduler=scheduler)
    assert summary.sample.frame is not None
    columns, rows = spec.protocol.view(summary.sample.frame, spec.source), summary.sample.rows
    chosen = audit_features(spec, columns, rows)
    columns, rows = in_canonical_order(columns, rows, chosen.used)
    reasons = reason_figures(spec, columns, by_likely_patient(columns, rows, chosen), chosen.used)
    surrogates = explain_models(
        columns,
        rows,
        protocol=spec.protocol,
        recorded=roles.protocol is not None,
        classes=spec.classes,
        features={x.name: model_features(x, spec.protocol, chosen.used) for x in spec.models},
        supplied=spec.supplied,
        leaves=leaves,
        seed=seed,
    )
    names, classes = [model.name for model in spec.models], spec.classes.names
    rule_sets = [spec.protocol, *filter(None, map(surrogates.rules, names))]
    axes = choose_axes(columns, rule_sets, chosen.used, plot)
    decisions = count_figures(
        summary.counts.ordered(spec.groupings),
        classes=classes,
        models=names,
        protocol=describe_protocol(spec),
        seed=seed,
    )
    by_model: dict[str, AuditModel] = {
        model.name: {
            **decisions["models"][model.name],
            **reasons[model.name],
            "fingerprint": fingerprint(totals, model.name),
            "decided_by": model.decided_by,
            "threshold": model.cut if model.decided_by == "threshold" else None,
            "explanation": surrogates.figures(model.name),
            "failures": failure_rules(columns, chosen.used, rows, model.name, seed=seed),
            "plot": axes.densities(rows, model.name, classes) if axes else None,
        }
        for model in spec.models
    }
    comparisons: list[ModelComparison] = [
        {**pair, "similarity": surrogates.difference(pair["first"], pair["second"])}
        for pair in decisions["comparisons"]
    ]
    _add_risks(by_model, comparisons, summary, seed)

    figures: AuditData = {
        "seed": seed,
        "inputs": prepared.hashes(),
        "truth": roles.truth,
        "classes": list(classes),
        "merged": list(spec.classes.merged),
        "positive": None if spec.classes.positive is None else classes[1],
        "labels": prepared.labels,
        "threshold": _shared_threshold(spec.models),
        "patient": roles.patient,
        "cohort": {
            **describe_cohort(spec, totals, summary),
            "fingerprint": fingerprint(totals),
            "join": prepared.join,
        },
        "features": {"used": chosen.used, "left_out": chosen.left_out},
        **describe_inputs(spec, columns, summary, chosen),
        "sample": {"rows": columns.n, "of": summary.ranges.n, "leaves": leaves},
        "protocol": decisions["protocol"],
        "models": by_model,
        "comparisons": comparisons,
        "counts": decisions["counts"],
        "plot": axes.regions(spec.protocol, spec.classes, columns) if axes else None,
    }
    if spec.follow_up and summary.followed:
        figures["time_to_event"] = describe_follow_up(spec.follow_up, summary.followed.rows, totals)
    add_protocol_ranking(figures, spec, summary.large_sample.rows)
    if applied := describe_remedy(prepared, totals):
        figures["remedy"] = applied
    attachments: AuditAttachments = {}
    if points and axes:
        attachments["points"] = {name: axes.points(rows, name, seed) for name in names}
    if cases:
        attachments["cases"] = case_list(spec, table, surrogates)
    cautions = [*prepared.cautions, *summary.ranges.cautions(spec.protocol, table.columns)]
    cautions += [*cohort_cautions(spec, totals, summary), *chosen.cautions]
    cautions += reversed_risks(figures)
    return AuditResult._build(figures, cautions=cautions, attachments=attachments)


def _shared_threshold(models: Sequence[Model]) -> float:
    """The threshold that all models have. Where they differ, each holds its own."""
    cuts = {model.cut for model in models}
    return cuts.pop() if len(cuts) == 1 else DEFAULT_THRESHOLD


def _add_risks(
    models: dict[str, AuditModel],
    comparisons: list[ModelComparison],
    summary: TableSummary,
    seed: int,
) -> None:
    """Add the figures on risks. Those of pairs, groups and many classes use a sample of rows."""
    rows = summary.large_sample.rows
    for name in rows.risks:
        model = models[name]
        if summary.followed is None:
            risks = risk_figures(summary.risks[name], seed=seed)
        else:
            risks = censored_risk_figures(summary.followed.rows, name, seed=seed)
        model["performance"]["roc_auc"] = risks["roc_auc"]
        model["calibration"], model["thresholds"] = risks["calibration"], risks["thresholds"]
        for column, groups in model["groups"].items():
            assert summary.large_sample.frame is not None
            add_group_risks(groups, summary.large_sample.frame[column], rows, name, seed=seed)
    for name, probabilities in rows.probabilities.items():
        mean, areas = class_aucs(rows.truth, probabilities, rows.patients, seed=seed)
        models[name]["performance"]["roc_auc"] = mean
        for figures, area in zip(models[name]["by_class"].values(), areas, strict=True):
            figures["performance"]["roc_auc"] = area
    for pair in comparisons:
        names = pair["first"], pair["second"]
        if all(name in rows.risks for name in names):
            pair["performance"]["roc_auc"] = (
                auc_difference(rows, *names, seed=seed)
                if rows.time is None
                else censored_auc_difference(rows, *names)
            )
