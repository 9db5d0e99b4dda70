"""Pooled audits in words and as a page. With small counts hidden, most figures are absent."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from markupsafe import Markup
from matplotlib.figure import Figure

from clinaudit.report import charts, criteria, text
from clinaudit.report.audit import page as audit
from clinaudit.report.audit import utility
from clinaudit.report.glossary import with_glossary
from clinaudit.report.html import render

Json = Mapping[str, Any]

FIGURES = {
    ("relative", "accuracy"): "Relative accuracy",
    ("performance", "accuracy"): "Accuracy",
    ("performance", "sensitivity"): "Sensitivity",
    ("performance", "specificity"): "Specificity",
    ("performance", "precision"): "Precision",
}
MOST_DESCRIBED = 3
_PLOTTED = 2
_LEVEL = 0.05


def title(data: Json) -> str:
    sites = len(data["sites"])
    return (
        f"{f'Pooled audit of {sites} sites' if sites > 1 else 'Audit'}: {data['protocol']['name']}"
    )


def findings(data: Json) -> list[str]:
    return [*criteria.findings(data), *headlines(data), *details(data)]


def headlines(data: Json) -> list[str]:
    """For each model of an audit or a pool, what it loses and gains against the protocol."""
    return [_headline(name, data) for name in data["models"]]


def details(data: Json) -> list[str]:
    if "hide_below" in data:
        return [
            f"Figures that could give away a count of patients under {data['hide_below']} are "
            "hidden, and so are others from which those could be worked out."
        ]
    return [*_site_findings(data), *utility.findings(data), *_decisions(data)]


def body(data: Json, attachments: Json) -> Markup:
    return with_glossary(sections(data))


def sections(data: Json) -> Markup:
    scopes = [*data["sites"].items()] if len(data["sites"]) > 1 else []
    scopes.append(("All sites" if scopes else "Everyone", data))
    model = next(iter(data["models"].values()))
    figures = {key: label for key, label in FIGURES.items() if key[1] in model[key[0]]}
    return criteria.section(data) + render(
        "pool.html",
        data=data,
        scopes=scopes,
        figures=figures,
        chart=_forest(scopes, list(data["models"])) if len(scopes) > 1 else None,
        more="" if "hide_below" in data else utility.sections(data),
    )


def _headline(name: str, data: Json) -> str:
    model = data["models"][name]
    if "hide_below" not in data:
        return audit._trade(data, name)
    return (
        f"The share of the protocol's right decisions that {name} keeps is "
        f"{_phrase(model['relative']['accuracy'])}. Its accuracy is "
        f"{_phrase(model['performance']['accuracy'])}."
    )


def _decisions(data: Json) -> Iterator[str]:
    """Whether decisions are better, in errors per 100."""
    ways = {n: m["deployment"]["ways"] for n, m in data["models"].items() if m["deployment"]}

    def per_100(way: Json, key: str) -> str:
        return text.percent(way[key]["value"]).removesuffix("%")

    if 0 < len(ways) <= MOST_DESCRIBED:
        alone = next(iter(ways.values()))["protocol"]
        models = "; ".join(
            f"{name} alone misses {per_100(way['model'], 'missed')} and raises "
            f"{per_100(way['model'], 'false_alarms')}"
            for name, way in ways.items()
        )
        yield (
            f"Per 100 {audit.unit(data)}s, the protocol alone leaves {per_100(alone, 'referrals')} "
            f"undecided, misses {per_100(alone, 'missed')} cases and raises "
            f"{per_100(alone, 'false_alarms')} false alarms; {models}."
        )


def _phrase(estimate: Json) -> str:
    return "hidden" if estimate.get("reason") == "hidden" else text.phrase(estimate)


def _site_findings(data: Json) -> Iterator[str]:
    differing = [
        (name, key)
        for name, model in data["models"].items()
        for key in FIGURES
        if (p := model.get("between_sites", {}).get(key[0], {}).get(key[1])) is not None
        and p < _LEVEL
    ]
    for name in dict(differing):
        keys = [key for model, key in differing if model == name]
        section, key = keys[0]
        found = {
            site: s["models"][name][section][key]["value"] for site, s in data["sites"].items()
        }
        ranked = sorted((value, site) for site, value in found.items() if value is not None)
        span = " to ".join(f"{text.percent(v)} at {site}" for v, site in (ranked[0], ranked[-1]))
        yield (
            f"For {name}, the sites differ beyond chance in "
            f"{text.joined(FIGURES[k].lower() for k in keys)}. {FIGURES[keys[0]]} runs from {span}."
        )
    if not differing and len(data["sites"]) > 1:
        yield f"The {len(data['sites'])} sites do not clearly differ; a small site can hide a gap."


@charts.chart
def _forest(scopes: list[tuple[str, Json]], models: list[str]) -> Figure:
    figure = Figure(figsize=(charts.WIDTH, len(models) * (0.24 * len(scopes) + 0.6)))
    panels = figure.subplots(len(models), _PLOTTED, squeeze=False, sharey=True, sharex="col")
    for row, name in zip(panels, models, strict=True):
        for axes, (section, key) in zip(row, FIGURES, strict=False):
            rows = [(label, scope["models"][name][section][key]) for label, scope in scopes]
            charts.forest(axes, rows)
            for label in axes.texts:
                label.set_text(rows[int(label.get_position()[1])][1]["reason"][:30])
            if (pooled := rows[-1][1]["value"]) is not None:
                axes.axvline(pooled, color=charts.GREY, linestyle="--", linewidth=1)
                axes.plot(pooled, len(rows) - 1, "D", color=charts.INK, markersize=7)
            axes.set_title(f"{charts.short(name, 20)}: {FIGURES[section, key].lower()}")
            axes.locator_params("x", nbins=5, steps=[1, 2, 5, 10])
            axes.xaxis.set_major_formatter(lambda share, _: text.percent(share))
    return figure
