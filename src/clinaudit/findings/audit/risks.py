"""Risks that do not mean what they say, where the fault is clear and large enough to matter."""

from collections.abc import Iterator

from clinaudit import text
from clinaudit.findings.audit.follow_up import looks_censored
from clinaudit.findings.audit.wording import unit
from clinaudit.findings.finding import high, low, medium
from clinaudit.results import Finding
from clinaudit.results.audit import AuditData
from clinaudit.results.audit_risks import Calibration
from clinaudit.stats import Estimate

# A fault needs an estimate beyond the first figure, and an interval wholly beyond the second.
# An intercept of 0.4 means odds that are out by half.
INTERCEPT = 0.4, 0.2
LOW_SLOPE = 0.7, 0.85
HIGH_SLOPE = 1.5, 1.2
# Of a time to an event: the observed risk over the expected, or the inverse of that.
LOW_RATIO = 0.85, 0.95


def findings(data: AuditData) -> Iterator[Finding]:
    """A finding for each miscalibrated model, and one on all risks that were certain and wrong."""
    calibrations = {k: x["calibration"] for k, x in data["models"].items() if "calibration" in x}
    for name, calibration in calibrations.items():
        if faults := list(calibration_faults(calibration)):
            yield (high if text.side(calibration["slope"]) < 0 else medium)(
                "miscalibrated",
                f"Compared with what happened, the risks of {text.named(name)} are "
                f"{text.joined(faults)}.{_likely_cause(data, faults)}",
                model=name,
            )
    noun = unit(data["cohort"])
    if wrong := {k: x["certain_wrong"] for k, x in calibrations.items() if x["certain_wrong"]}:
        counts = text.joined(f"{text.count(n, noun)} by {text.named(k)}" for k, n in wrong.items())
        yield low("certain_and_wrong", f"A risk of exactly 0 or 1 was wrongly given to {counts}.")


def _likely_cause(data: AuditData, faults: list[str]) -> str:
    if not faults[0].startswith(("too high", "too low")):
        return ""
    if any(looks_censored(data)):
        return " Censoring alone may cause that."
    if data["cohort"].get("competing") and faults[0].startswith("too high"):
        return " Risks come out too high if their model takes a competing event for censoring."
    return ""


def _is_out(ratio: Estimate, sign: int) -> bool:
    seen, ruled_out = (limit**-sign for limit in LOW_RATIO)
    value = ratio["value"]
    return value is not None and sign * (value - seen) >= 0 and text.side(ratio, ruled_out) == sign


def calibration_faults(calibration: Calibration) -> Iterator[str]:
    """Each clear and large fault, in the words that follow "the risks are"."""
    intercept, slope = calibration["intercept"], calibration["slope"]
    ratio = calibration.get("observed_expected")
    for sign, fault in ((1, "too low"), (-1, "too high")):
        large = sign * (intercept["value"] or 0) >= INTERCEPT[0]
        if ratio and _is_out(ratio, sign):
            yield f"{fault} (observed over expected {text.number(ratio['value'])}, ideally 1)"
        elif large and text.side(intercept, sign * INTERCEPT[1]) == sign:
            yield f"{fault} (calibration intercept {text.number(intercept['value'])}, ideally 0)"
    if slope["value"] is None:
        return
    size = f"(calibration slope {text.number(slope['value'])}, ideally 1)"
    if text.side(slope) < 0:
        yield f"reversed {size}"
    elif slope["value"] <= LOW_SLOPE[0] and text.side(slope, LOW_SLOPE[1]) < 0:
        yield f"too extreme {size}"
    elif slope["value"] >= HIGH_SLOPE[0] and text.side(slope, HIGH_SLOPE[1]) > 0:
        yield f"too moderate {size}"
