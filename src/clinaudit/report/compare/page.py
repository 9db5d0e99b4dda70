"""A re-audit against the approved one, in words and as a page."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from markupsafe import Markup
from matplotlib.figure import Figure

from clinaudit import text
from clinaudit.metrics import all_metrics
from clinaudit.report import charts, criteria
from clinaudit.report.glossary import with_glossary
from clinaudit.report.html import render
from clinaudit.results.compare import Change, Changes, CompareData, ModelChanges

VERDICTS = {
    "worse": "worse",
    "moved": "moved",
    "better": "better",
    "possible": "may have moved",
    "no_clear_change": "no clear change",
    "undefined": "undefined",
}
_COHORT = {
    "prevalence": "prevalence",
    "coverage": "the protocol's coverage",
    "accuracy": "the protocol's accuracy",
}
_MOST_LISTED = 5


class Row(NamedTuple):
    """A figure's name and its change."""

    label: str
    change: Change
    in_group: bool = False

    @property
    def styles(self) -> tuple[str, str]:
        """Of the figure, and of a difference in it."""
        return ("percent", "points") if "k" in self.change["new"] else ("fine", "fine")


def title(data: CompareData) -> str:
    """The page's heading."""
    return "What changed since the approved audit?"


def findings(data: CompareData) -> list[str]:
    """What moved for each model, then how the cohorts differ."""
    lines = criteria.findings(data)
    for name, model in data["models"].items():
        lines += _model_findings(_model_label(name, model), model)
    old, new = data["audited"]["old"], data["audited"]["new"]
    if data["same_cohort"]:
        lines.append(f"Both audits are of the same {new:,} rows, so the differences are paired.")
    else:
        lines.append(
            f"The cohorts differ ({old:,} rows, then {new:,}), so the differences are unpaired, "
            "and may come from the patients as well as the model."
        )
    moved = [row for row in _cohort_rows(data) if row.change["verdict"] == "moved"]
    return lines + [f"In the cohort, {_sentence(row)}." for row in moved]


def body(data: CompareData, attachments: Mapping[str, object]) -> Markup:
    """The sections after the findings, and the glossary."""
    return with_glossary(sections(data))


def sections(data: CompareData) -> Markup:
    """The sections alone, as a dossier takes them."""
    models = {
        _model_label(name, model): list(_rows(model)) for name, model in data["models"].items()
    }
    proportions = {
        name: [row for row in rows if "k" in row.change["new"] and not row.in_group]
        for name, rows in models.items()
    }
    tables = {"The cohort": _cohort_rows(data), **{f"Model {n}": r for n, r in models.items()}}
    return criteria.section(data) + render(
        "compare.html",
        data=data,
        chart=_differences(proportions),
        tables=tables,
        used={row.change["method"] for rows in tables.values() for row in rows},
        verdicts=VERDICTS,
    )


def _model_label(name: str, model: ModelChanges) -> str:
    return name if model["was"] == name else f"{name} (against {model['was']})"


def _cohort_rows(data: CompareData) -> list[Row]:
    return [Row(label, data["cohort"][k]) for k, label in _COHORT.items() if k in data["cohort"]]


def _rows(changes: Changes, suffix: str = "") -> Iterator[Row]:
    for section in ("relative", "performance", "calibration"):
        for key, change in changes[section].items() if section in changes else ():
            yield Row(criteria.describe([section, key]) + suffix, change, bool(suffix))
    for column, groups in changes.get("groups", {}).items():
        for value, group in groups.items():
            yield from _rows(group, f" where {column} is {value}")


def _model_findings(name: str, model: ModelChanges) -> Iterator[str]:
    rows = sorted(_rows(model), key=lambda row: list(VERDICTS).index(row.change["verdict"]))
    moved = [row for row in rows if row.change["verdict"] in ("worse", "moved", "better")]
    for row in moved[:_MOST_LISTED]:
        yield f"{row.change['verdict'].capitalize()}: for {name}, {_sentence(row)}."
    if len(moved) > _MOST_LISTED:
        yield f"For {name}, the report lists {len(moved) - _MOST_LISTED:,} more that moved."
    if not moved and model["identical"]:
        yield f"{name} makes the same decision on every row as before."
    elif not moved:
        yield f"No figure of {name} moved beyond chance. That does not show that none changed."
    if possible := [row.label for row in rows if row.change["verdict"] == "possible"]:
        if len(possible) > _MOST_LISTED:
            possible[_MOST_LISTED:] = [f"{len(possible) - _MOST_LISTED:,} more"]
        yield (
            f"For {name}, {text.joined(possible)} may have moved, though among so many figures "
            "chance could explain it."
        )


def _sentence(row: Row) -> str:
    style, difference_style = row.styles
    old, new = (text.figure(row.change[side]["value"], style) for side in ("old", "new"))
    change = text.phrase(row.change["difference"], difference_style)
    return f"{row.label} went from {old} to {new}, a change of {change}"


@charts.chart
def _differences(models: Mapping[str, list[Row]]) -> Figure:
    heights = [len(rows) + 2 for rows in models.values()]
    figure = charts.canvas(0.22 * sum(heights) + 0.5)
    panels = figure.subplots(len(models), squeeze=False, sharex=True, height_ratios=heights)[:, 0]
    for axes, (name, rows) in zip(panels, models.items(), strict=True):
        charts.forest(axes, [(row.label, row.change["difference"]) for row in rows])
        axes.axvline(0, color=charts.GREY, linestyle="--")
        axes.set_title(charts.short(name, 60))
    panels[-1].xaxis.set_major_formatter(lambda x, _: text.figure(x, "points"))
    one_way = all(metric.higher_is_better for metric in all_metrics() if metric.headline)
    panels[-1].set_xlabel("New minus old, in percentage points" + "; left is worse" * one_way)
    return figure
