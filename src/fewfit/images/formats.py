"""Telling image formats by their first bytes, and opening a file's header."""

import importlib
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import IO, Any

from PIL import Image, ImageFile, PngImagePlugin

from fewfit.errors import UnreadableImageError
from fewfit.images import limits
from fewfit.images.sources import check_pixels

PREFIX_BYTES = 64

# Pillow's 1 MB refuses a PNG with a printer's colour profile, or with an editor's long history.
PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, limits.MAX_PROFILE_BYTES)

# Pillow's plugins are called directly. `Image.open` applies a process-wide pixel limit that is
# below a phone's 200 megapixels, and tries plugins that run other programs.
_READABLE = {
    "JPEG": (rb"\xff\xd8\xff", "PIL.JpegImagePlugin.JpegImageFile"),
    "PNG": (rb"\x89PNG\r\n", "PIL.PngImagePlugin.PngImageFile"),
    "WebP": (rb"RIFF....WEBP", "PIL.WebPImagePlugin.WebPImageFile"),
    "TIFF": (rb"II[*+]\0(?!....CR\x02)|MM\0[*+]", "PIL.TiffImagePlugin.TiffImageFile"),
    "GIF": (rb"GIF8[79]a", "PIL.GifImagePlugin.GifImageFile"),
    "BMP": (rb"BM.{12}[\x0c-\x7c]\0\0\0", "PIL.BmpImagePlugin.BmpImageFile"),
    "AVIF": (rb"....ftyp(....){0,8}avi[fs]", "PIL.AvifImagePlugin.AvifImageFile"),
    "HEIC": (rb"....ftyp(he[iv][cxms]|mif1|msf1)", "pillow_heif.as_plugin.HeifImageFile"),
    "JPEG 2000": (rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51", "PIL.Jpeg2KImagePlugin.Jpeg2KImageFile"),
    "PNM": (rb"P[1-6f]\s+(#|\d+\s+\d)", "PIL.PpmImagePlugin.PpmImageFile"),
    "PSD": (rb"8BPS\0\x01", "PIL.PsdImagePlugin.PsdImageFile"),
    "QOI": (rb"qoif\0", "PIL.QoiImagePlugin.QoiImageFile"),
}
_UNSUPPORTED = {
    "camera RAW": rb"II\*\0....CR\x02|....ftypcrx |FUJIFILMCCD-RAW|IIR[OS]\x08|IIU\0",
    "JPEG XL": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "OpenEXR": rb"v/1\x01",
}
_NOT_PICTURES = {
    "the file is empty": rb"\Z",
    "a web page or SVG drawing, not a picture made of pixels": rb"(\xef\xbb\xbf)?\s*<",
    "a Git LFS pointer; run `git lfs pull` to fetch the image": rb"version https://git-lfs",
}
_SUFFIXES = frozenset(
    re.findall(
        r"\.\w+",
        ".jpg .jpeg .jpe .jfif .mpo .png .apng .webp .tif .tiff .gif .bmp .avif .heic .heif .hif "
        ".jp2 .j2k .pbm .pgm .ppm .pnm .pfm .psd .qoi "
        # These cannot be read. They are listed all the same, so that they are reported.
        ".jxl .dng .cr2 .cr3 .nef .nrw .arw .raf .orf .rw2 .pef .srw .raw .dcm .exr .hdr .tga "
        ".ico .pcx .dds .svg .eps .fits",
    )
)
_DNG_VERSION, _SUBFILE_TYPE, _SUB_IFDS = 50706, 254, 330  # TIFF tags
_LIMIT_LOCK = threading.Lock()


def has_image_suffix(name: str) -> bool:
    """Whether a file's name says that it is an image, readable or not."""
    return os.path.splitext(name)[1].lower() in _SUFFIXES  # noqa: PTH122 (a Path is slower)


def format_of(prefix: bytes) -> str | None:
    """The image format that starts with these bytes, readable or not."""
    for name, (pattern, _) in _READABLE.items():
        if re.match(pattern, prefix, re.DOTALL):
            return name
    return _first_match(_UNSUPPORTED, prefix)


def open_header(file: IO[bytes]) -> ImageFile.ImageFile:
    """The first frame of an image file, with no pixels read yet."""
    prefix = file.read(PREFIX_BYTES)
    file.seek(0)
    name = format_of(prefix)
    if name is None:
        raise UnreadableImageError(
            _first_match(_NOT_PICTURES, prefix) or "not an image in a supported format"
        )
    if name not in _READABLE:
        raise _unsupported(name)
    module, _, reader = _READABLE[name][1].rpartition(".")
    read = getattr(importlib.import_module(module), reader)
    with _no_limit_of_pillows() if name in ("JPEG", "TIFF") else nullcontext():
        image = read(file)
    check_pixels(*image.size)
    if name == "TIFF":
        _prepare_tiff(image)
    return image


@contextmanager
def _no_limit_of_pillows() -> Iterator[None]:
    """It would refuse the header of a phone's 200 megapixels, and can only be set for the process.

    These headers allocate no pixels, and fewfit's own limit follows.
    """
    with _LIMIT_LOCK:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _prepare_tiff(image: Any) -> None:
    tags = image.tag_v2
    # Most RAW files are TIFFs whose first frame is a small preview.
    if _DNG_VERSION in tags or (tags.get(_SUBFILE_TYPE) == 1 and _SUB_IFDS in tags):
        raise _unsupported("camera RAW")
    with _LIMIT_LOCK:
        limit = Image.MAX_IMAGE_PIXELS or float("inf")
    if image.width * image.height > limit:
        # The plugin applies Pillow's limit when it allocates; tags 256 and 257 are the stored size.
        image.im = Image.new(image.mode, (tags[256], tags[257]), None).im


def _unsupported(name: str) -> UnreadableImageError:
    return UnreadableImageError(f"{name} is not supported; convert it to JPEG, PNG or TIFF")


def _first_match(patterns: dict[str, bytes], prefix: bytes) -> str | None:
    return next((key for key, start in patterns.items() if re.match(start, prefix, re.S)), None)
