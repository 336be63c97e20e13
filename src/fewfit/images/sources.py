"""Where an image comes from: a file, a member of a zip, a data set, memory, or a box in those."""

import hashlib
import io
import os
import re
import stat
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image

from fewfit.errors import InputError, UnreadableImageError
from fewfit.images import limits
from fewfit.images.archives import ArchiveMember
from fewfit.images.arrays import as_array
from fewfit.images.boxes import Box, Photo, once_a_photo, photo_of
from fewfit.images.names import protect
from fewfit.images.parquet import ParquetImage
from fewfit.images.stored import StoredImage

Location = Path | ArchiveMember
Source = Photo | Box

_LOAD_LOCKS = [threading.Lock() for _ in range(31)]
_BOX_NAME = re.compile(r"(.+)#xywh=(\d{1,9}),(\d{1,9}),(\d{1,9}),(\d{1,9})", re.DOTALL)
_PARQUET_NAME = re.compile(r"(.+\.parquet)#(.+)=(\d{1,9})", re.DOTALL | re.IGNORECASE)


def as_source(image: object, encoding: str | None = None) -> Source:
    """One image, given as a path, bytes, an open file, a PIL image, an array or a tensor."""
    if isinstance(image, str | os.PathLike):
        name = os.path.expanduser(image)  # noqa: PTH111 (Path's raises on `~a.jpg`)
        file, part = split_fragment(name)
        return part(locate(Path(file), encoding))
    if isinstance(image, ArchiveMember | StoredImage | Box | Image.Image):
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


def split_fragment(name: str) -> tuple[str, Callable[[Any], Source]]:
    """The file in a source's name, and what makes the source of that file once it is found."""
    if "#" in name:
        if box := _BOX_NAME.fullmatch(name):
            file, photo = split_fragment(box[1])
            return file, lambda found: Box(photo_of(photo(found)), *map(int, box.groups()[1:]))
        if cell := _PARQUET_NAME.fullmatch(name):
            return cell[1], lambda found: ParquetImage(found, cell[2], int(cell[3]))
    return name, lambda found: found


def locate(path: Path, encoding: str | None = None) -> Location:
    """The path itself, or the member that a path such as `photos.zip/cat/1.jpg` names."""
    if ".zip" in str(path).lower():
        for parent in path.parents:
            if parent.suffix.lower() == ".zip" and parent.is_file():
                return ArchiveMember(parent, path.relative_to(parent).as_posix(), encoding)
    return path


def source_name(source: Source) -> str:
    """A path that `as_source` opens from the working folder; empty for an image in memory."""
    if isinstance(source, Box):
        return (name := source_name(source.photo)) and name + source.fragment
    if not isinstance(source, Location | ParquetImage):
        return ""
    name = str(source)
    # With `./` in front, a name like a formula is safe in a spreadsheet and still opens.
    return name if protect(name) == name else f".{os.sep}{name}"


def photos_of(sources: Iterable[Source]) -> Iterator[Photo]:
    """The sources, with a photo once in place of all its boxes."""
    seen = set()
    for source in sources:
        if not isinstance(source, Box):
            yield source
        elif (name := source_name(source.photo) or id(source.photo)) not in seen:
            seen.add(name)
            yield source.photo


def fetched(photo: Photo) -> Location | bytes | Image.Image | np.ndarray:
    """A stored image as the bytes, path or pixels that it stands for; any other as it is."""
    return as_source(photo.load()) if isinstance(photo, StoredImage) else photo  # type: ignore[return-value]


def absolute(source: Any) -> Any:
    """The source as a process in another working folder can open it."""
    if isinstance(source, Box):
        return replace(source, photo=absolute(source.photo))
    if isinstance(source, ParquetImage):
        return replace(source, file=absolute(source.file))
    if isinstance(source, StoredImage):
        return absolute(fetched(source))
    if isinstance(source, ArchiveMember):
        return replace(source, archive=source.archive.absolute())
    return source.absolute() if isinstance(source, Path) else source


def content_hash(source: Source) -> str:
    """32 hex digits that cover everything on which the decoded pixels depend."""
    digest = hashlib.sha256()
    with reading():
        source = source if isinstance(source, Box) else fetched(source)
        if isinstance(source, Box):
            digest.update(f"{once_a_photo(content_hash, source.photo)}{source.fragment}".encode())
        elif isinstance(source, np.ndarray):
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
        file, size = source.open()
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
