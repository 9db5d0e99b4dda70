"""Points from an audit's faults to the command that can mend them."""

from collections.abc import Iterator, Sequence

from clinaudit import text
from clinaudit.findings.audit.wording import alike, cases
from clinaudit.findings.finding import low
from clinaudit.results import Finding
from clinaudit.results.audit import AuditData

# For the code of a fault, what `mend` offers against it, with risks and without.
_THRESHOLD = "a threshold that is guaranteed to keep the protocol's cases"
_OVERRULE = "letting the protocol overrule it"
_OFFERS = {
    "flags_nobody": (_THRESHOLD, _OVERRULE),
    "misses_cases": (_THRESHOLD, _OVERRULE),
    "flags_everybody": (_THRESHOLD, _OVERRULE),
    "new_false_alarms": (_OVERRULE, _OVERRULE),
    "harmed_group": ("a threshold that holds in every group (--every-group)", _OVERRULE),
    "reverses_condition": (_OVERRULE, _OVERRULE),
    "ignores_condition": (_OVERRULE, _OVERRULE),
    "clears_high_risk": (_OVERRULE, _OVERRULE),
    "moves_cut": (_OVERRULE, _OVERRULE),
    "miscalibrated": ("recalibration", "recalibration"),
}
# Where the protocol is silent, a model must find this many more cases than false alarms.
_FEWEST_GAINED = 10


def pointers(data: AuditData, found: Sequence[Finding]) -> Iterator[Finding]:
    """The next step after the faults that were ``found``. Faulty input comes before any remedy."""
    serious = [x for x in found if x["severity"] != "low"]
    if data["positive"] is None or any(x["code"] == "suspect_input" for x in serious):
        return
    yield from _try_mend(data, serious)
    yield from _try_amend(data)


def _try_mend(data: AuditData, serious: Sequence[Finding]) -> Iterator[Finding]:
    offers: dict[str, list[str]] = {}
    applied = data["remedy"]["models"] if "remedy" in data else {}
    overruled = {name for name, steps in applied.items() if steps["remedy"] == "overrule"}
    for finding in serious:
        name, code = finding["subject"].get("model", ""), finding["code"]
        if code in _OFFERS and name in data["models"]:
            # No threshold that is set on the cases can help a group's non-cases.
            by_risk = finding["subject"].get("among") != "non_cases"
            offer = _OFFERS[code][not (by_risk and "calibration" in data["models"][name])]
            if not (offer == _OVERRULE and name in overruled):
                offers.setdefault(name, []).append(offer)
    by_model = {name: ", or ".join(dict.fromkeys(x)) for name, x in offers.items()}
    if by_model:
        clauses = [f"For {text.named(*x)}, try {offer}." for offer, x in alike(by_model).items()]
        words = "`clinaudit mend` compares remedies that need no retraining."
        yield low("try_mend", " ".join([words, *clauses]))


def _try_amend(data: AuditData) -> Iterator[Finding]:
    """A model that is clearly right more often than the protocol has something to teach it."""
    protocol, (negative, positive) = data["protocol"], data["classes"]
    if protocol["definition"] is None:
        return
    for name, model in data["models"].items():
        if text.side(model["versus_protocol"]["accuracy_difference"]) > 0:
            changes = model["changes"]
            gain = (
                f"corrects {changes['fixed']:,} of the protocol's errors and adds "
                f"{changes['newly_wrong']:,}"
            )
        elif "time_to_event" in data:
            continue  # Censoring hides more false alarms than cases, so their counts would mislead.
        else:
            found, alarms = (_flagged_in_silence(data, name, x) for x in (positive, negative))
            if found - alarms < _FEWEST_GAINED:
                continue
            gain = (
                f"finds {cases(data, found)} where the protocol is silent, for "
                f"{text.count(alarms, 'false alarm')}"
            )
        yield low(
            "try_amend",
            f"{text.named(name)} {gain}. `clinaudit amend` looks for small edits to the protocol "
            "that would do the same.",
            model=name,
        )
        return


def _flagged_in_silence(data: AuditData, name: str, truth: str) -> int:
    counts = data["counts"]
    protocol, actual = (counts["columns"].index(x) for x in ("protocol", "truth"))
    # The models' columns come last but for the count.
    model = list(data["models"]).index(name) - len(data["models"]) - 1
    code = data["classes"].index(truth)
    rows = [x for x in counts["rows"] if x[protocol] < 0 and x[actual] == code and x[model] == 1]
    return sum(row[-1] for row in rows)
