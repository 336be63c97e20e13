"""A table's columns while they are being given their parts."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import compress

from fewfit.errors import InputError
from fewfit.images.names import plain_name
from fewfit.inputs.cells import is_image_cell
from fewfit.inputs.records import Grid, NotATableError, text_of

_NO_ID = re.compile(r"\W*((grand )?totals?|sum|count|mean|average)?\W*", re.IGNORECASE)


class MissingColumnError(NotATableError):
    """An option names a column that a table lacks."""


def title(grid: Grid, number: int) -> str:
    return grid.header[number] or f"column {number + 1}"


class FreeColumns:
    """The columns that have no part yet."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.keys = [plain_name(name) for name in grid.header]
        self.numbers = [i for i, name in enumerate(grid.header) if name or any(self.texts(i))]

    def texts(self, number: int) -> list[str]:
        return [text_of(cell).strip() for cell in self.grid.column(number)]

    def judge_by_images(self, path: int) -> None:
        """Rows of units, totals or remarks say nothing of what a column holds."""
        cells = self.grid.column(path)
        is_image = [is_image_cell(cell) for cell in cells]
        if 2 * sum(is_image) < len(cells):  # they are ids
            is_image = [not _NO_ID.fullmatch(text) for text in self.texts(path)]
        self.grid = replace(self.grid, rows=list(compress(self.grid.rows, is_image)))

    def named(self, test: Callable[[str], bool]) -> list[int]:
        return [i for i in self.numbers if test(self.grid.header[i])]

    def among(self, keys: Iterable[str]) -> list[int]:
        """In the order of the keys."""
        return [i for key in keys for i in self.numbers if self.keys[i] == key]

    def given(self, name: str | None, unless: str | None = None) -> int | None:
        if name is None or (name == unless and name not in self.grid.header):
            return None
        found = [i for i in self.numbers if title(self.grid, i) == name]
        if not (found := found or self.among([plain_name(name)])):
            titles = self.titles(self.numbers)
            raise MissingColumnError(f"{self.grid.name} has no column {name!r}. It has {titles}.")
        return self.take(found[0])

    def take(self, number: int | None) -> int | None:
        if number is not None:
            name = self.grid.header[number]
            if name and sum(other.casefold() == name.casefold() for other in self.grid.header) > 1:
                raise InputError(f"{self.grid.name} has two columns named {name!r}. Rename one.")
            self.numbers.remove(number)
        return number

    def take_all(self, numbers: Iterable[int]) -> tuple[int, ...]:
        taken = tuple(numbers)
        self.numbers = sorted(set(self.numbers) - set(taken))
        return taken

    def titles(self, numbers: Iterable[int]) -> str:
        return ", ".join(repr(title(self.grid, number)) for number in numbers)

    def determines(self, first: int, second: int) -> bool:
        """Whether rows that agree in the first column agree in the second."""
        pairs = set(zip(self.texts(first), self.texts(second), strict=True))
        return len(pairs) == len({value for value, _ in pairs})

    def undecided(self, numbers: list[int], role: str, option: str) -> InputError:
        return InputError(
            f"In {self.grid.name}, the columns {self.titles(numbers)} could each be the {role}. "
            f"Name one with --{option}-column."
        )
