"""A box in a photo, as an image of its own."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from PIL import Image

from fewfit.errors import UnreadableImageError
from fewfit.images.archives import ArchiveMember
from fewfit.images.parquet import ParquetImage
from fewfit.images.stored import StoredImage

Photo = Path | ArchiveMember | StoredImage | bytes | Image.Image | np.ndarray
Made = TypeVar("Made")

_RECENT_LOCK = threading.Lock()


@dataclass(frozen=True)
class Box:
    """Whole pixels of the upright photo, at its full resolution."""

    photo: Photo
    left: int
    top: int
    width: int
    height: int

    @property
    def fragment(self) -> str:
        """What follows the photo's name in the box's, as in the W3C's Media Fragments."""
        return f"#xywh={self.left},{self.top},{self.width},{self.height}"

    def cut(self, upright: Image.Image) -> Image.Image:
        """The part of the box that lies in the decoded photo."""
        right = min(self.left + self.width, upright.width)
        bottom = min(self.top + self.height, upright.height)
        if right <= self.left or bottom <= self.top:
            raise UnreadableImageError("the box lies outside the photo")
        # Not `crop`, which applies Pillow's process-wide limit on pixels.
        corners = self.left, self.top, right, bottom
        size = right - self.left, bottom - self.top
        return upright.resize(size, Image.Resampling.NEAREST, corners)


def photo_of(source: Photo | Box) -> Photo:
    """The photo that a box is cut from; any other source itself."""
    return source.photo if isinstance(source, Box) else source


def file_of(source: Photo | Box) -> Path | None:
    """The file on disk that holds a source; None for one in memory."""
    photo = photo_of(source)
    photo = photo.file if isinstance(photo, ParquetImage) else photo
    photo = photo.archive if isinstance(photo, ArchiveMember) else photo
    return photo if isinstance(photo, Path) else None


def once_a_photo(make: Callable[..., Made], photo: Photo, *settings: Hashable) -> Made:
    """`make(photo, *settings)`, shared by the boxes of a photo that follow one another.

    Threads that ask at once wait for the first. The result must not be changed.
    """
    if (file := file_of(photo)) is not None:
        status = file.stat()
        settings_and_file = settings, status.st_ino, status.st_size, status.st_ctime_ns
    elif isinstance(photo, bytes | StoredImage):
        settings_and_file = settings, 0, 0, 0
    else:  # pixels in memory need no decoding, and may change
        return make(photo, *settings)
    with _RECENT_LOCK:
        lock, made = _recent(make, cast(Hashable, photo), settings_and_file)
    with lock:
        if not made:
            made.append(make(photo, *settings))
        return made[0]


@lru_cache(maxsize=4)  # the hash and the pixels of two photos: one may end as the next starts
def _recent(*key: Hashable) -> tuple[threading.Lock, list[Any]]:
    return threading.Lock(), []
