"""Pooled audits as a page. With small counts hidden, most figures are absent."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import product

from markupsafe import Markup
from matplotlib.axes import Axes

from clinaudit import text
from clinaudit.findings.figure_names import describe
from clinaudit.metrics import Metric, MetricEstimates
from clinaudit.report import charts, criteria
from clinaudit.report.audit.page import count_sections
from clinaudit.report.glossary import with_glossary
from clinaudit.report.html import render
from clinaudit.results.audit_follow_up import horizon_words
from clinaudit.results.dossier import is_exact_pool
from clinaudit.results.pool import PoolData, Site, site_metrics
from clinaudit.stats import Estimate, undefined

_PLOTTED = ("performance", "sensitivity"), ("performance", "specificity")


def title(data: PoolData) -> str:
    """The page's heading."""
    sites, protocol = len(data["sites"]), data["protocol"]["name"]
    return f"Pooled audit of {sites} sites: {protocol}" if sites > 1 else f"Audit: {protocol}"


def body(data: PoolData, attachments: Mapping[str, object]) -> Markup:
    """The sections after the findings, and the glossary."""
    return with_glossary(sections(data))


def sections(data: PoolData) -> Markup:
    """The sections alone, as a dossier takes them."""
    several = len(data["sites"]) > 1
    scopes: list[tuple[str, Site | PoolData]] = [*data["sites"].items()] if several else []
    scopes.append(("All sites" if several else "Everyone", data))
    model = next(iter(data["models"].values()))
    metrics = [metric for metric in site_metrics() if metric.key in model[metric.family]]
    more = count_sections(data) if is_exact_pool(data) else Markup()
    # With more than two classes and small counts hidden, only the first two metrics are left.
    plotted = [metric for metric in metrics if metric.path in _PLOTTED] or metrics[:2]
    chart = several and _forest(scopes, list(data["models"]), plotted)
    context = {"scopes": scopes, "metrics": metrics, "estimate": _estimate, "more": more}
    horizon = horizon_words(data["time_to_event"]) if "time_to_event" in data else None
    page = render("pool.html", data=data, chart=chart, horizon=horizon, **context)
    return criteria.section(data) + page


def _estimate(model: MetricEstimates, metric: Metric) -> Estimate:
    return model[metric.family].get(metric.key, undefined("not in this site's audit"))


@charts.chart
def _forest(
    scopes: list[tuple[str, Site | PoolData]], models: list[str], metrics: list[Metric]
) -> list[Axes]:
    """A panel for each model and metric."""
    panels = charts.panels(len(models) * len(metrics), 0.2 * len(scopes) + 0.6)
    titles = dict(zip(models, charts.distinct_labels(models, 24), strict=True))
    for axes, (name, metric) in zip(panels, product(models, metrics), strict=True):
        rows = [(label, _estimate(scope["models"][name], metric)) for label, scope in scopes]
        charts.forest(axes, rows)
        for label in axes.texts:
            label.set_text(charts.short(rows[int(label.get_position()[1])][1]["reason"], 26))
        if (pooled := rows[-1][1]["value"]) is not None:
            axes.axvline(pooled, color=charts.GREY, linestyle="--", linewidth=1)
            axes.plot(pooled, len(rows) - 1, "D", color=charts.INK, markersize=7)
        axes.figure.suptitle(f"{titles[name]}: {describe(metric.path)}", x=0.02, ha="left")
        axes.locator_params("x", nbins=4, steps=[1, 2, 5, 10])
        axes.xaxis.set_major_formatter(lambda share, _: text.percent(share))
    return panels
