"""Text tables: CSV with any of the usual separators, and lists with a space."""

import csv
import re
from collections.abc import Iterator
from itertools import islice

from fewfit.errors import InputError
from fewfit.images.names import split_name
from fewfit.images.sources import Location
from fewfit.inputs.formats.headers import body, find_header, names_no_images
from fewfit.inputs.formats.text import read_text
from fewfit.inputs.options import ReadingOptions
from fewfit.inputs.records import Grid, Row, check_size
from fewfit.inputs.vocabulary import names_image

_DELIMITERS = ",;\t|"
_NUMBER = re.compile(r"[\d.,-]+")
_SAMPLE = 1000  # lines


def read_delimited(file: Location, options: ReadingOptions) -> Grid:
    text, is_legacy = read_text(file, options.encoding)
    ways = [find_header(_separated(file, text, each), options) for each in _DELIMITERS]
    found = max(filter(None, ways), key=lambda way: way.score, default=None)
    if not found or len(found.header) == 1:
        spaced = find_header(_spaced(file, text), options)
        # Any sentence may hold the word `image`, so a header of ids must be the first line.
        if spaced and not spaced.score[1] and not text.lstrip().startswith(spaced.header[0]):
            spaced = None
        # Beside paths alone, a space is part of a name.
        found = spaced if spaced and (not found or spaced.score > found.score) else found
    if not found:
        raise names_no_images(file)
    return Grid(file, found.header, body(file, found), is_legacy)


def _lines(file: Location, text: str, delimiter: str) -> Iterator[str]:
    """Text is parsed only as far as it is read, so a wrong separator costs a few rows."""
    for match in re.finditer(r"[^\r\n]+(?:\r\n|\r|\n|\Z)|\r\n|\r|\n", text):
        line = match[0]
        if len(line) > csv.field_size_limit():
            check_size(file, columns=line.count(delimiter) + 1)
        yield line


def _separated(file: Location, text: str, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(_lines(file, text, delimiter), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            check_size(file, columns=len(cells))
            if any(cell.strip() for cell in cells):
                yield f"line {line}", cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{file}, line {line}: {error}. Look for a quote that is never closed."
        ) from error


def _spaced(file: Location, text: str) -> Iterator[Row]:
    """A path may hold spaces, since its extension ends it. So may a label that comes last."""
    width, are_columns = 2, _are_columns(file, text)
    for place, words in _separated(file, text, " "):
        words = [word for word in words if word]
        end = _end_of_path(words)
        if not end and place == "line 1":
            width = len(words)
        if not end or width > 2:
            yield place, words
        elif end == len(words):
            is_second = end == 2 and "/" not in words[0] and "/" in words[1]
            yield place, words if is_second else [" ".join(words)]
        elif are_columns or all(map(_NUMBER.fullmatch, words[end:])):
            yield place, [" ".join(words[:end]), *words[end:]]
        else:
            yield place, [" ".join(words[:end]), " ".join(words[end:])]


def _are_columns(file: Location, text: str) -> bool:
    """Whether each path is followed by as many words, of which one is a number or a split."""
    lines = [[*filter(None, words)] for _, words in islice(_separated(file, text, " "), _SAMPLE)]
    rests = [words[end:] for words in lines if (end := _end_of_path(words))]
    return len(set(map(len, rests))) == 1 and any(
        all(map(_NUMBER.fullmatch, column)) or all(map(split_name, column))
        for column in zip(*rests, strict=True)
    )


def _end_of_path(words: list[str]) -> int:
    return next((i + 1 for i, word in enumerate(words) if names_image(word)), 0)
