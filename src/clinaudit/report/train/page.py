"""The report of a training run."""

from collections.abc import Mapping, Sequence

import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from clinaudit.metrics import count_metrics
from clinaudit.report import charts
from clinaudit.report.html import render
from clinaudit.results.train import Epoch, TrainData


def title(data: TrainData) -> str:
    """The page's title."""
    return f"Training {data['settings']['architecture']} to find {data['positive']}"


def body(data: TrainData, attachments: Mapping[str, object]) -> Markup:
    """The learning curves, the tables and the method."""
    metrics = [x for x in count_metrics("performance") if x.key in data["performance"]]
    kept = data["settings"].get("kept_epoch", data["settings"]["epochs"])
    curves = _curves(data["history"], kept)
    return render("train.html", data=data, metrics=metrics, kept=kept, curves=curves)


@charts.chart
def _curves(history: Sequence[Epoch], kept: int) -> list[Axes]:
    loss, accuracy = charts.panels(2, 2.8)
    lines = (
        (loss, "training_loss", "Training set", charts.BLUE, "-"),
        (loss, "validation_loss", "Validation set", charts.ORANGE, "--"),
        (accuracy, "validation_accuracy", None, charts.ORANGE, "--"),
    )
    for axes, key, label, colour, style in lines:
        points = pd.DataFrame(history).set_index("epoch")[key].dropna()
        last = [-1][: len(points)]
        axes.plot(points, style, color=colour, label=label, marker=".", markevery=last)
        axes.set_xlabel("Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if kept < len(history):
        for axes in (loss, accuracy):
            axes.axvline(kept, color=charts.GREY, linestyle=":", label="Weights kept")
    loss.set(title="Loss (lower is better)", ylim=(0, None))
    loss.legend()
    accuracy.set(title="Accuracy on the validation set", ylim=(0, 1.02))
    accuracy.yaxis.set_major_formatter(PercentFormatter(1))
    return [loss] if history[-1]["validation_accuracy"] is None else [loss, accuracy]
