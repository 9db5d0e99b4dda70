"""Warnings about what was left out or assumed. None names an encounter or a time."""

from __future__ import annotations

from collections.abc import Iterator

from clinaudit import text
from clinaudit.alerting.dealing import times_of_day
from clinaudit.alerting.events import Events
from clinaudit.alerting.scan import Scan
from clinaudit.alerting.specification import AlertsSpec
from clinaudit.errors import listing, option, quoted
from clinaudit.tables import match_column


def cautions(spec: AlertsSpec, scan: Scan, events: Events, columns: list[str]) -> Iterator[str]:
    """``columns`` are those of the table of scores."""
    yield from _left_out(spec, scan, events)
    yield from _about_times(spec, scan, events)
    yield from _about_observations(spec, scan, columns)
    if scan.stays["event"].notna().all():
        yield (
            f"Every encounter has a row in {events.source}, and each row counts as an event. If "
            "some mark a discharge or the end of follow-up, take those out."
        )
    if spec.patient and (blank := int((scan.stays["listed"] & ~scan.stays["named"]).sum())):
        yield (
            f"{quoted(spec.patient)} is missing in {text.count(blank, 'encounter')}. "
            "Each counts as a patient of its own."
        )


def _left_out(spec: AlertsSpec, scan: Scan, events: Events) -> Iterator[str]:
    counts = scan.seen.counts
    tables = [(spec.source, counts["unplaced", "scores"]), (events.source, events.unplaced)]
    if spec.observed:
        tables.append((spec.observed.source, counts["unplaced", "observations"]))
    for source, n in tables:
        if n:
            yield f"{source}: left out {text.count(n, 'row')} without an encounter or a time."
    if unmatched := int((~scan.stays["listed"]).sum()):
        yield (
            f"{events.source}: for {unmatched:,} of {text.count(len(events.first), 'event')}, the "
            f"encounter has no row in {spec.source}. They count as events without a score."
        )


def _about_times(spec: AlertsSpec, scan: Scan, events: Events) -> Iterator[str]:
    counts, clock = scan.seen.counts, spec.clock
    if spec.placing.time.dates and counts["times of day", "scores"]:
        if not times_of_day(events.first["time"].to_numpy()):
            yield (
                f"The dates of {events.source} have no time of day, so each event is taken to "
                "happen at the start of its day, and that day's alerts do not count."
            )
        if spec.observed and not counts["times of day", "observations"]:
            yield (
                f"The dates of {spec.observed.source} have no time of day, so the protocol sees "
                "each value from the start of its day, which may be before it was measured."
            )
    if clock.unit is None:
        yield (
            f"The times are numbers of no known unit. Name it with {option('time_unit')} to get "
            "alerts per 100 patient-days."
        )
    if clock.snooze > clock.window:
        yield (
            "The snooze is longer than the window, so an event can count as caught although no "
            "alert sounded in its window."
        )


def _about_observations(spec: AlertsSpec, scan: Scan, columns: list[str]) -> Iterator[str]:
    observed, rules = spec.observed, spec.protocol.rules
    if observed and (both := [x for x in observed.features if match_column(columns, x)]):
        yield (
            f"{listing(both)} is read from {observed.source}, so the column of that name in "
            f"{spec.source} is not used."
        )
    if observed and observed.lookalikes:
        yield (
            f"{observed.source} also has rows of {listing(observed.lookalikes)}, which are not "
            "read. If they hold what the protocol reads, in its unit, spell them as it does."
        )
    stays = scan.stays[scan.stays["listed"]]
    if observed and (unobserved := int((~stays["observed"]).sum())):
        yield (
            f"{observed.source} has nothing that the protocol reads for {unobserved:,} of "
            f"{text.count(len(stays), 'encounter')}."
        )
    if tied := scan.seen.counts["tied", "observations"]:
        yield (
            f"At {text.count(tied, 'time')}, a parameter has two different values in one "
            "encounter. The one further down the table is used."
        )
    if rules and scan.seen.ranges:
        yield from scan.seen.ranges.cautions(rules, [*columns, *rules.columns])
