"""Line charts and grids of pictures, drawn with no window and no global state."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Names of classes and folders are text, even with dollar signs in them.
_STYLE: dict[Any, Any] = {"text.parse_math": False, "font.size": 9, "savefig.dpi": 150}


@dataclass(frozen=True)
class Line:
    label: str
    x: Sequence[float]
    y: Sequence[float]
    # Half-widths of the intervals round y.
    spread: Sequence[float] | None = None
    dashed: bool = False


@dataclass(frozen=True)
class Panel:
    title: str
    x_label: str
    y_label: str
    lines: Sequence[Line]


@dataclass(frozen=True)
class Chart:
    """Panels in rows of two."""

    panels: Sequence[Panel]

    def save(self, path: Path) -> None:
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        with rc_context(_STYLE):
            rows, columns = (len(self.panels) + 1) // 2, min(2, len(self.panels))
            figure = Figure(figsize=(5.5 * columns, 4 * rows), layout="constrained")
            for place, panel in enumerate(self.panels, start=1):
                _draw(figure.add_subplot(rows, columns, place), panel)
            figure.savefig(path)


@dataclass(frozen=True)
class PictureGrid:
    """Rows of uint8 [height, width, 3] pictures. None leaves a gap."""

    title: str
    columns: Sequence[str]
    rows: Sequence[tuple[str, Sequence[np.ndarray | None]]]

    def save(self, path: Path) -> None:
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        with rc_context(_STYLE):
            size = (1.7 * len(self.columns) + 1.5, 1.7 * len(self.rows) + 0.6)
            figure = Figure(figsize=size, layout="constrained")
            figure.suptitle(self.title, wrap=True)
            grid = figure.subplots(len(self.rows), len(self.columns), squeeze=False)
            for row, (label, pictures) in zip(grid, self.rows, strict=True):
                row[0].set_ylabel(_wrapped(label), rotation=0, ha="right", va="center")
                for axes, picture in zip(row, pictures, strict=True):
                    axes.set(xticks=[], yticks=[], frame_on=False, box_aspect=1)
                    if picture is not None:
                        axes.imshow(picture)
            for axes, column in zip(grid[0], self.columns, strict=True):
                axes.set_title(_wrapped(column), fontsize=8)
            figure.savefig(path)


def _wrapped(text: str) -> str:
    return "\n".join(textwrap.fill(line, 24) for line in text.splitlines())


def _draw(axes: "Axes", panel: Panel) -> None:
    handles = [
        axes.errorbar(
            line.x,
            line.y,
            line.spread,
            fmt=".--" if line.dashed else ".-",
            capsize=2,
            linewidth=1.2,
        )
        for line in panel.lines
    ]
    axes.legend(handles, [line.label for line in panel.lines], fontsize=7)
    axes.set(title=panel.title, xlabel=panel.x_label, ylabel=panel.y_label)
    if len(ticks := sorted({x for line in panel.lines for x in line.x})) <= 12:
        axes.set_xticks(ticks)
    axes.grid(alpha=0.3)
