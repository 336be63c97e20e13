"""Finding the images to predict."""

import io
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from fewfit.errors import InputError
from fewfit.images.arrays import unstack
from fewfit.images.boxes import photo_of
from fewfit.images.formats import has_image_suffix
from fewfit.images.names import split_within
from fewfit.images.sources import Location, Source, as_source, source_name
from fewfit.inputs.imageset import Skipped
from fewfit.inputs.label_files import boxes_in, is_label_file, label_files_in, read_label_file
from fewfit.inputs.listing import Listing, key_of, say_what_was_read
from fewfit.inputs.memory.objects import as_grid, as_splits
from fewfit.inputs.memory.torch_datasets import images_of, is_torch_dataset
from fewfit.inputs.options import AS_FOUND, ReadingOptions
from fewfit.inputs.records import Labels, LabelTable, NotATableError
from fewfit.inputs.rows import read_grid
from fewfit.inputs.scanning import Scanner, as_folder, is_image, not_an_image
from fewfit.inputs.tables import locate_records, names_no_file
from fewfit.progress import log

_MOST_LOGGED = 10
# `photos/*` names the notes and sidecars among the photos too. They must not stop the rest.
_NOT_ONLY_TABLES = (".txt", ".json", ".xml", ".yaml", ".yml")


def find_images(
    inputs: Any, options: ReadingOptions = AS_FOUND, skipped: list[Skipped] | None = None
) -> Iterator[Source]:
    """Every image or box in files, folders, zips, tables and memory, in the order given.

    A file that is named outright or in a table is yielded whatever it holds, so that it gets a row
    of its own. What else is left out is added to `skipped`; with no list, it is logged.
    """
    count = 0

    def log_first(left: Skipped) -> None:
        nonlocal count
        if (count := count + 1) <= _MOST_LOGGED:
            log.warning("Skipped %s: %s", left.path, left.reason)

    yield from _Finder(options, log_first if skipped is None else skipped.append).find(inputs)
    if count > _MOST_LOGGED:
        log.warning("Skipped %d more.", count - _MOST_LOGGED)


class _Finder:
    def __init__(self, options: ReadingOptions, skip: Callable[[Skipped], None]) -> None:
        self.options, self.skip = options, skip

    def find(self, inputs: Any) -> Iterator[Source]:
        if parts := as_splits(inputs):
            for part in parts.values():
                yield from self.find(part)
            return
        if (grid := as_grid(inputs)) is not None:
            yield from self._rows(read_grid(grid, self.options, Labels.UNUSED), Scanner())
            return
        if is_torch_dataset(inputs):
            inputs = images_of(inputs)
        elif isinstance(inputs, str | bytes | bytearray | memoryview | io.IOBase):
            inputs = [inputs]
        elif hasattr(inputs, "__array__"):
            inputs = unstack(inputs)
        elif not isinstance(inputs, Iterable):
            inputs = [inputs]
        for item in inputs:
            if getattr(item, "ndim", None) == 4:
                yield from unstack(item)
            elif isinstance(source := as_source(item, self.options.encoding), Location):
                yield from self._expand(source)
            else:
                yield source

    def _expand(self, location: Location) -> Iterator[Source]:
        if folder := as_folder(location, self.options.encoding):
            yield from self._in_folder(folder)
        elif is_label_file(location.name):
            scanner = Scanner()
            try:
                table = read_label_file(location, scanner, self.options, Labels.UNUSED)
            except NotATableError as error:
                if not location.name.lower().endswith(_NOT_ONLY_TABLES):
                    raise
                log.warning("%s", error)
                yield location
            else:
                yield from self._rows(table, scanner)
        elif has_image_suffix(location.name) or location.is_file():
            yield location
        else:
            raise InputError(f"{location} does not exist. Check the path.")

    def _rows(self, table: LabelTable, scanner: Scanner) -> Iterator[Source]:
        """A frame gives one source for each row, so that predictions can become its column."""
        say_what_was_read(table)
        for record, source, fault in locate_records(table, scanner, self.options.encoding):
            if (record.extent and fault) or (
                record.fault and not record.extent and table.has_boxes
            ):
                name = table.name if source is None else source_name(source)
                self.skip(Skipped(name, f"{fault or record.fault} ({record.place})"))
                source = None
            if source is not None or table.location is None:
                yield b"" if source is None else source

    def _in_folder(self, top: Location) -> Iterator[Source]:
        """The boxes of an annotated folder, and the images of any other."""
        scanner = Scanner()
        listing = Listing(tables=list(self._annotations(top, scanner, depth=0)))
        known = listing.known()
        for table in listing.tables:
            for source in self._rows(table, scanner):
                known.add(key_of(photo_of(source)))
                yield source
        scanner.forget()  # memory must not grow with the folders
        for each in scanner.everything(top):
            if isinstance(each, Skipped):
                self.skip(each)
            elif known and key_of(each) in known:
                continue
            elif not is_image(each):
                self.skip(not_an_image(each))
            elif listing.tables:
                self.skip(Skipped(source_name(each), "has no box"))
            else:
                yield each

    def _annotations(self, folder: Location, scanner: Scanner, depth: int) -> Iterator[LabelTable]:
        """Those of the folder, or else of its splits, or of the one folder that it wraps."""
        if boxes := boxes_in(folder, scanner, self.options):
            yield boxes
            return
        tables = [
            t for file in label_files_in(folder, scanner, []) if (t := self._boxes(file, scanner))
        ]
        yield from tables
        below = scanner.entries(folder).folders
        for child in below if depth < 2 and not tables else ():
            if len(below) == 1 or split_within(child.name):
                yield from self._annotations(child, scanner, depth + 1)

    def _boxes(self, file: Location, scanner: Scanner) -> LabelTable | None:
        try:
            table = read_label_file(file, scanner, self.options, Labels.UNUSED)
        except NotATableError:
            return None
        except InputError as error:  # the photos can be predicted without it
            log.warning("Not read: %s", error)
            return None
        if table.adds_images and not names_no_file(
            locate_records(table, scanner, self.options.encoding)
        ):
            return table
        return None
