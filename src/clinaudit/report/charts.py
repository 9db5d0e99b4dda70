"""What all charts share: colours, style, and Matplotlib figures as inline SVG."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable, Container, Iterable, Sequence
from functools import cache, wraps
from os.path import commonprefix
from textwrap import fill
from typing import Any, ParamSpec, cast

import matplotlib as mpl
import numpy as np
from cycler import cycler
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG, RendererSVG
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from clinaudit._typing import Floats
from clinaudit.stats import Estimate

# Okabe and Ito's palette, which survives the common kinds of colour blindness.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
SKY, PINK, GREY, INK = "#56B4E9", "#CC79A7", "#8A939B", "#1C2730"
PALE_BLUE, PALE_GREY = "#BCDCEF", "#D9DDE1"
PALETTE = (BLUE, ORANGE, GREEN, PINK, RED, SKY, GREY, INK)
# Inches. A panel this wide keeps its text at 11 px or more on a phone; a page sets two abreast.
WIDTH = 4.25

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "clinaudit",
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 9,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    # No chart has anything above its axes, so a title's place need not be measured.
    "axes.titley": 1.0,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}

Arguments = ParamSpec("Arguments")


def chart(
    draw: Callable[Arguments, Figure | Sequence[Figure] | Sequence[Axes]],
) -> Callable[Arguments, Markup]:
    """Decorate a function that draws a figure, or `panels`: it runs in our style and gives SVG."""

    @wraps(draw)
    def as_svg(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Markup:
        with mpl.rc_context(_STYLE), warnings.catch_warnings():
            # Text stays text in the SVG, so the browser's fonts supply any missing glyph.
            warnings.filterwarnings("ignore", message="Glyph .* missing from")
            drawn = draw(*args, **kwargs)
            parts = [drawn] if isinstance(drawn, Figure) else drawn
            return Markup("".join(_svg(cast(Figure, part.figure)) for part in parts))

    return as_svg


class _Canvas(FigureCanvasSVG):
    """Lays out every figure with one renderer, which remembers the size of each text."""

    @staticmethod
    @cache
    def get_renderer() -> RendererSVG:
        """What Matplotlib measures with. Nothing is drawn on it."""
        return RendererSVG(1, 1, io.StringIO())


def _svg(figure: Figure) -> str:
    buffer = io.StringIO()
    metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
    # `savefig` would draw the figure twice.
    _Canvas(figure).print_svg(buffer, metadata=metadata)
    svg = buffer.getvalue()
    return svg[svg.index("<svg") :]


def canvas(height: float) -> Figure:
    """An empty figure as wide as a phone, and `height` inches high. Set nothing abreast in it."""
    return Figure(figsize=(WIDTH, height))


def panels(count: int, height: float) -> list[Axes]:
    """Axes in figures of their own, which a page sets abreast or stacks as its width allows."""
    return [canvas(height).subplots() for _ in range(count)]


def distinct_labels(names: Iterable[object], width: int = 20) -> list[str]:
    """Names cut to `width`, around the places where they differ, so that no two look alike.

    >>> distinct_labels(["sepsis_boosted_2026_adults", "sepsis_boosted_2026_infants", "rule"], 16)
    ['sepsis_b…_adults', 'sepsis_b…infants', 'rule']
    >>> distinct_labels([f"{'a' * 20}_{x}_{'b' * 20}" for x in ("old", "new")], 12)
    ['…aaa_old_bb…', '…aaa_new_bb…']
    """
    texts = list(map(str, names))
    long = [x for x in texts if len(x) > width]
    shared = len(commonprefix(long))  # noqa: RUF071 (these are names, not paths)
    start, tail = max(shared - width // 3, 0), (width - 1) // 2
    cuts: list[Callable[[str], str]] = [
        lambda x: f"{x[: width - tail - 1]}…{x[-tail:]}",
        lambda x: short(f"…{x[start:]}" if start else x, width),
    ]
    for cut in cuts:
        labels = [cut(x) if len(x) > width else x for x in texts]
        if len(set(labels)) == len(set(texts)):
            return labels
    return [fill(x, width) for x in texts]


def arrays(estimates: Iterable[Estimate]) -> Floats:
    """Three rows to plot: the values, the lower limits and the upper limits; NaN if undefined."""
    rows = [(x["value"], x["low"], x["high"]) for x in estimates]
    return np.array(rows, dtype=float).reshape(-1, 3).T


def label_rows(axes: Axes, labels: Sequence[str], size: float | None = None) -> None:
    """Name the rows drawn at y = 0, 1, 2 and so on, with the first at the top."""
    axes.set_yticks(range(len(labels)), labels, fontsize=size or mpl.rcParams["font.size"])
    axes.set_ylim(len(labels) - 0.5, -0.5)


def colour(index: int) -> str:
    """The palette's colours in turn, starting again after the last."""
    return PALETTE[index % len(PALETTE)]


def series_legend(
    figure: Figure, names: Sequence[str], shown: Container[str] | None = None
) -> dict[str, tuple[str, str]]:
    """Add a legend of the series, or of those ``shown``, and return each one's colour and marker.

    These follow a series' place in ``names``, so that a model looks the same in every chart.
    """
    styles = {x: (colour(i), "osD^vP"[i % 6]) for i, x in enumerate(names) if x in (shown or names)}
    handles = [Line2D([], [], color=color, marker=marker) for color, marker in styles.values()]
    labels = distinct_labels(styles)
    figure.legend(handles, labels, loc="outside upper right", ncols=2)
    return styles


def short(label: object, width: int = 32) -> str:
    """A user's label, cut so that it cannot squeeze a chart out of its frame."""
    text = str(label)
    return text if len(text) <= width else text[: width - 1] + "…"


def forest(axes: Axes, rows: Sequence[tuple[str, Estimate]], color: str = BLUE) -> None:
    """Labelled estimates as points with their intervals, the first at the top."""
    for y, (value, *ends) in enumerate(arrays(estimate for _, estimate in rows).T):
        if np.isnan(value):
            axes.text(0.01, y, "undefined", va="center", transform=axes.get_yaxis_transform())
            continue
        axes.plot(ends, [y, y], color=color, linewidth=1.6)
        axes.plot(value, y, "o", color=color, markersize=5, clip_on=False)
    label_rows(axes, distinct_labels((label for label, _ in rows), 24))
    axes.grid(axis="x", alpha=0.3)
