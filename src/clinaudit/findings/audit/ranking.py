"""Which of several models keeps less of what the protocol gets right, on the same patients."""

from collections.abc import Iterator

from clinaudit import text
from clinaudit.findings.audit.wording import Counted, cases
from clinaudit.findings.finding import low
from clinaudit.results import Finding
from clinaudit.stats import Estimate, make_estimate


def findings(data: Counted) -> Iterator[Finding]:
    """The models that clearly keep fewer cases than the best, or else fewer right decisions.

    Being second is no fault, so this is context. The finding's `model` is the last of all.
    """
    if len(data["models"]) < 2 or not data["protocol"]["accuracy"]["k"]:
        return
    kept = {"sensitivity": f"the {cases(data)} that the protocol finds"} if data["positive"] else {}
    for metric, what in (kept | {"accuracy": "the protocol's right decisions"}).items():
        values = {k: x["relative"][metric]["value"] or 0 for k, x in data["models"].items()}
        best = max(values, key=values.__getitem__)
        gaps = {
            x: _gap(data, best, x, metric)
            for x in sorted(values, key=values.__getitem__)
            if x != best
        }
        if behind := [name for name, gap in gaps.items() if text.side(gap) > 0]:
            last, *others = behind
            size = text.phrase(gaps[last], "points").replace("+", "")
            yield low(
                "worse_model",
                f"{text.named(last)} keeps fewer of {what} than {text.named(best)}, by {size}."
                + (f" Also clearly behind: {text.named(*others)}." if others else ""),
                model=last,
                other=best,
            )
            return
    yield low("models_alike", "No model clearly keeps more of the protocol's right decisions.")


def _gap(data: Counted, first: str, second: str, metric: str) -> Estimate:
    """The first model's relative metric minus the second's, whichever way the pair is stored."""
    pairs = {(x["first"], x["second"]): x["relative"][metric] for x in data["comparisons"]}
    if (first, second) in pairs:
        return pairs[first, second]
    gap = pairs[second, first]
    return make_estimate(
        *(None if x is None else -x for x in (gap["value"], gap["high"], gap["low"]))
    )
