"""What is read from each table, settled before any is streamed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real

from clinaudit.adherence.inputs.models import MAX_MODELS
from clinaudit.alerting.observations import Observed
from clinaudit.alerting.placing import Placing
from clinaudit.alerting.protocol import Protocol
from clinaudit.cohort.groups import Grouping, parse_groups
from clinaudit.errors import InputError, option, quoted, suggestion
from clinaudit.rules.ruleset import RuleSet
from clinaudit.tables import MissingValues, Table, find_column, match_column, open_table
from clinaudit.tables.durations import SECONDS, Duration, duration, time_unit

# Vendors' indices run from 0 to 100. A threshold above 1 says that the scores do.
INDEX_SCALE = 100


@dataclass(frozen=True)
class Scorer:
    """A model, as the ``column`` of its scores. It flags a row from its ``threshold`` up."""

    name: str
    column: str
    threshold: float

    @property
    def scale(self) -> int:
        """The highest score that it can give."""
        return 1 if self.threshold <= 1 else INDEX_SCALE


@dataclass(frozen=True)
class Clock:
    """Lengths of time on the scale of the time columns.

    Results give them in ``unit``, of which one is ``step`` long on that scale.
    """

    window: float
    carry: float | None
    snooze: float
    unit: str | None
    step: float

    @classmethod
    def set(
        cls,
        window: Duration,
        carry: Duration | None,
        snooze: Duration | None,
        unit: str | None,
        *,
        dates: bool,
    ) -> Clock:
        """From the arguments of `alerts`."""
        unit = None if unit is None else time_unit(unit)
        # With dates, a stated unit is that of any length written as a bare number.
        shown = unit or ("hour" if dates else None)
        step = SECONDS[shown] if dates and shown else 1.0

        def length(value: Duration, name: str) -> float:
            bare = dates and unit is None
            found = duration(value, name, dates=bare, unit=unit, zero=name != "window")
            return found if bare else found * step

        kept = None if carry is None else length(carry, "carry")
        return cls(length(window, "window"), kept, length(snooze or 0, "snooze"), shown, step)

    @property
    def day(self) -> float | None:
        """The length of a day; None if the times are numbers of no known unit."""
        return None if self.unit is None else SECONDS["day"] / SECONDS[self.unit] * self.step


@dataclass(frozen=True)
class AlertsSpec:
    """Everything that a worker needs besides its rows.

    ``beside`` holds the features that are carried forward within the table of scores, and
    ``observed`` those that come from a table of their own.
    """

    source: str
    placing: Placing
    clock: Clock
    protocol: Protocol
    models: list[Scorer]
    beside: Observed | None
    observed: Observed | None
    patient: str | None
    groupings: list[Grouping]

    @property
    def group_columns(self) -> list[str]:
        """The columns that divide the stays into groups."""
        return list(dict.fromkeys(part.feature for x in self.groupings for part in x.parts))

    @property
    def columns(self) -> list[str]:
        """The columns to read from the table of scores."""
        rules, elsewhere = self.protocol.rules, self.observed.features if self.observed else {}
        features = [name for name in rules.columns if name not in elsewhere] if rules else []
        named = [self.protocol.column, self.patient, *(model.column for model in self.models)]
        return [*self.placing.columns, *filter(None, named), *features, *self.group_columns]


def open_named(
    source: object,
    name: str,
    identifiers: Sequence[str | None],
    *,
    sheet: str | None = None,
    encoding: str | None,
    missing: MissingValues,
) -> Table:
    """Open a table. One that is in memory gets the ``name`` that tells it from the others."""
    table = open_table(source, sheet=sheet, encoding=encoding, missing=missing)
    table = table.with_identifiers(*identifiers)
    return table if table.paths else replace(table, name=name)


def find_models(
    table: Table,
    risks: str | Sequence[str] | Mapping[str, str],
    threshold: float | Mapping[str, float] | None,
) -> list[Scorer]:
    """Each model's column and threshold."""
    listed = [risks] if isinstance(risks, str) else list(risks)
    named = (
        risks if isinstance(risks, Mapping) else dict(zip(map(str, listed), listed, strict=True))
    )
    if not 0 < len(named) <= MAX_MODELS or not all(isinstance(x, str) for x in named.values()):
        raise InputError(f"{option('risks')} takes the names of 1 to {MAX_MODELS} columns.")
    given = threshold if isinstance(threshold, Mapping) else dict.fromkeys(named, threshold)
    role, thresholds = option("threshold"), {}
    for name, value in given.items():
        if (owner := match_column(named, str(name))) is None:
            hint = suggestion(name, named)
            raise InputError(f"{role} names {quoted(name)}, which is not a model. {hint}")
        if value is not None and not (isinstance(value, Real) and 0 <= float(value) <= INDEX_SCALE):
            raise InputError(
                f"{role} must be from 0 to 1, or up to {INDEX_SCALE} for an index on that scale; "
                f"got {quoted(value)}."
            )
        thresholds[owner] = value
    models = []
    for name, column in named.items():
        if (value := thresholds.get(name)) is None:
            raise InputError(f"Say with {role} from which risk {quoted(name)} raises an alert.")
        column = find_column(table.columns, column, role=option("risks"), source=table.name)
        models.append(Scorer(name, column, float(value)))
    return models


def bind_features(
    rules: RuleSet, scores: Table, placing: Placing, observed: Observed | None, clock: Clock
) -> tuple[RuleSet, Observed | None]:
    """The rules spelt as the tables spell their features, and those to carry within the scores."""
    if observed and clock.carry is None:
        raise InputError(
            f"Say with {option('carry')} for how long an observation stays valid, such as "
            f"{'4h' if placing.time.dates else 'a number in the unit of the times'}."
        )
    elsewhere = list(observed.features) if observed else []
    own = [name for name in scores.columns if not match_column(elsewhere, name)]
    try:
        rules = rules.bind([*elsewhere, *own], scores.name)
    except InputError as error:
        if observed or all(match_column(own, name) for name in rules.columns):
            raise
        advice = f"If it is in a table of its own, give that as {option('observations')}."
        raise InputError(f"{error} {advice}") from error
    if clock.carry is None or not rules.columns:
        return rules, None
    features: dict[str, list[str]] = {name: [] for name in rules.columns if name not in elsewhere}
    return rules, Observed(scores.name, placing, features)


def find_groupings(
    table: Table, specs: str | Sequence[str], identifying: Sequence[str | None]
) -> list[Grouping]:
    """The ways to divide the stays. A group's name is printed, so some columns make none."""
    groupings = parse_groups(specs, table.columns, table.name)
    for part in (part for grouping in groupings for part in grouping.parts):
        if part.feature in identifying:
            raise InputError(
                f"{option('groups')} cannot be {quoted(part.feature)}: its values would put "
                "patients' identifiers or times in the report."
            )
    return groupings
