"""``clinaudit audit``"""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from clinaudit.cli import common
from clinaudit.cli.common import comma_list, emit, say
from clinaudit.cli.reading import Encoding, Map, Missing, parse_map
from clinaudit.errors import InputError, quoted


def audit(
    data: common.Data,
    truth: common.Truth,
    protocol: Annotated[Path | None, Option(metavar="FILE", help="The protocol file.")] = None,
    protocol_column: Annotated[
        str | None, Option(metavar="COL", help="Or the protocol's recorded decisions.")
    ] = None,
    positive: common.Positive = None,
    label: Annotated[
        list[str] | None,
        Option(metavar="LABEL=WORDS", help="Words for an outcome, as in 1=diabetes. Repeatable."),
    ] = None,
    prediction: Annotated[
        list[str] | None, Option(metavar="COL", help="A model's predicted labels. Repeatable.")
    ] = None,
    risk: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]COL",
            help="A model's probability of the positive class; NAME= attaches it to that "
            "prediction. Repeatable.",
        ),
    ] = None,
    threshold: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]T",
            help="A risk at or above T is positive; NAME= sets it for that model. Repeatable.  "
            "[default: 0.5]",
        ),
    ] = None,
    model: Annotated[
        list[Path] | None, Option(metavar="FILE", help="A skops or ONNX model. Repeatable.")
    ] = None,
    allow_pickle: Annotated[
        bool, Option("--allow-pickle", help="Open pickle and joblib models, which can run code.")
    ] = False,
    predictions_file: Annotated[
        Path | None, Option(metavar="FILE", help="A second table that holds the predictions.")
    ] = None,
    on: Annotated[
        list[str] | None, Option(metavar="COL", help="A column that joins that table. Repeatable.")
    ] = None,
    rules: Annotated[
        list[str] | None,
        Option(metavar="NAME=FILE", help="Explain this model by these rules, in place of CART's."),
    ] = None,
    features: common.Features = None,
    exclude: common.Exclude = None,
    leaves: Annotated[int, Option(metavar="N", help="The most rules to extract a model.")] = 8,
    group: Annotated[
        list[str] | None,
        Option(metavar="COL", help="Subgroups: Sex, Age:40,65 or 'Sex*Age:65'. Repeatable."),
    ] = None,
    patient: common.Patient = None,
    criteria: Annotated[
        Path | None, Option(metavar="FILE", help="Limits to judge; exit 1 unless all are met.")
    ] = None,
    cases: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write the case list, with patient data, as .csv or .xlsx."),
    ] = None,
    plot: Annotated[
        str | None, Option(metavar="A,B", help="The two features of the report's plot.")
    ] = None,
    points: Annotated[bool, Option("--points", help="Show single patients in that plot.")] = False,
    sheet: common.Sheet = None,
    encoding: Encoding = None,
    missing: Missing = None,
    outcome_map: Map = None,
    jobs: common.Jobs = 1,
    scheduler: common.Scheduler = None,
    seed: common.Seed = 0,
    out: common.Out = None,
    as_json: common.AsJson = False,
) -> None:
    """Audit models against a clinical protocol."""
    from clinaudit.adherence import auditing
    from clinaudit.dossier import small_cells
    from clinaudit.dossier.criteria import judge, load_criteria
    from clinaudit.tables import check_destination, open_table

    limits = criteria and load_criteria(criteria)
    if cases:
        check_destination(cases)
    inputs = [data, predictions_file, protocol, criteria]
    if cases and cases.resolve() in [path.resolve() for path in inputs if path]:
        raise InputError(
            f"--cases would overwrite {cases}, which is an input. Choose another name."
        )
    table = open_table(data, sheet=sheet, encoding=encoding, missing=missing)
    risks = _named(risk, "--risk", table.columns)
    result = auditing.audit(
        table,
        protocol=protocol,
        protocol_column=protocol_column,
        truth=truth,
        positive=positive,
        labels=_labels(label or []),
        predictions=prediction,
        risks=risks,
        models=model,
        threshold=_thresholds(threshold or [], [*risks, *(path.stem for path in model or ())]),
        explanations=_named(rules, "--rules", []),
        features=_columns(features, "--features", table.columns),
        exclude=_columns(exclude, "--exclude", table.columns),
        leaves=leaves,
        groups=group or (),
        patient=patient,
        predictions_table=predictions_file,
        on=on,
        encoding=encoding,
        missing=missing,
        outcome_map=parse_map(outcome_map),
        allow_pickle=allow_pickle,
        cases=cases is not None,
        points=points,
        plot=comma_list(plot, "--plot", str),
        jobs=jobs,
        scheduler=scheduler,
        random_state=seed,
    )
    if limits:
        result = judge(result, limits)
    if out and (caution := small_cells.caution(result.to_dict())):
        say(f"Warning: {caution}", err=True)
    emit(result, out, as_json, cases)
    if limits and not result["criteria"]["met"]:
        raise typer.Exit(1)


def _thresholds(given: list[str], models: list[str]) -> float | dict[str, float] | None:
    """One bare threshold for all models, or ``NAME=T`` for each."""
    thresholds: dict[str, float] = {}
    parts = [text.rpartition("=") for text in dict.fromkeys(given)]
    if len(parts) > 1 and not all(name for name, _, _ in parts):
        names = models if len(models) == len(parts) else ["NAME"] * len(parts)
        offer = " ".join(
            f"--threshold {shlex.quote(f'{name or model}={value}')}"
            for (name, _, value), model in zip(parts, names, strict=True)
        )
        raise InputError(f"--threshold is given more than once, so say whose each is: {offer}")
    for name, _, value in parts:
        if name.strip() in thresholds:
            raise InputError(f"--threshold names {quoted(name)} twice.")
        try:
            thresholds[name.strip()] = float(value)
        except ValueError as error:
            raise InputError(f"--threshold must be from 0 to 1; got {quoted(value)}.") from error
    return thresholds.get("", thresholds or None)


def _labels(pairs: list[str]) -> dict[str, str]:
    if bare := [text for text in pairs if "=" not in text]:
        raise InputError(f"--label takes LABEL=WORDS, as in 1=diabetes; got {quoted(bare[0])}.")
    return _named(pairs, "--label", [])


def _columns(text: str | None, option: str, columns: list[str]) -> list[str] | None:
    return [text] if text in columns else comma_list(text, option, str)


def _named(pairs: list[str] | None, option: str, columns: list[str]) -> dict[str, str]:
    """``NAME=VALUE`` pairs. A bare value, or a column with = in its name, is named after itself."""
    named: dict[str, str] = {}
    for text in pairs or ():
        name, sign, value = text.partition("=")
        name, value = (
            (name.strip(), value.strip()) if sign and text not in columns else (text, text)
        )
        if named.setdefault(name, value) != value:
            raise InputError(f"{option} names {quoted(name)} twice.")
    return named
