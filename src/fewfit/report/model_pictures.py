"""Small pictures to embed in a page."""

import base64
import io
from collections.abc import Iterable
from dataclasses import dataclass

from PIL import Image

from fewfit.errors import UnreadableImageError
from fewfit.images.decode import decode, thumbnail
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.sources import Source
from fewfit.runtime.batching import threaded

_LONGEST = 224
# A smaller picture is sharper and no larger as PNG.
_LOSSLESS_UP_TO = 64


@dataclass(eq=False)
class Picture:
    """`address` stays empty where the image is not at hand."""

    source: Source | None
    name: str
    as_input: bool = False  # as the network gets it
    address: str = ""


def fill_addresses(pictures: Iterable[Picture], preprocessing: Preprocessing) -> None:
    """Decode on threads, and each image once however often it is shown."""
    alike: dict[tuple[int, bool], list[Picture]] = {}
    for picture in pictures:
        alike.setdefault((id(picture.source), picture.as_input), []).append(picture)

    def address(same: list[Picture]) -> str:
        if (source := same[0].source) is None:
            return ""
        try:
            if same[0].as_input:
                return data_address(Image.fromarray(decode(source, preprocessing)))
            return data_address(thumbnail(source, _LONGEST, preprocessing.value_range))
        except UnreadableImageError:
            return ""

    for same, found in zip(alike.values(), threaded(address, alike.values()), strict=True):
        for picture in same:
            picture.address = found


def compress(image: Image.Image) -> tuple[bytes, str]:
    """The bytes of a file that browsers show, and their media type."""
    kind, file = "png" if max(image.size) <= _LOSSLESS_UP_TO else "jpeg", io.BytesIO()
    image.save(file, kind, quality=82)
    return file.getvalue(), f"image/{kind}"


def data_address(image: Image.Image) -> str:
    data, media_type = compress(image)
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
