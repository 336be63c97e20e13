"""Writing CSV files that are safe to open in a spreadsheet."""

import csv
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from fewfit.files import check_output, replacing_file
from fewfit.images.names import protect

WriteRow = Callable[[Iterable[object]], None]

_FIXED_COLUMNS = 4  # later ones vary with a command's options


@contextmanager
def table_writer(path: Path | None, header: Sequence[str]) -> Iterator[WriteRow]:
    """Yield a function that writes a row, to standard output if `path` is None.

    The file appears whole when the block succeeds. It replaces only a table of the same kind.
    """
    if path is None:
        yield _start(sys.stdout, header)
        return
    check_output(path, lambda earlier: has_header(earlier, header), "table")
    with (
        replacing_file(path) as staged,
        # A file name that is not valid UTF-8 keeps its bytes, so that it still opens.
        open(staged, "w", encoding="utf-8", errors="surrogateescape", newline="") as file,
    ):
        yield _start(file, header)


def has_header(path: Path, header: Sequence[str]) -> bool:
    """Whether a file starts as `table_writer` starts a table with this header."""
    if not path.is_file():
        return False
    with open(path, encoding="utf-8", errors="replace") as file:
        first = file.readline(4096).rstrip("\n").split(",")
    return first[: min(len(header), _FIXED_COLUMNS)] == list(header[:_FIXED_COLUMNS])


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
