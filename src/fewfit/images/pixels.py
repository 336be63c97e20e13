"""Reading the stored values of an image, at their full depth and never padded."""

import logging
import sys
from contextlib import suppress
from typing import IO, Any

import numpy as np
from PIL import Image, ImageFile

from fewfit.errors import UnreadableImageError
from fewfit.images import jpeg, tiff
from fewfit.images.arrays import channels_last
from fewfit.images.formats import PREFIX_BYTES, format_of, open_header
from fewfit.images.sources import check_pixels, loaded, orientation, reading
from fewfit.images.values import Values, check_size, is_opacity

DEEP_FORMATS = ("PNG", "TIFF", "PNM", "JPEG 2000")

_OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
_BITS, _PHOTOMETRIC, _PLANAR = 258, 262, 284  # TIFF tags
_STRIP_PIXELS = 1 << 22

# Pillow logs an error before it gives up on a TIFF of many bands, which tifffile then reads.
logging.getLogger("PIL.TiffImagePlugin").addHandler(logging.NullHandler())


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
                raise UnreadableImageError(jpeg.CUT_SHORT)
            return data

        image.load_read = read_or_fail
    image.load()
    if ImageFile.LOAD_TRUNCATED_IMAGES and image.format == "HEIF" and not image.getbbox():
        raise UnreadableImageError(jpeg.CUT_SHORT)  # its plugin leaves the picture blank


def values_in_memory(image: Image.Image | np.ndarray, stacks: bool) -> Values | None:
    """None for a PIL image of 8 bits. With `stacks`, an array's alpha may prove to be a band."""
    if isinstance(image, Image.Image):
        return _grey(loaded(image)) if _is_deep_grey(image) else None
    array = channels_last(image)
    check_pixels(array.shape[1], array.shape[0])
    in_doubt = stacks and array.shape[2] in (2, 4) and array.dtype not in (np.uint8, bool)
    return Values(array, array.shape[2] > 4 or (in_doubt and not is_opacity(array[..., -1])))


def open_file(file: IO[bytes], stacks: bool) -> Values | ImageFile.ImageFile:
    """A deep file's values, or the header of one that has 8 bits.

    A TIFF is read as a stack of bands only with `stacks`; otherwise its first page is the image.
    """
    kind = format_of(file.read(PREFIX_BYTES))
    file.seek(0)
    if kind == "JPEG":
        image = open_header(file)  # first, for its limit on pixels
        return image if (whole := jpeg.closed(file)) is file else open_header(whole)
    is_tiff = kind == "TIFF"
    if is_tiff and stacks and (stack := tiff.read_stack(file)):
        return stack
    try:
        image = open_header(file)
        if not (is_tiff and _is_misread(image)):
            return _deep_values(image, file) or image
    except (SyntaxError, OSError):
        if not is_tiff:
            raise
    return tiff.read_first_page(file)


def stored_size(file: IO[bytes]) -> tuple[int, int]:
    """Width and height from the header, of any file that `open_file` reads."""
    is_tiff = format_of(file.read(PREFIX_BYTES)) == "TIFF"
    file.seek(0)
    if is_tiff:  # each of the two libraries opens some that the other does not
        with suppress(UnreadableImageError), reading():
            return tiff.size(file)
    return open_header(file).size


def _is_misread(image: Any) -> bool:
    """Pillow scrambles 16-bit colour in separate planes, and packed big-endian floats."""
    tags = image.tag_v2
    if image.mode == "F":
        return tags.prefix == b"MM" and image.info.get("compression") != "raw"
    return image.mode[:3] == "RGB" and tags.get(_PLANAR) == 2 and 16 in tags.get(_BITS, ())


def _is_deep_grey(image: Image.Image) -> bool:
    return image.mode[0] in "IF"


def _deep_values(image: ImageFile.ImageFile, file: IO[bytes]) -> Values | None:
    pixels = image.width * image.height
    if _is_deep_grey(image):
        check_size(*image.size, pixels * (2 if "16" in image.mode else 4))
        load_whole(image)
        return _grey(image)
    if image.format not in ("PNG", "TIFF") or image.mode not in ("RGB", "RGBA"):
        return None
    layout = _layout(image.tile[0])
    if layout == "LA;16B":
        check_size(*image.size, pixels * 4)
        return _described(_array(_loaded_as(image, "RGBA")).view(">u2").astype(np.uint16), image)
    if layout[:-1] not in ("RGB;16", "RGBA;16", "RGBX;16"):
        return None
    check_size(*image.size, pixels * 2 * len(image.mode))
    # Pillow keeps the high byte of 16-bit colour. Told the other byte order, it keeps the low.
    both = None
    for byte, order in enumerate((_OTHER_BYTE[layout[-1]], layout[-1])):
        file.seek(0)
        half = _loaded_as(open_header(file), layout[:-1] + order)
        if both is None:
            both = np.empty((half.height, half.width, len(half.mode), 2), np.uint8)
        _array(half, both[..., byte])
        described = _described(both.view("<u2")[..., 0], half) if byte else None
        del half  # before the next is read
    return described


def _layout(tile: Any) -> str:
    return tile.args if isinstance(tile.args, str) else tile.args[0]


def _loaded_as(image: Any, layout: str) -> Image.Image:
    image.tile = [
        tile._replace(args=layout if isinstance(tile.args, str) else (layout, *tile.args[1:]))
        for tile in image.tile
    ]
    load_whole(image)
    return image


def _array(image: Image.Image, out: np.ndarray | None = None) -> np.ndarray:
    """In strips, because `np.asarray` holds two more copies of a whole image."""
    rows = _STRIP_PIXELS // image.width + 1
    for top in range(0, image.height, rows):
        # Not `crop`, which applies Pillow's process-wide limit on pixels.
        size = image.width, min(rows, image.height - top)
        box = 0, top, image.width, top + size[1]
        strip = np.asarray(image.resize(size, Image.Resampling.NEAREST, box))
        if out is None:
            out = np.empty((image.height, *strip.shape[1:]), strip.dtype)
        out[top : top + rows] = strip
    assert out is not None
    return out


def _grey(image: Image.Image) -> Values:
    array = _array(image)
    if array.dtype.kind == "u" and getattr(image, "tag_v2", {}).get(_PHOTOMETRIC) == 0:
        np.invert(array, out=array)  # zero is white, which Pillow undoes only up to 8 bits
    return _described(array[..., None], image)


def _described(array: np.ndarray, image: Image.Image) -> Values:
    """With what the loaded image says of its values. A transparent value becomes alpha."""
    if (key := image.info.get("transparency")) is not None:
        array = np.dstack([array, (array != key).any(axis=2).astype(array.dtype)])
    no_data = tiff.no_data(getattr(image, "tag_v2", {}).get(tiff.NO_DATA))
    return Values(array, False, no_data, orientation(image), image.info.get("icc_profile"))
