"""Settles which tiers, score and risk bands an audit sets beside its models."""

from collections.abc import Iterable
from numbers import Real

from clinaudit.adherence.inputs.protocol_tiers import ProtocolTiers
from clinaudit.adherence.inputs.specification import AuditSpec
from clinaudit.cohort.checks import refuse_truth_as
from clinaudit.cohort.labels import restated
from clinaudit.errors import InputError, option, quoted
from clinaudit.files import StrPath
from clinaudit.rules.evaluation import main_score
from clinaudit.rules.loading import load_protocol
from clinaudit.rules.ruleset import RuleSet
from clinaudit.tables import Table, find_column, label_key, label_text, match_column

MAX_EDGES = 9


def settle_tiers(
    spec: AuditSpec,
    table: Table,
    protocol: StrPath | RuleSet | None,
    score: str | None,
    bands: Iterable[float] | None,
) -> ProtocolTiers | None:
    """The tiers of the protocol as the user gave it. There are none for more than two classes."""
    classes, column, outcome_map = spec.classes, spec.roles.protocol, spec.options.outcome_map
    if classes.positive is None:
        if given := "score" if score is not None else "bands" if bands is not None else None:
            raise InputError(
                f"{option(given)} needs two outcomes. Set one against the rest with "
                f"{option('positive')}."
            )
        return None
    rules = spec.protocol
    if protocol is not None and outcome_map:
        original = load_protocol(protocol)
        # The table need not have a column that only an abstaining rule reads.
        if all(match_column(table.readable, x) for x in original.columns):
            rules = original.bind(table.columns, table.name)
        else:
            outcome_map = None
    names = rules.outcomes
    if column is not None:
        labels = [*map(label_text, outcome_map or ()), *classes.merged, *classes.names]
        names = list({label_key(x): str(x) for x in labels}.values())
    decisions = [classes.codes.get(label_key(x), -1) for x in restated(names, outcome_map)]
    name, direction = _choose_score(table, rules, decisions, score)
    refuse_truth_as(option("score"), name, spec.roles.truth)
    tiers = ProtocolTiers(rules, column, names, decisions, name, direction, _edges(bands))
    if spec.follow_up:
        spec.follow_up.refuse_leak(option("score"), tiers.columns)
    return tiers


def _choose_score(
    table: Table, rules: RuleSet, decisions: list[int], asked: str | None
) -> tuple[str | None, int | None]:
    name = main_score.main_score(rules)
    if asked is not None:
        name = match_column(rules.derived, asked) or find_column(
            [*table.columns, *rules.derived], asked, role=option("score"), source=table.name
        )
    if name not in main_score.tested(rules) or rules.categorical.get(name, True):
        return name, None
    direction = main_score.direction(main_score.possible_outcomes(rules, name), decisions)
    if direction is None and asked is not None:
        raise InputError(
            f"{quoted(rules.name)} does not turn positive as {quoted(name)} rises, nor as it "
            f"falls, so that cannot rank patients. Name another {option('score')}."
        )
    return (name, direction) if direction else (None, None)


def _edges(bands: Iterable[float] | None) -> list[float] | None:
    if bands is None:
        return None
    edges = list(bands) if isinstance(bands, Iterable) and not isinstance(bands, str) else [bands]
    if not 0 < len(edges) <= MAX_EDGES or not all(
        isinstance(x, Real) and 0 < float(x) < 1 for x in edges
    ):
        raise InputError(
            f"{option('bands')} takes 1 to {MAX_EDGES} risks between 0 and 1, such as 0.1 and "
            f"0.2; got {quoted(bands)}."
        )
    return sorted(set(map(float, edges)))
