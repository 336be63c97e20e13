"""What a folder's subfolders are: splits, a wrapper, or classes."""

from functools import cached_property
from itertools import filterfalse

from fewfit.errors import InputError
from fewfit.images.names import class_name, split_name, split_within, words_of
from fewfit.images.sources import Location
from fewfit.inputs.label_files import label_files_in
from fewfit.inputs.listing import Example, Listing
from fewfit.inputs.masks import masks_among
from fewfit.inputs.named_groups import group_in
from fewfit.inputs.scanning import Scanner, is_image
from fewfit.inputs.vocabulary import holds_annotations, is_portion, is_storage

LAYOUT_HINT = "Put each class's images in a folder of its own, or give a table of paths and labels."


class Folder:
    """A folder with its images, sorted by the subfolder that they lie under."""

    def __init__(self, location: Location, scanner: Scanner) -> None:
        self.location, self.scanner = location, scanner
        folders, names, _ = scanner.entries(location)
        self.loose = [file for name in names if is_image(file := location / name)]
        self.under = {folder: list(scanner.images(folder, location)) for folder in folders}
        self.filled = [f for f in folders if self.under[f] or self._holds_parquet(f)]

    def _holds_parquet(self, folder: Location) -> bool:
        below = self.scanner.folders(folder, self.location)
        return any(self.scanner.files(each, ".parquet") for each in below)

    def is_nested(self, folder: Location) -> bool:
        """Whether most of a subfolder's images lie deeper, or files in it may label them."""
        images = self.under[folder]
        direct = sum(image.parent == folder for image in images)
        if 2 * direct < len(images) or any(label_files_in(folder, self.scanner, [])):
            return True
        return not images or 2 * len(self.scanner.files(folder, ".xml", ".txt")) > direct

    def inner(self, folder: Location) -> list[Location]:
        """A subfolder's own subfolders that hold images."""
        below = self.scanner.entries(folder).folders
        return [each for each in below if any(self.scanner.images(each, self.location))]

    @cached_property
    def may_be_classes(self) -> bool:
        names = [folder.name for folder in self.filled]
        return sum(not (is_storage(name) or split_within(name)) for name in names) > 1


def parts_of(folder: Folder, split: str | None) -> dict[Location, str | None]:
    """The subfolders that are data themselves, with their splits; none if they are classes."""
    if not split and (splits := _split_folders(folder)):
        empty = [f for f in folder.under if split_name(f.name) == "train"]
        if empty and "train" not in splits.values():
            raise InputError(f"{empty[0]} has no images. Add its class folders, or remove it.")
        return dict(splits)
    if len(folder.filled) == 1 and _is_wrapper(folder, folder.filled[0], split):
        return {folder.filled[0]: split}
    wholes = [] if split else [each for each in folder.filled if _holds_splits(folder, each)]
    if len(wholes) > 1:
        raise InputError(f"{wholes[0]} and {wholes[1]} each have splits. Give one of them.")
    if all(is_portion(each.name) for each in folder.filled) and _shared_subfolders(folder):
        return dict.fromkeys(folder.filled, split)
    return dict.fromkeys(wholes)


def list_classes(folder: Folder, split: str | None) -> Listing:
    """Each subfolder is a class. The splits may be inside the classes, as in `cat/train`."""
    filled = {class_name(child.name) for child in folder.filled}
    empty = [child for child in folder.under if class_name(child.name) not in filled]
    empty = [child for child in empty if not holds_annotations(child.name)]
    if empty and split in (None, "train"):
        raise InputError(
            f"The class {class_name(empty[0].name)!r} has no images. Add some, or remove "
            f"{', '.join(map(str, empty[:10]))}."
        )
    if len(filled) == 2 and all(map(is_storage, filled)) and "masks" in map(str.lower, filled):
        raise InputError(f"{folder.location} has images and masks, but no classes. {LAYOUT_HINT}")
    inner = {} if split else _inner_splits(folder)
    listing = Listing()
    if not inner and len(shared := [*filterfalse(group_in, _shared_subfolders(folder))]) > 1:
        listing.notes.append(
            f"The classes are {folder.filled[0].name}, {folder.filled[1].name} and any folders "
            f"beside them, though each holds {' and '.join(shared[:2])}. If those are the classes, "
            "call the outer folders batch1, batch2 and so on, or give one of them."
        )
    for child in folder.filled:
        label = class_name(child.name)
        if not label:
            raise InputError(f"The folder {str(child)!r} has a blank name. Name it by its class.")
        masks = masks_among(folder.under[child], child)
        for image in folder.under[child]:
            if image in masks:
                listing.skip(image, "the mask of a photo with the same name")
            else:
                own_split = inner.get(image) or split or "train"
                listing.examples.append(Example(image, label, None, own_split))
    return listing


def _shared_subfolders(folder: Folder) -> list[str]:
    """The names that every subfolder has inside it, if there are several of both."""
    if len(folder.filled) < 2 or not all(map(folder.is_nested, folder.filled)):
        return []
    inside = [{each.name for each in folder.inner(child)} for child in folder.filled]
    shared = [name for name in set.intersection(*inside) if not is_storage(name)]
    return sorted(shared) if len(shared) > 1 else []


def _inner_splits(folder: Folder) -> dict[Location, str]:
    named = {each: split_name(each.name) for child in folder.filled for each in folder.inner(child)}
    if None in named.values() or len(set(named.values())) < 2:
        return {}
    images = folder.scanner.images
    return {image: split for each, split in named.items() if split for image in images(each)}


def _is_wrapper(folder: Folder, only: Location, split: str | None) -> bool:
    # A split's one folder is more likely its one class, which may have subfolders.
    if split:
        return is_storage(only.name) or split_within(only.name) == split
    has_table = any(label_files_in(folder.location, folder.scanner, []))
    return (has_table and is_storage(only.name)) or folder.is_nested(only)


def _holds_splits(folder: Folder, child: Location) -> bool:
    splits = [each for each in folder.inner(child) if split_name(each.name) and folder.inner(each)]
    return len({split_name(each.name) for each in splits}) > 1


def _split_folders(folder: Folder) -> dict[Location, str]:
    """The split folders here; none if `train` or `test` is only the name of a class."""
    named = {child: split for child in folder.filled if (split := split_name(child.name))}
    named |= _loosely_named(folder)
    others = [child for child in folder.filled if child not in named]
    nested = [child for child in named if folder.is_nested(child)]
    if not nested:
        are_words = {child.name.lower() for child in named} <= {"train", "test"}
        if len(set(named.values())) > 1 and not (others and are_words):
            raise InputError(f"{next(iter(named))} has images but no class folders. {LAYOUT_HINT}")
        return {}
    if len(named) > 1 or not others or (len(others) == 1 and not folder.is_nested(others[0])):
        return named
    if len(others) > 2:  # a class of trains is called just that, and is one among its like
        is_most = len(folder.under[nested[0]]) > sum(len(folder.under[each]) for each in others)
        return named if is_most or nested[0].name.lower() not in ("train", "test", "valid") else {}
    raise InputError(
        f"{nested[0]} could be a split, or a class beside {others[0].name!r}. If it is a split, "
        "give that folder itself. If it is a class, move its images out of their subfolders."
    )


def _loosely_named(folder: Folder) -> dict[Location, str]:
    """`cars_train` beside `cars_test`, or beside a `final_test` that has the same classes."""
    named = {child: split for child in folder.filled if (split := split_within(child.name))}
    if len(set(named.values())) < 2:
        return {}
    rest = {c: [word for word in words_of(c.name) if not split_name(word)] for c in named}
    classes = {child: {each.name for each in folder.inner(child)} for child in named}
    return {
        child: split
        for child, split in named.items()
        if any(
            named[other] != split
            and (rest[other] == rest[child] or classes[other] & classes[child])
            for other in named
        )
    }
