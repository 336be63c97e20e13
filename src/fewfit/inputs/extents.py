"""From a box as an annotation gives it to whole pixels of its photo."""

import math
import unicodedata
from collections.abc import Iterable
from typing import Any, NamedTuple

from fewfit.errors import UnreadableImageError
from fewfit.images.boxes import Box, Photo

Size = tuple[float, float]

FRACTIONS: Size = (1.0, 1.0)
_SAME_SHAPE = 0.02  # a resized photo's sides are rounded


class Extent(NamedTuple):
    """Corners, in a picture of the size `frame`; with no frame, in the photo's own pixels."""

    left: float
    top: float
    right: float
    bottom: float
    frame: Size | None = None

    def in_photo(self, photo: Photo, size: tuple[int, int]) -> Box:
        """Raises UnreadableImageError if nothing of the photo is in it."""
        (width, height), frame = size, self.frame or size
        stretch = width * frame[1] / (height * frame[0])
        if frame != FRACTIONS and abs(stretch - 1) > _SAME_SHAPE:
            raise UnreadableImageError(
                f"the box was drawn on {frame[0]:g} x {frame[1]:g} pixels, "
                f"but the upright photo has {width} x {height}"
            )
        if not all(map(math.isfinite, self[:4])):
            raise UnreadableImageError("the box is not four numbers")
        if (self.right - self.left, self.bottom - self.top) == size and not self.frame:
            return Box(photo, 0, 0, *size)  # a table's `width` and `height` were the photo's
        left, right = (round(min(max(x / frame[0], 0), 1) * width) for x in self[0:4:2])
        top, bottom = (round(min(max(y / frame[1], 0), 1) * height) for y in self[1:4:2])
        if right <= left or bottom <= top:
            raise UnreadableImageError("the box is empty, or lies outside the photo")
        return Box(photo, left, top, right - left, bottom - top)


def number(value: Any) -> float:
    """NaN for what is no number. A comma is a decimal point."""
    try:
        is_text = isinstance(value, str)
        return float(unicodedata.normalize("NFKC", value).replace(",", ".") if is_text else value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def frame_of(width: Any, height: Any) -> Size | None:
    """A declared size. Tools write 0 where they do not know it."""
    size = number(width), number(height)
    return size if all(1 < side < math.inf for side in size) else None


def from_corner(x: float, y: float, width: float, height: float, frame: Size | None) -> Extent:
    return Extent(x, y, x + width, y + height, frame)


def from_centre(x: float, y: float, width: float, height: float, frame: Size | None) -> Extent:
    return from_corner(x - width / 2, y - height / 2, width, height, frame)


def around(points: Iterable[tuple[float, float]], frame: Size | None) -> Extent:
    """The upright box that holds a polygon."""
    xs, ys = zip(*points, strict=True)
    return Extent(min(xs), min(ys), max(xs), max(ys), frame)


def turned(extent: Extent, degrees: float, pivot: tuple[float, float]) -> Extent:
    """The upright box that holds this one once it is turned clockwise."""
    if not degrees or not math.isfinite(degrees):
        return extent
    centre, turn = complex(*pivot), complex(math.e) ** complex(0, math.radians(degrees))
    corners = [
        (complex(x, y) - centre) * turn + centre for x in extent[0:4:2] for y in extent[1:4:2]
    ]
    return around(((corner.real, corner.imag) for corner in corners), extent.frame)
