"""A model that looks closer decodes an image once, at twice the size that most networks take."""

import numpy as np


def fitted_to(size: int, pixels: np.ndarray) -> np.ndarray:
    """uint8 [..., side, side, 3], halved if the side is twice `size`. An export rounds alike."""
    if pixels.shape[-2] != 2 * size:
        return pixels
    wide = pixels.astype(np.uint16)
    rows = wide[..., ::2, :, :] + wide[..., 1::2, :, :]
    return ((rows[..., ::2, :] + rows[..., 1::2, :] + 2) // 4).astype(np.uint8)
