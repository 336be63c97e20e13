"""Finding a label table's header and columns, and reading its rows."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from fewfit.errors import InputError
from fewfit.images.formats import has_image_suffix
from fewfit.images.names import class_name, unprotect
from fewfit.images.sources import Location
from fewfit.inputs.sheets import DATE, Row, Sheets
from fewfit.progress import log

# Header names without case, spaces or punctuation; the earlier of two in one table wins.
_NAMES = {
    "path": "path filepath imagepath imgpath filename file imagefile imagefilename imagename "
    "image img photo picture paths filepaths filenames files images fname imageid name id",
    "label": "label labels classname class category labelname target species tag classes "
    "classlabel categoryname classid labelid type y",
    "split": "split subset set partition",
    "group": "group groupid groups",
}
_PREDICTIONS = ["path", "label", "confidence", "status"]
_HEADER_WITHIN = 50  # rows
# Another code page read as Western European gives runs of accents, or symbols inside words.
_GARBLED = re.compile(
    r"[^\0-\x7f]{3}|[ÂÃ][¡-¿]|[ƒ†‡ˆ‰‹›˜£¥¦¨¬¯³¹¼¾¿¸¤÷][^\W\d]|[^\W\d][£¥¦¨¬¯¹¼¾¿¸¤÷]"
)


class TableRow(NamedTuple):
    line: int
    path: str
    label: str
    split: str
    group: str


class LabelTable(NamedTuple):
    location: Location
    records: list[TableRow]
    is_predictions: bool
    has_header: bool


class NotATableError(InputError):
    """A file has no column of images, or none of labels."""


class _Layout(NamedTuple):
    columns: dict[str, int]
    header: list[str]  # empty where no row names the columns in words known here
    width: int
    first_line: int


def read_table(location: Location, *, labelled: bool = True) -> LabelTable:
    """A table's rows as text. Unless `labelled`, a column of paths is enough."""
    sheets = Sheets(location)
    found = []
    for grid in sheets.grids():
        top = list(islice(grid, _HEADER_WITHIN))
        if layout := _named_layout(top, labelled) or _bare_layout(top, labelled):
            found.append((layout, chain(top, grid)))
    if not found:
        needed = "columns of image paths and labels" if labelled else "column of image paths"
        raise NotATableError(f"{location} has no {needed}. Start it with the header `path,label`.")
    if sheets.is_workbook and len(found) > 1:
        raise InputError(f"{location} has {len(found)} sheets of images. Keep one, or save as CSV.")
    layout, rows = max(found, key=lambda one: (len(one[0].header), len(one[0].columns)))
    records = list(_records(location, layout, rows))
    if sheets.is_legacy_text:
        _check_code_page(location, records)
    return LabelTable(location, records, layout.header[:4] == _PREDICTIONS, bool(layout.header))


def _key(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.casefold())


def _image_columns(rows: list[Row]) -> set[int]:
    return {i for _, cells in rows for i, c in enumerate(cells) if has_image_suffix(c.strip())}


def _named_layout(top: list[Row], labelled: bool) -> _Layout | None:
    for position, (line, cells) in enumerate(top):
        if _image_columns([(line, cells)]):
            continue
        keys = [_key(cell) for cell in cells]
        named = {
            role: [keys.index(name) for name in names.split() if name in keys]
            for role, names in _NAMES.items()
        }
        # What a column holds counts for more than its name: `id` and `name` may be anything.
        if images := _image_columns(top[position + 1 :]) & set(range(len(cells))):
            unnamed = sorted(images) if len(images) == 1 and named["label"] else []
            named["path"] = [column for column in named["path"] if column in images] or unnamed
        columns = {role: found[0] for role, found in named.items() if found}
        if "path" in columns and columns["path"] != columns.get("label"):
            if not labelled:
                return _Layout({"path": columns["path"]}, keys, len(cells), line + 1)
            if "label" in columns:
                return _Layout(columns, keys, len(cells), line + 1)
    return None


def _bare_layout(top: list[Row], labelled: bool) -> _Layout | None:
    """With no header, or one in other words: a column of images and just one other."""
    body = [row for row in top if _image_columns([row])]
    images = _image_columns(body)
    others = {i for _, cells in body for i, cell in enumerate(cells) if cell.strip()} - images
    if len(images) != 1 or (labelled and len(others) != 1):
        return None
    columns = {"path": min(images)} | ({"label": min(others)} if labelled else {})
    above = [cells for line, cells in top if line < body[0][0]]
    if labelled and above and len(above[-1]) > columns["label"]:
        title = _key(above[-1][columns["label"]])
        if title in _NAMES["split"].split():
            return None
    return _Layout(columns, [], max(len(cells) for _, cells in body), body[0][0])


def _records(location: Location, layout: _Layout, rows: Iterator[Row]) -> Iterator[TableRow]:
    for column in layout.columns.values():
        if layout.header and layout.header.count(name := layout.header[column]) > 1 and name:
            raise InputError(f"{location} has two columns named {name!r}. Remove or rename one.")
    width = layout.width
    while layout.header and not layout.header[width - 1] and width > len(layout.columns):
        width -= 1
    width = max(width, max(layout.columns.values()) + 1)
    for line, cells in rows:
        if line < layout.first_line:
            continue
        where = f"{location}, line {line}"
        cells += [""] * (width - len(cells))
        value = {role: cells[column] for role, column in layout.columns.items()}
        if layout.header and _key(value["path"]) == layout.header[layout.columns["path"]] != "":
            continue  # the header again, where tables were joined
        if "label" in value and any(cell.strip() for cell in cells[layout.width :]):
            raise InputError(
                f"{where} has more cells than the table has columns. Put quotes around a path or "
                "label that holds the separator, or name the extra column."
            )
        if any("\n" in cell.strip() or "\r" in cell.strip() for cell in value.values()):
            raise InputError(f"{where} has a line break in a cell. Look for an unclosed quote.")
        if (label := value.get("label", "")).startswith(DATE):
            raise InputError(
                f"{where}: the spreadsheet made the label a date, {label.removeprefix(DATE)}. "
                "Format the column as text, and type it again."
            )
        yield TableRow(line, *(unprotect(value.get(role, "")) for role in TableRow._fields[1:]))


def _check_code_page(location: Location, records: list[TableRow]) -> None:
    """Windows' code pages cannot be told apart by their bytes, so the reading is shown."""
    labels = sorted({name for r in records if not (name := class_name(r.label)).isascii()})
    if garbled := [label for label in labels if _GARBLED.search(label)]:
        raise InputError(
            f"{location} is neither Unicode nor Western European text: one label reads as "
            f"{garbled[0]!r}. Save it as CSV UTF-8 or as .xlsx."
        )
    if labels:
        log.warning(
            "%s is not Unicode, and was read as Windows-1252. If these labels look wrong, save it "
            "as CSV UTF-8: %s",
            location,
            ", ".join(labels[:10]),
        )
