"""A re-audit against the approved one, as a page."""

from __future__ import annotations

from collections.abc import Mapping

from markupsafe import Markup
from matplotlib.axes import Axes

from clinaudit import text
from clinaudit.findings.compare import inputs
from clinaudit.findings.compare.rows import Row, cohort_rows, group_rows, model_label, overall_rows
from clinaudit.metrics import all_metrics
from clinaudit.report import charts, criteria
from clinaudit.report.glossary import with_glossary
from clinaudit.report.html import render
from clinaudit.results.compare import CompareData

VERDICTS = {
    "worse": "worse",
    "moved": "moved",
    "better": "better",
    "possible": "may have moved",
    "no_clear_change": "no clear change",
    "undefined": "undefined",
}
_MOST_PLOTTED = 20


def title(data: CompareData) -> str:
    """The page's heading."""
    return "What changed since the approved audit?"


def body(data: CompareData, attachments: Mapping[str, object]) -> Markup:
    """The sections after the findings, and the glossary."""
    return with_glossary(sections(data))


def sections(data: CompareData) -> Markup:
    """The sections alone, as a dossier takes them."""
    models = data["models"]
    overall = {name: list(overall_rows(model)) for name, model in models.items()}
    groups = {name: rows for name, model in models.items() if (rows := group_rows(model))}
    proportions = {
        name: {row.label: row for row in rows if "k" in row.change["new"]}
        for name, rows in overall.items()
    }
    # Groups are set side by side on one figure: the one on which the worst of them fell.
    worst = {name: next(iter(by_group.values()))[0] for name, by_group in groups.items()}
    plotted = {
        name: {
            ": ".join(group): row
            for group, rows in list(by_group.items())[:_MOST_PLOTTED]
            for row in rows
            if row.path == worst[name].path
        }
        for name, by_group in groups.items()
    }
    in_groups = {name: [x for rows in groups[name].values() for x in rows] for name in groups}
    every_row = [
        *cohort_rows(data),
        *(x for y in (*overall.values(), *in_groups.values()) for x in y),
    ]
    return criteria.section(data) + render(
        "compare.html",
        data=data,
        check=data.get("input_check"),
        input_sentence=inputs.sentence,
        labels={name: model_label(name, model) for name, model in models.items()},
        chart=_differences(proportions, {}),
        cohort=cohort_rows(data),
        overall=overall,
        group_chart=groups and _differences(plotted, {x: row.label for x, row in worst.items()}),
        most_plotted=_MOST_PLOTTED,
        groups=in_groups,
        used={row.change["method"] for row in every_row},
        verdicts=VERDICTS,
    )


@charts.chart
def _differences(models: Mapping[str, dict[str, Row]], figures: Mapping[str, str]) -> list[Axes]:
    """A panel for each model, all on one scale. `figures` names the one that a panel shows."""
    panels = charts.panels(len(models), 0.9 + 0.2 * max(map(len, models.values())))
    titles = charts.distinct_labels(models, 24)
    for axes, title, (name, rows) in zip(panels, titles, models.items(), strict=True):
        charts.forest(axes, [(label, row.change["difference"]) for label, row in rows.items()])
        axes.axvline(0, color=charts.GREY, linestyle="--")
        axes.figure.suptitle(f"{title}: {figures[name]}" if figures else title, x=0.02, ha="left")
        axes.locator_params("x", nbins=4, steps=[1, 2, 5, 10])
        axes.xaxis.set_major_formatter(lambda x, _: text.figure(x, "points").removesuffix(".0"))
        one_way = all(metric.higher_is_better for metric in all_metrics() if metric.headline)
        axes.set_xlabel("Change in points" + "; left is worse" * one_way)
    ends = [end for axes in panels for end in axes.get_xlim()]
    for axes in panels:
        axes.set_xlim(min(ends), max(ends))
    return panels
