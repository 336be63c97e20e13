"""Excel workbooks, with each cell as the sheet shows it."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

from fewfit.errors import InputError
from fewfit.images import limits
from fewfit.images.sources import Location
from fewfit.inputs.formats.headers import body, find_header, names_no_images
from fewfit.inputs.formats.text import read_bytes
from fewfit.inputs.options import ReadingOptions
from fewfit.inputs.records import DATE, Grid, Row, check_size


def read_workbook(file: Location, options: ReadingOptions) -> Grid:
    data = io.BytesIO(read_bytes(file))
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles that it would not save
            return _grid(file, data, options)
    except InputError:
        raise
    except Exception as error:  # openpyxl lets its parsers' errors through
        raise InputError(f"Cannot read the table {file} ({error}). Save it again.") from error


def _grid(file: Location, data: io.BytesIO, options: ReadingOptions) -> Grid:
    import openpyxl

    unpacked = sum(member.file_size for member in zipfile.ZipFile(data).infolist())
    if unpacked > limits.MAX_TABLE_BYTES:
        raise InputError(
            f"{file} unpacks to {unpacked / 1e6:,.0f} MB, over the limit of "
            f"{limits.MAX_TABLE_BYTES / 1e6:g}. Save its sheet of labels as CSV."
        )
    book = openpyxl.load_workbook(data, read_only=True, data_only=True)
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    found = {s.title: way for s in visible if (way := find_header(_rows(file, s), options))}
    found = {title: way for title, way in found.items() if way.score[1]} or found
    if not found:
        raise names_no_images(file)
    if len(found) > 1:
        raise InputError(f"{file} has the sheets of images {', '.join(found)}. Keep one of them.")
    ((title, way),) = found.items()
    others = tuple(f"the sheet {name}" for name in book.sheetnames if name != title)
    return Grid(file, way.header, body(file, way), unread=others)


def _rows(file: Location, sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some writers declare a wrong size
    for line, row in enumerate(sheet.rows, 1):
        # Cells that are only formatted may reach to the sheet's last column.
        width = next((i for i in range(len(row), 0, -1) if row[i - 1].value is not None), 0)
        check_size(file, line, width)
        cells = [_shown(cell) for cell in row[:width]]
        if any(cell.strip() for cell in cells):
            yield f"line {line}", cells


def _shown(cell: Any) -> str:
    value = cell.value
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, bool):
        return str(value).upper()
    if not isinstance(value, int | float):
        return f"{DATE}{value}"
    if digits := re.fullmatch(r"(0+)(?:\.(0+))?", cell.number_format or ""):
        return f"{value:0{len(digits[0])}.{len(digits[2] or '')}f}"
    return str(int(value)) if value == int(value) else str(value)
