"""Segmentation masks that lie among the photos of a class. A mask would give its class away."""

import re
from collections import defaultdict
from pathlib import PurePath

from fewfit.errors import UnreadableImageError
from fewfit.images.decode import thumbnail
from fewfit.images.sources import Location

_MASK = r"(masks?|gt|seg|segmentations?|ground[ _-]?truths?|annotations?|labels?)"
_FOLDER = re.compile(rf"(\w+[ _-])?{_MASK}", re.IGNORECASE)
_ENDING = re.compile(rf"[ _.-]{_MASK}([ _-]?\d)?$", re.IGNORECASE)
_JPEG = (".jpg", ".jpeg")
_SAMPLE, _SIDE = 5, 128
_FLAT, _COLOURS = 0.8, 8  # of a mask's pixels, in so many colours


def masks_among(images: list[Location], top: Location) -> set[Location]:
    """Those under `top` that have a photo of their name, and look like its mask."""
    namesakes: dict[str, list[tuple[Location, bool]]] = defaultdict(list)
    for image in images:
        stem, endings = _ENDING.subn("", image.name.rpartition(".")[0] or image.name)
        is_named = bool(endings or (_FOLDER.fullmatch(image.parent.name) and image.parent != top))
        namesakes[stem].append((image, is_named))
    named, twins = [], []
    for files in (each for each in namesakes.values() if len(each) > 1):
        photos = [image for image, is_named in files if not is_named]
        named += [(image, photos[0]) for image, is_named in files if is_named and photos]
        if len(photos) == 2 and _is_jpeg(photos[0]) != _is_jpeg(photos[1]):
            twins.append((min(photos, key=_is_jpeg), max(photos, key=_is_jpeg)))
    return {mask for pairs in (named, twins) if _are_masks(pairs) for mask, _ in pairs}


def _are_masks(pairs: list[tuple[Location, Location]]) -> bool:
    """A name is no proof: `wine_label.jpg` may lie beside `wine.jpg`."""
    sample = pairs[:: len(pairs) // _SAMPLE + 1]
    flat = [_flatness(mask) > max(_FLAT, _flatness(photo)) for mask, photo in sample]
    return 2 * sum(flat) > len(flat)


def _is_jpeg(image: Location) -> bool:
    return PurePath(image.name).suffix.lower() in _JPEG


def _flatness(image: Location) -> float:
    try:
        small = thumbnail(image, _SIDE)
    except UnreadableImageError:
        return 0
    counts = sorted(count for count, _ in small.getcolors(_SIDE**2) or ())
    return sum(counts[-_COLOURS:]) / sum(counts)
