"""The table that `predict` writes, and how the user's edits are told from the model's words.

Each row's `check` is a digest of its file name, label and status. The last row's goes on with a
digest of the whole table. Both are taken of values, not bytes, so a spreadsheet may save it again.
"""

import csv
import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path

from fewfit.errors import InputError
from fewfit.files import check_output
from fewfit.images.names import protect, unprotect
from fewfit.inputs.writing import WriteRow, table_writer

COLUMNS = ("path", "label", "confidence", "status", "reason")
CHECK = "check"
PROBABILITY = "probability:"  # before a class's name

_GUESSED = ("ok", "unsure", "unfamiliar")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?")
# How spreadsheets save text. The digest proves which it was.
_SAVED_AS = tuple(product(("utf-8-sig", "cp1252", "utf-16"), ",;\t"))


def is_header(cells: Sequence[str]) -> bool:
    """Whether these are `predict`'s columns, though some were added, moved or removed since."""
    names = {cell.strip().casefold() for cell in cells}
    return {"path", "label"} <= names and len(names & {"confidence", "status", CHECK}) > 1


def is_guess(row: Mapping[str, str]) -> bool | None:
    """Whether a row's label is still the model's. The user's has another label, or is `checked`.

    None where it looks so but has no check, as in a table of fewfit 0.2.
    """
    cells = {name.strip().casefold(): cell.strip() for name, cell in row.items()}
    path, label, confidence, status = (cells.get(name, "") for name in COLUMNS[:4])
    if check := cells.get(CHECK):
        checks = {_row_check(path, label, each) for each in _GUESSED}
        return bool(label) and status.casefold() != "checked" and check.partition("-")[0] in checks
    is_number = _NUMBER.fullmatch(confidence.rstrip("% "))
    return None if label and is_number and status in _GUESSED else False


@contextmanager
def predictions_writer(path: Path | None, classes: Sequence[str] = ()) -> Iterator[WriteRow]:
    """Yield a function that takes a value for each of COLUMNS, then for each of `classes`."""
    header = [*COLUMNS, *(PROBABILITY + name for name in classes), CHECK]
    whole = hashlib.sha256(_values(header))
    held: list[str] = []  # a row waits for the next, since the last one's check is longer

    with table_writer(path, header, check_predictions_output) as write:

        def write_row(values: Iterable[object]) -> None:
            if held:
                write(held)
            held[:] = ["" if value is None else str(value) for value in values]
            saved = [protect(cell) for cell in held]
            held.append(_row_check(saved[0], saved[1], saved[3]))
            whole.update(_values([*saved, held[-1]]))

        yield write_row
        if held:
            write([*held[:-1], f"{held[-1]}-{whole.hexdigest()[:12]}"])


def check_predictions_output(path: Path) -> None:
    """Refuse to replace anything but a table of predictions that nobody has changed."""
    if path.is_file() and path.stat().st_size and not is_untouched(path):
        raise InputError(
            f"{path} is not a table just as `fewfit predict` wrote it. It may hold your own "
            "labels, so it is left as it is. Choose another output path, or remove it yourself."
        )
    check_output(path, Path.is_file, "table")


def is_untouched(path: Path) -> bool:
    """Whether a file holds the rows that `predictions_writer` wrote, and nothing else."""
    for encoding, delimiter in _SAVED_AS:
        with (
            suppress(csv.Error, UnicodeError),
            open(path, encoding=encoding, errors="surrogateescape", newline="") as file,
        ):
            if _is_whole(filter(any, csv.reader(file, delimiter=delimiter))):
                return True
    return False


def _is_whole(rows: Iterator[list[str]]) -> bool:
    header = next(rows, [])
    if not is_header(header) or CHECK not in header:
        return False
    whole, column = hashlib.sha256(_values(header)), header.index(CHECK)
    for row in rows:
        if len(row) <= column:
            return False
        row[column], _, claimed = row[column].partition("-")
        whole.update(_values(row))
        if claimed:
            return claimed == whole.hexdigest()[:12] and next(rows, None) is None
    return False


def _row_check(path: str, label: str, status: str) -> str:
    """Without the folders, which a user may move. The letter keeps it from becoming a number."""
    name = re.split(r"[/\\]", path)[-1]
    return f"x{hashlib.sha256(_values([name, label, status])).hexdigest()[:7]}"


def _values(cells: Iterable[str]) -> bytes:
    values = [_value(cell) for cell in cells]
    while values and values[-1] == "":
        values.pop()
    return json.dumps(values).encode()


def _value(cell: str) -> str:
    """What is left of a cell when a spreadsheet has made `007` into `7`, or `0.5` into `0,5`."""
    text = unicodedata.normalize("NFC", unprotect(cell).strip())
    if _NUMBER.fullmatch(text):
        return f"{float(text.replace(',', '.')):.15g}"
    return text.upper() if text.lower() in ("true", "false") else text
