"""What a table's cell means: an image, a flag, one label or several."""

import ast
import json
import os
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from PIL import Image

from fewfit.images.stored import StoredImage
from fewfit.inputs.extents import number
from fewfit.inputs.records import text_of
from fewfit.inputs.vocabulary import names_image

_SET, _UNSET = ("true", "yes", "x"), ("", "false", "no", "nan", "n/a")
_NUMBERS = re.compile(r"\d+([ ;|]\d+)+|\d+(, ?\d+){2,}( .*)?")  # `1,5` may be one and a half
_LONGEST_LITERAL = 1000  # characters; Python's parser is not made for more


def is_image_cell(cell: Any) -> bool:
    if isinstance(cell, dict):
        return "bytes" in cell or "path" in cell
    if isinstance(cell, np.ndarray):
        return cell.ndim > 1
    return isinstance(cell, bytes | os.PathLike | Image.Image | StoredImage) or names_image(cell)


def is_flag(text: str) -> bool:
    return text.lower() in _SET + _UNSET or number(text) in (0, 1)


def is_set(cell: Any) -> bool:
    text = text_of(cell).strip()
    return text not in ("", "0") and (text.lower() in _SET or number(text) == 1)


def unpacked(cell: Any) -> Any:
    """A list or an object, also where JSON or pandas has written it as text; else the cell."""
    if isinstance(cell, np.ndarray | tuple | set):
        return list(cell)
    if isinstance(cell, str) and cell[:1] + cell[-1:] in ("[]", "{}"):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
        if len(cell) < _LONGEST_LITERAL:
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return unpacked(ast.literal_eval(cell.replace("' '", "', '")))
    return cell


def joined_labels(labels: Iterable[str], column: str) -> set[str]:
    """Those of a column's labels that are several in one cell, to judge by the others.

    `cat;dog` is, if `cat` is found elsewhere. `red fox` or `fox, red` is only if both words are
    classes themselves, or if the column shows that it is made of lists.
    """
    distinct = {label.strip() for label in labels}
    joined = set(filter(_NUMBERS.fullmatch, distinct))
    is_plural = column.endswith("s") and not column.endswith(("ss", "is", "us", "species"))
    for separator in (";|", ",+&/", " "):
        parts = {
            label: {part.strip() for part in re.split(f"[{separator}]", label)} - {""}
            for label in distinct
        }
        uses = Counter(part for each in parts.values() for part in each)
        # More combinations than words; or words that are joined by `_`, since a space separates.
        is_evident = len(distinct) > len(uses) or (separator == " " and "_" in "".join(uses))
        is_list = separator == ";|" or column == "tags" or (is_plural and is_evident)
        for label, each in parts.items():
            is_shared = any(uses[part] > 1 for part in each)
            if len(each) > 1 and (each <= distinct or (is_list and is_shared)):
                joined.add(label)
    return joined
