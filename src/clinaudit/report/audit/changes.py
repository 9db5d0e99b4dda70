"""Who gains and who loses when a model decides in place of the protocol."""

from matplotlib.axes import Axes

from clinaudit import text
from clinaudit.findings.audit.wording import Counted, cases
from clinaudit.report import charts
from clinaudit.report.audit.bars import Bar, stacked
from clinaudit.report.charts import BLUE, GREEN, GREY, PALE_GREY, RED

# The parts of a bar: right with the protocol, right beyond it, undecided, wrong, and newly wrong.
_COLOURS = (BLUE, GREEN, PALE_GREY, GREY, RED)
_CASES = ("Found by the protocol", "Found beyond it", "Undecided", "Missed", "Newly missed")
_NON_CASES = (
    "Cleared by the protocol",
    "Cleared beyond it",
    "Undecided",
    "Flagged",
    "Newly flagged",
)


@charts.chart
def chart(data: Counted) -> list[Axes]:
    """A panel for each true outcome, cases first, with a bar for the protocol and each model."""
    classes = data["classes"]
    return [_panel(data, name) for name in (classes[::-1] if data["positive"] else classes)]


def _panel(data: Counted, name: str) -> Axes:
    n, is_case = data["cohort"]["classes"][name], data["positive"] in (None, name)
    parts, verb = (_CASES, "finds") if is_case else (_NON_CASES, "clears")

    def bar(label: str, note: str, *counts: int) -> Bar:
        return Bar(label, note, dict(zip(parts, counts, strict=True)))

    right, silent = data["protocol"]["decisions"][name][name], data["protocol"]["abstained"][name]
    bars = [bar("The protocol", f"{verb} {right:,}", right, 0, silent, n - right - silent, 0)]
    labels = charts.distinct_labels(data["models"], 22)
    for label, model in zip(labels, data["models"].values(), strict=True):
        x = model["by_class"][name]["changes"]
        kept, gained, lost = x["kept"], x["fixed"] + x["uncovered_right"], x["newly_wrong"]
        note = f"{verb} {kept + gained:,}; loses {lost:,}"
        bars.append(bar(text.named(label), note, kept, gained, 0, n - kept - gained - lost, lost))
    title = cases(data, n, name) if is_case else text.count(n, "non-case")
    return stacked(charts.short(title, 40), bars, dict(zip(parts, _COLOURS, strict=True)), n)
