"""YOLO: a text file for each photo, with class numbers that a YAML file or a list names."""

import os
import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from fewfit.errors import InputError
from fewfit.images.formats import has_image_suffix
from fewfit.images.sources import Location
from fewfit.inputs.extents import FRACTIONS, around, from_centre, number
from fewfit.inputs.formats.text import read_bytes, read_text
from fewfit.inputs.records import LabelTable, NotATableError, Record, text_of
from fewfit.inputs.scanning import Scanner, above, as_folder, own_name

_NAME_LISTS = ("classes.txt", ".names", ".labels")
_LINE = re.compile(r"\s*\d+(\.0*)?([ \t]+[-+\d.eE]+){4,}\s*")
_SAMPLE = 20  # files that tell what the rest are


def read_yolo(file: Location, scanner: Scanner, encoding: str | None) -> LabelTable:
    """The data set that a YAML file describes."""
    if config := _config(file, encoding):
        root = file.parent / text_of(config.get("path") or ".")
        table = _table(root if as_folder(root) else file.parent, scanner, encoding, file, config)
        if table:
            return table
    raise NotATableError(f"{file} does not lead to YOLO labels. Put it beside `images`.")


def find_yolo(folder: Location, scanner: Scanner, encoding: str | None) -> LabelTable | None:
    """The data set in a folder that has class names, `labels`, or text files beside its photos."""
    named = [file for file in _name_files(folder, scanner) if _names(file, encoding)]
    below = {each.name.lower(): each for each in scanner.entries(folder).folders}
    if not (named or "labels" in below or any(_pairs(folder, folder, scanner))):
        return None
    if "labels" in below:
        named += _name_files(below["labels"], scanner)
    if not named and own_name(folder).lower().startswith(("train", "val", "test")):
        named = [f for f in _name_files(above(folder), scanner) if _names(f, encoding)]
    if len({tuple(_names(file, encoding).items()) for file in named}) > 1:
        raise InputError(f"{named[0]} and {named[-1]} both name YOLO classes. Keep one of them.")
    file = named[0] if named else None
    return _table(folder, scanner, encoding, file, _config(file, encoding) if file else {})


def _table(
    root: Location,
    scanner: Scanner,
    encoding: str | None,
    name_file: Location | None,
    config: dict[str, Any],
) -> LabelTable | None:
    pairs = [pair for folder in scanner.folders(root) for pair in _pairs(folder, root, scanner)]
    texts = [read_bytes(file).decode("utf-8-sig", "replace") for _, file in pairs]
    sample = [text for text in texts if text.strip()][:_SAMPLE]
    if not any(_LINE.fullmatch(text.strip().splitlines()[0]) for text in sample):
        return None
    names = _names(name_file, encoding) if name_file else {}
    splits, lists = _splits(root, config, encoding)
    records = []
    for (photo, file), text in zip(pairs, texts, strict=True):
        path = PurePath(os.path.relpath(str(photo), str(root)))
        split = splits.get(path.name) or next(filter(None, map(splits.get, path.parents)), "")
        for line, words in enumerate(map(str.split, text.splitlines()), 1):
            if words:
                place = f"line {line} in {file.name}"
                records.append(_record(Record(place, photo, split=split), words, names, config))
    files = (*filter(None, [name_file]), *lists, *(file for _, file in pairs))
    return LabelTable(root, records, "YOLO", is_folder=True, files=files)


def _record(record: Record, words: list[str], names: dict[str, str], config: Any) -> Record:
    """Four numbers are a box, which a confidence or key points may follow. More are a polygon."""
    kind, values = text_of(number(words[0])), [number(word) for word in words[1:]]
    if len(values) < 4 or not kind.isdigit():
        return record._replace(fault="not a class number and a box")
    if names and kind not in names:
        return record._replace(fault=f"the class {kind} has no name")
    if len(values) < 6 or len(values) % 2 or "kpt_shape" in config:
        extent = from_centre(values[0], values[1], values[2], values[3], FRACTIONS)
    else:
        extent = around(zip(values[::2], values[1::2], strict=True), FRACTIONS)
    return record._replace(label=names.get(kind, kind), extent=extent)


def _pairs(
    folder: Location, root: Location, scanner: Scanner
) -> Iterator[tuple[Location, Location]]:
    """Each photo with its text file: beside it, or where `labels` stands for `images`."""
    parts = list(PurePath(os.path.relpath(str(folder), str(root))).parts)
    homes = [folder]
    if at := [i for i, part in enumerate(parts) if part.lower() == "images"]:
        parts[at[-1]] = "labels" if parts[at[-1]].islower() else "Labels"
        homes += filter(as_folder, [root / "/".join(parts)])
    texts = {file.name[:-4]: file for home in homes for file in scanner.files(home, ".txt")}
    for name in scanner.entries(folder).names if texts else ():
        if has_image_suffix(name) and (file := texts.get(name.rpartition(".")[0])):
            yield folder / name, file


def _name_files(folder: Location, scanner: Scanner) -> list[Location]:
    return scanner.files(folder, ".yaml", ".yml") + scanner.files(folder, *_NAME_LISTS)


def _names(file: Location, encoding: str | None) -> dict[str, str]:
    if file.name.lower().endswith(_NAME_LISTS):
        names = read_text(file, encoding).content.rstrip().splitlines()
    else:
        names = _config(file, encoding).get("names", [])
    numbered = names.items() if isinstance(names, dict) else enumerate(names)
    return {str(key): name.strip() for key, name in numbered if isinstance(name, str)}


def _config(file: Location, encoding: str | None) -> dict[str, Any]:
    """Empty for any other YAML. Every value stays text, so a class may be called `no` or `007`."""
    if not file.name.lower().endswith((".yaml", ".yml")):
        return {}
    text = read_text(file, encoding).content
    if not re.search(r"^\W*names\W*:", text, re.MULTILINE):
        return {}
    import yaml

    try:
        config = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{file} is not valid YAML: {' '.join(str(error).split())}") from error
    is_yolo = isinstance(config, dict) and isinstance(config.get("names"), dict | list)
    return {k: v for k, v in config.items() if k != "path" or isinstance(v, str)} if is_yolo else {}


def _splits(
    root: Location, config: dict[str, Any], encoding: str | None
) -> tuple[dict[str | PurePath, str], list[Location]]:
    """By folder or by photo's name, with the lists that were read. `train` has the last word."""
    splits: dict[str | PurePath, str] = {}
    lists = []
    for split in ("test", "val", "train"):
        entries = config.get(split) or []
        for entry in filter(
            lambda e: isinstance(e, str), entries if isinstance(entries, list) else [entries]
        ):
            relative = entry.removeprefix("../")  # as Roboflow writes it
            if relative.endswith(".txt") and (file := root / relative).is_file():
                lines = read_text(file, encoding).content.replace("\\", "/").splitlines()
                splits |= {line.strip().rpartition("/")[2]: split for line in lines}
                lists.append(file)
            else:
                splits[PurePath(relative)] = split
    return splits, lists
