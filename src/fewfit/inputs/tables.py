"""From a label table's rows to the images that they name."""

import os
import unicodedata
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from fewfit.errors import InputError
from fewfit.images.names import class_name, split_name
from fewfit.images.sources import Location, locate
from fewfit.inputs.columns import LabelTable, TableRow
from fewfit.inputs.listing import Example, Listing
from fewfit.inputs.scanning import entries
from fewfit.progress import log

_BASE_SAMPLE = 200  # rows by which the folder that paths start from is chosen


def is_table(file: Location) -> bool:
    """Whether a file's name is that of a table."""
    return file.name.lower().endswith((".csv", ".tsv", ".xlsx"))


def locate_rows(table: LabelTable) -> list[tuple[TableRow, Location, bool]]:
    """Each row that has a path, with the file that it names and whether that exists."""
    records = [record for record in table.records if record.path.strip()]
    base = _base(table, records[:: len(records) // _BASE_SAMPLE + 1])
    return [(record, *_find(base, record.path)) for record in records]


def list_table(table: LabelTable, listing: Listing, split: str = "train") -> None:
    """Add a table's images to a listing. `split` is for rows that give none."""
    where, rows = table.location, locate_rows(table)
    if not any(exists for _, _, exists in rows):
        first_row = f" Line {rows[0][0].line} would be {rows[0][1]}." if rows else ""
        raise InputError(
            f"{where} names no file that exists.{first_row} Give paths relative to the table."
        )
    for record in table.records:
        if record.label.strip() and not record.path.strip():
            listing.skip(where, f"line {record.line} has a label but no path")
    seen: dict[str, tuple[int, Example]] = {}
    # Paths that start with train/ and test/ say as much as a split column does.
    path_splits = {_path_split(record) for record, _, exists in rows if exists}
    by_path = len(path_splits) > 1 and None not in path_splits
    for record, file, exists in rows:
        label, group = class_name(record.label), class_name(record.group) or None
        if not exists or not label:
            fault = "has no label" if exists else "no such file"
            listing.skip(file, f"{fault} (line {record.line} of {where.name})")
            continue
        own_split = _split(table, record) or (_path_split(record) if by_path else None)
        example = Example(file, label, group, own_split or split)
        line, first = seen.setdefault(os.path.abspath(str(file)), (record.line, example))  # noqa: PTH100
        for role in ("label", "split", "group"):
            if getattr(first, role) != getattr(example, role):
                raise InputError(
                    f"{where} lists {record.path} twice: with the {role} {getattr(first, role)!r} "
                    f"on line {line}, and {getattr(example, role)!r} on line {record.line}. "
                    "Remove one of the lines."
                )
    if not seen:
        raise InputError(f"No image in {where} has a label. Fill in the label column.")
    listing.examples += [example for _, example in seen.values()]
    _note_merged_spellings(table)


def _split(table: LabelTable, record: TableRow) -> str | None:
    split = split_name(record.split)
    if record.split.strip() and not split:
        raise InputError(
            f"{table.location}, line {record.line}: the split {record.split!r} is not train, val "
            "or test. Correct it, or rename the column."
        )
    return split


def _path_split(record: TableRow) -> str | None:
    folders = record.path.replace("\\", "/").removeprefix("./").split("/")[:-1]
    return split_name(folders[0]) if folders else None


def _note_merged_spellings(table: LabelTable) -> None:
    typed = defaultdict(set)
    for label in {record.label for record in table.records}:
        typed[class_name(label)].add(unicodedata.normalize("NFC", label))
    for name, spellings in sorted(typed.items()):
        if name and len(spellings) > 1:
            shown = " and ".join(map(repr, sorted(spellings)))
            log.warning("In %s, %s differ only in spaces and are one class.", table.location, shown)


def _base(table: LabelTable, sample: list[TableRow]) -> Location:
    """The one folder from which the paths start. Row by row, namesakes could be mixed up."""
    home = table.location.parent

    def hits(base: Location) -> int:
        return sum(_find(base, record.path)[1] for record in sample)

    # Predictions give paths from where the command ran.
    usual = [Path(), home] if table.is_predictions and isinstance(home, Path) else [home]
    best = max(usual, key=hits)
    if hits(best) or not sample:
        return best
    below = {folder: count for folder in entries(home).folders if (count := hits(folder))}
    namesakes = [f for f in below if f.name.lower() == Path(table.location.name).stem.lower()]
    if len(below) > 1 and not namesakes:
        first, second, *_ = below
        raise InputError(
            f"The files in {table.location} could be those in {first} or in {second}. "
            "Give paths relative to the table."
        )
    outside = [Path()] if isinstance(home, Path) and hits(Path()) else []
    return [*namesakes, *below, *outside, home][0]


def _find(base: Location, typed: str) -> tuple[Location, bool]:
    """A path as it may have been typed on another system, and whether it exists."""
    plain = typed.strip().replace("\\", "/")
    composed = (unicodedata.normalize(form, plain) for form in ("NFC", "NFD"))
    for spelling in dict.fromkeys([typed, plain, *composed]):
        file = base / spelling
        with suppress(OSError):
            file = locate(file) if isinstance(file, Path) else file
            if file.is_file():
                return file, True
    return base / plain, False
