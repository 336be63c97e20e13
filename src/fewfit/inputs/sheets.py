"""The cells of a CSV, TSV or Excel file, as text."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

from fewfit.errors import InputError, UnreadableImageError
from fewfit.images import limits
from fewfit.images.archives import check_unpacked
from fewfit.images.sources import Location, open_binary, reading

Row = tuple[int, list[str]]  # the line's number, and its cells

DATE = "\0date "  # starts a cell that a spreadsheet has turned into a date
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_DELIMITERS = ",;\t|"


class Sheets:
    """A table file's candidate grids: one a worksheet, or one a delimiter for text."""

    def __init__(self, table: Location) -> None:
        self.table = table
        self.is_workbook = table.name.lower().endswith(".xlsx")
        self.is_legacy_text = False
        try:
            with reading(), open_binary(table, limits.MAX_TABLE_BYTES) as file:
                data = file.read()
                self._worksheets = _worksheets(str(table), data) if self.is_workbook else []
        except UnreadableImageError as error:
            raise InputError(
                f"Cannot read the table {table}: {error}. Check the path, or save it again as CSV."
            ) from error
        self._text = "" if self.is_workbook else self._decode(data)

    def grids(self) -> list[Iterator[Row]]:
        """Each grid's rows that are not empty. Text is parsed only as far as it is read."""
        if self.is_workbook:
            return [iter(rows) for rows in self._worksheets]
        return [self._delimited(delimiter) for delimiter in _DELIMITERS]

    def _decode(self, data: bytes) -> str:
        from charset_normalizer import from_bytes

        # A few labels are too little text to rank encodings by, so the strictest that fits wins.
        fits = from_bytes(data, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
        match = next((m for e in _ENCODINGS for m in fits if e in m.could_be_from_charset), None)
        if match is None or "\0" in str(match):
            raise InputError(f"{self.table} is in an unknown encoding. Save it as CSV UTF-8.")
        self.is_legacy_text = not {"utf_8", "utf_16"} & set(match.could_be_from_charset)
        return str(match)

    def _delimited(self, delimiter: str) -> Iterator[Row]:
        lines = io.StringIO(self._text, newline="")
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        line = 1
        try:
            for cells in reader:
                if any(cell.strip() for cell in cells):
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{self.table}, line {line}: {error}. Look for a quote that is never closed."
            ) from error


def _worksheets(name: str, data: bytes) -> list[list[Row]]:
    import openpyxl

    check_unpacked(name, zipfile.ZipFile(io.BytesIO(data)).infolist(), len(data))
    sheets = []
    with warnings.catch_warnings(action="ignore"):  # about styles and extensions it would not save
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        for sheet in book.worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # some writers declare a wrong size
                rows = enumerate(([_shown(cell) for cell in row] for row in sheet.rows), 1)
                sheets.append([row for row in rows if any(cell.strip() for cell in row[1])])
    return sheets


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
