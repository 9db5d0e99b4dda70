"""The report of a training run."""

from collections.abc import Mapping, Sequence

import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from clinaudit import text
from clinaudit.metrics import count_metrics
from clinaudit.report import charts
from clinaudit.report.html import render
from clinaudit.results.train import Epoch, TrainData

_EXCLUSIONS = {"no_label": "without a label", "unreadable_image": "that could not be read"}


def title(data: TrainData) -> str:
    """The page's title."""
    return f"Training {data['settings']['architecture']} to find {data['positive']}"


def findings(data: TrainData) -> list[str]:
    """The test figures and the splits, in sentences."""
    figures, images, positive = data["performance"], data["images"], data["positive"]
    sizes = {name: sum(counts.values()) for name, counts in data["splits"].items()}
    sentences = [
        f"On test images that it never saw, the model's accuracy is "
        f"{text.phrase(figures['accuracy'])}.",
        f"Among images with {positive} it is {text.phrase(figures['sensitivity'])}; among the "
        f"others, {text.phrase(figures['specificity'])}.",
        f"It learnt from {text.count(sizes['train'], 'image')} for "
        f"{text.count(data['settings']['epochs'], 'epoch')}; {sizes['validation']:,} were kept "
        f"for validation and {sizes['test']:,} for the test.",
    ]
    if images["copies"]:
        sentences.append(
            f"{text.count(images['copies'], 'image looks', 'images look')} the same as another. "
            "Each was kept in the same set as its twin."
        )
    if images["excluded"]:
        reasons = (f"{n:,} {_EXCLUSIONS[reason]}" for reason, n in images["excluded"].items())
        sentences.append(f"Left out of {images['listed']:,} images: {text.joined(reasons)}.")
    return sentences


def body(data: TrainData, attachments: Mapping[str, object]) -> Markup:
    """The learning curves, the tables and the method."""
    metrics = [x for x in count_metrics("performance") if x.key in data["performance"]]
    return render("train.html", data=data, metrics=metrics, curves=_curves(data["history"]))


@charts.chart
def _curves(history: Sequence[Epoch]) -> Figure:
    figure = Figure(figsize=(charts.WIDTH, 2.8))
    loss, accuracy = figure.subplots(1, 2)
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
    loss.set(title="Loss (lower is better)", ylim=(0, None))
    loss.legend()
    accuracy.set(title="Accuracy on the validation set", ylim=(0, 1.02))
    accuracy.yaxis.set_major_formatter(PercentFormatter(1))
    return figure
