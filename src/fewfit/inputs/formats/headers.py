"""Finding the header among the rows of a file that people have typed in."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from fewfit.errors import InputError
from fewfit.images.names import plain_name
from fewfit.images.sources import Location
from fewfit.inputs.options import ReadingOptions
from fewfit.inputs.records import NotATableError, Row
from fewfit.inputs.vocabulary import is_known_column, is_path_column, names_image

_HEADER_WITHIN = 50  # rows


class Headed(NamedTuple):
    """One way to read a file. Of several, the one with the highest `score` is right."""

    score: tuple[int, bool, int]
    header: list[str]
    rows: Iterator[Row]


def find_header(rows: Iterator[Row], options: ReadingOptions) -> Headed | None:
    """None if the first rows show neither an image nor a name for a column of them."""
    top = list(islice(rows, _HEADER_WITHIN))
    given = {plain_name(name) for name in (options.label_column, options.path_column) if name}

    def known(cells: Iterable[str]) -> int:
        return sum(is_known_column(cell) or plain_name(cell) in given for cell in cells)

    first = next((i for i, (_, cells) in enumerate(top) if any(map(names_image, cells))), None)
    above = [list(cells) for _, cells in top[:first]]
    if first is None:
        above = [
            cells if any(is_path_column(c) or plain_name(c) in given for c in cells) else []
            for cells in above
        ]
    scores = [(known(cells), _filled(cells)) for cells in above]
    best = max(scores, default=(0, 0))
    if best[1] if first is None else best[0] and (best[1] > 1 or _width(top) == 1):
        at = scores.index(best)
    elif first is None:
        return None
    elif above and _filled(above[-1]) >= _filled(top[first][1]):
        at = first - 1  # a header in other words
    else:
        width = _width(top[first:])
        return Headed((0, True, width), [""] * width, chain(top[first:], rows))
    header = [cell.strip() for cell in above[at]]
    score = (scores[at][0], first is not None, _filled(header))
    return Headed(score, header, chain(top[at + 1 :], rows))


def names_no_images(file: Location) -> NotATableError:
    return NotATableError(
        f"{file} names no images. Name their column with --path-column, or start it with the "
        "header `path,label`."
    )


def body(location: Location, found: Headed) -> list[Row]:
    """The rows, less the header where it comes again because tables were joined."""
    rows, width = [], len(found.header)
    for place, cells in found.rows:
        if len(cells) > width and _filled(cells[width:]):
            raise InputError(
                f"{location}, {place} has more cells than the table has columns. Put quotes "
                "around a path or label that holds the separator, or name the extra column."
            )
        if [cell.strip("\ufeff ") for cell in cells[:width]] != found.header:
            rows.append((place, cells))
    return rows


def _filled(cells: Iterable[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _width(rows: list[Row]) -> int:
    return max(i + 1 for _, cells in rows for i, cell in enumerate(cells) if cell.strip())
