"""From a grid's rows to records."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from fewfit.errors import InputError
from fewfit.images.names import ENCODING_HINT, class_name, is_garbled, plain_name, unprotect
from fewfit.images.stored import image_in
from fewfit.inputs import predictions, vocabulary
from fewfit.inputs.cells import is_image_cell, is_set, joined_labels, unpacked
from fewfit.inputs.columns import Columns, choose_columns
from fewfit.inputs.extents import FRACTIONS, Extent, from_centre, from_corner, number
from fewfit.inputs.formats.label_studio import is_region, labels_in, region_record
from fewfit.inputs.free_columns import title
from fewfit.inputs.options import ReadingOptions
from fewfit.inputs.records import DATE, SEVERAL_LABELS, Grid, Labels, LabelTable, Record, text_of

_WHOLE_NUMBER = re.compile(r"^(\d+)\.0$")
_FORMULA_ERROR = re.compile(r"#(N/A|NAME\?|(REF|VALUE|DIV/0|NUM|NULL|SPILL)!)")


def read_grid(grid: Grid, options: ReadingOptions, labels: Labels) -> LabelTable:
    """A record for each row, or for each region where Label Studio has put them in one cell."""
    columns, is_predictions = (
        choose_columns(grid, options, labels),
        predictions.is_header(grid.header),
    )
    drawn = next((i for i in columns.unused if _holds_regions(grid, i)), None)
    label = drawn if labels is Labels.UNUSED and grid.location else columns.label
    # The user may have written the truth in a column beside the model's.
    has_guesses = is_predictions and label is not None and plain_name(grid.header[label]) == "label"
    records = []
    for (place, cells), extent in zip(grid.rows, _extents(grid, columns), strict=True):
        cells = [*cells, *[None] * (len(grid.header) - len(cells))]
        record = _record(grid, place, cells, columns)._replace(extent=extent)
        if has_guesses:
            row = dict(zip(grid.header, map(text_of, cells), strict=False))
            record = record._replace(guess=predictions.is_guess(row))
        if columns.classes:
            records.append(
                record.labelled(grid.header[i] for i in columns.classes if is_set(cells[i]))
            )
        elif label is None:
            records.append(record)
        else:
            records += _labelled(grid, record, cells[label], is_plain=is_predictions)
    if label is not None and not is_predictions:
        records = _without_joined(records, plain_name(grid.header[label]))
    if grid.is_legacy_text:
        _check_code_page(grid, records)
    unused = (*(title(grid, i) for i in columns.unused if i != label), *grid.unread)
    has_labels = columns.label is not None or bool(columns.classes)
    return LabelTable(
        grid.location,
        records,
        "Windows-1252 table" if grid.is_legacy_text else "table",
        _titles(grid, columns),
        unused,
        is_predictions,
        has_labels,
        integer_labels=not grid.location and label is not None and _are_whole(grid.column(label)),
    )


def _are_whole(cells: list[Any]) -> bool:
    """A frame makes floats of a column of integers that lacks one."""
    return all(
        not isinstance(cell, str) and text.removeprefix("-").isdecimal()
        for cell in cells
        if (text := text_of(cell))
    )


def _titles(grid: Grid, columns: Columns) -> dict[str, str]:
    roles: dict[str, Sequence[int | None]] = {
        "path": [columns.path],
        "label": columns.classes or [columns.label],
        "box": columns.box,
        "split": [columns.split],
        "group": [columns.group],
    }
    named = {role: [title(grid, i) for i in roles[role] if i is not None] for role in roles}
    return {role: ", ".join(titles) for role, titles in named.items() if titles}


def _record(grid: Grid, place: str, cells: list[Any], columns: Columns) -> Record:
    image = cells[columns.path]
    image = image_in(image) if isinstance(image, dict) else image
    if isinstance(image, str | os.PathLike) or not is_image_cell(image):
        image = _text(grid, place, image)
    split, group = (
        "" if i is None else _text(grid, place, cells[i]) for i in (columns.split, columns.group)
    )
    # pandas writes patient 7 as 7.0 in a table where one is missing, and as 7 in another.
    group = _WHOLE_NUMBER.sub(r"\1", group.removeprefix(DATE))
    group = "" if group and vocabulary.is_no_group(group) else group
    return Record(place, image, split=split, group=group)


def _text(grid: Grid, place: str, cell: Any) -> str:
    text = unprotect(text_of(cell))
    if "\n" in text.strip() or "\r" in text.strip():
        raise InputError(
            f"{grid.name}, {place} has a line break in a cell. Look for an unclosed quote."
        )
    return text


def _labelled(grid: Grid, record: Record, cell: Any, *, is_plain: bool) -> list[Record]:
    value = cell if is_plain else unpacked(cell)
    if isinstance(value, dict):
        return [record.labelled(labels_in(value))]
    if isinstance(value, list):
        if value and all(map(is_region, value)):
            return [region_record(record, region) for region in value]
        if any(isinstance(each, dict | list) for each in value):
            return [record._replace(fault="its label is neither text nor a box")]
        return [record.labelled(map(text_of, value))]
    if (label := _text(grid, record.place, value)).startswith(DATE):
        raise InputError(
            f"{grid.name}, {record.place}: the spreadsheet made the label a date, "
            f"{label.removeprefix(DATE)}. Format the column as text, and type it again."
        )
    if _FORMULA_ERROR.fullmatch(label):
        return [record._replace(fault=f"its label is the spreadsheet's error {label}")]
    return [record._replace(label=label)]


def _holds_regions(grid: Grid, column: int) -> bool:
    first = next(
        (cells[column] for _, cells in grid.rows if column < len(cells) and text_of(cells[column])),
        None,
    )
    return isinstance(value := unpacked(first), list) and any(map(is_region, value))


def _without_joined(records: list[Record], column: str) -> list[Record]:
    joined = joined_labels({record.label for record in records}, column)
    return [
        r._replace(label="", fault=f"{SEVERAL_LABELS}: {r.label}")
        if r.label.strip() in joined
        else r
        for r in records
    ]


def _extents(grid: Grid, columns: Columns) -> Iterator[Extent | None]:
    """Numbers that never pass 1 are fractions. A row with no box is the whole photo."""
    if not columns.box:
        yield from [None] * len(grid.rows)
        return
    kind = vocabulary.BOXES[tuple(vocabulary.box_part(grid.header[i])[0] for i in columns.box)]  # type: ignore[index]
    make = {"corners": Extent, "corner": from_corner, "centre": from_centre}[kind]
    rows = list(zip(*map(grid.column, columns.box), strict=True))
    # Detectors' boxes reach a little past the edge.
    frame = None if any(number(cell) > 1.5 for cells in rows for cell in cells) else FRACTIONS
    for cells in rows:
        is_given = any(text_of(cell).strip() for cell in cells)
        first, second, third, fourth = map(number, cells)
        yield make(first, second, third, fourth, frame) if is_given else None


def _check_code_page(grid: Grid, records: list[Record]) -> None:
    for label in sorted({class_name(record.label) for record in records}):
        if is_garbled(label):
            raise InputError(
                f"{grid.name} is neither Unicode nor Western European text: one label reads as "
                f"{label!r}. {ENCODING_HINT} Or save it as CSV UTF-8."
            )
