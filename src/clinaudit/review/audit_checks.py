"""What in an audit would mislead raters, or undo their blinding."""

import re
from collections.abc import Iterable, Iterator

from clinaudit.errors import InputError, listing, option, quoted
from clinaudit.results.audit import AuditData
from clinaudit.results.remedy import RemedyKind
from clinaudit.review.source_run import SourceRun

# The remedies that leave every answer the model's own.
_OWN_ANSWERS = {"threshold": "a new threshold", "recalibration": "recalibrated risks"}


def refuse_mixed_answers(run: SourceRun[AuditData]) -> None:
    """A page would pass off the protocol's answer, or a referral, as the model's."""
    for model, remedy in _remedies(run).items():
        if remedy not in _OWN_ANSWERS:
            whose = "referrals" if remedy == "referral" else "the protocol's"
            raise InputError(
                f"Under the remedy {quoted(remedy)}, some answers of {quoted(model)} are {whose}, "
                "and raters would take them for the model's own. Review an audit that was run "
                f"without the remedy, or choose other models with {option('models')}."
            )


def _remedies(run: SourceRun[AuditData]) -> dict[str, RemedyKind]:
    applied = run.results["remedy"]["models"] if "remedy" in run.results else {}
    return {model: applied[model]["remedy"] for model in run.models if model in applied}


def audit_cautions(run: SourceRun[AuditData]) -> Iterator[str]:
    """What the report must say of how the models were shown."""
    has = (run.cases[["model_rule", "risk"]] != "").groupby(run.cases["model"]).any()
    if len(bare := has.index[~has["model_rule"]]):
        yield f"The audit has no rules for {listing(bare)}, so raters see no explanation there."
    if has["risk"].nunique() > 1:
        yield (
            f"Raters see a probability only from {listing(has.index[has['risk']])}, which may "
            "sway their ratings."
        )
    for model, remedy in _remedies(run).items():
        yield (
            f"Raters see {quoted(model)} under its remedy, with {_OWN_ANSWERS[remedy]}. Their "
            "answers do not describe it without the remedy."
        )


def name_cautions(models: list[str], texts: Iterable[str]) -> Iterator[str]:
    """A warning for each of several models whose name stands in the users' `texts` on a page."""
    shown = [_words(text) for text in texts]
    for model in models if len(models) > 1 else ():
        # A name as short as "A" would be found in any sentence.
        if len(name := _words(model)) > len(" ab ") and any(name in text for text in shown):
            yield (
                f"The name {quoted(model)} occurs in a column or in the protocol that raters see, "
                "so they may guess which model that is. Rename one of the two, and audit again."
            )


def _words(text: str) -> str:
    """Whole words between spaces, so that `forest_risk` holds "forest" and `ferritin` no "fer"."""
    return " ".join(["", *re.findall(r"[^\W_]+", text.casefold()), ""])
