"""A re-audit set against the approved one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from scipy.special import ndtr

from clinaudit.adherence.streaming.scan import PATIENT_BUCKETS
from clinaudit.dossier import stored_audits
from clinaudit.dossier.input_checks import check_inputs
from clinaudit.dossier.key_paths import KeyPath, estimate_at, lookup
from clinaudit.dossier.pool_remedies import steps_of
from clinaudit.dossier.stored_audits import ResultOrPath, patients_repeat
from clinaudit.errors import ON_COMMAND_LINE, InputError, listing, option, quoted, suggestion
from clinaudit.findings.remedy import in_words
from clinaudit.metrics import all_metrics
from clinaudit.results import Result
from clinaudit.results.audit import AuditData, AuditModel
from clinaudit.results.compare import Change, ChangeVerdict, CompareData, ModelChanges, Pairing
from clinaudit.stats import Estimate, holm, make_estimate, paired_difference, proportion, undefined
from clinaudit.stats.combination import arms, subtract
from clinaudit.stats.intervals import Z
from clinaudit.tables import label_key

LEVEL = 0.05

_CASES_FOUND = ("performance", "sensitivity")
_CALIBRATION_IDEALS = {"intercept": 0.0, "slope": 1.0, "brier": 0.0, "observed_expected": 1.0}


class CompareResult(Result[CompareData]):
    """What `compare` found.

    `result["models"][name]["relative"]["accuracy"]` holds `old`, `new`, their `difference`, its
    `method`, `p_adjusted` and a `verdict`. `result["cohort"]` holds the same for the prevalence
    and for the protocol's coverage and accuracy, and `result["input_check"]["changes"]` the inputs
    that changed.
    """

    KIND = "compare"


def compare(
    old: ResultOrPath, new: ResultOrPath, *, match: Mapping[str, str] | None = None
) -> CompareResult:
    """Show whether the inputs changed since an earlier audit, and which figures moved.

    The inputs come first, since a broken feed can raise the figures. Differences are new minus
    old. They are paired only if the cohort is the same and either audit holds both models'
    predictions. Failing the latter, the models are supposed to disagree as often as their counts
    allow, which only widens the interval.

    A figure is `better`, `worse` or `moved` only after Holm's correction, and
    `possible` if its interval excludes 0 before it. A metric that either audit lacks is left out.

    Parameters
    ----------
    old, new : AuditResult or path
        Audits with the same labels, and the same horizon if they are of a time to an event:
        results, `results.json` files or their folders.
    match : mapping of str to str, optional
        The new name of each old model. By default models are matched by name, and so are the
        two that are left, if each audit has just one left.

    Returns
    -------
    CompareResult
        The changes in each model's figures, and in the cohort.

    Examples
    --------
    >>> import pandas as pd
    >>> from clinaudit import audit
    >>> def audited(right):
    ...     table = pd.DataFrame({"ill": [0, 1] * 100, "rule": [0, 1] * 100})
    ...     table["model"] = table["ill"].where(table.index < right, 1 - table["ill"])
    ...     return audit(table, truth="ill", protocol_column="rule", predictions="model")
    >>> change = compare(audited(190), audited(140))["models"]["model"]["relative"]["accuracy"]
    >>> change["difference"]["value"], change["verdict"]
    (-0.25, 'worse')
    """
    before, after = stored_audits.open_audit(old), stored_audits.open_audit(new)
    with stored_audits.reporting_damage("One of the audits"):
        mismatches = stored_audits.mismatches(before, after)
        if why := mismatches.get("outcomes"):
            raise InputError(
                f"The audits cannot be compared, because {why}. Audit both with the same "
                f"{option('horizon')}, in the same unit."
            )
        if "labels" in mismatches:
            raise InputError(
                f"The audits have different labels: {mismatches['labels']}. "
                f"Audit again with the same labels and {option('positive')}."
            )
        pairs = _match_models(list(before["models"]), list(after["models"]), match)
        if how := stored_audits.threshold_mismatch(before, after, pairs):
            mismatches["thresholds"] = how
        same_cohort = stored_audits.same_cohort(before, after)
        audits = _AuditPair(before, after, same_cohort, "protocols" not in mismatches)
        figures = CompareData(
            inputs=stored_audits.hashes({"old": old, "new": new}),
            classes=after["classes"],
            positive=after["positive"],
            labels=after.get("labels", {}),
            threshold=after["threshold"],
            protocol={"name": after["protocol"]["name"], "hash": after["protocol"]["hash"]},
            same_cohort=same_cohort,
            audited={"old": before["cohort"]["audited"], "new": after["cohort"]["audited"]},
            input_check=check_inputs(before, after, max(map(_rows_per_patient, (before, after)))),
            cohort={} if same_cohort else audits.cohort_changes(),
            models={name: audits.model_changes(was, name) for was, name in pairs.items()},
        )
        if "time_to_event" in after:
            figures["horizon"] = after["time_to_event"]["horizon"]
        cautions = list(_cautions(audits, mismatches, pairs))
    return CompareResult._build(figures, cautions=cautions)


@dataclass(frozen=True)
class _AuditPair:
    old: AuditData
    new: AuditData
    same_cohort: bool
    same_protocol: bool

    def cohort_changes(self) -> dict[str, Change]:
        """How the patients changed, which can explain a change in a model's figures."""
        changes: dict[str, Change] = {}
        for key in ("coverage", "accuracy") if self.same_protocol else ():
            changes[key] = self._change(self.old["protocol"][key], self.new["protocol"][key])
        if self.new["positive"] is not None:
            changes["prevalence"] = self._change(_prevalence(self.old), _prevalence(self.new))
        if "time_to_event" in self.new:
            old, new = (_share(x, x["cohort"]["censored"]) for x in (self.old, self.new))
            changes["censored"] = self._change(old, new)
        _test_family([(change, None) for change in changes.values()])
        return changes

    def model_changes(self, was: str, name: str) -> ModelChanges:
        """A model's overall figures are one family of tests, its groups' another, and the cases
        found in its groups a third."""
        old, new = self.old["models"][was], self.new["models"][name]
        identical = self.same_cohort and old["fingerprint"] == new["fingerprint"]
        metrics = [m for m in all_metrics() if m.headline]
        metrics = [m for m in metrics if self.same_protocol or m.family != "relative"]

        def change_at(path: KeyPath, same_rows: bool = False) -> Change | None:
            before, after = estimate_at(old, path), estimate_at(new, path)
            if not (before and after):
                return None
            paired = self._stored_difference(old, new, path) if self.same_cohort else None
            if identical and "k" in after and all(before[x] == after[x] for x in ("n", "value")):
                effect = _rows_per_patient(self.new)
                paired = paired_difference(0, 0, after["n"], design_effect=effect)
            return self._change(before, after, paired, same_rows)

        model = ModelChanges(was=was, identical=identical)
        overall = []
        by_group: dict[bool, list[tuple[Change, float]]] = {False: [], True: []}
        for metric in metrics:
            if change := change_at(metric.path, metric.paired):
                model.setdefault(metric.family, {})[metric.key] = change
                overall.append((change, metric.best))
        for key, ideal in _CALIBRATION_IDEALS.items():
            if change := change_at(("calibration", key)):
                model.setdefault("calibration", {})[key] = change
                overall.append((change, ideal))
        # Where cases are few, a group can lose them all and keep its accuracy.
        in_groups = [m for m in metrics if not m.by_class or m.path == _CASES_FOUND]
        groups = [(column, value) for column in new["groups"] for value in new["groups"][column]]
        for (column, value), metric in product(groups, in_groups):
            if change := change_at(("groups", column, value, *metric.path), metric.paired):
                group = model.setdefault("groups", {}).setdefault(column, {}).setdefault(value, {})
                group.setdefault(metric.family, {})[metric.key] = change
                by_group[metric.by_class].append((change, metric.best))
        for family in (overall, *by_group.values()):
            _test_family(family)
        return model

    def _stored_difference(
        self, old: AuditModel, new: AuditModel, path: KeyPath
    ) -> Estimate | None:
        """The paired difference from an audit that holds both models, under whatever names."""

        def identity(model: AuditModel) -> tuple[str, object]:
            return model["fingerprint"], lookup(model, path)

        for audit in (self.new, self.old):
            for pair in audit["comparisons"]:
                stored = estimate_at(pair, path)
                if stored is None or stored["value"] is None or stored["low"] is None:
                    continue
                held = [identity(audit["models"][name]) for name in (pair["first"], pair["second"])]
                if held == [identity(new), identity(old)]:
                    return make_estimate(stored["value"], stored["low"], stored["high"])
                if held == [identity(old), identity(new)] and stored["high"] is not None:
                    return make_estimate(-stored["value"], -stored["high"], -stored["low"])
        return None

    def _change(
        self, old: Estimate, new: Estimate, paired: Estimate | None = None, same_rows: bool = False
    ) -> Change:
        """``same_rows`` says that, on one cohort, both proportions are of the same rows."""
        method: Pairing | None
        if old["low"] is None or new["low"] is None:
            reason = (old if old["low"] is None else new).get("reason")
            difference, method = undefined(reason or "no interval"), None
        elif paired:
            difference, method = paired, "paired"
        elif not self.same_cohort:
            difference, method = subtract(new, old), "unpaired"
        else:
            by_row = same_rows and "k" in new and old["n"] == new["n"]
            # Under censoring, the counts are not the sums that the shares rest on.
            by_row &= not (old.get("weighted") or new.get("weighted"))
            by_row &= not (patients_repeat(self.old) or patients_repeat(self.new))
            difference, method = _worst_pairing(old, new, by_row), "worst_pairing"
        return Change(
            old=old,
            new=new,
            difference=difference,
            method=method,
            p_adjusted=None,
            verdict="undefined",
        )


def _worst_pairing(old: Estimate, new: Estimate, by_row: bool) -> Estimate:
    """The widest interval that any pairing of the same patients could give."""
    if not by_row:
        return subtract(new, old, correlation=-1.0)
    # The most discordant pairs that the two totals allow (Fréchet's bounds).
    n = new["n"]
    return paired_difference(min(new["k"], n - old["k"]), min(old["k"], n - new["k"]), n)


def _rows_per_patient(audit: AuditData) -> float:
    """As a design effect, this counts each patient once."""
    return audit["cohort"]["audited"] / (audit["cohort"]["patients"] or PATIENT_BUCKETS)


def _prevalence(audit: AuditData) -> Estimate:
    if "time_to_event" in audit:
        return audit["time_to_event"]["risk"]
    return _share(audit, audit["cohort"]["classes"][audit["classes"][1]])


def _share(audit: AuditData, rows: int) -> Estimate:
    return proportion(rows, audit["cohort"]["audited"], design_effect=_rows_per_patient(audit))


def _test_family(family: Sequence[tuple[Change, float | None]]) -> None:
    """Give each change a p-value, corrected within this family, and a verdict.

    Each comes with its figure's ideal value, or None if no value is better than another.
    """
    tested = [(change, ideal) for change, ideal in family if change["method"]]
    p_values = [_p_value(change["difference"]) for change, _ in tested]
    for (change, ideal), p, adjusted in zip(tested, p_values, holm(p_values), strict=True):
        change["p_adjusted"] = adjusted
        change["verdict"] = "possible" if p < LEVEL else "no_clear_change"
        if adjusted < LEVEL:
            old, new = arms(change["old"])[0], arms(change["new"])[0]
            change["verdict"] = "moved" if ideal is None else _direction(old, new, ideal)


def _p_value(difference: Estimate) -> float:
    """Two-sided, from the arm of the interval that points at 0 (Altman and Bland 2011)."""
    value, below, above = arms(difference)
    arm = below if value > 0 else above
    return float(2 * ndtr(-Z * abs(value) / arm)) if arm else float(value == 0)


def _direction(old: float, new: float, ideal: float) -> ChangeVerdict:
    """A figure that crosses its ideal, and ends no further from it, has only moved."""
    if (old - ideal) * (new - ideal) < 0:
        return "worse" if abs(new - ideal) > abs(old - ideal) else "moved"
    return "better" if (new - old) * (ideal - old) > 0 else "worse"


def _match_models(
    old: list[str], new: list[str], match: Mapping[str, str] | None
) -> dict[str, str]:
    pairs = dict(match or {})
    for side, named, names in (("old", pairs, old), ("new", pairs.values(), new)):
        for name in set(named) - set(names):
            raise InputError(
                f"The {side} audit has no model {quoted(name)}. {suggestion(name, names)}"
            )
    if len(set(pairs.values())) < len(pairs):
        raise InputError(
            f"{option('match')} names one new model twice. Compare one pair at a time."
        )
    pairs |= {n: n for n in old if n in new and n not in pairs and n not in pairs.values()}
    unmatched = [n for n in old if n not in pairs], [n for n in new if n not in pairs.values()]
    if not match and len(unmatched[0]) == len(unmatched[1]) == 1:
        pairs[unmatched[0][0]] = unmatched[1][0]
    if not pairs:
        example = "OLD=NEW" if ON_COMMAND_LINE.get() else {"OLD": "NEW"}
        raise InputError(
            f"The old audit has {listing(old)} and the new one {listing(new)}. "
            f"Say which to compare, with {option('match', example)}."
        )
    return pairs


def _follow_up_cautions(before: AuditData, after: AuditData) -> Iterator[str]:
    """Equal horizons can still be of other units or events."""
    old, new = before.get("time_to_event"), after.get("time_to_event")
    if not (old and new):
        return
    was, now = ([*x["time"], x["event"]] for x in (old, new))
    if was != now:
        yield (
            f"Follow-up was read from {listing(was)}, and now from {listing(now)}. Check that both "
            f"are of the same event, and that the horizon of {new['horizon']:,g} has the same unit."
        )
    if {*map(label_key, old["competing"])} != {*map(label_key, new["competing"])}:
        codes = " against ".join(listing(x["competing"]) or "none" for x in (old, new))
        yield f"The competing events differ ({codes}), which can itself move the figures."


def _remedy_cautions(before: AuditData, after: AuditData, pairs: dict[str, str]) -> Iterator[str]:
    """Under a new remedy the figures move, though the model is the same."""
    for was, name in pairs.items():
        old, new = steps_of(before).get(was), steps_of(after).get(name)
        if old != new:
            then, now = (in_words(x) if x else "none" for x in (old, new))
            now += " (with other settings)" * (then == now)
            by_design = any(x and x["remedy"].startswith("overrule") for x in (old, new))
            yield (
                f"The remedy for {quoted(name)} was {then}, and is now {now}. That can itself move "
                "the figures, with no change in the model."
                + " Where a rule overrules, agreement with the protocol is by design."
                * by_design
            )


def _cautions(
    audits: _AuditPair, mismatches: dict[str, str], pairs: dict[str, str]
) -> Iterator[str]:
    if how := mismatches.get("protocols"):
        yield f"The protocols differ ({how}), so no figure that depends on one is compared."
    if how := mismatches.get("thresholds"):
        yield f"The thresholds differ ({how}), which can itself move the figures."
    yield from _remedy_cautions(audits.old, audits.new, pairs)
    yield from _follow_up_cautions(audits.old, audits.new)
    groups: set[str] = set()
    for side, audit, paired in (("old", audits.old, pairs), ("new", audits.new, pairs.values())):
        if alone := [name for name in audit["models"] if name not in paired]:
            yield f"In the {side} audit, {listing(alone)} had no counterpart to be compared with."
        columns = audit["counts"]["groups"]
        groups ^= {f"{column}: {value}" for column in columns for value in columns[column]}
    if groups:
        yield (
            f"Groups in only one of the audits are not compared: {listing(sorted(groups))}. "
            "The other may count them among its rare values."
        )
    yield from (f"The new audit: {warning}" for warning in audits.new["warnings"])
