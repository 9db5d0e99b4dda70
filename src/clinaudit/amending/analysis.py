"""Proposes a few small edits to a protocol, from an audit's inputs."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real

from clinaudit.adherence.cohort_flow import describe_protocol
from clinaudit.adherence.input_checks import protocol_inputs
from clinaudit.adherence.inputs.arguments import Column, Groups
from clinaudit.adherence.inputs.preparation import PreparedAudit, prepare_audit
from clinaudit.adherence.streaming.scan import SAMPLE_ROWS
from clinaudit.adherence.whole_table import WholeTable, read_whole
from clinaudit.amending.cohort import AmendCohort
from clinaudit.amending.confirmation import Tested, confirm
from clinaudit.amending.description import before_and_after, item_name, summary
from clinaudit.amending.draft import Draft, parsed
from clinaudit.amending.edits import Move
from clinaudit.amending.figures import Comparison, describe_part, stage_key
from clinaudit.amending.result import AmendResult
from clinaudit.amending.search import Step, choose_guide, search
from clinaudit.cohort.features import leakage_cautions
from clinaudit.cohort.outcome_words import Label
from clinaudit.cohort.profile import profile_columns
from clinaudit.errors import InputError, listing, option, quoted
from clinaudit.files import StrPath
from clinaudit.results.amend import AmendData, AmendedProtocol, Amendment
from clinaudit.results.audit_decisions import CohortFlow
from clinaudit.rules.language.mapping import OutcomeMap
from clinaudit.rules.ruleset import RuleSet
from clinaudit.tables import MissingValues, find_column
from clinaudit.tables.durations import Duration

_NOTICE = "A proposal by clinaudit amend, for clinicians to judge. It is not an approved protocol."
_AFTER_NAME = "(proposed amendment)"


def amend(
    data: object,
    *,
    protocol: StrPath | RuleSet | None = None,
    protocol_column: Column | None = None,
    truth: Column | None = None,
    time: Column | None = None,
    event: Column | None = None,
    horizon: Duration | None = None,
    competing: Label | Sequence[Label] | None = None,
    positive: object = None,
    labels: Mapping[Label, str] | None = None,
    predictions: Column | Mapping[str, Column] | None = None,
    risks: Column | Mapping[str, Column] | None = None,
    models: object = None,
    threshold: float | Mapping[str, float] | None = None,
    keep: float = 0.95,
    worth: float | None = None,
    lock: str | Sequence[str] = (),
    bar: str | Sequence[str] = (),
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
) -> AmendResult:
    """Propose at most three small edits to a protocol, for clinicians to judge.

    An edit moves a cut to another round number, adds a rule where the protocol abstains, or adds
    an exception to a rule. The edits are found on half of the patients and tested on the others.

    Parameters
    ----------
    data : path or table
        The patients, as for `audit`.
    protocol : path or RuleSet
        The protocol to amend. Give the path to keep the file's comments and layout.
    protocol_column
        Refused, since recorded decisions have no rules to edit.
    truth, positive, labels
        As for `audit`. Of more than two classes, all but the commonest count as cases.
    time, event, horizon, competing
        Refused, since nobody knows whether an edit gains or loses a censored patient.
    predictions, risks, models, threshold
        As for `audit`, but optional. A model that beats the protocol helps to rank the edits, and
        the result says how much of its advantage they recover.
    keep : float
        The share of the cases that the protocol catches which the edits must keep, from 0 to 1.
    worth : float, optional
        How many false alarms a case is worth. By default a case found and a case lost each get a
        cautious rate from the data, which the result states.
    lock : str or list of str
        Rules that keep their text and their patients, and scores that keep their bands, by name.
    bar : str or list of str
        Features that no edit may use, directly or through a formula.
    features, exclude
        As for `audit`. New rules and exceptions use only the features, and excluded columns are
        barred.
    groups, patient, predictions_table, on, sheet, encoding, missing, outcome_map, allow_pickle
        As for `audit`.
    random_state : int
        The seed of the split and the resamples. Trying seeds until an edit passes voids the test.

    Returns
    -------
    AmendResult
        Each edit with the patients whom it gains and loses. Its `save` also writes `amended.yaml`.

    Examples
    --------
    >>> from clinaudit import parse_protocol
    >>> rules = "{format: 1, rules: [{if: Glucose >= 126, then: 1}], otherwise: 0}"
    >>> glucose = list(range(80, 160)) * 5
    >>> table = {"Glucose": glucose, "ill": [x >= 110 for x in glucose]}
    >>> result = amend(table, protocol=parse_protocol(rules), truth="ill")
    >>> [x["summary"] for x in result["amendments"] if x["confirmed"]]
    ['move the cut on Glucose from 126 to 110']
    """
    if protocol is None or protocol_column is not None:
        raise InputError(
            f"Give the protocol's file with {option('protocol')}. Decisions recorded in a column "
            f"({option('protocol_column')}) have no rules to amend: write the rules as a protocol "
            "file, as `clinaudit example diabetes` shows."
        )
    _check_outcome(truth, [time, event, horizon, competing])
    _check_options(keep, worth)
    prepared = prepare_audit(
        data,
        protocol=protocol,
        truth=truth,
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
        needs_model=False,
    )
    spec = prepared.spec
    draft = Draft.open(protocol, spec.protocol.name, prepared.table)
    locked = draft.lockable(_names(lock))
    barred = _barred(prepared, [*_names(bar), *_names(exclude)])
    whole = read_whole(prepared)
    cohort = AmendCohort.of(whole, worth)
    trained_on = [x.name for x in spec.models if whole.totals["trained_on", x.name]]
    guide = choose_guide(cohort, trained_on)
    found = search(cohort, draft.locked(locked), barred, keep, guide)
    tested = confirm(cohort, found.steps, keep)
    # The stages of edit i, counted from 0, are 2i + 1 before it and 2i + 2 after it.
    stages = [y.decision for x in tested for y in (x.step.before, x.step.after)]
    compared = Comparison(cohort, [cohort.rows.protocol, *stages])
    confirmed = [x.step for x in tested if x.verdict == "confirmed"]
    names, rates = spec.classes.names, cohort.worth
    numbers = protocol_inputs(spec.protocol, cohort.screened)
    figures: AmendData = {
        "seed": spec.options.seed,
        "inputs": prepared.hashes(),
        "truth": spec.roles.truth,
        "classes": list(names),
        "positive": None if spec.classes.positive is None else names[1],
        "non_case": names[rates.non_case],
        "labels": prepared.labels,
        "patient": cohort.patient,
        "keep": float(keep),
        "worth": {
            name: {"found": float(rates.found[i]), "lost": float(rates.lost[i])}
            for i, name in enumerate(names)
            if i != rates.non_case
        },
        "worth_given": worth is not None,
        "cohort": _flow(whole, cohort),
        "profile": profile_columns(cohort.screened, list(numbers), cohort.features.patients),
        "protocol_inputs": numbers,
        "finding": describe_part(cohort, cohort.finding),
        "confirming": describe_part(cohort, cohort.confirming),
        "search": {
            "tried": found.tried,
            "features": found.features,
            "guide": guide,
            "held_back": found.held_back,
            "locked": locked,
            "barred": barred,
        },
        "protocol": {**describe_protocol(spec), "performance": compared.performance(stage_key(0))},
        "amendments": list(_amendments(compared, tested, prepared.labels)),
        "amended": _amended(compared, draft, confirmed),
        "models": {x.name: compared.model(x.name) for x in spec.models},
    }
    cautions = [*whole.cautions, *cohort.features.cautions, *_merged_cautions(prepared, draft)]
    return AmendResult._build(figures, cautions=cautions)


def _check_outcome(truth: Column | None, follow_up: list[object]) -> None:
    if any(x is not None for x in follow_up):
        raise InputError(
            "A protocol cannot be amended against a time to an event, since nobody knows whether "
            f"an edit gains or loses a censored patient. Give {option('truth')} for patients who "
            "all entered early enough to be followed to the horizon. Do not just drop the censored "
            "ones, which overstates the risk."
        )
    if truth is None:
        raise InputError(f"Name the column of true outcomes with {option('truth')}.")


def _check_options(keep: object, worth: object) -> None:
    if not (isinstance(keep, Real) and 0 <= float(keep) <= 1):
        raise InputError(
            f"{option('keep')} must be a share from 0 to 1, such as 0.95; got {quoted(keep)}."
        )
    if not (worth is None or (isinstance(worth, Real) and 1e-6 <= float(worth) <= 1e6)):
        raise InputError(
            f"{option('worth')} must be a number of false alarms above 0, and at most a million; "
            f"got {quoted(worth)}."
        )


def _names(given: str | Sequence[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(map(str, () if given is None else given))


def _barred(prepared: PreparedAudit, names: list[str]) -> list[str]:
    table = prepared.table
    known = list(dict.fromkeys([*table.columns, *prepared.spec.protocol.derived]))
    return sorted({find_column(known, x, role=option("bar"), source=table.name) for x in names})


def _amendments(
    compared: Comparison, tested: list[Tested], labels: Mapping[str, str]
) -> Iterator[Amendment]:
    for i, (step, verdict, p) in enumerate(tested):
        edit, (before, after) = step.edit, before_and_after(step, labels)
        yield {
            "kind": edit.kind,
            "feature": edit.feature,
            "operator": None if isinstance(edit, Move) else edit.criterion.operator,
            "from": edit.cut.value if isinstance(edit, Move) else None,
            "to": edit.to if isinstance(edit, Move) else edit.criterion.value,
            "item": item_name(step),
            "summary": summary(step, labels),
            "before": before,
            "after": after,
            "confirmed": verdict == "confirmed",
            "verdict": verdict,
            "p": p,
            "leaks": _leaks(compared.cohort, step),
            **compared.effect(2 * i + 1, 2 * i + 2),
        }


def _leaks(cohort: AmendCohort, step: Step) -> bool:
    """Whether an edit brings in a column that may have been recorded after the outcome."""
    rules, name = cohort.spec.protocol, step.edit.feature
    if set(rules.columns_behind([name])) <= set(rules.columns):
        return False
    rows = cohort.finding[:: math.ceil(len(cohort.finding) / SAMPLE_ROWS)]
    return any(leakage_cautions(cohort.view(rules, rows), [name], cohort.rows.truth[rows]))


def _amended(compared: Comparison, draft: Draft, steps: list[Step]) -> AmendedProtocol:
    file = steps[-1].new.file.headed(_NOTICE, _AFTER_NAME) if steps else draft.file
    rules = parsed(file.text).mapped(compared.cohort.spec.options.outcome_map)
    return {
        "edits": len(steps),
        "hash": rules.bind(draft.columns).hash,
        "yaml": file.text,
        "performance": compared.performance(stage_key(2 * len(steps))),
        **compared.effect(0, 2 * len(steps)),
    }


def _flow(whole: WholeTable, cohort: AmendCohort) -> CohortFlow:
    truth, names = cohort.rows.truth, whole.spec.classes.names
    return {
        "rows": whole.spec.n_rows,
        "missing_truth": whole.totals["missing_truth"],
        "missing_prediction": whole.totals["missing_prediction"],
        "audited": len(truth),
        "patients": int(cohort.patients.max()) + 1,
        "classes": {name: int((truth == i).sum()) for i, name in enumerate(names)},
    }


def _merged_cautions(prepared: PreparedAudit, draft: Draft) -> Iterator[str]:
    classes = prepared.spec.classes
    if len(classes.merged) > 1 and len(draft.rules.outcomes) > 2:
        yield (
            f"The edits are weighed for {quoted(classes.names[1])} alone, and may spoil decisions "
            f"between {listing(classes.merged)}. Leave out {option('positive')} to weigh all."
        )
