"""pandas and Polars frames, and Arrow tables."""

from typing import Any

from fewfit.inputs.records import Grid, check_size
from fewfit.inputs.vocabulary import names_image


def is_frame(data: Any) -> bool:
    return hasattr(data, "columns") and is_from(data, "pandas", "polars", "pyarrow")


def is_from(data: Any, *libraries: str) -> bool:
    """Whether an object's class, or one that it derives from, is one of these libraries'."""
    return any(kind.__module__.partition(".")[0] in libraries for kind in type(data).__mro__)


def frame_grid(frame: Any) -> Grid:
    if is_from(frame, "pyarrow"):
        return grid_of(frame.to_pydict())
    if is_from(frame, "polars"):
        frame = frame.collect() if hasattr(frame, "collect") else frame
        return grid_of(frame.to_dict(as_series=False))
    if any(frame.index.names) or any(map(names_image, frame.index[:1])):
        frame = frame.reset_index(allow_duplicates=True)  # the index may hold the paths
    columns = [column.tolist() for _, column in frame.items()]
    return _grid([str(name) for name in frame.columns], columns)


def grid_of(columns: dict[str, list[Any]]) -> Grid:
    return _grid(list(columns), list(columns.values()))


def _grid(header: list[str], columns: list[list[Any]]) -> Grid:
    check_size("The table", len(columns[0]) if columns else 0, len(header))
    rows = [(f"row {n}", cells) for n, cells in enumerate(zip(*columns, strict=True))]
    return Grid(None, header, rows)
