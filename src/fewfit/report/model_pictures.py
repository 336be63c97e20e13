"""Small pictures to embed in a page, and the names by which their files are found."""

import base64
import io
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from PIL import Image

from fewfit.errors import UnreadableImageError
from fewfit.images.decode import decode, thumbnail
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.sources import Source, source_name
from fewfit.runtime.batching import threaded

_LONGEST = {"large": 224, "small": 128}
# A smaller picture is sharper and no larger as PNG.
_LOSSLESS_UP_TO = 64


@dataclass(eq=False)
class Picture:
    """`address` stays empty where the image is not shown, or can no longer be read."""

    source: Source | None
    name: str
    shown: Literal["large", "small", "as input", "by name"] = "large"
    address: str = ""


def common_folder(sources: Iterable[Source | None]) -> Path | None:
    """The deepest folder that holds all of them that are files."""
    names = (source_name(source) for source in sources if source is not None)
    folders = {os.path.dirname(name) for name in names if name}  # noqa: PTH120 (ten times faster)
    each = [_absolute(folder).parts for folder in folders]
    parts = os.path.commonprefix(each)  # noqa: RUF071 (`commonpath` refuses two drives)
    return Path(*parts) if parts else None


def fill_in(pictures: Sequence[Picture], preprocessing: Preprocessing, folder: Path | None) -> None:
    """Name each file from `folder` down, and decode it once however often it is shown."""
    alike: dict[tuple[int, str], list[Picture]] = {}
    for picture in pictures:
        if picture.source is not None and (name := source_name(picture.source)):
            path = _absolute(name)
            picture.name = (path.relative_to(folder) if folder else path).as_posix()
        alike.setdefault((id(picture.source), picture.shown), []).append(picture)

    def address(same: list[Picture]) -> str:
        source, shown = same[0].source, same[0].shown
        if source is None or shown == "by name":
            return ""
        try:
            if shown == "as input":
                return data_address(Image.fromarray(decode(source, preprocessing)))
            return data_address(thumbnail(source, _LONGEST[shown], preprocessing.value_range))
        except UnreadableImageError:
            return ""

    for same, found in zip(alike.values(), threaded(address, alike.values()), strict=True):
        for picture in same:
            picture.address = found


def _absolute(name: str) -> Path:
    return Path(os.path.abspath(name))  # noqa: PTH100 (a link is named as the user gave it)


def compress(image: Image.Image) -> tuple[bytes, str]:
    """The bytes of a file that browsers show, and their media type."""
    kind, file = "png" if max(image.size) <= _LOSSLESS_UP_TO else "jpeg", io.BytesIO()
    image.save(file, kind, quality=82)
    return file.getvalue(), f"image/{kind}"


def data_address(image: Image.Image) -> str:
    data, media_type = compress(image)
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
