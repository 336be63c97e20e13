"""Scientific TIFFs, through tifffile: stacks of bands or channels, and values that Pillow lacks."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

import numpy as np

from fewfit.errors import UnreadableImageError
from fewfit.extras import installed
from fewfit.images.sources import reading
from fewfit.images.values import Values, check_size, is_opacity

NO_DATA = 42113  # GDAL's tag
_ORIENTATION = 274
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = 0, 1, 2
_ALPHAS = {1, 2}  # of extra samples; 0 is a band


class UnreadableStackError(UnreadableImageError):
    """Its first page may be readable, but is not the image."""


def read_stack(file: IO[bytes]) -> Values | None:
    """Every band of the first series, at its first time, with depth projected by the maximum.

    None for an ordinary picture, which is left unread unless its alpha may be a band.
    """
    with _opened(file) as tiff:
        series = tiff.series[0]
        page, axes = series.keyframe, _axes(series)
        if page.photometric not in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB):
            return None
        bands = math.prod(n for axis, n in zip(axes, series.shape, strict=True) if axis == "C")
        is_bands = "Z" in axes or bands > _colours(page) + _has_alpha(page)
        if not is_bands and not _has_alpha(page):
            return None
        if series.is_multifile:
            raise UnreadableStackError("a stack that spans several files; save it as one")
        try:
            with reading():
                array = _loaded(series, page, series, file)
        except UnreadableImageError as error:
            if is_bands:
                raise UnreadableStackError(str(error)) from error
            return None
        array = array[tuple(0 if axis == "T" else slice(None) for axis in axes)]
        axes = axes.replace("T", "")
        array = array.max(tuple(n for n, axis in enumerate(axes) if axis == "Z"))
        array = _bands_last(array, axes.replace("Z", ""))
        return _values(array, page, is_bands or not is_opacity(array[..., -1]))


def read_first_page(file: IO[bytes]) -> Values:
    with _opened(file) as tiff:
        page = tiff.pages.first
        if page.photometric not in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB):
            raise UnreadableImageError("a TIFF in an unsupported colour space; save it as RGB")
        array = _bands_last(_loaded(page, page, [page], file), page.axes)
        return _values(array, page, array.shape[2] > _colours(page) + _has_alpha(page))


def size(file: IO[bytes]) -> tuple[int, int]:
    """Width and height as stored, with no values read."""
    with _opened(file) as tiff:
        series = tiff.series[0]
        sides = dict(zip(_axes(series), series.shape, strict=True))
        return sides.get("X", 1), sides.get("Y", 1)


def no_data(text: object) -> float | None:
    """The value in the NO_DATA tag."""
    with suppress(ValueError):
        return float(str(text).strip("\0"))
    return None


@contextmanager
def _opened(file: IO[bytes]) -> Iterator[Any]:
    import tifffile

    file.seek(0)
    try:
        with tifffile.TiffFile(file, name="image.tif") as tiff:
            yield tiff
    finally:
        file.seek(0)


def _axes(series: Any) -> str:
    """Each axis as Y, X, C (bands), Z (depth) or T (frames, of which the first is taken)."""
    page, shape = series.keyframe, series.shape
    if series.axes == "QYX" and shape[2] < min(shape[:2]):
        return "YXC"  # an array with its bands last, which tifffile wrote as a page for each row
    roles = {"Y": "Y", "X": "X", "S": "C"}
    if _colours(page) == 1:
        # Q is an array's unnamed axis. Plain pages of 8 bits are a document's.
        roles |= dict.fromkeys("CEQ" + "I" * (page.bitspersample > 8), "C") | {"Z": "Z"}
    return "".join(roles.get(axis, "T") for axis in series.axes)


def _colours(page: Any) -> int:
    return 3 if page.photometric == _RGB else 1


def _has_alpha(page: Any) -> bool:
    return len(page.extrasamples) == 1 and page.extrasamples[0] in _ALPHAS


def _loaded(whole: Any, first: Any, pages: Any, file: IO[bytes]) -> np.ndarray:
    check_size(first.imagewidth, first.imagelength, whole.nbytes)
    end = file.seek(0, os.SEEK_END)
    for page in pages:  # tifffile would fill in what is missing
        if page is None or max(map(sum, zip(page.dataoffsets, page.databytecounts))) > end:  # noqa: B905
            raise UnreadableImageError("damaged or unsupported: image file is truncated")
    try:
        return whole.asarray(maxworkers=1)
    except (ValueError, ImportError) as error:
        lacks_codec = isinstance(error, ImportError) or "imagecodecs" in str(error)
        if lacks_codec and not installed("tiff"):
            message = 'its compression needs an extra: pip install "fewfit[tiff]"'
            raise UnreadableImageError(message) from error
        raise


def _bands_last(array: np.ndarray, axes: str) -> np.ndarray:
    array = np.moveaxis(array, (axes.index("Y"), axes.index("X")), (0, 1))
    return array.reshape(*array.shape[:2], -1)


def _values(array: np.ndarray, page: Any, is_bands: bool) -> Values:
    if array.dtype.kind not in "buif":
        raise UnreadableImageError(f"a TIFF of {array.dtype} holds no pixel values")
    if page.photometric == _WHITE_IS_ZERO and array.dtype.kind in "bu" and not is_bands:
        array[..., 0] = ~array[..., 0]
    orientation = int(page.tags.valueof(_ORIENTATION, 1))
    return Values(array, is_bands, no_data(page.tags.valueof(NO_DATA)), orientation)
