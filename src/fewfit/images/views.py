"""Other views of a training image: a little turned, stretched and shifted.

They are never mirrored or recoloured, which could erase the difference between two classes.
"""

import numpy as np
from PIL import Image

_DEGREES, _LOG_STRETCH, _SHIFT = 14, 0.18, 1 / 16


def view(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """uint8 [size, size, 3] to the same. What comes into the frame repeats the picture's edge."""
    size, smooth = len(pixels), Image.Resampling.BICUBIC
    margin = size // 4
    padded = Image.fromarray(np.pad(pixels, ((margin, margin), (margin, margin), (0, 0)), "edge"))
    turned = padded.rotate(random.uniform(-_DEGREES, _DEGREES), smooth)
    centre = margin + size * (0.5 + random.uniform(-_SHIFT, _SHIFT, 2))
    half = size / 2 * np.exp(random.uniform(-_LOG_STRETCH, _LOG_STRETCH, 2))
    (left, top), (right, bottom) = centre - half, centre + half
    return np.asarray(turned.resize((size, size), smooth, (left, top, right, bottom)))
