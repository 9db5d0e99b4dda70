"""Audits models against a clinical protocol."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from clinaudit.adherence import case_list as case_lists
from clinaudit.adherence.cohort_flow import cohort_cautions, describe_cohort, describe_protocol
from clinaudit.adherence.decisions.error_slices import failure_rules
from clinaudit.adherence.decisions.figures import count_figures
from clinaudit.adherence.explanations.decision_regions import choose_plane
from clinaudit.adherence.explanations.figures import Reasoning, reason
from clinaudit.adherence.inputs.models import DEFAULT_THRESHOLD, model_files
from clinaudit.adherence.inputs.specification import Plan
from clinaudit.adherence.inputs.validation import feature_columns, make_plan
from clinaudit.adherence.result import AuditResult
from clinaudit.adherence.risks.figures import auc_difference, class_aucs, risk_figures
from clinaudit.adherence.streaming.scan import Scan, gather, scan_partition
from clinaudit.errors import ClinauditWarning, InputError, quoted
from clinaudit.files import StrPath, sha256
from clinaudit.parallel import map_tasks
from clinaudit.results import Json
from clinaudit.rules.extraction.trees import DEFAULT_LEAVES, MAX_LEAVES
from clinaudit.rules.loading import distinct_names
from clinaudit.rules.ruleset import RuleSet
from clinaudit.tables import join_tables, open_table


def audit(
    data: Any,
    *,
    protocol: StrPath | RuleSet | None = None,
    protocol_column: Any = None,
    truth: Any,
    positive: Any = None,
    predictions: Any = None,
    risks: Any = None,
    models: Any = None,
    threshold: float | None = None,
    explanations: Mapping[str, StrPath | RuleSet] | None = None,
    features: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    leaves: int = DEFAULT_LEAVES,
    groups: Sequence[str] = (),
    patient: str | None = None,
    predictions_table: Any = None,
    on: str | None = None,
    sheet: str | None = None,
    allow_pickle: bool = False,
    cases: bool = False,
    points: bool = False,
    plot: Sequence[str] | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    random_state: int = 0,
) -> AuditResult:
    """Find whom models get wrong that a protocol gets right, and whether their reasons agree.

    Parameters
    ----------
    data
        A CSV, Excel (see ``sheet``) or Parquet file, or a pandas, Polars or Arrow table.
    protocol, protocol_column
        A protocol file or rule set, or else recorded decisions, blank where it abstained.
    truth, positive
        The true outcomes and the positive label, which is optional for 0/1 and true/false. With
        more than two classes, ``positive`` sets one against all others.
    predictions, risks
        Predicted labels, and probabilities of the positive class: one column, a list of names,
        or a mapping from each model's name to a column. Here and for ``truth`` and
        ``protocol_column``, a column is its name or its values in the table's order. A risk
        named after a prediction belongs to it.
    models
        Fitted classifiers or pipelines, or skops or ONNX files: one, a list or a mapping. Pickle
        and joblib files can run code, and open only with ``allow_pickle``.
    threshold
        A risk at or above it is positive; 0.5 by default. ``models`` decide for themselves
        unless it is given.
    explanations
        For a model's name, rules from another extractor to use in place of CART's.
    features, exclude, leaves
        The columns that extracted rules may and may not use, and the most rules for a model.
    groups
        Subgroups: ``"Sex"``, bands such as ``"Age:40,65"``, or both, as ``"Sex*Age:65"``.
    patient
        Identifies patients who have several rows. Intervals then resample patients.
    predictions_table, on
        A second table that holds the predictions, and the identifier that joins it.
    cases, points, plot
        Keep a case list in ``result.cases``; show single patients in the report's plot; the
        two features of that plot.
    jobs, scheduler
        Local processes, or the address of a Dask scheduler. The results do not change.

    Examples
    --------
    >>> table = {"died": [1, 1, 0, 0], "triage": [1, 1, 0, None], "model": [1, 0, 0, 0]}
    >>> result = audit(table, protocol_column="triage", truth="died", predictions="model")
    >>> result["models"]["model"]["changes"]["newly_wrong"]
    1
    """
    features, exclude = ([x] if isinstance(x, str) else x for x in (features, exclude))
    _check_options(threshold, leaves, random_state)
    table = own = open_table(data, sheet=sheet)
    cautions: list[str] = []
    join = None
    if predictions_table is not None:
        if (on := on or patient) is None:
            raise InputError("Say with --on which identifier joins the predictions to the table.")
        table, join = join_tables(table, open_table(predictions_table), on)
        if join.warning:
            warnings.warn(join.warning, ClinauditWarning, stacklevel=2)
    joined = {x: "from the predictions file" for x in table.columns if x not in own.columns}
    table, plan, reserved = make_plan(
        table,
        data,
        protocol=protocol,
        protocol_column=protocol_column,
        truth=truth,
        positive=positive,
        predictions=predictions,
        risks=risks,
        models=models,
        allow_pickle=allow_pickle,
        explanations=explanations or {},
        features=features,
        exclude=exclude,
        groups=groups,
        patient=patient,
        on=on,
        joined=joined,
        cautions=cautions,
    )
    plan = replace(plan, threshold=threshold, seed=random_state)
    if cases:
        case_lists.check_size(plan)
    wanted, unread = feature_columns(table, plan, reserved, features, exclude, cautions)
    read = {*plan.columns, *wanted}
    parts = table.partitions([name for name in table.columns if name in read])
    flow, scan = gather(
        map_tasks(partial(scan_partition, plan), parts, jobs=jobs, scheduler=scheduler)
    )
    if scan is None or scan.sample.frame is None:
        raise InputError(f"{table.name} has no row with both a true outcome and every prediction.")
    frame, rows = scan.sample.frame, scan.sample.rows
    reasoning = reason(plan, frame, rows, reserved | unread, features=features, leaves=leaves)
    figures = count_figures(
        scan.counts.ordered(plan.groupings),
        classes=plan.classes.names,
        models=[model.name for model in plan.models],
        protocol=describe_protocol(plan),
        seed=plan.seed,
    )
    _add_risks(figures, plan, scan)
    attachments = _add_reasons(figures, plan, scan, reasoning, plot, points)
    if cases:
        attachments["cases"] = case_lists.case_list(plan, table, reasoning)
    files = [protocol, *(explanations or {}).values(), *model_files(models)]
    paths = [Path(x) for x in files if x is not None and not isinstance(x, RuleSet)]
    hashes = dict(zip(distinct_names([x.name for x in paths]), map(sha256, paths), strict=True))
    head = {
        "seed": plan.seed,
        "inputs": table.sha256 | hashes,
        "truth": plan.truth,
        "classes": plan.classes.names,
        "merged": plan.classes.merged,
        "positive": None if plan.classes.positive is None else plan.classes.names[1],
        "threshold": DEFAULT_THRESHOLD if threshold is None else threshold,
        "patient": plan.patient,
        "cohort": describe_cohort(plan, flow, scan) | {"join": join and join.counts()},
        "features": {"used": reasoning.features.used, "left_out": reasoning.features.left_out},
        "sample": {"rows": len(frame), "of": scan.ranges.n, "leaves": leaves},
    }
    cautions += [*plan.classes.cautions, *scan.ranges.cautions(plan.protocol, table.columns)]
    cautions += [*cohort_cautions(plan, flow, scan), *reasoning.features.cautions]
    return AuditResult._build(head | figures, cautions=cautions, attachments=attachments)


def _check_options(threshold: Any, leaves: Any, seed: Any) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"--threshold must be from 0 to 1; got {quoted(threshold)}.")
    if leaves not in range(2, MAX_LEAVES + 1):
        raise InputError(f"--leaves must be from 2 to {MAX_LEAVES}; got {quoted(leaves)}.")
    if not (hasattr(seed, "__index__") and 0 <= seed < 2**32):
        raise InputError(f"random_state must be a whole number from 0; got {quoted(seed)}.")


def _add_risks(figures: Json, plan: Plan, scan: Scan) -> None:
    """Comparisons and areas for more than two classes use the wide sample's rows."""
    rows, seed = scan.wide_sample.rows, plan.seed
    for name, tally in scan.risks.items():
        found = risk_figures(tally, seed=seed)
        figures["models"][name]["performance"]["roc_auc"] = found.pop("roc_auc")
        figures["models"][name] |= found
    for name, probabilities in rows.probabilities.items():
        model = figures["models"][name]
        mean, areas = class_aucs(rows.truth, probabilities, rows.patients, seed=seed)
        model["performance"]["roc_auc"] = mean
        for found, area in zip(model["by_class"].values(), areas, strict=True):
            found["performance"]["roc_auc"] = area
    for pair in figures["comparisons"]:
        names = pair["first"], pair["second"]
        if all(name in rows.risks for name in names):
            pair["performance"]["roc_auc"] = auc_difference(rows, *names, seed=seed)


def _add_reasons(
    figures: Json,
    plan: Plan,
    scan: Scan,
    reasoning: Reasoning,
    plot: Sequence[str] | None,
    points: bool,
) -> dict[str, Any]:
    """Add what comes from the sample's features; return any single patients asked for."""
    rows, columns, used = scan.sample.rows, reasoning.columns, reasoning.features.used
    rule_sets = [plan.protocol, *filter(None, map(reasoning.rules, figures["models"]))]
    plane = choose_plane(columns, rule_sets, used, plot)
    figures["plot"] = plane and plane.regions(plan.protocol, plan.classes, columns)
    for model in plan.models:
        figures["models"][model.name] |= {
            "fingerprint": scan.fingerprint(model.name),
            "decided_by": model.decided_by(plan.threshold),
            "explanation": reasoning.explanation(model.name),
            "failures": failure_rules(columns, used, rows, model.name, seed=plan.seed),
            "plot": plane and plane.densities(rows, model.name, plan.classes.names),
        }
    for pair in figures["comparisons"]:
        pair["similarity"] = reasoning.difference(pair["first"], pair["second"])
    if not (points and plane):
        return {}
    return {"points": {name: plane.points(rows, name, plan.seed) for name in figures["models"]}}
