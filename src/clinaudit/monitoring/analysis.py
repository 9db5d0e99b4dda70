"""Watches a model's inputs and figures, period by period.

`calendar` finds the periods, `input_choice` settles on the reference what is to be counted,
`tallies` streams the table into counts, and `alarms` and `figures` work from those alone.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import nullcontext

import pandas as pd

from clinaudit.adherence.cohort_flow import describe_protocol, row_cautions
from clinaudit.adherence.inputs.arguments import Column, Groups
from clinaudit.adherence.inputs.preparation import prepare_audit
from clinaudit.adherence.remedy import describe_remedy, under_remedy
from clinaudit.cohort.outcome_words import Label
from clinaudit.errors import InputError, option, quoted
from clinaudit.files import StrPath
from clinaudit.monitoring.alarms import odd_periods, watch
from clinaudit.monitoring.arguments import (
    NO_TRUTH,
    check_share,
    check_spec,
    has_series,
    with_blank_truth,
)
from clinaudit.monitoring.calendar import Calendar, Day, check_every, read_day, read_timeline
from clinaudit.monitoring.figures import period_figures, reference_figures
from clinaudit.monitoring.history import History
from clinaudit.monitoring.input_choice import choose_inputs
from clinaudit.monitoring.result import MonitorResult
from clinaudit.monitoring.series import all_shares, watched_series
from clinaudit.monitoring.stored_audit import StoredAudit
from clinaudit.monitoring.tallies import Layout, Plan, tally_table
from clinaudit.results import Result
from clinaudit.results.monitor import MonitorData
from clinaudit.rules.language.mapping import OutcomeMap
from clinaudit.rules.ruleset import RuleSet
from clinaudit.tables import MissingValues, find_column, open_table
from clinaudit.tables.durations import SECONDS, Duration, duration
from clinaudit.tables.times import time_column


def monitor(
    data: object,
    *,
    date: str,
    every: str = "month",
    reference_until: Day | None = None,
    reference: Result | StrPath | None = None,
    until: Day | None = None,
    date_order: str | None = None,
    outcome_delay: Duration | None = None,
    complete: float = 0.95,
    false_alarm_rate: float = 0.05,
    protocol: StrPath | RuleSet | None = None,
    protocol_column: Column | None = None,
    truth: Column | None = None,
    positive: object = None,
    labels: Mapping[Label, str] | None = None,
    predictions: Column | Mapping[str, Column] | None = None,
    risks: Column | Mapping[str, Column] | None = None,
    models: object = None,
    threshold: float | Mapping[str, float] | None = None,
    remedy: StrPath | None = None,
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
    jobs: int = 1,
    scheduler: str | None = None,
    random_state: int = 0,
) -> MonitorResult:
    """Find whether, and when, a model's inputs, decisions or figures left those of a reference.

    The table is cut into periods, and each is judged on what was known by its end, so adding a
    period changes no earlier flag. A period whose outcomes have not all arrived is judged on its
    inputs and decisions alone. The parameters that are not listed here are those of `audit`.

    Parameters
    ----------
    data : path or table
        The rows of every period, and of the reference unless that is a stored audit.
    date : str
        The column of each row's date.
    every : {"week", "month", "quarter"}
        The length of a period. Weeks start on Monday.
    reference_until : str or date, optional
        The reference is every whole period that ends on or before this date. Give this or
        `reference`.
    reference : AuditResult or path, optional
        An audit of the same protocol and models, or its `results.json` or folder.
    until : str or date, optional
        Leave out the rows after this date, such as those of a month that is still running. A
        table that stops a whole period or more before it gets a finding.
    date_order : {"dmy", "mdy", "ymd"}, optional
        The order in dates such as 03/04/2025, if the column leaves it open.
    outcome_delay : str or timedelta, optional
        How long after its end a period's outcomes are final, such as `"30d"`. It is needed where
        an outcome reads as negative until the event is recorded.
    complete : float
        A period is judged on outcomes once its share of rows with one reaches this part of the
        reference's share.
    false_alarm_rate : float
        The greatest chance that stable data get any flag at all, however long the run.
    truth : str or array-like, optional
        The true outcomes, blank where they have not arrived. Without it, only inputs and
        decisions are watched.
    features : list of str, optional
        The only columns to watch, beside those that the protocol or a model reads.
    exclude : list of str, optional
        Columns not to watch.

    Returns
    -------
    MonitorResult
        The figures of each period, the flags, and findings that say what changed first.

    Examples
    --------
    >>> days = ["2025-01-15"] * 100 + ["2025-02-15"] * 100
    >>> table = {"day": days, "rule": [0, 1] * 100, "model": [0, 1] * 100}
    >>> table["pulse"] = [70, 90] * 50 + [None] * 100
    >>> options = {"protocol_column": "rule", "predictions": "model", "date": "day"}
    >>> monitor(table, reference_until="2025-01-31", **options)["flags"]
    [{'period': '2025-02-01', 'code': 'input_changed', 'subject': {'feature': 'pulse'}}]
    """
    if (reference is None) == (reference_until is None):
        raise InputError(
            f"Give one reference: either {option('reference_until')}, the last day of the table's "
            f"reference period, or {option('reference')}, a stored audit."
        )
    if not isinstance(date, str):
        raise InputError(f"{option('date')} takes the name of a column; got {quoted(date)}.")
    length = check_every(every)
    rate = check_share(false_alarm_rate, "false_alarm_rate", 0.5, 0.05)
    complete = check_share(complete, "complete", 1, 0.95)
    delay = None
    if outcome_delay is not None:
        delay = duration(outcome_delay, "outcome_delay", dates=True, zero=True) / SECONDS["day"]
    boundary = None if reference_until is None else read_day(reference_until, "reference_until")
    end = None if until is None else read_day(until, "until")
    audit = None if reference is None else StoredAudit.open(reference)

    table = open_table(data, sheet=sheet, encoding=encoding, missing=missing)
    table = table.with_identifiers(patient, *([on] if isinstance(on, str) else on or ()))
    date = find_column(table.columns, date, role=option("date"), source=table.name)
    source: object = with_blank_truth(table) if truth is None else table
    if isinstance(data, pd.DataFrame) and has_series(
        truth, protocol_column, predictions, risks, groups
    ):
        # Only the frame itself can show that a Series is in another order than its rows.
        source = data.assign(**{NO_TRUTH: None}) if truth is None else data
    prepared = prepare_audit(
        source,
        protocol=protocol,
        protocol_column=protocol_column,
        truth=NO_TRUTH if truth is None else truth,
        positive=positive,
        labels=labels,
        predictions=predictions,
        risks=risks,
        models=models,
        threshold=threshold,
        features=features,
        exclude=[date, *([exclude] if isinstance(exclude, str) else exclude or ())],
        groups=groups,
        patient=patient,
        predictions_table=predictions_table,
        on=on,
        encoding=encoding,
        missing=missing,
        outcome_map=outcome_map,
        allow_pickle=allow_pickle,
        random_state=random_state,
        needs_truth=False,
    )
    check_spec(prepared.spec, date)
    prepared = under_remedy(prepared, remedy)
    table, spec = prepared.table, prepared.spec
    calendar = Calendar(time_column(table, date, date_order), length, end)
    timeline, cautions = read_timeline(table, calendar, boundary, jobs=jobs, scheduler=scheduler)

    with audit.reading() if audit else nullcontext():
        names, doubts = audit.match(prepared) if audit else ({}, [])
        sampled = timeline.reference or timeline.monitored[:1]
        choice = choose_inputs(prepared, timeline, sampled, audit.profile if audit else None)
        layout = Layout([model.name for model in spec.models], choice.watched)
        stored = audit.tallies(layout, names) if audit else {}
    plan = Plan(spec, timeline, layout, choice.patient)
    tallies = tally_table(plan, table, jobs=jobs, scheduler=scheduler)
    history = History(plan, tallies, audit, stored, complete, delay)
    shares = all_shares(layout)
    watched = watched_series(shares, history.watched_groups)
    signals = watch(history, watched, rate)
    periods = [period_figures(history, shares, x) for x in timeline.reference + timeline.monitored]
    needed = "models" if truth is None else "outcome_rate"
    judged = [x for x in periods if x["role"] == "monitored" and needed in x]
    small: dict[str, list[str]] = {}
    for scope, name in history.names.items():
        if scope and scope not in history.watched_groups:
            small.setdefault(scope[0], []).append(name)
    described = describe_protocol(spec)

    figures: MonitorData = {
        "seed": spec.options.seed,
        "inputs": prepared.hashes() | ({audit.name: audit.sha256} if audit else {}),
        "truth": None if truth is None else spec.roles.truth,
        "classes": list(spec.classes.names),
        "positive": spec.classes.names[1],
        "labels": prepared.labels,
        "threshold": {x.name: x.cut if x.decided_by == "threshold" else None for x in spec.models},
        "protocol": {"name": described["name"], "hash": described["hash"]},
        "patient": choice.patient,
        "patient_guessed": choice.patient != spec.roles.patient,
        "date": date,
        "every": length,
        "false_alarm_rate": rate,
        "complete": complete,
        "outcome_delay": delay,
        "cohort": {
            "rows": table.n_rows,
            "missing_date": timeline.undated,
            "after": timeline.after,
            "join": prepared.join,
        },
        "watched": [column.name for column in choice.watched],
        "unwatched": {x: why for x, why in choice.unwatched.items() if x != NO_TRUTH},
        "small_groups": small,
        "reference": reference_figures(history, shares),
        "odd_periods": list(odd_periods(history, watched, rate)),
        "periods": periods,
        "absent": timeline.absent,
        "latest": judged[-1] if judged else None,
        "flags": signals.ordered_flags(),
        "alarms": signals.alarms,
        "alarm_counts": signals.counts(),
        "charts": signals.charts,
    }
    if applied := describe_remedy(prepared, tallies.totals):
        figures["remedy"] = applied
    cautions += [*prepared.cautions, *doubts, *choice.cautions, *row_cautions(spec, tallies.totals)]
    return MonitorResult._build(figures, cautions=cautions)
