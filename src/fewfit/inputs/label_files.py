"""Reading a label file of any format, and finding those of a folder."""

import re
from collections.abc import Iterator
from pathlib import PurePath

from fewfit.errors import InputError
from fewfit.images.formats import has_image_suffix
from fewfit.images.names import split_within
from fewfit.images.sources import Location, source_name
from fewfit.inputs.formats import coco, cvat, label_studio, voc, yolo
from fewfit.inputs.formats.delimited import read_delimited
from fewfit.inputs.formats.json_rows import json_grid, read_json
from fewfit.inputs.formats.parquet import read_parquet
from fewfit.inputs.formats.text import read_xml
from fewfit.inputs.formats.workbook import read_workbook
from fewfit.inputs.imageset import Skipped
from fewfit.inputs.options import ReadingOptions
from fewfit.inputs.outputs import output_kind
from fewfit.inputs.records import Labels, LabelTable, NotATableError
from fewfit.inputs.rows import read_grid
from fewfit.inputs.scanning import Scanner
from fewfit.inputs.vocabulary import holds_annotations

_TEXT = (".csv", ".tsv", ".txt", ".lst")
_JSON = (".json", ".jsonl", ".ndjson")
_WORKBOOKS = (".xlsx", ".xlsm")
_UNREAD = (".xls", ".xlsb", ".ods", ".numbers")
_YAML = (".yaml", ".yml")
_TABLES = (*_TEXT, *_JSON, *_WORKBOOKS, *_UNREAD, ".parquet", ".xml")
_ABOUT_LABELS = re.compile("label|annot|class|list|metadata|truth", re.IGNORECASE)


def is_label_file(name: str) -> bool:
    """Whether a file's name is that of a table or of annotations."""
    return name.lower().endswith(_TABLES + _YAML)


def read_label_file(
    file: Location, scanner: Scanner, options: ReadingOptions, labels: Labels
) -> LabelTable:
    name = file.name.lower()
    if name.endswith(_UNREAD):
        raise InputError(f"Cannot read the table {file}. Save it as .xlsx or CSV.")
    if name.endswith(_YAML):
        return yolo.read_yolo(file, scanner, options.encoding)
    if name.endswith(".xml"):
        return _read_xml(file, options)
    if name.endswith(_JSON):
        return _read_json(file, options, labels)
    if name.endswith(".parquet"):
        return read_grid(read_parquet(file), options, labels)
    read = read_workbook if name.endswith(_WORKBOOKS) else read_delimited
    return read_grid(read(file, options), options, labels)


def boxes_in(folder: Location, scanner: Scanner, options: ReadingOptions) -> LabelTable | None:
    """A folder's Pascal VOC or YOLO annotations, unless the options ask for a table's columns."""
    if options.label_column or options.path_column:
        return None
    encoding = options.encoding
    table = voc.find_voc(folder, scanner, encoding) or yolo.find_yolo(folder, scanner, encoding)
    return table if table and table.records else None


def label_files_in(
    folder: Location, scanner: Scanner, skipped: list[Skipped]
) -> Iterator[Location]:
    """The files that may label a folder: its own, and those in `annotations` or the like."""
    below = scanner.entries(folder).folders
    for home in [folder, *(f for f in below if holds_annotations(f.name) or f.name == "data")]:
        names = scanner.entries(home).names
        if home is not folder and any(map(has_image_suffix, names)):
            continue  # it is a class, or a data set of its own
        photos = {key for n in names if has_image_suffix(n) for key in (n, PurePath(n).stem)}
        for file in scanner.files(home, *_TABLES):
            stem, name = PurePath(file.name).stem, file.name.lower()
            is_named = split_within(stem) or _ABOUT_LABELS.search(stem)
            if stem in photos or (
                home.name == "data" and home is not folder and ".parquet" not in name
            ):
                continue
            if "submission" in name:
                skipped.append(Skipped(source_name(file), "a competition's form to fill in"))
            elif output_kind(file):
                reason = "fewfit's own predictions; name it to use your corrections"
                skipped.append(Skipped(source_name(file), reason))
            elif is_named or not name.endswith((".txt", *_UNREAD)):
                yield file


def _read_xml(file: Location, options: ReadingOptions) -> LabelTable:
    root = read_xml(file, options.encoding)
    if cvat.is_cvat(root):
        return cvat.read_cvat(file, root)
    if voc.is_voc(root):
        return voc.read_voc_file(file, root)
    raise NotATableError(f"{file} is neither CVAT nor Pascal VOC XML.")


def _read_json(file: Location, options: ReadingOptions, labels: Labels) -> LabelTable:
    value = read_json(file, options.encoding)
    try:
        if coco.is_coco(value):
            return coco.read_coco(file, value)
        if label_studio.is_label_studio(value):
            return label_studio.read_label_studio(file, value)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"{file} has an entry that breaks its format ({error!r}). Export it again."
        ) from error
    return read_grid(json_grid(file, value), options, labels)
