"""From any 8-bit mode and profile to opaque sRGB."""

import io
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

_NEAR_WHITE, _NEAR_BLACK = 215, 40  # levels of luma


def resizable(image: Image.Image) -> Image.Image:
    """The image as L, RGB, RGBA or CMYK: modes whose values may be averaged."""
    if image.has_transparency_data:
        image = image.convert("LA") if image.mode == "La" else image
        image = image if image.mode == "RGBA" else image.convert("RGBA")
        return image.convert("RGB") if image.getchannel("A").getextrema()[0] == 255 else image
    if image.mode in ("L", "RGB", "CMYK"):
        return image
    return image.convert("L" if image.mode == "1" else "RGB")


def to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """An opaque RGB image from a `resizable` one and the ICC profile that came with it."""
    alpha = image.getchannel("A") if image.mode == "RGBA" else None
    if profile and profile[16:20] == b"GRAY" and image.mode != "CMYK":
        image = image.convert("L")
    elif alpha:
        image = image.convert("RGB")
    transform = _transform(profile, image.mode) if isinstance(profile, bytes) else None
    image = transform.apply(image) if transform else image
    image = image if image.mode == "RGB" else image.convert("RGB")
    if alpha:
        backdrop = Image.new("RGB", image.size, (_backdrop_level(image, alpha),) * 3)
        image = Image.composite(image, backdrop, alpha)
    return image


def _backdrop_level(image: Image.Image, alpha: Image.Image) -> int:
    """White, unless much of the content would vanish on it; then black, or grey between both."""
    luma, weight = np.asarray(image.convert("L")), np.asarray(alpha)
    total = weight.sum()
    if weight[luma > _NEAR_WHITE].sum() <= 0.4 * total:
        return 255
    return 0 if weight[luma < _NEAR_BLACK].sum() <= 0.1 * total else 128


@lru_cache(maxsize=32)
def _transform(profile: bytes, mode: str) -> "ImageCmsTransform | None":
    """None for sRGB itself, and for a profile that is damaged or of another colour space."""
    from PIL import ImageCms

    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        # LittleCMS's one-pixel cache is the only state of a transform that threads would share.
        transform = ImageCms.buildTransform(
            source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=ImageCms.Flags.NOCACHE
        )
    except (OSError, ImageCms.PyCMSError):
        return None
    if mode != "RGB":
        return transform
    # Profiles of sRGB go by many names, so they are known by what they do.
    colours = (np.indices((6, 6, 6)).reshape(3, 1, -1).T * 51).astype(np.uint8)
    moved = np.asarray(transform.apply(Image.fromarray(colours))).astype(int) - colours
    return transform if np.abs(moved).mean() > 0.5 else None
