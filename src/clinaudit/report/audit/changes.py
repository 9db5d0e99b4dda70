"""Who gains and who loses when a model decides in place of the protocol."""

from collections.abc import Iterator, Mapping, Sequence

from matplotlib.figure import Figure

from clinaudit import text
from clinaudit.report import charts
from clinaudit.report.charts import GREEN, PALE_BLUE, PALE_GREY, RED
from clinaudit.results.audit_decisions import ModelDecisions, PairedMetrics, ProtocolFigures

# For each panel: the change, label and colour where the model is right, then where it is wrong.
_PANELS = {
    "right": (("kept", "kept", PALE_BLUE), ("newly_wrong", "newly wrong", RED)),
    "wrong": (("fixed", "fixed", GREEN), ("still_wrong", "still wrong", PALE_GREY)),
    "silent": (("uncovered_right", "right", PALE_BLUE), ("uncovered_wrong", "wrong", PALE_GREY)),
}


def coverage_finding(protocol: ProtocolFigures, unit: str) -> str:
    """How many the protocol decides, and how many of those rightly."""
    coverage, accuracy = protocol["coverage"], protocol["accuracy"]
    everyone = text.count(coverage["n"], unit)
    if coverage["k"] == 0:
        return f"The protocol decides none of the {everyone}."
    return (
        f"The protocol decides {coverage['k']:,} of {everyone} ({text.percent(coverage['value'])}),"
        f" and is right for {accuracy['k']:,} of them ({text.percent(accuracy['value'])})."
    )


def finding(name: str, model: ModelDecisions, positive: str | None, unit: str) -> str:
    """What a model loses against the protocol, and then what it gains."""
    changes, kept = model["changes"], model["relative"]["accuracy"]
    sentences, gains = [], []
    if kept["n"]:
        lost = changes["newly_wrong"]
        sentences.append(
            f"Of {text.count(kept['n'], unit)} the protocol gets right, {name} gets "
            f"{f'{lost:,} wrong{_error_kinds(model, positive)}' if lost else 'none wrong'}. "
            f"It keeps {text.percent(kept['value'])} (95% interval {text.interval(kept)})."
        )
    if wrong := changes["fixed"] + changes["still_wrong"]:
        gains.append(f"fixes {changes['fixed']:,} of the protocol's {text.count(wrong, 'error')}")
    if silent := (right := changes["uncovered_right"]) + changes["uncovered_wrong"]:
        gains.append(f"is right for {right:,} of the {silent:,} left undecided")
    if gains:
        sentences.append(f"{'It' if sentences else name} {text.joined(gains)}.")
    return " ".join(sentences)


def _error_kinds(model: ModelDecisions, positive: str | None) -> str:
    """What the new errors are, as the end of a sentence."""
    by_class = reversed(model["by_class"].items())
    lost = {name: n for name, x in by_class if (n := x["changes"]["newly_wrong"])}
    if positive is None:
        return ": " + text.joined(f"{n:,} who are truly {name}" for name, n in lost.items())
    kinds = {"missed case" if name == positive else "false alarm": n for name, n in lost.items()}
    if len(kinds) == 1:
        ((noun, n),) = kinds.items()
        return f", a {noun}" if n == 1 else f"; all {n:,} are {noun}s"
    return ": " + text.joined(text.count(n, noun) for noun, n in kinds.items())


def comparison_findings(pairs: Sequence[PairedMetrics]) -> Iterator[str]:
    """Which of two models keeps more. The pairs of more models are left to the table."""
    if len(pairs) != 1 or (gap := pairs[0]["relative"]["accuracy"])["low"] is None:
        return
    first, second, size = pairs[0]["first"], pairs[0]["second"], text.phrase(gap, "points")
    decisions = "of the protocol's right decisions"
    if side := text.side(gap):
        yield f"{first} keeps {'more' if side > 0 else 'fewer'} {decisions} than {second}: {size}."
    else:
        yield f"Neither model clearly keeps more {decisions}: {first} minus {second} is {size}."


@charts.chart
def chart(models: Mapping[str, ModelDecisions]) -> Figure:
    """Bars on one scale: the model is right to the right of the axis, and wrong to its left."""
    figure = charts.canvas(1.3 + 0.95 * len(models))
    panels = figure.subplots(len(_PANELS), sharex=True)
    counts = [model["changes"] for model in models.values()]
    right, left = (max(x[bars[i][0]] for x in counts for bars in _PANELS.values()) for i in (0, 1))
    margin = 0.3 * max(right + left, 1)
    for axes, (state, bars) in zip(panels, _PANELS.items(), strict=True):
        for (key, label, colour), sign in zip(bars, (1, -1), strict=True):
            axes.barh(range(len(counts)), [sign * x[key] for x in counts], 0.7, color=colour)
            style = {"ha": "left" if sign > 0 else "right", "va": "center"}
            style["weight"] = "bold" if key in ("newly_wrong", "fixed") else "normal"
            for y, x in enumerate(counts):
                words, end = f"{x[key]:,} {label}", (sign * x[key], y)
                axes.annotate(words, end, (4 * sign, 0), textcoords="offset points", **style)
        axes.axvline(0, color=charts.INK, linewidth=0.8)
        charts.label_rows(axes, [charts.short(name, 22) for name in models])
        axes.set(xlim=(-left - margin, right + margin), xticks=[])
        axes.set_title(f"The protocol is {state} ({sum(counts[0][bar[0]] for bar in bars):,})")
        axes.spines[["left", "bottom"]].set_visible(False)
        axes.tick_params(length=0)
    return figure
