"""What is said of findings that cannot be shown, since they could give a small count away.

Even a finding's code can do so, as "flags next to nobody" does. So only the number of each
severity is kept: enough that silence cannot pass for a clean result.
"""

from collections import Counter
from collections.abc import Iterable, Iterator

from clinaudit import text
from clinaudit.findings.finding import high, low, medium
from clinaudit.results import Finding

UNKNOWN = "findings_unknown"


def tally(findings: Iterable[Finding]) -> dict[str, int]:
    """The numbers of high and of medium findings, as `withheld_findings` stores them."""
    counts = Counter[str](finding["severity"] for finding in findings)
    return {severity: counts[severity] for severity in ("high", "medium")}


def findings(counts: dict[str, int] | None) -> Iterator[Finding]:
    """One finding for each severity that is withheld. None means that no tally was stored."""
    if counts is None:
        yield low(UNKNOWN, "These results do not say whether the full figures show a fault.")
        return
    for make in (high, medium):
        if n := counts[make.__name__]:
            yield make(
                "findings_withheld",
                f"The full figures have {text.count(n, f'{make.__name__} finding')}, withheld "
                "here because a finding can give a small count away. Ask for the full results "
                "before deciding.",
            )
