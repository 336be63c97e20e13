"""The rotated, noisy copies of "A Transfer Learning Evaluation", and file names that group them."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

import numpy as np
from PIL import Image

from fewfit.images.names import class_name
from fewfit.inputs.listing import COPY_MARK

ANGLES = (45, 135, 225, 315)
NOISE_PERCENTS = (10, 25, 50)
# A name has 255 bytes, a character takes up to 4, and a copy's ending needs about 40.
_LONGEST_NAME = 50


def copies(picture: Image.Image, random: np.random.Generator) -> Iterator[tuple[str, Image.Image]]:
    """Twelve tagged copies: each angle, with whole numbers from 0 to 255 p added to each value."""
    views = [picture.rotate(angle, Image.Resampling.BILINEAR) for angle in ANGLES[:2]]
    views += [each.transpose(Image.Transpose.ROTATE_180) for each in views]
    for angle, turned in zip(ANGLES, map(np.asarray, views), strict=True):
        for percent in NOISE_PERCENTS:
            # NumPy draws 16 bits twice as fast as 8, of which it must reject many.
            noise = random.integers(0, 255 * percent // 100, turned.shape, np.uint16, endpoint=True)
            noisy = turned + np.minimum(noise.astype(np.uint8), 255 - turned)
            yield f"r{angle:03}-n{percent}", Image.fromarray(noisy)


def copy_path(original: PurePosixPath, tag: str, suffix: str) -> PurePosixPath:
    return original.with_name(f"{original.stem}{COPY_MARK}{tag}{suffix}")


class Namer:
    """Gives out plain names that stay distinct on file systems that ignore case."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def __call__(self, text: str) -> str:
        plain = re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", class_name(text))
        plain = plain.replace(COPY_MARK, "-copy-")[:_LONGEST_NAME].strip(". ~$") or "image"
        name, number = plain, 1
        while name.casefold() in self._taken:
            number += 1
            name = f"{plain}-{number}"
        self._taken.add(name.casefold())
        return name
