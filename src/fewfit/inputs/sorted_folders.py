"""Whose labels the class folders are, where `sort` wrote them."""

import json
from collections import defaultdict
from pathlib import PurePath, PurePosixPath

from fewfit.errors import InputError
from fewfit.images.sources import Location, open_binary, source_name
from fewfit.inputs.label_files import read_label_file
from fewfit.inputs.listing import Listing, key_of
from fewfit.inputs.options import AS_FOUND
from fewfit.inputs.outputs import SORTED_RECORD, SORTED_TABLE, output_kind
from fewfit.inputs.records import Labels
from fewfit.inputs.scanning import Scanner


def mark_guesses(folder: Location, scanner: Scanner, listing: Listing) -> None:
    """The labels are the model's until the user moves an image, or confirms rows of the table."""
    if output_kind(folder) != "sorted folder" or not (folder / SORTED_TABLE).is_file():
        return
    try:
        with open_binary(folder / SORTED_RECORD) as file:
            places = dict(json.load(file)["originals"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder / SORTED_RECORD} is damaged. Remove it.") from error
    now = {key_of(each.source) for each in listing.examples}
    by_key = {key_of(folder / place): PurePosixPath(place) for place in places}
    gone = {place.name: place for key, place in by_key.items() if key not in now}
    # Where each was put. None for an image that the user has added.
    put = [
        by_key.get(key_of(each.source)) or gone.get(PurePath(source_name(each.source)).name)
        for each in listing.examples
    ]
    went: dict[str, set[str]] = defaultdict(set)
    for place, each in zip(put, listing.examples, strict=True):
        if place:
            went[place.parent.name].add(each.label)
    # A folder that was only renamed, or merged, still has its images together.
    if any(len(labels) > 1 for labels in went.values()):
        listing.notes.append(
            f"Images in {folder} were moved after it was sorted, so all its labels are taken as "
            "checked. Any mistake that is still there makes the accuracy look higher."
        )
        return
    table = read_label_file(folder / SORTED_TABLE, scanner, AS_FOUND, Labels.NEEDED)
    own = {(record.image, record.label) for record in table.records if record.guess is False}
    listing.examples = [
        each._replace(guess=bool(place) and (places[str(place)], each.label) not in own)
        for place, each in zip(put, listing.examples, strict=True)
    ]
