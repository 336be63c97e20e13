"""Making sense of a folder: its layout, the tables in it, and all that is left over."""

from contextlib import suppress
from pathlib import PurePath

from fewfit.errors import InputError
from fewfit.images.names import class_name
from fewfit.images.sources import Location, source_name
from fewfit.inputs.corrections import amended
from fewfit.inputs.free_columns import MissingColumnError
from fewfit.inputs.label_files import boxes_in, label_files_in, read_label_file
from fewfit.inputs.layouts import LAYOUT_HINT, Folder, list_classes, parts_of
from fewfit.inputs.leftovers import list_leftovers, tables_left_out
from fewfit.inputs.listing import Listing, key_of
from fewfit.inputs.locating import named_split
from fewfit.inputs.options import ReadingOptions
from fewfit.inputs.records import Labels, LabelTable, NotATableError
from fewfit.inputs.scanning import Scanner
from fewfit.inputs.sorted_folders import mark_guesses
from fewfit.inputs.tables import Located, faults_of, list_table, locate_records, names_no_file
from fewfit.inputs.vocabulary import is_storage

Read = tuple[LabelTable, list[Located]]


def list_folder(location: Location, options: ReadingOptions) -> Listing:
    """Every file in a folder is used, or is listed with the reason why not."""
    scanner = Scanner()
    listing = _FolderReader(scanner, options).read(location, None)
    mark_guesses(location, scanner, listing)
    list_leftovers(location, scanner, listing)
    if not listing.examples:
        hint = LAYOUT_HINT + tables_left_out(listing)
        if not any(scanner.images(location)):
            raise InputError(f"{location} has no images. {hint}")
        raise InputError(
            f"{location} has images but no class folders. {hint} To start without labels: "
            f"`fewfit sort {location} --classes a,b -o sorted`, or `fewfit serve {location}`."
        )
    return listing


class _FolderReader:
    def __init__(self, scanner: Scanner, options: ReadingOptions) -> None:
        self.scanner, self.options = scanner, options

    def read(self, location: Location, split: str | None) -> Listing:
        """`split` is set inside a split folder."""
        folder = Folder(location, self.scanner)
        if boxes := boxes_in(location, self.scanner, self.options):
            return self._by_tables(folder, [self._located(boxes)], split)
        by_layout, error = Listing(), None
        try:
            by_layout = self._by_layout(folder, split)
        except InputError as raised:
            error = raised  # a table may yet make sense of the folder
        classes = {example.label for example in by_layout.examples}
        has_classes = folder.may_be_classes or (
            len(classes) > 1 and not all(map(is_storage, classes))
        )
        aside = Listing()
        tables = self._tables(location, Labels.OPTIONAL if has_classes else Labels.NEEDED, aside)
        tables = [self._with_class_names(read, classes) for read in tables]
        if has_classes and not error and (done := self._amend(by_layout, tables, aside, split)):
            listing = done
        elif labelled := [read for read in tables if read[0].has_labels]:
            listing = self._by_tables(folder, labelled, split)
        elif error:
            raise InputError(f"{error}{tables_left_out(aside)}") from error
        else:
            listing = by_layout
        listing.skipped += aside.skipped
        return listing

    def _by_layout(self, folder: Folder, split: str | None) -> Listing:
        listing = Listing()
        for image in folder.loose:
            listing.skip(image, "not in a class folder")
        if parts := parts_of(folder, split):
            for child, images in folder.under.items():
                if child in parts:
                    listing.extend(self.read(child, parts[child]))
                else:
                    for image in images:
                        listing.skip(image, "outside the train, val and test folders")
        elif folder.filled:
            listing.extend(list_classes(folder, split))
        elif split == "train":
            raise InputError(f"{folder.location} has images but no class folders. {LAYOUT_HINT}")
        return listing

    def _located(self, table: LabelTable) -> Read:
        return table, locate_records(table, self.scanner, self.options.encoding)

    def _tables(self, location: Location, labels: Labels, aside: Listing) -> list[Read]:
        """A file that is no label table is set aside. One that is, and has a fault, is an error."""
        found, missing = [], None
        for file in label_files_in(location, self.scanner, aside.skipped):
            try:
                found.append(
                    self._located(read_label_file(file, self.scanner, self.options, labels))
                )
            except NotATableError as error:
                aside.skip(file, str(error).removeprefix(f"{file} "))
                missing = missing or (error if isinstance(error, MissingColumnError) else None)
        if missing and not found:
            raise missing
        tables = []
        for table, rows in found:
            assert table.location
            is_blank = table.has_labels and not any(
                r.label.strip() or r.fault for r in table.records
            )
            if names_no_file(rows) and (len(found) > 1 or labels is Labels.OPTIONAL):
                aside.skip(table.location, "names no image that is here")
            elif is_blank and len(found) > 1:
                aside.skip(table.location, "has no labels")
            else:
                tables.append((table, rows))
        return tables

    def _with_class_names(self, read: Read, classes: set[str]) -> Read:
        """A column that holds the folders' names is the label, whatever it is called."""
        table, _ = read
        if table.location and table.unused and not table.has_labels:
            with suppress(InputError):
                again = read_label_file(table.location, self.scanner, self.options, Labels.NEEDED)
                if {class_name(record.label) for record in again.records} <= {"", *classes}:
                    return self._located(again)
        return read

    def _amend(
        self, listing: Listing, tables: list[Read], aside: Listing, split: str | None
    ) -> Listing | None:
        """The class folders with their tables' corrections; None if a table has other classes."""
        examples = listing.examples
        used: list[Read] = []
        idle: list[Read] = []
        are_splits = not split and len({named_split(table) for table, _ in tables} - {None}) > 1
        for table, rows in tables:
            new = amended(examples, table, rows, named_split(table) if are_splits else None)
            if new is None:
                return None
            (idle if new == examples else used).append((table, rows))
            examples = new
        _check_one_a_split([table for table, _ in used if table.has_labels], split)
        for table, _ in idle:
            reason = "says no more than the class folders do"
            if not table.has_labels:
                reason = "no column is named like labels (--label-column) or groups"
            unused = f"; not used: {', '.join(table.unused)}" if table.unused else ""
            aside.skip(table.location or b"", reason + unused)
        kept = {source_name(example.source) for example in examples} if used else set()
        listing.examples = examples
        listing.skipped = [each for each in listing.skipped if each.path not in kept]
        for table, rows in used + idle:
            listing.skipped += faults_of(table, rows)
        listing.tables += [table for table, _ in used]
        return listing

    def _by_tables(self, folder: Folder, tables: list[Read], split: str | None) -> Listing:
        _check_one_a_split([table for table, _ in tables], split)
        listing = Listing()
        for table, rows in tables:
            listing.extend(list_table(table, rows, split or named_split(table) or "train"))
        known, first = listing.known(), tables[0][0]
        reason = "has no box" if first.adds_images else f"not listed in {PurePath(first.name).name}"
        for images in (folder.loose, *folder.under.values()):
            for image in images:
                if key_of(image) not in known:
                    listing.skip(image, reason)
        return listing


def _check_one_a_split(tables: list[LabelTable], split: str | None) -> None:
    """Several tables are read together if each is a split's, or if they are shards of one."""
    splits = [None if split else named_split(table) for table in tables]
    are_shards = all(
        table.name.lower().endswith(".parquet") and table.adds_images for table in tables
    )
    if len(tables) > 1 and not are_shards and (None in splits or len(set(splits)) < len(splits)):
        names = " and ".join(table.name for table in tables[:5])
        raise InputError(f"There are the label tables {names}. Give one of them.")
