"""Making sense of a folder: class folders, split folders, a wrapper, or a table with its images."""

from collections import defaultdict
from contextlib import suppress
from pathlib import PurePath

from fewfit.errors import InputError
from fewfit.images.names import class_name, split_name
from fewfit.images.sources import Location
from fewfit.inputs.columns import LabelTable, NotATableError, read_table
from fewfit.inputs.listing import Example, Listing
from fewfit.inputs.scanning import entries, is_image, walk
from fewfit.inputs.tables import is_table, list_table
from fewfit.progress import log

LAYOUT_HINT = "Put each class's images in a folder of its own, or give a table of paths and labels."


class _Folder:
    """A folder with its images, sorted by the subfolder that they lie under."""

    def __init__(self, location: Location) -> None:
        self.location = location
        folders, self._files = entries(location)
        self.loose = [file for file in self._files if is_image(file)]
        self.under = {folder: list(walk(folder, location)) for folder in folders}
        self.filled = [folder for folder in folders if self.under[folder]]

    def is_nested(self, folder: Location) -> bool:
        """Whether most of a subfolder's images lie deeper, or a table in it labels them."""
        images = self.under[folder]
        direct = sum(image.parent == folder for image in images)
        return 2 * direct < len(images) or bool(_tables(entries(folder).files, strict=False))

    def tables(self) -> list[LabelTable]:
        """The label tables here, if they say something that class folders do not."""
        has_classes = len(self.filled) > 1 or any(map(self.is_nested, self.filled))
        tables = _tables(self._files, strict=not has_classes)
        if has_classes and not all(
            split_name(f.name) and not self.is_nested(f) for f in self.filled
        ):
            return [table for table in tables if table.has_header and _adds_to_folders(table)]
        return tables


def list_folder(location: Location, listing: Listing, split: str | None = None) -> None:
    """Add a folder's images to a listing. `split` is set inside a split folder."""
    folder = _Folder(location)
    if tables := folder.tables():
        _list_tables(folder, tables, listing, split)
        return
    splits = {} if split else _split_folders(folder)
    for image in folder.loose:
        listing.skip(image, "not in a class folder")
    if splits:
        for child in folder.under:
            if split_name(child.name) == "train" and "train" not in splits.values():
                raise InputError(f"{child} has no images. Add its class folders, or remove it.")
            if child in splits:
                list_folder(child, listing, splits[child])
            else:
                for image in folder.under[child]:
                    listing.skip(image, "outside the train, val and test folders")
    elif len(folder.filled) == 1 and _is_wrapper(folder, folder.filled[0], split):
        list_folder(folder.filled[0], listing, split)
    elif folder.filled:
        _list_classes(folder, listing, split or "train")
    elif split == "train":
        raise InputError(f"{location} has images but no class folders. {LAYOUT_HINT}")


def _is_wrapper(folder: _Folder, only: Location, split: str | None) -> bool:
    # A split's one folder is more likely its one class, which may have subfolders.
    return (not split or only.name.lower() in ("images", "data")) and folder.is_nested(only)


def _list_classes(folder: _Folder, listing: Listing, split: str) -> None:
    filled = {class_name(child.name) for child in folder.filled}
    empty = [child for child in folder.under if class_name(child.name) not in filled]
    if empty and split == "train":
        raise InputError(
            f"The class {class_name(empty[0].name)!r} has no images. Add some, or remove "
            f"{', '.join(map(str, empty[:10]))}."
        )
    for child in folder.filled:
        label = class_name(child.name)
        if not label:
            raise InputError(f"The folder {str(child)!r} has a blank name. Name it by its class.")
        listing.examples += [Example(image, label, None, split) for image in folder.under[child]]


def _split_folders(folder: _Folder) -> dict[Location, str]:
    """The split folders here; none if `train` or `test` is only the name of a class."""
    named = {child: split for child in folder.filled if (split := split_name(child.name))}
    others = [child for child in folder.filled if child not in named]
    nested = [child for child in named if folder.is_nested(child)]
    if not nested:
        if len(named) > 1 and not others:
            raise InputError(f"{next(iter(named))} has images but no class folders. {LAYOUT_HINT}")
        return {}
    if len(named) > 1 or not others or (len(others) == 1 and not folder.is_nested(others[0])):
        return named
    if len(others) > 2:
        return {}
    raise InputError(
        f"{nested[0]} could be a split, or a class beside {others[0].name!r}. If it is a split, "
        "give that folder itself. If it is a class, move its images out of their subfolders."
    )


def _tables(files: list[Location], *, strict: bool) -> list[LabelTable]:
    """Label tables among files. Unless `strict`, one that cannot be read is taken for clutter."""
    tables = []
    for file in filter(is_table, files):
        with suppress(NotATableError if strict else InputError):
            tables.append(read_table(file))
    return [table for table in tables if not table.is_predictions]


def _adds_to_folders(table: LabelTable) -> bool:
    """False for an index of class folders: one label a folder, no groups and no splits."""
    if len({record.label for record in table.records}) < 2:
        return False  # a form to fill in, such as a competition's sample submission
    labels, folders = defaultdict(set), set()
    for record in table.records:
        parts = record.path.replace("\\", "/").split("/")[:-1]
        label = class_name(record.label)
        if record.group or (record.split and not any(map(split_name, parts))):
            return True
        if label and label not in map(class_name, parts):
            labels[tuple(parts)].add(label)
            folders.add(parts[-1] if parts else "")
    if set(labels) == {()} and (labels[()] <= _folder_names(table) or _repeats_split(table)):
        return False
    mixed = any(len(found) > 1 for found in labels.values())
    named = set().union(*labels.values())
    # Labels that are not folder names count, unless they only number the folders.
    return mixed or not all(label.isdigit() for label in named) or len(named) < len(folders)


def _folder_names(table: LabelTable) -> set[str]:
    return {class_name(folder.name) for folder in entries(table.location.parent).folders}


def _repeats_split(table: LabelTable) -> bool:
    """Whether bare names have the labels of their folders: in `val/` for `val.csv`, else train."""
    split, homes = _named_split(table) or "train", defaultdict(set)
    for folder in entries(table.location.parent).folders:
        for child in entries(folder).folders if split_name(folder.name) == split else ():
            for file in entries(child).files:
                homes[file.name].add(class_name(child.name))
    found = [record for record in table.records if record.path in homes]
    return bool(found) and all(class_name(record.label) in homes[record.path] for record in found)


def _named_split(table: LabelTable) -> str | None:
    return split_name(PurePath(table.location.name).stem)


def _list_tables(
    folder: _Folder, tables: list[LabelTable], listing: Listing, split: str | None
) -> None:
    splits = [split or _named_split(table) for table in tables]
    if len(tables) > 1 and (split or not all(splits)):
        names = " and ".join(table.location.name for table in tables)
        raise InputError(f"{folder.location} holds the label tables {names}. Give one of them.")
    for table, its_split in zip(tables, splits, strict=True):
        log.info("Reading labels from %s", table.location)
        list_table(table, listing, its_split or "train")
    known = {class_name(example.source) for example in listing.examples}
    known |= {class_name(PurePath(skipped.path)) for skipped in listing.skipped}
    for images in (folder.loose, *folder.under.values()):
        for image in images:
            if class_name(image) not in known:
                listing.skip(image, f"not listed in {tables[0].location.name}")
