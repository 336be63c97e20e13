"""Giving a reason for everything in a folder that was not used."""

import os
from pathlib import Path

from fewfit.images.sources import Location, source_name
from fewfit.inputs.imageset import Skipped
from fewfit.inputs.label_files import is_label_file
from fewfit.inputs.listing import Listing, key_of
from fewfit.inputs.scanning import LINK_WITHIN, Scanner, is_image, not_an_image


def list_leftovers(location: Location, scanner: Scanner, listing: Listing) -> None:
    """Add to `listing.skipped` all that the listing does not yet account for."""
    known = listing.known()
    for each in scanner.everything(location):
        if not isinstance(each, Skipped):
            if key_of(each) not in known:
                listing.skipped.append(_unread(each))
        elif each.reason != LINK_WITHIN or not _is_followed(each.path, known):
            listing.skipped.append(each)


def _is_followed(link: str, known: set[object]) -> bool:
    start = f"{key_of(Path(link))}{os.sep}"
    return any(str(key).startswith(start) for key in known)


def _unread(file: Location) -> Skipped:
    if is_image(file):
        return Skipped(source_name(file), "not in a class folder")
    if is_label_file(file.name):
        return Skipped(source_name(file), "not an image; if it holds labels, give it by name")
    return not_an_image(file)


def tables_left_out(listing: Listing) -> str:
    """What became of the first tables, which the user may have meant."""
    tables = [each for each in listing.skipped if is_label_file(each.path)][:3]
    return "".join(f" {each.path} was left out: {each.reason.rstrip('.')}." for each in tables)
