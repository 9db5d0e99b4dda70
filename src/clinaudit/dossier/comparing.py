"""A re-audit set against the approved one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from scipy.special import ndtr

from clinaudit.adherence.streaming.scan import LOTS
from clinaudit.dossier import shares
from clinaudit.dossier.shares import Key
from clinaudit.errors import InputError, listing, quoted, suggestion
from clinaudit.files import StrPath
from clinaudit.results import Json, Result
from clinaudit.stats import Estimate, holm, make_estimate, paired_difference, proportion, undefined
from clinaudit.stats.combination import subtract
from clinaudit.stats.intervals import Z

LEVEL = 0.05

_RELATIVE = [("relative", name) for name in ("accuracy", "sensitivity", "specificity")]
_PERFORMANCE = [
    ("performance", name)
    for name in ("accuracy", "sensitivity", "specificity", "precision", "roc_auc")
]
_CALIBRATION = [("calibration", name) for name in ("intercept", "slope", "brier")]
# Every other figure is at its best at 1.
_IDEAL = {"intercept": 0.0, "brier": 0.0}


class CompareResult(Result):
    """What :func:`compare` found. ``result["models"][name]["relative"]["accuracy"]`` holds
    ``old``, ``new``, their ``difference``, its ``method``, ``p_adjusted`` and a ``verdict``."""

    KIND = "compare"


def compare(
    old: Result | StrPath, new: Result | StrPath, *, match: Mapping[str, str] | None = None
) -> CompareResult:
    """Show which figures of an audit moved beyond chance since an earlier one.

    Differences are new minus old. On different cohorts they are unpaired. On the same cohort
    they are paired: exactly if either audit holds both models' predictions, and otherwise by
    supposing that the models disagree as often as their counts allow, which only widens the
    interval. A figure is ``better``, ``worse`` or ``moved`` only after Holm's correction, and
    ``possible`` if its interval excludes 0 before it.

    Parameters
    ----------
    old, new
        Audits with the same labels: results, ``results.json`` files or their folders.
    match
        The new name of each old model. By default models are matched by name, and so are the
        two that are left, if each audit has just one left.
    """
    audits = _Audits(shares.open_audit(old), shares.open_audit(new))
    with shares.whole("One of the audits"):
        unlike = shares.differences(audits.old, audits.new)
        if "labels" in unlike:
            raise InputError(
                f"The audits have different labels: {unlike['labels']}. "
                "Audit again with the same labels and --positive."
            )
        pairs = _pairs(list(audits.old["models"]), list(audits.new["models"]), match)
        same_protocol = "protocols" not in unlike
        figures = {
            "inputs": shares.hashes({"old": old, "new": new}),
            **{key: audits.new[key] for key in ("classes", "positive", "threshold")},
            "protocol": {key: audits.new["protocol"][key] for key in ("name", "hash")},
            "same_cohort": audits.same_cohort,
            "audited": {side: vars(audits)[side]["cohort"]["audited"] for side in ("old", "new")},
            "cohort": audits.cohort(same_protocol),
            "models": {name: audits.model(was, name, same_protocol) for was, name in pairs.items()},
        }
        cautions = list(_cautions(audits, unlike, pairs))
    return CompareResult._build(figures, cautions=cautions)


@dataclass(frozen=True)
class _Audits:
    old: Json
    new: Json

    @property
    def same_cohort(self) -> bool:
        return shares.same_cohort(self.old, self.new)

    def cohort(self, same_protocol: bool) -> Json:
        """How the patients changed, which can explain a change in a model's figures."""
        if self.same_cohort:
            return {}
        sides = {
            key: (self.old["protocol"][key], self.new["protocol"][key])
            for key in ("coverage", "accuracy")
            if same_protocol
        }
        if self.new["positive"] is not None:
            sides["prevalence"] = _prevalence(self.old), _prevalence(self.new)
        changes = {key: self._change(*pair, key=(key,)) for key, pair in sides.items()}
        _judge({(key,): change for key, change in changes.items()}, directed=False)
        return changes

    def model(self, was: str, name: str, same_protocol: bool) -> Json:
        old, new = self.old["models"][was], self.new["models"][name]
        overall = [*_RELATIVE * same_protocol, *_PERFORMANCE, *_CALIBRATION]
        by_group = [
            ("groups", column, value, section, "accuracy")
            for column, values in new.get("groups", {}).items()
            for value in values
            for section in ["relative"] * same_protocol + ["performance"]
        ]
        identical = self.same_cohort and old["fingerprint"] == new["fingerprint"]
        figures: Json = {"was": was, "identical": identical}
        for family in (overall, by_group):
            changes: dict[Key, Json] = {}
            for key in family:
                before, after = shares.at(old, key), shares.at(new, key)
                if before and after:
                    known = self._paired(was, name, key) if self.same_cohort else None
                    if identical and "k" in after and before["n"] == after["n"]:
                        known = paired_difference(0, 0, after["n"], design_effect=_rows(self.new))
                    changes[key] = self._change(before, after, key, known)
                    shares.put(figures, key, changes[key])
            _judge(changes, directed=True)
        return figures

    def _paired(self, was: str, name: str, key: Key) -> Estimate | None:
        """The difference from an audit that holds both models, under whatever names."""
        wanted = [self.new["models"][name], self.old["models"][was]]

        def same(model: Json, other: Json) -> bool:
            alike = model["fingerprint"] == other["fingerprint"]
            return bool(alike and shares.at(model, key) == shares.at(other, key))

        for audit in (self.new, self.old):
            for pair in audit["comparisons"]:
                held = [audit["models"][pair[side]] for side in ("first", "second")]
                found = shares.at(pair, key)
                if found is None or found["low"] is None:
                    continue
                if all(map(same, held, wanted)):
                    return make_estimate(found["value"], found["low"], found["high"])
                if all(map(same, held, wanted[::-1])):
                    return make_estimate(-found["value"], -found["high"], -found["low"])
        return None

    def _change(self, old: Json, new: Json, key: Key, known: Estimate | None = None) -> Json:
        if old["low"] is None or new["low"] is None:
            reason = old.get("reason") if old["low"] is None else new.get("reason")
            difference, method = undefined(reason or "no interval"), None
        elif known:
            difference, method = known, "paired"
        elif not self.same_cohort:
            difference, method = subtract(_bare(new), _bare(old)), "unpaired"
        else:
            by_row = "k" in new and "precision" not in key and old["n"] == new["n"]
            by_row &= not (shares.patients_repeat(self.old) or shares.patients_repeat(self.new))
            difference, method = _worst_pairing(old, new, by_row), "worst_pairing"
        return {"old": old, "new": new, "difference": difference, "method": method}


def _bare(estimate: Json) -> Estimate:
    return make_estimate(estimate["value"], estimate["low"], estimate["high"])


def _worst_pairing(old: Json, new: Json, by_row: bool) -> Estimate:
    """The widest interval that any pairing of the same patients could give."""
    if not by_row:
        return subtract(_bare(new), _bare(old), correlation=-1.0)
    n = new["n"]
    return paired_difference(min(new["k"], n - old["k"]), min(old["k"], n - new["k"]), n)


def _rows(audit: Json) -> float:
    """Rows a patient: as a design effect, it counts each patient once."""
    return float(audit["cohort"]["audited"] / (audit["cohort"]["patients"] or LOTS))


def _prevalence(audit: Json) -> Json:
    cases, n = audit["cohort"]["classes"][audit["positive"]], audit["cohort"]["audited"]
    return dict(proportion(cases, n, design_effect=_rows(audit)))


def _judge(changes: Mapping[Key, Json], *, directed: bool) -> None:
    """Add a p-value, corrected within this family of figures, and a verdict to each change."""
    for change in changes.values():
        change |= {"p_adjusted": None, "verdict": "undefined"}
    tested = {key: change for key, change in changes.items() if change["method"]}
    p = [_p(change["difference"]) for change in tested.values()]
    for (key, change), raw, adjusted in zip(tested.items(), p, holm(p), strict=True):
        verdict = "possible" if raw < LEVEL else "no_clear_change"
        if adjusted < LEVEL:
            verdict = _direction(change, _IDEAL.get(key[-1], 1.0)) if directed else "moved"
        change |= {"p_adjusted": adjusted, "verdict": verdict}


def _p(difference: Estimate) -> float:
    """Two-sided, from the arm of the interval that points at 0, so that the two agree."""
    bounds: Json = dict(difference)
    value = bounds["value"]
    arm = value - bounds["low"] if value > 0 else bounds["high"] - value
    return float(2 * ndtr(-Z * abs(value) / arm)) if arm else float(value == 0)


def _direction(change: Json, ideal: float) -> str:
    before, after = (change[side]["value"] - ideal for side in ("old", "new"))
    if abs(after) > abs(before):
        return "worse"
    return "moved" if before * after < 0 else "better"


def _pairs(old: list[str], new: list[str], match: Mapping[str, str] | None) -> dict[str, str]:
    pairs = dict(match or {})
    for side, named, names in (("old", pairs, old), ("new", pairs.values(), new)):
        for name in set(named) - set(names):
            raise InputError(
                f"The {side} audit has no model {quoted(name)}. {suggestion(name, names)}"
            )
    if len(set(pairs.values())) < len(pairs):
        raise InputError("--match names one new model twice. Compare one pair at a time.")
    pairs |= {n: n for n in old if n in new and n not in pairs and n not in pairs.values()}
    left = [n for n in old if n not in pairs], [n for n in new if n not in pairs.values()]
    if not match and len(left[0]) == len(left[1]) == 1:
        pairs[left[0][0]] = left[1][0]
    if not pairs:
        raise InputError(
            f"The old audit has {listing(old)} and the new one {listing(new)}. "
            "Say which to compare, with --match OLD=NEW."
        )
    return pairs


def _cautions(audits: _Audits, unlike: dict[str, str], pairs: dict[str, str]) -> Iterator[str]:
    if "protocols" in unlike:
        yield (
            f"The protocols differ ({unlike['protocols']}), so no figure that depends on the "
            "protocol is compared."
        )
    if "thresholds" in unlike:
        yield f"The thresholds differ ({unlike['thresholds']}), which can itself move the figures."
    for side, audit, paired in (("old", audits.old, pairs), ("new", audits.new, pairs.values())):
        if alone := [name for name in audit["models"] if name not in paired]:
            yield f"In the {side} audit, {listing(alone)} had no counterpart to be compared with."
    old, new = (
        {
            f"{column}: {value}"
            for column, values in a["counts"]["groups"].items()
            for value in values
        }
        for a in (audits.old, audits.new)
    )
    if old != new:
        yield f"Groups in only one of the audits are not compared: {listing(sorted(old ^ new))}."
    yield from (f"The new audit: {warning}" for warning in audits.new["warnings"])
