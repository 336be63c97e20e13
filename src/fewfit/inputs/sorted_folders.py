"""Whose labels the class folders are, where `sort` wrote them."""

import json

from fewfit.errors import InputError
from fewfit.images.sources import Location, open_binary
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
    originals = {key_of(folder / place): original for place, original in places.items()}
    if any(key_of(each.source) not in originals for each in listing.examples):
        listing.notes.append(
            f"{folder} was changed after it was sorted, so all its labels are taken as checked. "
            "Any mistake of the sorting that is still there makes the accuracy look higher."
        )
        return
    table = read_label_file(folder / SORTED_TABLE, scanner, AS_FOUND, Labels.NEEDED)
    own = {(record.image, record.label) for record in table.records if record.guess is False}
    listing.examples = [
        each._replace(guess=(originals[key_of(each.source)], each.label) not in own)
        for each in listing.examples
    ]
