"""From a table's records to the images that they stand for."""

import os
import unicodedata
from collections import defaultdict
from itertools import takewhile
from pathlib import PurePath
from typing import NamedTuple

from fewfit.errors import InputError, UnreadableImageError
from fewfit.images.boxes import Photo, photo_of
from fewfit.images.decode import upright_size
from fewfit.images.names import class_name, split_name
from fewfit.images.sources import Source, as_source, source_name, split_fragment
from fewfit.inputs.imageset import Skipped
from fewfit.inputs.listing import Example, Listing, key_of
from fewfit.inputs.locating import find_files, find_namesakes
from fewfit.inputs.records import SEVERAL_LABELS, LabelTable, Record
from fewfit.inputs.scanning import Scanner

NO_FILE = "no such file"


class NoLabelsError(InputError):
    """A table has a column of labels, but nothing in it can be used."""


class Located(NamedTuple):
    record: Record
    source: Source | None  # None for a record with no path
    fault: str  # why the image cannot be had


def locate_records(table: LabelTable, scanner: Scanner, encoding: str | None) -> list[Located]:
    """Each record with its image, or with the box that it cuts from it."""
    typed = [r for r in table.records if isinstance(r.image, str) and r.image.strip()]
    namesakes = find_namesakes(table, typed, scanner, encoding)
    typed = [r for r in typed if (r.image, r.label) not in namesakes]
    paths = {split_fragment(r.image)[0]: split_name(r.split) for r in typed}
    found, base = find_files(table, paths, scanner, encoding)
    if aliases := {r.alias: split_name(r.split) for r in typed if r.alias and r.image not in found}:
        taken = set(found.values())  # a stale alias may be another photo's name by now
        others = find_files(table, aliases, scanner, encoding)[0]
        found = {name: file for name, file in others.items() if file not in taken} | found
    sizes: dict[object, tuple[int, int]] = {}
    located = []
    for record in table.records:
        if not isinstance(record.image, str):
            source = as_source(record.image)
        elif not record.image.strip():
            located.append(Located(record, None, "has no path"))
            continue
        else:
            path, part = split_fragment(record.image)
            file = namesakes.get((record.image, record.label)) or found.get(path)
            if (file := file or found.get(record.alias)) is None:
                missing = base / path.strip().replace("\\", "/")
                located.append(Located(record, part(missing), NO_FILE))
                continue
            source = part(file)
        try:
            if record.extent:
                photo = photo_of(source)
                source = record.extent.in_photo(photo, _size(photo, sizes))
            located.append(Located(record, source, ""))
        except UnreadableImageError as error:
            located.append(Located(record, source, str(error)))
    return located


def _size(photo: Photo, sizes: dict[object, tuple[int, int]]) -> tuple[int, int]:
    if (key := key_of(photo)) not in sizes:
        sizes[key] = upright_size(photo)
    return sizes[key]


def faults_of(table: LabelTable, rows: list[Located]) -> list[Skipped]:
    """The records that cannot be used."""
    faults = []
    for record, source, fault in rows:
        if source is None and (record.fault or record.label.strip()):
            reason = f": {record.fault}" if record.fault else " has a label but no path"
            faults.append(Skipped(table.name, record.place + reason))
        elif source is not None and (fault := fault or record.fault):
            faults.append(Skipped(source_name(source), f"{fault} ({_place(table, record)})"))
    return faults


def _place(table: LabelTable, record: Record) -> str:
    if table.location is None or table.is_folder or table.format == "Pascal VOC":
        return record.place
    return f"{record.place} of {table.location.name}"


def list_table(table: LabelTable, rows: list[Located], split: str = "train") -> Listing:
    """A table's labelled images. `split` is for rows that give none."""
    _check_usable(table, rows)
    listing = Listing(skipped=faults_of(table, rows), tables=[table])
    seen: dict[object, tuple[Record, Example]] = {}
    for (record, source, fault), own_split in zip(rows, splits_of(table, rows), strict=True):
        label, group = class_name(record.label), class_name(record.group) or None
        if source is None or fault or record.fault:
            continue
        if not label:
            listing.skip(source, f"has no label ({_place(table, record)})")
        else:
            example = Example(source, label, group, own_split or split, record.guess)
            _check_agree(table, seen.setdefault(key_of(source), (record, example)), record, example)
    if not seen:
        fault = (
            f" {listing.skipped[0].path}: {listing.skipped[0].reason}." if listing.skipped else ""
        )
        raise NoLabelsError(f"No image in {table.name} has a label that can be used.{fault}")
    listing.examples += [example for _, example in seen.values()]
    listing.notes += _merged_spellings(table)
    return listing


def splits_of(table: LabelTable, rows: list[Located]) -> list[str | None]:
    """Folders called `train` and `test` say as much as a split column does."""
    names = [
        source_name(photo_of(s)) if s is not None and not fault else "" for _, s, fault in rows
    ]
    folders = {os.path.dirname(name) for name in names if name}  # noqa: PTH120 (a Path is slower)
    parts = {folder: PurePath(folder).parts for folder in folders}
    levels = zip(*parts.values(), strict=False)
    common = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
    by_folder = {f: next(filter(None, map(split_name, p[common:])), None) for f, p in parts.items()}
    if None in by_folder.values() or len(set(by_folder.values())) < 2:
        by_folder = {}
    given = {text: split_name(text) for text in {row.record.split for row in rows}}
    for record, _, _ in rows:
        if record.split.strip() and not given[record.split]:
            raise InputError(
                f"{table.name}, {record.place}: the split {record.split!r} is not train, val "
                "or test. Correct it, or rename the column."
            )
    return [
        given[row.record.split] or by_folder.get(os.path.dirname(name))  # noqa: PTH120
        for row, name in zip(rows, names, strict=True)
    ]


def names_no_file(rows: list[Located]) -> bool:
    return all(row.source is None or row.fault == NO_FILE for row in rows)


def _check_usable(table: LabelTable, rows: list[Located]) -> None:
    if names_no_file(rows):
        named = [row for row in rows if row.source is not None][:1]
        first = "".join(
            f" {r.place.capitalize()} would be {source_name(s or b'')}." for r, s, _ in named
        )
        raise InputError(
            f"{table.name} names no file that exists.{first} Put the images beside it or in a "
            "folder below it, or give paths relative to it."
        )
    several = [record for record, _, _ in rows if record.fault.startswith(SEVERAL_LABELS)]
    if 2 * len(several) > len(rows):
        raise InputError(
            f"In {table.name}, most images have several labels ({several[0].place} "
            f"{several[0].fault}). An image gets one class: keep one label for each."
        )


def _check_agree(
    table: LabelTable, first: tuple[Record, Example], record: Record, example: Example
) -> None:
    for role in ("label", "split", "group"):
        if (earlier := getattr(first[1], role)) != (later := getattr(example, role)):
            raise InputError(
                f"{table.name} lists {source_name(example.source) or 'an image'} twice: with the "
                f"{role} {earlier!r} on {first[0].place}, and {later!r} on {record.place}. "
                "Remove one of them."
            )


def _merged_spellings(table: LabelTable) -> list[str]:
    typed = defaultdict(set)
    for label in {record.label for record in table.records}:
        typed[class_name(label)].add(unicodedata.normalize("NFC", label))
    return [
        f"In {table.name}, {' and '.join(map(repr, sorted(spellings)))} differ only in spaces "
        "and are one class."
        for name, spellings in sorted(typed.items())
        if name and len(spellings) > 1
    ]
