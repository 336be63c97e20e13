"""Any form of labelled data as image sets. Files are listed; nothing is decoded."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from fewfit.errors import InputError
from fewfit.images.names import check_spellings, split_within
from fewfit.images.sources import Location, as_source, source_name
from fewfit.inputs.folders import list_folder
from fewfit.inputs.imageset import ImageSet, Skipped
from fewfit.inputs.label_files import is_label_file, read_label_file
from fewfit.inputs.layouts import LAYOUT_HINT
from fewfit.inputs.listing import Listing, say_what_was_read
from fewfit.inputs.memory import torch_datasets
from fewfit.inputs.memory.objects import as_grid, as_splits
from fewfit.inputs.memory.sequences import list_sequence, texts_for
from fewfit.inputs.named_groups import with_named_groups
from fewfit.inputs.options import AS_FOUND, ReadingOptions
from fewfit.inputs.records import Grid, Labels, LabelTable
from fewfit.inputs.rows import read_grid
from fewfit.inputs.scanning import Scanner, as_folder
from fewfit.inputs.tables import NoLabelsError, list_table, locate_records
from fewfit.inputs.vocabulary import is_no_label
from fewfit.progress import log


@dataclass(frozen=True)
class LabelledData:
    """Data without splits is all `train`. With only `val` or `test`, `train` is empty."""

    train: ImageSet
    val: ImageSet | None = None
    test: ImageSet | None = None
    skipped: tuple[Skipped, ...] = ()
    # For each table: its path, the columns that were taken, and those that were not.
    tables: tuple[dict[str, Any], ...] = ()
    # By `source_name`, the images whose label is from a table that `predict` wrote: True where it
    # is still the model's, None where the table is too old to tell.
    guesses: Mapping[str, bool | None] = field(default_factory=dict)
    integer_labels: bool = False  # whether they were given as such, so that answers should be

    def to_learn(self) -> ImageSet:
        """All but the test split."""
        images = self.train + (self.val or ImageSet())
        if not images:
            raise InputError(
                "The data has only test images. Put some in a `train` folder beside them, or, "
                "where a table's name made them that, give the table itself."
            )
        return images


def read_labelled(
    data: Any,
    labels: Iterable[Any] | None = None,
    groups: Iterable[Any] | None = None,
    options: ReadingOptions = AS_FOUND,
) -> LabelledData:
    """Read a folder, a label file or a zip; a frame or a data set; or images with their labels."""
    is_path = isinstance(data, str | os.PathLike | Location)
    location = as_source(data, options.encoding) if is_path else None
    if isinstance(location, Location):
        if labels is not None or groups is not None:
            raise InputError(
                f"{location} is one path, and brings its own labels and groups. "
                "Pass `labels` and `groups` only with a list of images."
            )
        listing, where = _list_location(location, options), str(location)
        _leave_unlabelled(listing)
    else:
        listing, where = _list_object(data, labels, groups, options), "the given labels"
    check_spellings((example.label for example in listing.examples), where)
    for table in listing.tables:
        say_what_was_read(table)
    if not any(table.columns for table in listing.tables) and options.names_columns:
        listing.notes.append(f"The columns that were named are not used: {where} has no table.")
    for note in listing.notes:
        log.warning("%s", note)
    if groups is None and options.group_column is None:
        listing.examples = with_named_groups(listing.examples)
    examples = listing.grouped()
    train, val, test = (
        ImageSet(*zip(*(e[:3] for e in examples if e.split == split), strict=True))
        for split in ("train", "val", "test")
    )
    return LabelledData(
        train,
        val or None,
        test or None,
        tuple(listing.skipped),
        tuple(table.summary() for table in listing.tables),
        {source_name(e.source): e.guess for e in examples if e.guess is not False},
        bool(listing.tables) and all(table.integer_labels for table in listing.tables),
    )


def _list_location(location: Location, options: ReadingOptions) -> Listing:
    if folder := as_folder(location, options.encoding):
        return list_folder(folder, options)
    if not location.is_file():
        raise InputError(f"{location} does not exist. Check the path.")
    if not is_label_file(location.name):
        raise InputError(
            f"{location} is not a folder, a zip, a table or annotations. {LAYOUT_HINT}"
        )
    scanner = Scanner()
    return _list_table(read_label_file(location, scanner, options, Labels.NEEDED), scanner, options)


def _leave_unlabelled(listing: Listing) -> None:
    labelled = [each for each in listing.examples if not is_no_label(each.label)]
    if len({each.label for each in labelled}) > 1:
        for each in listing.examples:
            if is_no_label(each.label):
                listing.skip(each.source, "has no label; --unlabelled learns from such images")
        listing.examples = labelled


def _list_table(
    table: LabelTable, scanner: Scanner, options: ReadingOptions, split: str = "train"
) -> Listing:
    return list_table(table, locate_records(table, scanner, options.encoding), split)


def _list_object(
    data: Any, labels: Any, groups: Any, options: ReadingOptions, split: str = "train"
) -> Listing:
    if parts := as_splits(data):
        listing = Listing()
        for name, part in parts.items():
            if (own := split_within(name)) is None:
                listing.skipped.append(Skipped(name, "not called train, validation or test"))
                continue
            try:
                listing.extend(_list_object(part, labels, groups, options, own))
            except NoLabelsError:
                listing.skipped.append(Skipped(name, "has no labels"))
        if not listing.examples:
            raise InputError(
                f"No split of {', '.join(parts)} can be learnt from. Give one of them."
            )
        return listing
    if (grid := as_grid(data)) is not None:
        for role, values in (("label", labels), ("group", groups)):
            if values is not None:
                grid, name = _with_column(grid, role, values)
                options = replace(options, **{f"{role}_column": name})
        return _list_table(read_grid(grid, options, Labels.NEEDED), Scanner(), options, split)
    if torch_datasets.is_torch_dataset(data):
        labels = torch_datasets.labels_of(data) if labels is None else labels
        data = torch_datasets.images_of(data)
    return list_sequence(data, labels, groups, split)


def _with_column(grid: Grid, role: str, values: Any) -> tuple[Grid, str]:
    """`labels` or `groups` beside a frame: the name of a column, or a value for each row."""
    if isinstance(values, str):
        return grid, values
    texts, name = texts_for(len(grid.rows), values, f"{role}s"), f"the given {role}s"
    rows = [(place, [*cells, text]) for (place, cells), text in zip(grid.rows, texts, strict=True)]
    return replace(grid, header=[*grid.header, name], rows=rows), name
