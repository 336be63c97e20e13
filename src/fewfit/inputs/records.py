"""What every format of label file is read into."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple

from fewfit.errors import InputError
from fewfit.images.sources import Location
from fewfit.inputs.extents import Extent

MAX_ROWS = 2_000_000  # as many as a zip may have files
MAX_COLUMNS = 4096  # room for a column a class, at four times ImageNet's

SEVERAL_LABELS = "has several labels"
DATE = "\0date "  # starts a cell that a spreadsheet has turned into a date

Row = tuple[str, Sequence[Any]]  # where it is, such as `line 7`, and its cells


class NotATableError(InputError):
    """A file can be read, but does not name images, or does not label them."""


class Labels(Enum):
    """What is asked of a table's labels."""

    NEEDED = auto()
    OPTIONAL = auto()  # beside class folders, so only a column that is named like labels counts
    UNUSED = auto()  # the images are to be predicted


class Record(NamedTuple):
    """One image or box, as a file gives it."""

    place: str
    image: Any  # a path as it was typed, or the source itself
    label: str = ""
    split: str = ""
    group: str = ""
    extent: Extent | None = None
    fault: str = ""  # why it must be left out
    alias: str = ""  # another name to look for
    guess: bool | None = False  # as `predictions.is_guess` gives it

    def labelled(self, labels: Iterable[str]) -> "Record":
        """With its one label, or with a fault if it has several."""
        names = [name for name in dict.fromkeys(labels) if name.strip()]
        if len(names) > 1:
            return self._replace(fault=f"{SEVERAL_LABELS}: {', '.join(names)}")
        return self._replace(label="".join(names))


@dataclass(frozen=True)
class Grid:
    """Rows under a header. A column without a name has an empty one."""

    location: Location | None  # None for one in memory
    header: Sequence[str]
    rows: Sequence[Row]
    is_legacy_text: bool = False
    unread: tuple[str, ...] = ()  # the file's other parts

    @property
    def name(self) -> str:
        return str(self.location or "The table")

    def column(self, number: int) -> list[Any]:
        return [cells[number] if number < len(cells) else None for _, cells in self.rows]


@dataclass(frozen=True)
class LabelTable:
    """The records of a file, or of a folder that has a file for each photo."""

    location: Location | None
    records: list[Record]
    format: str = "table"
    columns: dict[str, str] = field(default_factory=dict)  # names, by role
    unused: tuple[str, ...] = ()  # names of columns
    is_predictions: bool = False
    has_labels: bool = True
    is_folder: bool = False
    files: tuple[Location, ...] = ()  # the others that were read for it
    integer_labels: bool = False  # of a frame; a file's labels are text as typed

    @property
    def name(self) -> str:
        return str(self.location or "The table")

    @cached_property
    def has_boxes(self) -> bool:
        return any(record.extent for record in self.records)

    @property
    def adds_images(self) -> bool:
        """Whether its images are something other than whole files."""
        return self.has_boxes or not all(isinstance(r.image, str) for r in self.records)

    def summary(self) -> dict[str, Any]:
        path = self.location and str(self.location)
        return {"path": path, "format": self.format, "columns": self.columns, "unused": self.unused}


def check_size(where: object, rows: int = 0, columns: int = 0) -> None:
    """Refuse a table past the limits."""
    for count, most, unit in ((rows, MAX_ROWS, "rows"), (columns, MAX_COLUMNS, "columns")):
        if count > most:
            raise InputError(
                f"{where} has {count:,} {unit}, over the limit of {most:,}. Remove some."
            )


def text_of(cell: Any) -> str:
    """A cell as text, empty for any library's missing value. A frame makes 1 into 1.0."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        return "" if cell != cell else str(int(cell) if cell.is_integer() else cell)
    return "" if cell is None or (text := str(cell)) in ("<NA>", "NaT") else text
