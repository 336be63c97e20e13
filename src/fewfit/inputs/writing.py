"""Writing CSV files that are safe to open in a spreadsheet."""

import codecs
import csv
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import TextIO

from fewfit.files import check_output, replacing_file
from fewfit.images.names import protect

WriteRow = Callable[[Iterable[object]], None]

_FIXED_COLUMNS = 4  # later ones vary with a command's options
# A file name that is not valid UTF-8 keeps its bytes, so that it still opens.
_ERRORS = "surrogateescape"


@contextmanager
def table_writer(
    path: Path | None, header: Sequence[str], check: Callable[[Path], None] | None = None
) -> Iterator[WriteRow]:
    """Yield a function that writes a row, to standard output if `path` is None.

    The file appears whole when the block succeeds. `check` raises if what is there must stay;
    without one, only a table that starts with the same columns is replaced.
    """
    if path is None:
        if not sys.stdout.isatty() and hasattr(sys.stdout, "reconfigure"):
            sys.stdout.reconfigure(encoding="utf-8", errors=_ERRORS)  # a pipe gets the file's text
        yield _start(sys.stdout, header)
        return
    check = check or partial(check_output, is_ours=partial(_has_header, header), kind="table")
    check(path)
    with replacing_file(path) as staged:
        with open(staged, "w", encoding="utf-8", errors=_ERRORS, newline="") as file:
            yield _start(file, header)
        _mark_as_unicode(staged)
        check(path)  # it may have been edited meanwhile


def _has_header(header: Sequence[str], path: Path) -> bool:
    if not path.is_file():
        return False
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        first = file.readline(4096).rstrip("\n").split(",")
    return first[: min(len(header), _FIXED_COLUMNS)] == list(header[:_FIXED_COLUMNS])


def _mark_as_unicode(path: Path) -> None:
    """Excel garbles UTF-8 that has no byte-order mark. ASCII needs none, and is spared it."""
    with open(path, "rb+") as file:
        if all(chunk.isascii() for chunk in iter(partial(file.read, 1 << 20), b"")):
            return
        with TemporaryFile(dir=path.parent) as copy:
            file.seek(0)
            shutil.copyfileobj(file, copy)
            file.seek(0)
            copy.seek(0)
            file.write(codecs.BOM_UTF8)
            shutil.copyfileobj(copy, file)


def _start(file: TextIO, header: Sequence[str]) -> WriteRow:
    plain = csv.writer(file, lineterminator="\n")
    quoted = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_ALL)

    def write_row(values: Iterable[object]) -> None:
        cells = ["" if value is None else protect(str(value)) for value in values]
        # csv leaves these bare, yet a spreadsheet may start a new cell or row at them.
        risky = any(mark in cell for cell in cells for mark in ";\t\r")
        (quoted if risky else plain).writerow(cells)

    write_row(header)
    return write_row
