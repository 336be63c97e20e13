"""Where an image comes from: a file, a member of a zip, or memory."""

import hashlib
import io
import os
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import numpy as np
from PIL import ExifTags, Image

from fewfit.errors import InputError, UnreadableImageError
from fewfit.images import limits
from fewfit.images.archives import ArchiveMember, open_archive
from fewfit.images.arrays import as_array
from fewfit.images.names import protect

Location = Path | ArchiveMember
Source = Path | ArchiveMember | bytes | Image.Image | np.ndarray

_LOAD_LOCKS = [threading.Lock() for _ in range(31)]


def as_source(image: object) -> Source:
    """One image, given as a path, bytes, an open file, a PIL image, an array or a tensor."""
    if isinstance(image, str | os.PathLike):
        return locate(Path(os.path.expanduser(image)))  # noqa: PTH111 (Path's raises on `~a.jpg`)
    if isinstance(image, ArchiveMember | Image.Image):
        return image
    if isinstance(image, bytes | bytearray | memoryview):
        return bytes(image)
    if isinstance(image, io.BytesIO):
        return image.getvalue()
    if isinstance(image, io.BufferedIOBase | io.RawIOBase):
        return image.read()
    if hasattr(image, "__array__"):
        return as_array(image)
    raise InputError(
        f"A {type(image).__name__} is not an image. Give a path, bytes, a PIL image or an array."
    )


def locate(path: Path) -> Location:
    """The path itself, or the member that a path such as `photos.zip/cat/1.jpg` names."""
    if ".zip" in str(path).lower():
        for parent in path.parents:
            if parent.suffix.lower() == ".zip" and parent.is_file():
                return ArchiveMember(parent, path.relative_to(parent).as_posix())
    return path


def source_name(source: Source) -> str:
    """A path that `as_source` opens from the working folder; empty for an image in memory."""
    if not isinstance(source, Location):
        return ""
    name = str(source)
    # With `./` in front, a name like a formula is safe in a spreadsheet and still opens.
    return name if protect(name) == name else f".{os.sep}{name}"


def content_hash(source: Source) -> str:
    """32 hex digits that cover everything on which the decoded pixels depend."""
    digest = hashlib.sha256()
    with reading():
        if isinstance(source, np.ndarray):
            digest.update(f"array {source.dtype} {source.shape}".encode())
            digest.update(source.tobytes())
        elif isinstance(source, Image.Image):
            image = loaded(source)
            palette = image.getpalette(None) if image.palette else None
            details = [image.info.get(key) for key in ("icc_profile", "transparency")]
            layout = (image.mode, image.size, palette, orientation(image))
            digest.update(f"PIL {layout} {details}".encode())
            digest.update(image.tobytes())
        else:
            with open_binary(source) as file:
                while chunk := file.read(1 << 20):
                    digest.update(chunk)
    return digest.hexdigest()[:32]


def hash_of(source: Source) -> str:
    """Empty for a file that cannot be read."""
    with suppress(UnreadableImageError):
        return content_hash(source)
    return ""


@contextmanager
def reading() -> Iterator[None]:
    """Turn whatever a damaged file makes a decoder raise into UnreadableImageError."""
    try:
        yield
    except UnreadableImageError:
        raise
    except FileNotFoundError as error:
        raise UnreadableImageError("no such file") from error
    except MemoryError as error:
        raise UnreadableImageError("too large for the memory that is free") from error
    except Exception as error:
        reason = getattr(error, "strerror", None) or f"damaged or unsupported: {error}"
        raise UnreadableImageError(" ".join(reason.split())) from error


@contextmanager
def open_binary(
    source: Location | bytes, limit: int = limits.MAX_FILE_BYTES
) -> Iterator[IO[bytes]]:
    """A seekable stream of the source's bytes, if they are no more than `limit`."""
    file: IO[bytes]
    if isinstance(source, bytes):
        file, size = io.BytesIO(source), len(source)
    elif isinstance(source, ArchiveMember):
        file, size = open_archive(source.archive).open(source.member)
    else:
        status = source.stat()
        if not stat.S_ISREG(status.st_mode):  # opening a pipe would wait for ever
            raise UnreadableImageError("not a regular file")
        file, size = open(source, "rb"), status.st_size  # noqa: SIM115
    with file:
        if size > limit:
            raise UnreadableImageError(f"{size / 1e6:,.0f} MB, over the limit of {limit / 1e6:,g}")
        yield file


def check_pixels(width: int, height: int) -> None:
    """Refuse a size that is empty or past the limit."""
    if not width or not height:
        raise UnreadableImageError("has no pixels")
    if width * height > limits.MAX_PIXELS:
        raise UnreadableImageError(
            f"{width} x {height} pixels, over the limit of {limits.MAX_PIXELS / 1e6:g} megapixels"
        )


def loaded(image: Image.Image) -> Image.Image:
    """A caller's image with its pixels read. Two threads must not read its file at once."""
    check_pixels(*image.size)
    with _LOAD_LOCKS[id(image) % len(_LOAD_LOCKS)]:
        image.load()
        orientation(image)
    return image


def orientation(image: Image.Image) -> int:
    """The EXIF orientation, 1 to 8, of a loaded image. Damaged EXIF does not spoil a picture."""
    try:
        value = int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:
        return 1
    return value if 1 <= value <= 8 else 1
