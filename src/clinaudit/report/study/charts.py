"""The charts of a study."""

from collections.abc import Callable, Sequence
from itertools import product
from operator import itemgetter
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from clinaudit.findings.study import mean_count
from clinaudit.metrics import get_metric
from clinaudit.report.charts import BLUE, GREEN, GREY, INK, ORANGE, arrays, canvas, chart, panels
from clinaudit.results.study import AlphaFigures, FoldTest, StudyData, SurrogateFigures, recommended
from clinaudit.stats import Estimate
from clinaudit.text import SIMILARITIES

SUBSETS: dict[Literal["similarity", "similarity_all_right"], str] = {
    "similarity": "Covered by the protocol",
    "similarity_all_right": "All three right",
}
# Six of the registry's metrics fit in the chart; the tables have them all.
_PERFORMANCE_PANELS = ("sensitivity", "specificity", "accuracy", "balanced_accuracy", "roc_auc")


def stars(test: FoldTest) -> str:
    """One star for p < 0.05, and two for p < 0.01."""
    return "" if test["p"] is None else "*" * ((test["p"] < 0.05) + (test["p"] < 0.01))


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
    chosen = recommended(data)
    best = data["alphas"].index(chosen) if chosen else 0
    if chosen:
        axes.plot(
            kept[best], fixed[best], "o", ms=13, mfc="none", mec=GREEN, mew=2, label="Recommended"
        )
        axes.legend(loc="best", borderpad=0.8)
    axes.margins(0.25, 0.15)
    # Points crowd together as α grows, so one too near a labelled point goes without a label.
    spots = np.column_stack([kept / np.ptp(axes.get_xlim()), fixed / np.ptp(axes.get_ylim())])
    labelled: list[int] = []
    for index in (best, 0, len(kept) - 1, *range(len(kept))):
        if all((abs(spots[index] - spots[other]) > (0.2, 0.06)).any() for other in labelled):
            labelled.append(index)
            text = f"α = {data['alphas'][index]['alpha']:g}"
            axes.annotate(text, (kept[index], fixed[index]), (9, 3), textcoords="offset points")
    axes.locator_params(nbins=5)
    axes.set_xlabel(f"Kept, of {protocol['right']:,} whom the protocol gets right")
    axes.set_ylabel(f"Corrected, of {protocol['wrong']:,} it gets wrong")
    axes.grid(alpha=0.3)
    return figure


@chart
def metrics(data: StudyData) -> list[Axes]:
    """The main metrics as α grows."""
    alphas, chosen = [entry["alpha"] for entry in data["alphas"]], recommended(data)
    shown = [get_metric("relative", "accuracy")]
    shown += [get_metric("performance", key) for key in _PERFORMANCE_PANELS]
    drawn = panels(len(shown), 1.8)
    for axes, metric in zip(drawn, shown, strict=True):
        _line(axes, alphas, [entry[metric.family][metric.key] for entry in data["alphas"]], BLUE)
        if chosen:
            axes.axvline(chosen["alpha"], color=GREEN, linestyle="--", linewidth=1)
        axes.set(title=metric.title, xlabel="Extra weight, α")
        if metric.style == "percent":
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return drawn


@chart
def changes(plain: AlphaFigures, weighted: AlphaFigures) -> Figure:
    """How many each model gets right where the protocol is right, wrong or silent."""
    figure = canvas(4)
    groups = (
        ("The protocol is right", "kept", "newly_wrong"),
        ("The protocol is wrong", "fixed", "still_wrong"),
        ("The protocol is silent", "uncovered_right", "uncovered_wrong"),
    )
    for axes, (name, hit, miss) in zip(figure.subplots(3), groups, strict=True):
        total = plain["changes"][hit] + plain["changes"][miss]
        for y, side, colour in ((0, plain, ORANGE), (1, weighted, BLUE)):
            share = side["changes"][hit] / total if total else 0
            axes.barh(y, 1, 0.4, color=GREY, alpha=0.25)
            axes.barh(y, share, 0.4, color=colour)
            text = (
                f"{mean_count(side['changes'][hit])} of {total:,.0f} right" if total else "nobody"
            )
            axes.text(0, y - 0.25, text, color=INK)
        axes.set(title=name, xlim=(0, 1), ylim=(1.3, -0.8), xticks=[])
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
    labels = ("Data alone", f"Weighted, α = {data['design']['integrated_alpha']:g}")
    axes.figure.legend(axes.lines, labels, loc="outside lower center", ncols=2)
    axes.set_xlabel("Rules that summarise the model")


@chart
def similarity(data: StudyData) -> list[Axes]:
    """Each measure of similarity to the protocol, with stars where the two models differ."""
    drawn = panels(len(SIMILARITIES) * len(SUBSETS), 2.2)
    for axes, (key, subset) in zip(drawn, product(SIMILARITIES, SUBSETS), strict=True):
        _both_models(axes, data, lambda figures: figures[subset][key])  # noqa: B023
        axes.set(title=f"{SIMILARITIES[key]}: {SUBSETS[subset].lower()}", ylim=(0, 1))
        for entry in data["explanations"]:
            marks = stars(entry["tests"][subset][key])
            axes.text(entry["leaves"], 0.01, marks, ha="center", va="bottom")
    return drawn


@chart
def surrogates(data: StudyData) -> list[Axes]:
    """How well the extracted rules follow their model, and how alike they stay across folds."""
    names = {"fidelity": "Fidelity", "fidelity_f1": "Fidelity as F1", "robustness": "Robustness"}
    drawn = panels(len(names), 2.2)
    for axes, (key, name) in zip(drawn, names.items(), strict=True):
        _both_models(axes, data, itemgetter(key))
        axes.set_title(name)
    return drawn
