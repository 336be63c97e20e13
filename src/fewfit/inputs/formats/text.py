"""A label file's bytes, text or XML."""

import re
from codecs import BOM_UTF8
from typing import NamedTuple
from xml.etree import ElementTree

from fewfit.errors import InputError, UnreadableImageError
from fewfit.images import limits
from fewfit.images.formats import has_image_suffix
from fewfit.images.names import ENCODING_HINT
from fewfit.images.sources import Location, open_binary, reading
from fewfit.inputs.records import NotATableError, check_size

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


class Text(NamedTuple):
    content: str
    is_legacy: bool  # not Unicode, and nobody said what it is


def read_bytes(file: Location) -> bytes:
    try:
        with reading(), open_binary(file, limits.MAX_TABLE_BYTES) as stream:
            return stream.read()
    except UnreadableImageError as error:
        raise InputError(f"Cannot read the table {file}: {error}.") from error


def read_text(file: Location, encoding: str | None) -> Text:
    from charset_normalizer import from_bytes

    data = read_bytes(file)
    check_size(file, rows=max(data.count(b"\n"), data.count(b"\r")) * _is_by_lines(file))
    if encoding and not data.startswith(BOM_UTF8):  # the option may be meant for a zip's names
        try:
            return Text(data.decode(encoding).removeprefix("\ufeff"), False)
        except UnicodeError as error:
            raise InputError(f"{file} is not in {encoding}. {ENCODING_HINT}") from error
    # A few labels are too little text to rank encodings by, so the strictest that fits wins.
    fits = from_bytes(data, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    match = next((m for e in _ENCODINGS for m in fits if e in m.could_be_from_charset), None)
    if match is None or "\0" in str(match):
        raise InputError(f"{file} is in an unknown encoding. {ENCODING_HINT}")
    return Text(str(match), not {"utf_8", "utf_16"} & set(match.could_be_from_charset))


def read_xml(file: Location, encoding: str | None) -> ElementTree.Element:
    """An XML file says its own encoding. Expat refuses entities that multiply."""
    data = read_text(file, encoding).content if encoding else read_bytes(file)
    try:
        return ElementTree.fromstring(data.lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        text = data if isinstance(data, str) else data.decode("latin-1")
        hint = "" if text.isascii() or encoding else f" {ENCODING_HINT}"
        raise damaged(file, text, f"is not valid XML ({error}).{hint}") from error


def damaged(file: Location, text: str, fault: str) -> InputError:
    """A broken file that names no image is some other program's, and no obstacle."""
    names_images = any(has_image_suffix(f"x{end[0]}") for end in re.finditer(r"\.\w{3,4}\b", text))
    is_labels = names_images or re.search("label|annot|metadata", file.name, re.IGNORECASE)
    return (InputError if is_labels else NotATableError)(f"{file} {fault}")


def _is_by_lines(file: Location) -> bool:
    return not file.name.lower().endswith((".json", ".xml"))
