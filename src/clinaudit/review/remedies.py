"""What a review adds when its audit was run under a remedy."""

from collections.abc import Iterator

import pandas as pd

from clinaudit import text
from clinaudit.errors import InputError, option, quoted
from clinaudit.results.audit import AuditData
from clinaudit.results.remedy import AppliedSteps
from clinaudit.review.case_pool import Section
from clinaudit.review.source_run import SourceRun

# The remedies that leave every answer the model's own.
_OWN_ANSWERS = {"threshold": "a new threshold", "recalibration": "recalibrated risks"}


def left_to_protocol(run: SourceRun[AuditData]) -> pd.Series:
    """The rows of the case list in which a remedy gives the protocol the last word.

    The list does not say whether the model alone would have differed, so no page does.
    """
    cases, protocol = run.cases, run.results["protocol"]
    left = pd.Series(data=False, index=cases.index)
    for model, steps in _remedies(run).items():
        if steps["remedy"] == "referral":
            raise InputError(
                f"Under the remedy 'referral', the audit counts the patients whom {quoted(model)} "
                "refers as flagged, and raters would take those answers for the model's own. "
                "Review an audit that was run without the remedy, or choose other models with "
                f"{option('models')}."
            )
        if steps["remedy"] in _OWN_ANSWERS:
            continue
        rows = (cases["model"] == model) & (cases["protocol"] != "") & (cases["prediction"] != "")
        if "rules" in steps and protocol["definition"] is None:
            outcomes = [x["then"] for x in protocol["rules"] if x["name"] in steps["rules"]]
            rows &= cases["protocol"].isin(outcomes)
        elif "rules" in steps:
            run.require(["protocol_rule"])
            rows &= cases["protocol_rule"].isin(steps["rules"])
        left |= rows.astype(bool)
    if (left & (cases["prediction"] != cases["protocol"])).any():
        raise run.mismatch("it has answers that the remedy would have overruled")
    return left


def safeguard_sections(run: SourceRun[AuditData], model: str, *, left: bool) -> Iterator[Section]:
    """Whose answer this is, on every case of a model that the protocol can overrule."""
    steps = _remedies(run).get(model)
    if steps and steps["remedy"] not in _OWN_ANSWERS:
        yield Section(
            "Who decides",
            "A safeguard lets the protocol decide for some patients, whatever the model says. "
            + ("It does so for this one." if left else "For this one, the model decides."),
            note="All that is said here of the model's answers includes this safeguard.",
        )


def remedy_cautions(run: SourceRun[AuditData], left: pd.Series) -> Iterator[str]:
    """For the report, which would otherwise be read as one on the bare models."""
    for model, steps in _remedies(run).items():
        own = left[run.cases["model"] == model]
        change = _OWN_ANSWERS.get(
            steps["remedy"],
            f"the protocol deciding {own.sum():,} of {text.count(len(own), 'row')}",
        )
        yield (
            f"Raters see {quoted(model)} under its remedy, with {change}. Their answers do not "
            "describe it without the remedy."
        )


def _remedies(run: SourceRun[AuditData]) -> dict[str, AppliedSteps]:
    applied = run.results["remedy"]["models"] if "remedy" in run.results else {}
    return {model: applied[model] for model in run.models if model in applied}
