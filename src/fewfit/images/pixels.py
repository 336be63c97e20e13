"""Reading the stored values of an opened image, at their full depth and never padded."""

import sys
from typing import IO, Any

import numpy as np
from PIL import Image, ImageFile

from fewfit.errors import UnreadableImageError
from fewfit.images.formats import open_header

DEEP_FORMATS = ("PNG", "TIFF", "PNM", "JPEG 2000")

_OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
_BITS, _PHOTOMETRIC, _PLANAR = 258, 262, 284  # TIFF tags


def load_whole(image: Any) -> None:
    """Read the pixels. A file that ends early fails, even where the host lets Pillow pad it."""
    if ImageFile.LOAD_TRUNCATED_IMAGES:
        own_read = getattr(image, "load_read", None)

        def read_or_fail(count: int) -> bytes:
            try:
                data = (own_read or image.fp.read)(count)
            except Exception:
                data = b""
            if not data or getattr(image, "_ended", False):  # JPEG's plugin made up an ending
                raise UnreadableImageError("damaged or unsupported: image file is truncated")
            return data

        image.load_read = read_or_fail
    image.load()


def is_deep(image: Image.Image) -> bool:
    """Whether an image holds more than 8 bits of grey."""
    return image.mode[0] in "IF"


def deep_grey(image: Image.Image) -> np.ndarray:
    """A loaded deep image as [height, width, 1], or with alpha where a value is transparent."""
    values = np.asarray(image)
    if values.dtype.kind == "u" and getattr(image, "tag_v2", {}).get(_PHOTOMETRIC) == 0:
        values = ~values  # zero is white, which Pillow undoes only up to 8 bits
    return _with_colour_key(values[..., None], image)


def deep_values(image: ImageFile.ImageFile, file: IO[bytes]) -> np.ndarray | None:
    """[height, width, channels] values of a file just opened; None, unread, if it has 8 bits."""
    if is_deep(image):
        load_whole(image)
        return deep_grey(image)
    if image.format not in ("PNG", "TIFF") or image.mode not in ("RGB", "RGBA"):
        return None
    tags, layout = getattr(image, "tag_v2", {}), _layout(image.tile[0])
    if tags.get(_PLANAR) == 2 and 16 in tags.get(_BITS, ()) and ";16" not in layout:
        raise UnreadableImageError("16-bit TIFF in separate planes; save it interleaved")
    if layout == "LA;16B":
        return np.ascontiguousarray(_load_as(image, "RGBA")).view(">u2").astype(np.uint16)
    if layout[:-1] not in ("RGB;16", "RGBA;16", "RGBX;16"):
        return None
    # Pillow keeps the high byte of 16-bit colour. Told the other byte order, it keeps the low.
    values = _load_as(image, layout).astype(np.uint16) << 8
    file.seek(0)
    values |= _load_as(open_header(file), layout[:-1] + _OTHER_BYTE[layout[-1]])
    return _with_colour_key(values, image)


def _layout(tile: Any) -> str:
    return tile.args if isinstance(tile.args, str) else tile.args[0]


def _load_as(image: Any, layout: str) -> np.ndarray:
    image.tile = [
        tile._replace(args=layout if isinstance(tile.args, str) else (layout, *tile.args[1:]))
        for tile in image.tile
    ]
    load_whole(image)
    return np.asarray(image)


def _with_colour_key(values: np.ndarray, image: Image.Image) -> np.ndarray:
    key = image.info.get("transparency")
    if key is None:
        return values
    return np.dstack([values, (values != key).any(axis=2).astype(values.dtype)])
