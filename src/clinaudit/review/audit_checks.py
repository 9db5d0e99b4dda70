"""What in an audit would mislead raters, or undo their blinding."""

import re
from collections.abc import Iterable, Iterator

from clinaudit.errors import listing, quoted
from clinaudit.results.audit import AuditData
from clinaudit.review.source_run import SourceRun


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
