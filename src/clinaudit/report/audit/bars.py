"""Stacked bars under their own labels, which leaves a phone's whole width to each."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.patches import Patch

from clinaudit.report import charts


class Bar(NamedTuple):
    """A bar's `parts` by name, under a `label` on the left and a `note` on the right."""

    label: str
    note: str
    parts: Mapping[str, float]


def stacked(title: str, bars: Sequence[Bar], colours: Mapping[str, str], total: float) -> Axes:
    """A panel whose width stands for `total`. The legend names the parts that some bar has."""
    shown = [part for part in colours if any(bar.parts.get(part) for bar in bars)]
    legend, body = 0.1 + 0.19 * -(-len(shown) // 2), 0.42 * len(bars)
    figure = charts.canvas(height := legend + body + 0.32)
    # Nothing here needs fitting, which would double the time.
    figure.set_layout_engine("none")
    axes = figure.add_axes((0.03, legend / height, 0.94, body / height))
    starts = [0.0] * len(bars)
    for part in shown:
        widths = [bar.parts.get(part, 0) for bar in bars]
        axes.barh(range(len(bars)), widths, 0.42, starts, color=colours[part], align="edge")
        starts = [a + b for a, b in zip(starts, widths, strict=True)]
    for y, bar in enumerate(bars):
        axes.text(0, y - 0.06, bar.label, va="bottom")
        axes.text(total or 1, y - 0.06, bar.note, va="bottom", ha="right")
    axes.set(xlim=(0, total or 1), ylim=(len(bars) - 0.5, -0.5))
    axes.set_title(title, weight="bold", y=1)
    axes.set_axis_off()
    handles = [Patch(color=colours[part], label=part) for part in shown]
    style = {"handlelength": 0.9, "handletextpad": 0.4, "columnspacing": 1, "borderaxespad": 0}
    figure.legend(handles=handles, loc="lower left", ncols=2, **style)
    return axes
