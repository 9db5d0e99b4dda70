"""Audits early-warning models by event."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from clinaudit.alerting import summary
from clinaudit.alerting.case_list import newly_missed
from clinaudit.alerting.cautions import cautions
from clinaudit.alerting.events import Events
from clinaudit.alerting.figures import Figures
from clinaudit.alerting.groups import Groups
from clinaudit.alerting.observations import Observed
from clinaudit.alerting.placing import Placing
from clinaudit.alerting.protocol import Protocol
from clinaudit.alerting.result import AlertsResult
from clinaudit.alerting.scan import scanned
from clinaudit.alerting.specification import (
    AlertsSpec,
    Clock,
    bind_features,
    find_groupings,
    find_models,
    open_named,
)
from clinaudit.errors import InputError, option
from clinaudit.files import StrPath, sha256
from clinaudit.results.alerts import AlertsData
from clinaudit.rules.language.mapping import OutcomeMap
from clinaudit.rules.loading import distinct_names, load_protocol
from clinaudit.rules.ruleset import RuleSet
from clinaudit.stats.seeds import check_seed
from clinaudit.tables import MissingValues, Table, find_column
from clinaudit.tables.durations import Duration
from clinaudit.tables.times import check_comparable


def alerts(
    data: object,
    *,
    events: object,
    encounter: str,
    time: str,
    risks: str | Sequence[str] | Mapping[str, str],
    threshold: float | Mapping[str, float],
    window: Duration,
    protocol: StrPath | RuleSet | None = None,
    protocol_column: str | None = None,
    positive: object = None,
    outcome_map: OutcomeMap | None = None,
    observations: object = None,
    parameter: str | None = None,
    value: str | None = None,
    carry: Duration | None = None,
    snooze: Duration | None = None,
    time_unit: str | None = None,
    date_order: str | None = None,
    groups: str | Sequence[str] = (),
    patient: str | None = None,
    cases: bool = False,
    sheet: str | None = None,
    encoding: str | None = None,
    missing: MissingValues = None,
    jobs: int = 1,
    scheduler: str | None = None,
    random_state: int = 0,
) -> AlertsResult:
    """Set an early-warning model against a protocol, by the events that each warns of in time.

    Rows at or after an encounter's first event are dropped. The event is caught if a row at most
    `window` before it is flagged. Each model is also measured at the thresholds that give the
    protocol's number of alerts, its catch, and its number of event-free stays alerted.

    Parameters
    ----------
    data : path or table
        The scores: a row for each encounter and time, in any order. Files are streamed.
    events : path or table
        A row for each event. An encounter without one had no event.
    encounter, time : str
        The columns that hold these in all the tables. Times are numbers or dates.
    risks : str, list of str or dict
        Each model's column of risks, or a dictionary from models' names to their columns.
    threshold : float or dict
        A row is flagged from this risk up; a dictionary gives each model its own. A threshold
        above 1 says that the scores run from 0 to 100.
    window : float, str or timedelta
        How long before an event a flag still warns of it, such as `"12h"`. A plain number is in
        the unit of the times.
    protocol : path or RuleSet, optional
        The rules that the model would replace.
    protocol_column : str, optional
        Or the column of `data` that records their decisions.
    positive : label or list of labels, optional
        The protocol's outcomes that raise an alert. It is not needed for 0/1 and true/false.
    outcome_map : dict, optional
        Restates the protocol's outcomes first, as in `{"high": 1, "low": 0}`.
    observations : path or table, optional
        What the protocol reads, if that is not beside the scores: a row for each measurement, or a
        column for each feature.
    parameter, value : str, optional
        The columns of a long table of observations, if they are not `parameter` and `value`.
    carry : float, str or timedelta, optional
        How long an observation stays valid. `observations` needs it. Without it, the protocol
        sees only the values in the score's own row.
    snooze : float, str or timedelta, optional
        After an alert, flags of the same encounter raise no other for this long.
    time_unit : str, optional
        What plain numbers count, such as `"min"`. Alerts per 100 patient-days need it or dates.
    date_order : {"dmy", "mdy", "ymd"}, optional
        How to read dates such as 03/04/2024.
    groups : str or list of str
        Columns of `data` that divide the stays, as in `audit`. A stay's first score decides.
    patient : str, optional
        Identifies patients with several encounters, who are then resampled whole.
    cases : bool, default False
        Keep the newly missed events, with their encounters and times, in `result.cases`.
    sheet : str, optional
        The sheet of `data`, if it is a workbook.
    encoding : str, optional
        That of the text files, if it is not UTF-8.
    missing : str or list of str, optional
        Cells that are read as blank, in all the tables.
    jobs : int, default 1
        Local processes; -1 for one a core.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then read and order the rows.
    random_state : int, default 0
        The seed of the resampling.

    Returns
    -------
    AlertsResult
        The events kept and missed, the lead time, the burden of alerts, and the findings.

    Raises
    ------
    InputError
        If the input cannot be used. The message names a row, and never an encounter or a date.

    Examples
    --------
    >>> from clinaudit import parse_protocol
    >>> scores = {"stay": [1, 1, 2, 2, 3], "hour": [1, 2, 1, 2, 1]}
    >>> scores |= {"pulse": [80, 125, 130, 90, 70], "risk": [0.1, 0.7, 0.2, 0.1, 0.1]}
    >>> result = alerts(
    ...     scores, events={"stay": [1, 2], "hour": [3, 3]}, encounter="stay", time="hour",
    ...     protocol=parse_protocol("{format: 1, rules: [{if: pulse > 120, then: 1}]}"),
    ...     risks="risk", threshold=0.5, window="2h", time_unit="h",
    ... )
    >>> result["models"]["risk"]["events"]
    {'kept': 1, 'newly_missed': 1, 'newly_caught': 0, 'still_missed': 0}
    """
    seed = check_seed(random_state)
    _check_sources(protocol, protocol_column, observations, parameter or value, carry)
    rules = None if protocol is None else load_protocol(protocol).mapped(outcome_map)
    opened = partial(open_named, encoding=encoding, missing=missing)
    place = partial(Placing.find, encounter=encounter, time=time, date_order=date_order)

    scores = opened(data, "The table of scores", [encounter, patient], sheet=sheet)
    placing, models = place(scores), find_models(scores, risks, threshold)
    event_table = opened(events, "The table of events", [encounter])
    first_events = Events.read(event_table, place(event_table))
    check_comparable(placing.time, first_events.placing.time)
    clock = Clock.set(window, carry, snooze, time_unit, dates=placing.time.dates)
    measured = observed = beside = None
    if rules is None:
        decider = Protocol.from_column(scores, str(protocol_column), positive, outcome_map)
    else:
        if observations is not None:
            measured = opened(observations, "The table of observations", [encounter])
            observed = Observed.find(measured, place(measured), rules, scores, parameter, value)
            check_comparable(placing.time, observed.placing.time)
        rules, beside = bind_features(rules, scores, placing, observed, clock)
        decider = Protocol.from_rules(rules, positive)
    if patient is not None:
        patient = find_column(scores.columns, patient, role=option("patient"), source=scores.name)
    groupings = find_groupings(scores, groups, [*placing.columns, patient])
    spec = AlertsSpec(
        scores.name, placing, clock, decider, models, beside, observed, patient, groupings
    )

    with scanned(spec, scores, measured, first_events, jobs=jobs, scheduler=scheduler) as scan:
        figures = Figures(scan.stays, scan.protocol, clock, seed)
        divided = Groups.of(spec, scan.stays, scores.codebook)
        found: AlertsData = {
            "time_unit": clock.unit,
            "window": clock.window / clock.step,
            "carry": None if clock.carry is None else clock.carry / clock.step,
            "snooze": clock.snooze / clock.step,
            "patient": patient,
            "cohort": summary.describe_cohort(scan, figures, scores.n_rows),
            "events": summary.describe_events(scan, figures, first_events),
            "protocol": summary.describe_protocol(spec, scan, figures, divided),
            "models": {
                model.name: summary.describe_model(model, position, scan, figures, divided)
                for position, model in enumerate(models)
            },
            "inputs": _hashes([scores, event_table, measured], protocol),
            "seed": seed,
        }
    return AlertsResult._build(
        found,
        cautions=[*cautions(spec, scan, first_events, scores.columns), *divided.cautions],
        attachments={"cases": newly_missed(spec, scan, first_events)} if cases else None,
    )


def _check_sources(
    protocol: object, column: str | None, observations: object, layout: str | None, carry: object
) -> None:
    if (protocol is None) == (column is None):
        raise InputError(f"Give either {option('protocol')} or {option('protocol_column')}.")
    if column is not None and not (observations is None and carry is None):
        raise InputError(
            f"Recorded decisions read no observations. Leave out {option('observations')} and "
            f"{option('carry')}, or give the rules as {option('protocol')}."
        )
    if layout and observations is None:
        raise InputError(
            f"{option('parameter')} and {option('value')} name columns of "
            f"{option('observations')}, which is not given."
        )


def _hashes(tables: list[Table | None], protocol: StrPath | RuleSet | None) -> dict[str, str]:
    """The SHA-256 of every input that is a file, by its name."""
    paths = [path for table in tables if table for path in table.paths]
    paths += [] if protocol is None or isinstance(protocol, RuleSet) else [Path(protocol)]
    return dict(zip(distinct_names([x.name for x in paths]), map(sha256, paths), strict=True))
