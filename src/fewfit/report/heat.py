"""A heat map laid over a picture."""

import numpy as np
from PIL import Image

_COLOURS = [
    (40, 20, 90),
    (40, 120, 250),
    (30, 225, 170),
    (225, 225, 50),
    (250, 120, 25),
    (170, 10, 0),
]
_PALETTE = Image.fromarray(np.array([_COLOURS], np.uint8)).resize(
    (256, 1), Image.Resampling.BILINEAR, (0.5, 0, len(_COLOURS) - 0.5, 1)
)


def overlay(picture: Image.Image, heat: np.ndarray) -> Image.Image:
    """An RGB picture under a coarse map in 0..1, from dark blue up to red."""
    levels = Image.fromarray(np.rint(255 * heat.clip(0, 1)).astype(np.uint8))
    colours = levels.resize(picture.size, Image.Resampling.BICUBIC)
    colours.putpalette(_PALETTE.tobytes())
    return Image.blend(picture, colours.convert("RGB"), 0.5)


def beside_its_map(picture: Image.Image, evidence: np.ndarray) -> Image.Image:
    """The map shows the positive part of a square grid, scaled to its own peak."""
    # A transformer gathers a region's evidence in a few of its patches, so it is blurred a little.
    places = np.arange(len(evidence))
    blur = np.exp(-0.5 * ((places[:, None] - places) / 0.8) ** 2)
    blur /= blur.sum(1, keepdims=True)
    smooth = blur @ evidence @ blur.T
    both = Image.new("RGB", (2 * picture.width, picture.height))
    both.paste(picture)
    both.paste(overlay(picture, smooth / max(smooth.max(), 1e-30)), (picture.width, 0))
    return both
