"""The one decoder: any source to upright, opaque sRGB."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import NamedTuple

import numpy as np
from PIL import Image

from fewfit.errors import UnreadableImageError
from fewfit.images import depth
from fewfit.images.arrays import channels_last
from fewfit.images.colour import resizable, to_srgb
from fewfit.images.depth import ValueRange
from fewfit.images.formats import open_header
from fewfit.images.pixels import DEEP_FORMATS, deep_grey, deep_values, is_deep, load_whole
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.sources import Source, check_pixels, loaded, open_binary, orientation, reading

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
    with reading(), _picture(source, size / (crop or 1), preprocessing.value_range) as picture:
        return np.array(_render(picture, (size, size), resample, crop))


def thumbnail(source: Source, longest: int, value_range: ValueRange | None = None) -> Image.Image:
    """An RGB image of the same shape with no side over `longest`, and with no metadata."""
    with reading(), _picture(source, longest, value_range) as picture:
        scale = min(1, longest / max(picture.size))
        width, height = (max(1, round(side * scale)) for side in picture.size)
        size = (height, width) if picture.orientation > 4 else (width, height)
        image = _render(picture, size, Image.Resampling.BICUBIC, None)
    image.info = {}
    return image


def learn_value_range(sources: Iterable[Source]) -> ValueRange | None:
    """The values that become black and white in these images; None if all have 8 bits."""
    extents = []
    for source in sources:
        try:
            with reading():
                if (values := _deep_values(source)) is not None:
                    extents.append(depth.measure(values))
        except UnreadableImageError:
            continue  # it is reported when it is decoded
    return depth.shared_range(extents)


def _deep_values(source: Source) -> np.ndarray | None:
    if isinstance(source, np.ndarray):
        return None if source.dtype in (np.uint8, bool) else channels_last(source)
    if isinstance(source, Image.Image):
        return deep_grey(loaded(source)) if is_deep(source) else None
    with open_binary(source) as file:
        return deep_values(open_header(file, DEEP_FORMATS), file)


@contextmanager
def _picture(source: Source, side: float, value_range: ValueRange | None) -> Iterator[_Picture]:
    """The source in 8 bits, reduced as far as is harmless to an output of `side` pixels."""
    if isinstance(source, np.ndarray):
        array = channels_last(source)
        check_pixels(array.shape[1], array.shape[0])
        image = depth.to_eight_bits(array, value_range)
        yield _reduced(image, image, side)
    elif isinstance(source, Image.Image):
        image = loaded(source)
        if is_deep(source):
            image = depth.to_eight_bits(deep_grey(source), value_range)
        yield _reduced(image, source, side)
    else:
        with open_binary(source) as file:
            opened = open_header(file)
            factor, room = _reduction(opened.size, side), _room_for(opened)
            draft = opened.draft(None, (opened.width // factor, opened.height // factor))
            with room:
                values = deep_values(opened, file)
                if values is None:
                    load_whole(opened)
                image = opened if values is None else depth.to_eight_bits(values, value_range)
                picture = _reduced(image, opened, np.inf if draft else side)
                yield picture._replace(size=draft[1][2:]) if draft else picture


def _room_for(image: Image.Image) -> AbstractContextManager[object]:
    streams = image.format == "JPEG" and not image.info.get("progressive")
    huge = image.width * image.height > _HUGE_PIXELS
    return _HUGE_LOCK if huge and not streams else nullcontext()


def _reduction(size: tuple[int, int], side: float) -> int:
    """One of JPEG's scales. Every format is reduced by it, so that all give the same picture."""
    kept = max(1.5 * side, 256)  # what remains for the proper filter to work on
    return next((factor for factor in (8, 4, 2) if min(size) >= factor * kept), 1)


def _reduced(image: Image.Image, original: Image.Image, side: float) -> _Picture:
    factor = _reduction(image.size, side)
    size = (image.width / factor, image.height / factor)
    image = resizable(image)
    image = image.reduce(factor) if factor > 1 else image
    return _Picture(image, size, orientation(original), original.info.get("icc_profile"))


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
