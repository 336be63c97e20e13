"""The one decoder: any source to upright, opaque sRGB."""

import threading
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import numpy as np
from PIL import Image

from fewfit.errors import UnreadableImageError
from fewfit.images.bands import own_scale, to_picture
from fewfit.images.boxes import Box, Photo, once_a_photo
from fewfit.images.colour import resizable, to_srgb
from fewfit.images.pixels import load_whole, open_file, values_in_memory
from fewfit.images.preprocessing import Preprocessing, Scale, ValueRange
from fewfit.images.sources import Source, fetched, loaded, open_binary, orientation, reading
from fewfit.images.values import Values

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# Images this large are decoded one at a time, so that memory does not grow with the threads.
_HUGE_PIXELS = 50_000_000
_HUGE_LOCK = threading.Lock()


class _Picture(NamedTuple):
    image: Image.Image  # as stored, not yet upright
    size: tuple[float, float]  # a reduced image's last row and column are only partly picture
    orientation: int
    profile: bytes | None


def decode(source: Source, preprocessing: Preprocessing) -> np.ndarray:
    """uint8 [size, size, 3]. Safe on threads; raises only UnreadableImageError."""
    size, crop = preprocessing.size, preprocessing.crop
    resample = Image.Resampling[preprocessing.interpolation.upper()]
    with reading():
        picture = _picture(source, size / (crop or 1), preprocessing.scale)
        return np.array(_render(picture, (size, size), resample, crop))


def thumbnail(source: Source, longest: int, value_range: ValueRange | None = None) -> Image.Image:
    """An RGB image of the same shape with no side over `longest`, and with no metadata.

    It is for people to see: an image that `value_range` does not suit is shown in its own.
    """
    with reading():
        picture = _picture(source, longest, Scale(value_range), shown=True)
        scale = min(1, longest / max(picture.size))
        width, height = (max(1, round(side * scale)) for side in picture.size)
        size = (height, width) if picture.orientation > 4 else (width, height)
        image = _render(picture, size, Image.Resampling.BICUBIC, None)
    image.info = {}
    return image


def upright_size(photo: Photo) -> tuple[int, int]:
    """Width and height, from the header alone where a file has 8 bits."""
    with reading():
        if isinstance(photo := fetched(photo), Image.Image | np.ndarray):
            found = values_in_memory(photo, stacks=False) or photo
        else:
            with open_binary(photo) as file:
                found = open_file(file, stacks=True)
                if isinstance(found, Image.Image):
                    # A TIFF's size is already upright. A PNG would be decoded in search of EXIF.
                    turned = found.format != "TIFF" and "exif" in found.info
                    return found.size[::-1] if turned and orientation(found) > 4 else found.size
        if isinstance(found, Values):
            (height, width), turn = found.array.shape[:2], found.orientation
        else:
            (width, height), turn = found.size, orientation(found)  # type: ignore[misc, arg-type]
        return (height, width) if turn > 4 else (width, height)


def _picture(source: Source, side: float, scale: Scale, shown: bool = False) -> _Picture:
    """The source in 8 bits, reduced as far as is harmless to an output of `side` pixels."""
    if isinstance(source, Box):
        whole = once_a_photo(_upright_whole, source.photo, scale, shown)
        return _reduced(source.cut(whole.image), side, 1, whole.profile)
    photo, stacks = fetched(source), shown or bool(scale.bands)
    if isinstance(photo, Image.Image | np.ndarray):
        found = values_in_memory(photo, stacks) or photo
    else:
        with open_binary(photo) as file:
            if isinstance(found := open_file(file, stacks), Image.Image):
                return _from_header(found, side)
    if isinstance(found, Values):
        image = _for_showing(found, scale) if shown else to_picture(found, scale)
        return _reduced(image, side, found.orientation, found.profile)
    assert isinstance(found, Image.Image)
    return _reduced(loaded(found), side, orientation(found), found.info.get("icc_profile"))


def _upright_whole(photo: Photo, scale: Scale, shown: bool) -> _Picture:
    picture = _picture(photo, np.inf, scale, shown)
    turn = _UPRIGHT.get(picture.orientation)
    return picture if turn is None else picture._replace(image=picture.image.transpose(turn))


def _for_showing(values: Values, scale: Scale) -> Image.Image:
    try:
        return to_picture(values, scale)
    except UnreadableImageError:
        return to_picture(values, own_scale(values) if values.is_bands else Scale())


def _from_header(image: Image.Image, side: float) -> _Picture:
    factor, room = _reduction(image.size, side), _room_for(image)
    size = image.width // factor, image.height // factor
    draft = image.draft(None, size) if image.format == "JPEG" else None  # HEIC's is its preview
    with room:
        load_whole(image)
        profile = image.info.get("icc_profile")
        picture = _reduced(image, np.inf if draft else side, orientation(image), profile)
    return picture._replace(size=draft[1][2:]) if draft else picture


def _room_for(image: Image.Image) -> AbstractContextManager[object]:
    streams = image.format == "JPEG" and not image.info.get("progressive")
    huge = image.width * image.height > _HUGE_PIXELS
    return _HUGE_LOCK if huge and not streams else nullcontext()


def _reduction(size: tuple[int, int], side: float) -> int:
    """One of JPEG's scales. Every format is reduced by it, so that all give the same picture."""
    kept = max(1.5 * side, 256)  # what remains for the proper filter to work on
    return next((factor for factor in (8, 4, 2) if min(size) >= factor * kept), 1)


def _reduced(image: Image.Image, side: float, turn: int, profile: bytes | None) -> _Picture:
    factor = _reduction(image.size, side)
    size = (image.width / factor, image.height / factor)
    image = resizable(image)
    image = image.reduce(factor) if factor > 1 else image
    return _Picture(image, size, turn, profile)


def _render(
    picture: _Picture, size: tuple[int, int], resample: Image.Resampling, crop: float | None
) -> Image.Image:
    image, (width, height) = picture.image, picture.size
    left = top = 0.0
    if picture.orientation in _UPRIGHT:
        # Turned before resizing, whose two passes round differently in the other order.
        image = image.transpose(_UPRIGHT[picture.orientation])
        width, height = (height, width) if picture.orientation > 4 else (width, height)
        left = image.width - width if picture.orientation in (2, 3, 6, 7) else 0
        top = image.height - height if picture.orientation in (3, 4, 7, 8) else 0
    if crop:
        side = min(width, height) * crop
        left, top = left + (width - side) / 2, top + (height - side) / 2
        width = height = side
    box = (left, top, min(left + width, image.width), min(top + height, image.height))
    return to_srgb(image.resize(size, resample, box), picture.profile)
