"""Where things go in a comparison's charts. The page draws them, so the browser sets the text."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fewfit.report.comparison.rows import Row

_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 394, 10, 250  # in a view of 400 by 290
_DOT, _LARGEST_BUBBLE = 8, 24  # radii
_MOST_TICKS = 6


@dataclass(frozen=True)
class Point:
    row: Row
    x: float
    y: float
    low: float
    high: float
    radius: float


@dataclass(frozen=True)
class Scatter:
    """Accuracy against a cost, which is on a logarithmic scale."""

    points: list[Point]
    x_ticks: dict[str, float]
    y_ticks: dict[str, float]
    limit: float | None
    frame: tuple[int, int, int, int] = (_LEFT, _RIGHT, _TOP, _BOTTOM)


def latency_chart(rows: Sequence[Row], max_ms: float | None) -> Scatter:
    return _scatter(rows, [row.latency_ms for row in rows], [_DOT] * len(rows), max_ms)


def time_chart(rows: Sequence[Row]) -> Scatter:
    """The paper's Figures 5 and 6: a bubble's area is the network's size."""
    largest = max(row.size_mb or 0 for row in rows) or 1
    radii = [max(2, _LARGEST_BUBBLE * math.sqrt((row.size_mb or 0) / largest)) for row in rows]
    return _scatter(rows, [row.train_seconds for row in rows], radii, None)


def plain(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _scatter(
    rows: Sequence[Row], costs: Sequence[float | None], radii: Sequence[float], limit: float | None
) -> Scatter:
    values = [max(cost or 0, 1e-3) for cost in costs]
    spanned = [*values, limit] if limit else values
    room = max(2.0, (max(spanned) / min(spanned)) ** 0.15)
    least, most = min(spanned) / room, max(spanned) * room
    across = _scale(math.log(least), math.log(most), _LEFT, _RIGHT)
    # The scale spans the intervals, so that a difference within them does not look large.
    bottom, top = min(row.low or 0 for row in rows), max(row.high or 0 for row in rows)
    room = 0.1 * (top - bottom) + 0.005
    up = _scale(bottom - room, top + room, _BOTTOM, _TOP)
    points = [
        Point(
            row,
            across(math.log(value)),
            up(row.accuracy or 0),
            up(row.low or 0),
            up(row.high or 0),
            round(radius, 1),
        )
        for row, value, radius in zip(rows, values, radii, strict=True)
    ]
    return Scatter(
        points,
        {plain(tick): across(math.log(tick)) for tick in _round_costs(least, most)},
        {f"{tick}%": up(tick / 100) for tick in _round_percents(bottom - room, top + room)},
        across(math.log(limit)) if limit else None,
    )


def _scale(least: float, most: float, start: float, end: float) -> Callable[[float], float]:
    return lambda value: round(start + (end - start) * (value - least) / (most - least), 1)


def _round_costs(least: float, most: float) -> list[float]:
    powers = range(math.floor(math.log10(least)), math.ceil(math.log10(most)) + 1)
    digits = (1,) if most > 300 * least else (1, 2, 5)
    ticks = (digit * 10.0**power for power in powers for digit in digits)
    return [tick for tick in ticks if least <= tick <= most]


def _round_percents(bottom: float, top: float) -> list[int]:
    step = next((step for step in (1, 2, 5, 10) if 100 * (top - bottom) <= step * _MOST_TICKS), 20)
    return [tick for tick in range(0, 101, step) if bottom <= tick / 100 <= top]
