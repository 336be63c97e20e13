"""Finding the files that a table names, however its tool or its author wrote their paths."""

import os
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path, PurePath

from fewfit.images.formats import has_image_suffix
from fewfit.images.names import split_name, split_within
from fewfit.images.sources import Location, locate
from fewfit.inputs.image_index import fold, index_of
from fewfit.inputs.records import LabelTable, Record
from fewfit.inputs.scanning import Scanner, above, own_name
from fewfit.inputs.vocabulary import holds_annotations, without_address

Found = dict[str, Location]  # by the path as it was typed

_SAMPLE = 200  # paths by which the folder that they start from is chosen


def _home_of(table: LabelTable) -> Location:
    if table.location is None:
        return Path()
    return table.location if table.is_folder else table.location.parent


def named_split(table: LabelTable) -> str | None:
    is_file = table.location is not None and not table.is_folder
    return split_within(PurePath(table.name).stem) if is_file else None


def find_files(
    table: LabelTable, paths: dict[str, str | None], scanner: Scanner, encoding: str | None
) -> tuple[Found, Location]:
    """Those of the paths that exist, and the folder where the others were expected.

    Each path comes with its split, if it has one. All are found in one way: row by row,
    namesakes could be mixed up.
    """
    home, typed = _home_of(table), list(paths)
    sample = typed[:: len(typed) // _SAMPLE + 1]
    bases = [home]
    if isinstance(home, Path) and table.is_predictions:  # they start where the command ran
        bases.insert(0, Path())
    elif isinstance(home, Path) and any("/" in path.replace("\\", "/") for path in sample):
        bases.append(Path())
    hits = [len(_from_base(base, sample, encoding)) for base in bases]
    base = bases[hits.index(max(hits))]
    found = _from_base(base, typed, encoding) if any(hits) else {}
    if 2 * len(found) >= len(typed) or table.is_predictions:
        return found, base
    roots = [home, above(home)] if holds_annotations(own_name(home)) else [home]
    for root in roots:
        if len(
            searched := index_of(root, scanner).find(table.name, named_split(table), paths)
        ) > len(found):
            return searched, root
    if not found and isinstance(home, Path) and (here := _from_base(Path(), typed, encoding)):
        return here, Path()
    return found, base


def find_namesakes(
    table: LabelTable, records: list[Record], scanner: Scanner, encoding: str | None
) -> dict[tuple[str, str], Location]:
    """By name and label, the files of a table that tells namesakes apart by their class folders.

    It must show that by listing some name under two labels. Otherwise a row may be a correction,
    which is meant for the namesake in another class's folder.
    """
    counts = Counter((each.image, each.label) for each in records)
    plain = {row: each.split for each in records if counts[row := (each.image, each.label)] == 1}
    if table.adds_images or not _repeats_a_name(plain):
        return {}
    paths = {(image, label): f"{label.strip()}/{image.strip()}" for image, label in plain}
    splits = {paths[row]: split_name(split) for row, split in plain.items()}
    found = find_files(table, splits, scanner, encoding)[0]
    files = {row: found[path] for row, path in paths.items() if path in found}
    return files if _repeats_a_name(files) else {}


def _repeats_a_name(rows: Collection[tuple[str, str]]) -> bool:
    return len({image for image, _ in rows}) < len(rows)


def _from_base(base: Location, paths: Iterable[str], encoding: str | None) -> Found:
    """A path may have been typed on a system with other slashes, accents or no regard for case."""
    found: Found = {}
    listed: dict[Location, dict[str, str]] = {}
    for typed in paths:
        plain = without_address(typed.strip()).replace("\\", "/")
        composed = (unicodedata.normalize(form, plain) for form in ("NFC", "NFD"))
        with suppress(OSError, ValueError):
            for spelling in dict.fromkeys([typed, plain, *composed]):
                file = base / os.path.expanduser(spelling)  # noqa: PTH111
                file = locate(file, encoding) if isinstance(file, Path) else file
                if file.is_file():
                    found[typed] = file
                    break
            else:
                if isinstance(folder := file.parent, Path):
                    if folder not in listed:
                        listed[folder] = {fold(name): name for name in os.listdir(folder)}  # noqa: PTH208
                    name = listed[folder].get(fold(file.name))
                    if name and has_image_suffix(name):
                        found[typed] = folder / name
    return found
