"""The charts of a study."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from clinaudit.metrics import get_metric
from clinaudit.report.charts import BLUE, GREEN, GREY, INK, ORANGE, arrays, canvas, chart
from clinaudit.results.study import AlphaFigures, FoldTest, StudyData, SurrogateFigures
from clinaudit.stats import Estimate
from clinaudit.text import SIMILARITIES

SUBSETS: dict[Literal["similarity", "similarity_all_right"], str] = {
    "similarity": "Covered by the protocol",
    "similarity_all_right": "All three right",
}
# Six of the registry's metrics fit in the chart; the tables have them all.
_PERFORMANCE_PANELS = ("accuracy", "balanced_accuracy", "sensitivity", "mcc", "roc_auc")


def stars(test: FoldTest) -> str:
    """One star for p < 0.05, and two for p < 0.01."""
    return "" if test["p"] is None else "*" * ((test["p"] < 0.05) + (test["p"] < 0.01))


def mean_count(value: float) -> str:
    """A mean of counts, with a decimal only if it has one."""
    return f"{value:,.1f}".removesuffix(".0")


def _line(
    axes: Axes, x: Sequence[float], estimates: Sequence[Estimate], colour: str, marker: str = "o"
) -> None:
    """Estimates as a line in the band of their intervals; an undefined one leaves a gap."""
    value, low, high = arrays(estimates)
    axes.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
    if len(x) == 1:
        axes.vlines(x, low, high, color=colour, alpha=0.4)
    axes.plot(x, value, markersize=3, linewidth=1.4, color=colour, marker=marker)
    axes.grid(axis="y", alpha=0.3)


@chart
def trade(data: StudyData) -> Figure:
    """For each α, the protocol's right answers kept against its errors corrected."""
    figure = canvas(3.4)
    axes, protocol = figure.subplots(), data["protocol"]
    kept, fixed = ([e["changes"][key] for e in data["alphas"]] for key in ("kept", "fixed"))
    axes.plot(kept, fixed, "o-", color=BLUE, markersize=5)
    best = [entry["alpha"] for entry in data["alphas"]].index(data["recommendation"]["alpha"])
    axes.plot(
        kept[best], fixed[best], "o", ms=13, mfc="none", mec=GREEN, mew=2, label="Recommended"
    )
    axes.margins(0.12, 0.15)
    # Points crowd together as α grows, so one too near a labelled point goes without a label.
    spots = np.column_stack([kept / np.ptp(axes.get_xlim()), fixed / np.ptp(axes.get_ylim())])
    labelled: list[int] = []
    for index in (best, 0, len(kept) - 1, *range(len(kept))):
        if all((abs(spots[index] - spots[other]) > (0.1, 0.05)).any() for other in labelled):
            labelled.append(index)
            text = f"α = {data['alphas'][index]['alpha']:g}"
            axes.annotate(text, (kept[index], fixed[index]), (9, 3), textcoords="offset points")
    axes.set_xlabel(f"Kept, of {protocol['right']:,} whom the protocol gets right")
    axes.set_ylabel(f"Corrected, of {protocol['wrong']:,} it gets wrong")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left", borderpad=0.8)
    return figure


@chart
def metrics(data: StudyData) -> Figure:
    """The main metrics as α grows."""
    figure = canvas(4.2)
    alphas = [entry["alpha"] for entry in data["alphas"]]
    panels = [get_metric("relative", "accuracy")]
    panels += [get_metric("performance", key) for key in _PERFORMANCE_PANELS]
    for axes, metric in zip(figure.subplots(2, 3, sharex=True).flat, panels, strict=True):
        _line(axes, alphas, [entry[metric.family][metric.key] for entry in data["alphas"]], BLUE)
        axes.axvline(data["recommendation"]["alpha"], color=GREEN, linestyle="--", linewidth=1)
        axes.set_title(metric.title)
        if metric.style == "percent":
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    figure.supxlabel("α, the extra weight on cases that the protocol gets right", fontsize=9)
    return figure


@chart
def changes(plain: AlphaFigures, weighted: AlphaFigures) -> Figure:
    """How many each model gets right where the protocol is right, wrong or silent."""
    figure = canvas(1.7)
    groups = (
        ("The protocol is right", "kept", "newly_wrong"),
        ("The protocol is wrong", "fixed", "still_wrong"),
        ("The protocol is silent", "uncovered_right", "uncovered_wrong"),
    )
    for axes, (name, hit, miss) in zip(figure.subplots(1, 3, sharey=True), groups, strict=True):
        total = plain["changes"][hit] + plain["changes"][miss]
        for y, side, colour in ((0, plain, ORANGE), (1, weighted, BLUE)):
            share = side["changes"][hit] / total if total else 0
            axes.barh(y, 1, 0.4, color=GREY, alpha=0.25)
            axes.barh(y, share, 0.4, color=colour)
            text = (
                f"{mean_count(side['changes'][hit])} of {total:,.0f} right" if total else "nobody"
            )
            axes.text(0, y - 0.25, text, color=INK)
        axes.set(title=name, xlim=(0, 1), ylim=(1.3, -0.65), xticks=[])
        axes.set_yticks([0, 1], ["Data alone", f"α = {weighted['alpha']:g}"])
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    return figure


def _both_models(
    axes: Axes, data: StudyData, pick: Callable[[SurrogateFigures[Estimate]], Estimate]
) -> None:
    """One figure of the plain model's rules and of the weighted model's, by number of rules."""
    entries = data["explanations"]
    leaves = [entry["leaves"] for entry in entries]
    _line(axes, leaves, [pick(entry["data_driven"]) for entry in entries], ORANGE, "s")
    _line(axes, leaves, [pick(entry["integrated"]) for entry in entries], BLUE)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))


def _with_legend(figure: Figure, data: StudyData) -> Figure:
    labels = ("Data alone", f"Weighted, α = {data['design']['integrated_alpha']:g}")
    figure.legend(figure.axes[0].lines, labels, loc="outside upper left", ncols=3)
    figure.supxlabel("Rules that summarise the model", fontsize=9)
    return figure


@chart
def similarity(data: StudyData) -> Figure:
    """Each measure of similarity to the protocol, with stars where the two models differ."""
    figure = canvas(4.6)
    grid = figure.subplots(2, 4, sharex=True, sharey=True)
    for row, (subset, heading) in zip(grid, SUBSETS.items(), strict=True):
        row[0].set_ylabel(heading)
        for axes, (key, name) in zip(row, SIMILARITIES.items(), strict=True):
            _both_models(axes, data, lambda figures: figures[subset][key])  # noqa: B023
            axes.set(title=name, ylim=(0, 1))
            for entry in data["explanations"]:
                marks = "\n".join(stars(entry["tests"][subset][key]))
                axes.text(entry["leaves"], 0.01, marks, ha="center", va="bottom", linespacing=0.6)
    return _with_legend(figure, data)


@chart
def surrogates(data: StudyData) -> Figure:
    """How well the extracted rules follow their model, and how alike they stay across folds."""
    figure = canvas(2.7)
    names = {"fidelity": "Fidelity", "fidelity_f1": "Fidelity as F1", "robustness": "Robustness"}
    for axes, (key, name) in zip(figure.subplots(1, 3, sharey=True), names.items(), strict=True):
        _both_models(axes, data, itemgetter(key))
        axes.set_title(name)
    return _with_legend(figure, data)
