"""Pooled audits in words and as a page. With small counts hidden, most figures are absent."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from markupsafe import Markup
from matplotlib.figure import Figure

from clinaudit import text
from clinaudit.metrics import Metric, MetricEstimates
from clinaudit.report import charts, criteria
from clinaudit.report.audit import calibration, changes, deployment, explanations, subgroups
from clinaudit.report.audit.page import unit
from clinaudit.report.glossary import with_glossary
from clinaudit.report.html import render
from clinaudit.results.audit import AuditData
from clinaudit.results.dossier import is_exact_pool, is_suppressed
from clinaudit.results.pool import ExactPool, PoolData, Site, site_metrics
from clinaudit.stats import Estimate, undefined

MOST_DESCRIBED = 3
_PLOTTED = 2
_LEVEL = 0.05


def title(data: PoolData) -> str:
    """The page's heading."""
    sites, protocol = len(data["sites"]), data["protocol"]["name"]
    return f"Pooled audit of {sites} sites: {protocol}" if sites > 1 else f"Audit: {protocol}"


def findings(data: PoolData) -> list[str]:
    """The opening sentences."""
    return [*criteria.findings(data), *headlines(data), *details(data)]


def headlines(data: AuditData | PoolData) -> list[str]:
    """For each model of an audit or a pool, what it loses and gains against the protocol."""
    if is_suppressed(data):
        return [
            f"The share of the protocol's right decisions that {name} keeps is "
            f"{_phrase(model['relative']['accuracy'])}. Its accuracy is "
            f"{_phrase(model['performance']['accuracy'])}."
            for name, model in data["models"].items()
        ]
    noun = unit(data["cohort"])
    return [changes.finding(name, x, data["positive"], noun) for name, x in data["models"].items()]


def details(data: AuditData | PoolData) -> Iterator[str]:
    """What follows the headlines: differences between sites, harms, and errors per 100."""
    if is_suppressed(data):
        yield (
            f"Figures that could give away a count of patients under {data['hide_below']} are "
            "hidden, and so are others from which those could be worked out."
        )
        return
    if is_exact_pool(data):
        yield from _site_findings(data)
        yield from subgroups.harm_findings(data["models"])
    else:
        yield from subgroups.harm_findings(data["models"])
        yield from explanations.failure_findings(data["models"])
        yield from calibration.findings(data["models"], unit(data["cohort"]))
    yield from subgroups.no_harm_findings(data["models"])
    yield from _errors_per_100(data)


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
    more = Markup()
    if is_exact_pool(data):
        noun = unit(data["cohort"])
        more = subgroups.section(data["models"], noun) + deployment.section(data["models"], noun)
    chart = several and _forest(scopes, list(data["models"]), metrics[:_PLOTTED])
    context = {"scopes": scopes, "metrics": metrics, "estimate": _estimate, "more": more}
    return criteria.section(data) + render("pool.html", data=data, chart=chart, **context)


def _estimate(model: MetricEstimates, metric: Metric) -> Estimate:
    return model[metric.family].get(metric.key, undefined("not in this site's audit"))


def _errors_per_100(data: AuditData | ExactPool) -> Iterator[str]:
    ways = {n: m["deployment"]["ways"] for n, m in data["models"].items() if m["deployment"]}
    if 0 < len(ways) <= MOST_DESCRIBED:
        alone = next(iter(ways.values()))["protocol"]
        models = "; ".join(
            f"{name} alone misses {text.per_100(way['model']['missed'])} and raises "
            f"{text.per_100(way['model']['false_alarms'])}"
            for name, way in ways.items()
        )
        yield (
            f"Per 100 {unit(data['cohort'])}s, the protocol alone leaves "
            f"{text.per_100(alone['referrals'])} undecided, misses {text.per_100(alone['missed'])} "
            f"cases and raises {text.per_100(alone['false_alarms'])} false alarms; {models}."
        )


def _phrase(estimate: Estimate) -> str:
    return "hidden" if estimate.get("reason") == "hidden" else text.phrase(estimate)


def _site_findings(data: ExactPool) -> Iterator[str]:
    alike = len(data["sites"]) > 1
    for name, model in data["models"].items():
        tests = [
            (m, model.get("between_sites", {}).get(m.family, {}).get(m.key)) for m in site_metrics()
        ]
        if differing := [metric for metric, p in tests if p is not None and p < _LEVEL]:
            alike, first = False, differing[0]
            values = {
                k: _estimate(x["models"][name], first)["value"] for k, x in data["sites"].items()
            }
            ranked = sorted((value, site) for site, value in values.items() if value is not None)
            ends = " to ".join(
                f"{text.percent(v)} at {site}" for v, site in (ranked[0], ranked[-1])
            )
            span = f"{first.title} runs from {ends}."
            names = text.joined(criteria.describe(metric.path) for metric in differing)
            yield f"For {name}, the sites differ beyond chance in {names}. {span}"
    if alike:
        yield f"The {len(data['sites'])} sites do not clearly differ; a small site can hide a gap."


@charts.chart
def _forest(
    scopes: list[tuple[str, Site | PoolData]], models: list[str], metrics: list[Metric]
) -> Figure:
    figure = charts.canvas(len(models) * (0.24 * len(scopes) + 0.6))
    panels = figure.subplots(len(models), len(metrics), squeeze=False, sharey=True, sharex="col")
    for row, name in zip(panels, models, strict=True):
        for axes, metric in zip(row, metrics, strict=True):
            rows = [(label, _estimate(scope["models"][name], metric)) for label, scope in scopes]
            charts.forest(axes, rows)
            for label in axes.texts:
                label.set_text(rows[int(label.get_position()[1])][1]["reason"][:30])
            if (pooled := rows[-1][1]["value"]) is not None:
                axes.axvline(pooled, color=charts.GREY, linestyle="--", linewidth=1)
                axes.plot(pooled, len(rows) - 1, "D", color=charts.INK, markersize=7)
            axes.set_title(f"{charts.short(name, 20)}: {criteria.describe(metric.path)}")
            axes.locator_params("x", nbins=5, steps=[1, 2, 5, 10])
            axes.xaxis.set_major_formatter(lambda share, _: text.percent(share))
    return figure
