"""The charts of a study."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from clinaudit.report.charts import BLUE, GREEN, GREY, INK, ORANGE, WIDTH, chart

Data = Mapping[str, Any]

SIMILARITIES = {"xnor": "XNOR", "jaccard": "Jaccard", "dice": "Dice", "cosine": "Cosine"}
SUBSETS = {"similarity": "Covered by the protocol", "similarity_all_right": "All three right"}
_SIDES = (("data_driven", ORANGE, "s"), ("integrated", BLUE, "o"))
_PANELS = (
    ("relative", "accuracy", "Relative accuracy"),
    ("performance", "accuracy", "Accuracy"),
    ("performance", "balanced_accuracy", "Balanced accuracy"),
    ("performance", "sensitivity", "Sensitivity"),
    ("performance", "mcc", "MCC"),
    ("performance", "roc_auc", "ROC AUC"),
)


def stars(test: Data) -> str:
    return "" if test["p"] is None else "*" * ((test["p"] < 0.05) + (test["p"] < 0.01))


def mean_count(value: float) -> str:
    return f"{value:,.1f}".removesuffix(".0")


def _line(axes: Axes, x: Sequence[float], estimates: Sequence[Data], **style: Any) -> None:
    """Estimates as a line in the band of their intervals; an undefined one leaves a gap."""
    value, low, high = (
        np.array([e[k] for e in estimates], float) for k in ("value", "low", "high")
    )
    axes.fill_between(x, low, high, color=style["color"], alpha=0.15, linewidth=0)
    if len(x) == 1:
        axes.vlines(x, low, high, color=style["color"], alpha=0.4)
    axes.plot(x, value, markersize=3, linewidth=1.4, **style)
    axes.grid(axis="y", alpha=0.3)


@chart
def trade(data: Data) -> Figure:
    figure = Figure(figsize=(WIDTH, 3.4))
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
def metrics(data: Data) -> Figure:
    figure = Figure(figsize=(WIDTH, 4.2))
    alphas = [entry["alpha"] for entry in data["alphas"]]
    grid = figure.subplots(2, 3, sharex=True)
    for axes, (section, key, name) in zip(grid.flat, _PANELS, strict=True):
        _line(axes, alphas, [e[section][key] for e in data["alphas"]], color=BLUE, marker="o")
        axes.axvline(data["recommendation"]["alpha"], color=GREEN, linestyle="--", linewidth=1)
        axes.set_title(name)
        if key not in ("mcc", "roc_auc"):
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    figure.supxlabel("α, the extra weight on cases that the protocol gets right", fontsize=9)
    return figure


@chart
def changes(plain: Data, weighted: Data) -> Figure:
    figure = Figure(figsize=(WIDTH, 1.7))
    groups = (
        ("The protocol is right", "kept", "newly_wrong"),
        ("The protocol is wrong", "fixed", "still_wrong"),
        ("The protocol is silent", "uncovered_right", "uncovered_wrong"),
    )
    for axes, (name, hit, miss) in zip(figure.subplots(1, 3, sharey=True), groups, strict=True):
        total = plain["changes"][hit] + plain["changes"][miss]
        for y, (side, (_, colour, _)) in enumerate(zip((plain, weighted), _SIDES, strict=True)):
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


def _both_sides(axes: Axes, data: Data, *path: str) -> None:
    leaves = [entry["leaves"] for entry in data["explanations"]]
    labels = ("Data alone", f"Weighted, α = {data['design']['integrated_alpha']:g}")
    for (side, colour, marker), label in zip(_SIDES, labels, strict=True):
        estimates = [entry[side] for entry in data["explanations"]]
        for key in path:
            estimates = [estimate[key] for estimate in estimates]
        _line(axes, leaves, estimates, color=colour, marker=marker, label=label)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))


def _finish(figure: Figure) -> Figure:
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper left", ncols=3)
    figure.supxlabel("Rules that summarise the model", fontsize=9)
    return figure


@chart
def similarity(data: Data) -> Figure:
    figure = Figure(figsize=(WIDTH, 4.6))
    grid, entries = figure.subplots(2, 4, sharex=True, sharey=True), data["explanations"]
    for row, (subset, heading) in zip(grid, SUBSETS.items(), strict=True):
        row[0].set_ylabel(heading)
        for axes, (key, name) in zip(row, SIMILARITIES.items(), strict=True):
            _both_sides(axes, data, subset, key)
            axes.set(title=name, ylim=(0, 1))
            for entry in entries:
                marks = "\n".join(stars(entry["tests"][subset][key]))
                axes.text(entry["leaves"], 0.01, marks, ha="center", va="bottom", linespacing=0.6)
    return _finish(figure)


@chart
def surrogates(data: Data) -> Figure:
    figure = Figure(figsize=(WIDTH, 2.7))
    names = {"fidelity": "Fidelity", "fidelity_f1": "Fidelity as F1", "robustness": "Robustness"}
    for axes, (key, name) in zip(figure.subplots(1, 3, sharey=True), names.items(), strict=True):
        _both_sides(axes, data, key)
        axes.set_title(name)
    return _finish(figure)
