"""Sorted folders: a copy of each image under its class, and the table beside them."""

import io
import json
import os
import re
import stat
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from fewfit.errors import InputError, UnreadableImageError
from fewfit.files import check_output, contents, replacing_folder
from fewfit.images.decode import thumbnail
from fewfit.images.sources import Location, Source, as_source, open_binary, reading, source_name
from fewfit.inputs.outputs import SORTED_RECORD, SORTED_TABLE
from fewfit.inputs.predictions import predictions_writer
from fewfit.progress import progress

TABLE_FILE, RECORD_FILE = SORTED_TABLE, SORTED_RECORD
CHECKED = "checked"  # the status of a label that the user gave
_LONGEST = 200  # bytes of a name, which leaves room for a number under the usual 255
_ANY_SIDE = 1 << 20
_FORBIDDEN = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^[.]|^~(?=\$)|[. ]$')
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


class Placed(NamedTuple):
    """A row of the table. An image with no label goes in no folder."""

    source: Source
    label: str | None
    confidence: float | None  # None for the user's own label
    status: str  # as `predict` gives it, or CHECKED
    reason: str = ""


def write_table(placed: Iterable[Placed], path: Path) -> None:
    with predictions_writer(path) as write_row:
        for source, label, confidence, *status in placed:
            write_row([source_name(source), label, confidence and round(confidence, 4), *status])


def places(placed: Iterable[Placed]) -> Iterator[tuple[Source, str]]:
    """Each image's `CLASS/NAME`. None collide, even where case and accents' forms are alike."""
    folders: dict[str, str] = {}
    taken = {TABLE_FILE: 1}
    for source, label, *_ in placed:
        if label is None:
            continue
        if label not in folders:
            folders[label] = _free("", _portable(label), "", taken)
        name = PurePath(source_name(source) + ("" if isinstance(source, Location) else ".png"))
        stem, suffix = (name.stem, name.suffix) if len(name.suffix) < 12 else (name.name, "")
        suffix = suffix and f".{_portable(suffix[1:])}"
        yield source, _free(f"{folders[label]}/", _portable(stem), suffix, taken)


def check_sorted_output(folder: Path, *images: Path) -> None:
    """Refuse a folder whose replacement would lose anything. Call before working."""
    if any(each.resolve().is_relative_to(folder.resolve()) for each in images):
        raise InputError(f"{folder} holds the images to sort. Choose another output path.")
    check_output(folder, lambda path: (path / RECORD_FILE).is_file(), "sorted folder")
    if (folder / RECORD_FILE).is_file() and (loss := _loss(folder)):
        raise InputError(f"{folder} is left as it is, since {loss}. Choose another output path.")


def write_sorted(placed: Sequence[Placed], folder: Path, *, link: bool = False) -> None:
    """The folder appears whole, or not at all. `link` makes symbolic links in place of copies."""
    check_sorted_output(folder)
    with replacing_folder(folder) as staged, progress("Writing", len(placed)) as advance:
        originals = {}
        for source, place in places(placed):
            (target := staged / place).parent.mkdir(exist_ok=True)
            _put(source, target, link)
            originals[place] = source_name(source)
            advance(1)
        write_table(placed, staged / TABLE_FILE)
        record = {"format": 1, "originals": originals, "files": _listing(staged)}
        (staged / RECORD_FILE).write_text(json.dumps(record), encoding="utf-8")
        check_sorted_output(folder)  # copying may have taken minutes


def bytes_of(source: Source) -> bytes:
    """A file as it is. A box or a table's cell, which is no file, as PNG."""
    try:
        if not isinstance(source, Location):
            thumbnail(source, _ANY_SIDE).save(png := io.BytesIO(), "PNG")
            return png.getvalue()
        with reading(), open_binary(source) as file:
            return file.read()
    except UnreadableImageError as error:
        raise InputError(
            f"Cannot copy {source_name(source)}: {error}. Nothing was written."
        ) from error


def _put(source: Source, target: Path, link: bool) -> None:
    if link and isinstance(source, Path):
        return target.symlink_to(source.resolve())
    target.write_bytes(bytes_of(source))
    if isinstance(source, Path):  # file managers order photos by it
        status = source.stat()
        os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def _loss(folder: Path) -> str:
    """What the user has done to an earlier output, or to its originals, if anything."""
    try:
        record = json.loads((folder / RECORD_FILE).read_bytes())
        written, originals = dict(record["files"]), dict(record["originals"])
    except (ValueError, KeyError, TypeError):
        return f"its {RECORD_FILE} is damaged"
    found = _listing(folder)
    for place in sorted(found.keys() | written.keys()):
        if place not in found:
            return f"{place} was moved or removed after it was sorted"
        if found[place] != written.get(place):
            return f"{place} was added or edited after it was sorted"
    for place, original in originals.items():
        source = as_source(original)
        if isinstance(source, Location) and not (source.is_file() or (folder / place).is_symlink()):
            return f"it holds the last copy of {original}"
    return ""


def _listing(folder: Path) -> dict[str, list[int]]:
    """The size and the time of change of each file."""
    found = {name: (folder / name).lstat() for name in contents(folder) if name != RECORD_FILE}
    files = {name: status for name, status in found.items() if not stat.S_ISDIR(status.st_mode)}
    return {name: [status.st_size, status.st_mtime_ns] for name, status in files.items()}


def _portable(name: str) -> str:
    """A visible name that Windows, macOS and Linux all take."""
    if len(data := os.fsencode(name)) > _LONGEST:
        name = data[:_LONGEST].decode(errors="ignore")
    name = _FORBIDDEN.sub("_", name) or "_"
    return f"_{name}" if _DEVICE.fullmatch(name) else name


def _free(folder: str, stem: str, suffix: str, taken: dict[str, int]) -> str:
    """`taken` has the last number that was added to each name."""

    def key(place: str) -> str:
        return unicodedata.normalize("NFC", place).casefold()

    place = plain = f"{folder}{stem}{suffix}"
    while key(place) in taken:
        taken[key(plain)] += 1
        place = f"{folder}{stem}-{taken[key(plain)]}{suffix}"
    taken[key(place)] = 1
    return place
