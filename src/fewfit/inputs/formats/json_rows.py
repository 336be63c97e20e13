"""JSON Lines, and JSON that holds rows."""

import json
import re
from typing import Any

from fewfit.errors import InputError
from fewfit.images.sources import Location
from fewfit.inputs.formats.text import damaged, read_text
from fewfit.inputs.records import Grid, NotATableError, check_size
from fewfit.inputs.vocabulary import names_image

_SPACE = re.compile(r"\s*")


def read_json(file: Location, encoding: str | None) -> Any:
    """The file's value, or the list of its values if it has one a line."""
    text, decoder, values = read_text(file, encoding).content, json.JSONDecoder(), []
    at = len(text) - len(text.lstrip())
    try:
        while at < len(text):
            value, at = decoder.raw_decode(text, at)
            values.append(value)
            at += len(_SPACE.match(text, at)[0])  # type: ignore[index]
    except (ValueError, RecursionError) as error:
        raise damaged(file, text, f"is not valid JSON ({error}). Mend it.") from error
    except MemoryError as error:
        raise InputError(f"{file} is too large for the memory that is free.") from error
    is_one = len(values) == 1 and (file.name.lower().endswith(".json") or type(values[0]) is list)
    return values[0] if is_one else values


def json_grid(file: Location, value: Any) -> Grid:
    """From a list of objects, perhaps under one key, or from an object of paths and labels."""
    if isinstance(value, dict):
        lists = [each for each in value.values() if _is_rows(each)]
        if value and all(map(names_image, value)):
            value = [
                {**(cells if isinstance(cells, dict) else {"label": cells}), "path": path}
                for path, cells in value.items()
            ]
        elif len(lists) == 1:
            value = lists[0]
    if not _is_rows(value):
        raise NotATableError(f"{file} is neither a list of images nor COCO or Label Studio JSON.")
    header = list(dict.fromkeys(key for row in value for key in row))
    check_size(file, len(value), len(header))
    rows = [(f"row {n}", [row.get(key) for key in header]) for n, row in enumerate(value, 1)]
    return Grid(file, header, rows)


def _is_rows(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(row, dict) for row in value)
