"""The charts of a comparison, as SVG addresses that a page can hold."""

import base64
import io
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from matplotlib.transforms import Bbox

from fewfit.report.comparison.rows import Row

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "font.size": 9,
    "font.family": "sans-serif",
    "svg.fonttype": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
}
_CHOSEN, _OTHER, _OUT = "#2563cd", "#5c6675", "#b4bbc6"
_WIDTH, _HEIGHT = 4.4, 3.3  # inches
_LARGEST_BUBBLE = 900  # square points
_LONGEST_LABEL = 26

Namer = Callable[[str], str]


def density_chart(rows: Sequence[Row], title_of: Namer) -> str:
    """The paper's Figures 3 and 4."""
    ordered = sorted(rows, key=lambda row: row.density or 0)

    def draw(axes: Axes) -> None:
        places, values = range(len(ordered)), [1e8 * (row.density or 0) for row in ordered]
        bars = axes.barh(places, values, 0.65, color=[_colour(row) for row in ordered])
        axes.bar_label(bars, [_plain(value) for value in values], padding=3)
        axes.set_yticks(places, [_short(title_of(row.backbone)) for row in ordered])
        axes.set_xlabel("Accuracy (%) per million trainable")
        axes.margins(x=0.2)
        axes.locator_params("x", nbins=4)

    return _address(draw, max(_HEIGHT, 0.25 * len(rows)))


def time_chart(rows: Sequence[Row], title_of: Namer) -> str:
    """The paper's Figures 5 and 6: a bubble's area is the network's size."""
    largest = max(row.size_mb or 0 for row in rows)
    areas = [max(8, _LARGEST_BUBBLE * (row.size_mb or 0) / largest) for row in rows]

    def draw(axes: Axes) -> None:
        seconds = [row.train_seconds or 0 for row in rows]
        _scatter(axes, rows, seconds, areas, "Training time, seconds")
        _label(axes, rows, seconds, areas, title_of)

    return _address(draw, _HEIGHT)


def latency_chart(rows: Sequence[Row], title_of: Namer, max_ms: float | None) -> str:
    def draw(axes: Axes) -> None:
        times, areas = [row.latency_ms or 0 for row in rows], [45.0] * len(rows)
        lows, highs = [row.low or 0 for row in rows], [row.high or 0 for row in rows]
        axes.vlines(times, lows, highs, [_colour(row) for row in rows], linewidth=1, alpha=0.5)
        if max_ms:
            axes.axvline(max_ms, color="#be4c08", linestyle="--", linewidth=1)
        _scatter(axes, rows, times, areas, "Latency for one image, ms")
        _label(axes, rows, times, areas, title_of)

    return _address(draw, _HEIGHT)


def _scatter(
    axes: Axes, rows: Sequence[Row], x: Sequence[float], areas: Sequence[float], name: str
) -> None:
    colours = [_colour(row) for row in rows]
    axes.scatter(x, [row.accuracy or 0 for row in rows], areas, colours, alpha=0.75, clip_on=False)
    axes.set(xscale="log", xlabel=name, ylabel="Accuracy")
    axes.margins(x=0.18)
    # The scale spans the intervals, so that a difference within them does not look large.
    bottom, top = min(row.low or 0 for row in rows), max(row.high or 0 for row in rows)
    room = 0.08 * (top - bottom)
    axes.set_ylim(max(0, bottom - room), top + room)
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    left, right = axes.get_xlim()
    axes.set_xlim(min(left, right / 4), max(right, left * 4))
    axes.xaxis.set_major_locator(LogLocator(subs=(1,) if right > 300 * left else (1, 2, 5)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: _plain(value)))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:g}%"))
    axes.grid(alpha=0.25)


def _label(
    axes: Axes, rows: Sequence[Row], x: Sequence[float], areas: Sequence[float], title_of: Namer
) -> None:
    """Each name goes to the side of its point where it covers the fewest others."""
    axes.figure.draw_without_rendering()  # type: ignore[union-attr]
    frame = axes.get_window_extent()
    points = [(at, row.accuracy or 0) for row, at in zip(rows, x, strict=True)]
    centres = axes.transData.transform(points)
    taken: list[Bbox] = []
    for row, point, area in zip(rows, points, areas, strict=True):
        gap = math.sqrt(area) / 2 + 3
        sides = [(gap, 0.0, "left", "center"), (-gap, 0.0, "right", "center")]
        sides += [(0, gap, "center", "bottom"), (0, -gap, "center", "top")]
        name = _short(title_of(row.backbone))
        options = [
            axes.annotate(name, point, (dx, dy), textcoords="offset points", ha=ha, va=va, size=8)
            for dx, dy, ha, va in sides
        ]
        boxes = [text.get_window_extent() for text in options]
        clashes = [
            box.count_overlaps(taken)
            + box.padded(2).count_contains(centres)
            + 2 * (box.x0 < frame.x0 or box.x1 > frame.x1)
            for box in boxes
        ]
        best = clashes.index(min(clashes))
        taken.append(boxes[best])
        options.pop(best).set_in_layout(False)
        for text in options:
            text.remove()


def _colour(row: Row) -> str:
    return _CHOSEN if row.recommended else _OTHER if row.within_limits else _OUT


def _short(name: str) -> str:
    name = name.encode(errors="replace").decode()
    return name if len(name) <= _LONGEST_LABEL else f"{name[:12]}…{name[-13:]}"


def _plain(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _address(draw: Callable[[Axes], None], height: float) -> str:
    file = io.BytesIO()
    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        figure = Figure(figsize=(_WIDTH, height), layout="constrained")
        draw(figure.add_subplot())
        figure.savefig(file, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
