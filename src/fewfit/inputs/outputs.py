"""Knowing what fewfit wrote by its content, whatever it is called."""

import csv
import re
from typing import Literal

from fewfit.errors import UnreadableImageError
from fewfit.images.sources import Location, open_binary, reading
from fewfit.inputs.predictions import is_header

OutputKind = Literal[
    "model",
    "run",
    "comparison",
    "sorted folder",
    "folder of heat maps",
    "folder of results",
    "web bundle",
    "report",
    "export",
    "table of predictions",
]

SORTED_TABLE, SORTED_RECORD = "labels.csv", ".fewfit-sorted.json"

_START_BYTES = 4096
_RECORD = rb'\s*\{\s*"format": \d+,'
# For each folder, a file in it and how that starts.
_FOLDERS: dict[OutputKind, tuple[str, bytes]] = {
    "model": ("model.json", rb'.*"kind":\s*"fewfit model"'),
    "run": ("run.json", _RECORD + rb'.*"settings": \{.*"benchmark":'),
    "comparison": (".fewfit-compare", rb""),
    "sorted folder": (SORTED_RECORD, rb""),
    "folder of heat maps": ("explanations.json", _RECORD + rb'.*"explanations": \['),
    "folder of results": ("analysis.json", _RECORD + rb'\s*"analysis": "'),
    "web bundle": ("classifier.json", _RECORD + rb'\s*"kind": "fewfit web bundle"'),
}
_FILES: dict[OutputKind, bytes] = {
    "report": rb'\s*<!doctype html>.{0,250}<meta name="generator" content="fewfit ',
    "export": rb".{0,8}\x12\x06fewfit",  # protobuf puts the producer's name second
}


def output_kind(location: Location) -> OutputKind | None:
    """What a file or folder is, if fewfit wrote it. It may have been edited or added to since."""
    if (start := _start(location)) is not None:
        for kind, pattern in _FILES.items():
            if re.match(pattern, start, re.DOTALL):
                return kind
        return "table of predictions" if _starts_predictions(start) else None
    for kind, (name, pattern) in _FOLDERS.items():
        if (start := _start(location / name)) is not None and re.match(pattern, start, re.DOTALL):
            return kind
    return None


def _start(file: Location) -> bytes | None:
    try:
        with reading(), open_binary(file) as stream:
            return stream.read(_START_BYTES)
    except UnreadableImageError:
        return None


def _starts_predictions(start: bytes) -> bool:
    lines = start.decode("utf-8-sig", "replace").splitlines()[:1]
    return any(
        is_header(cells) for delimiter in ",;\t" for cells in csv.reader(lines, delimiter=delimiter)
    )
