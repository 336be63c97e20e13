"""An image's stored numbers, before they are brought down to 8 bits and three channels."""

from typing import NamedTuple

import numpy as np

from fewfit.errors import UnreadableImageError
from fewfit.images import limits
from fewfit.images.sources import check_pixels


class Values(NamedTuple):
    array: np.ndarray  # [height, width, channels]
    # Otherwise the channels are grey or RGB, perhaps with alpha.
    is_bands: bool = False
    no_data: float | None = None  # the value that the file says is no measurement
    orientation: int = 1
    profile: bytes | None = None

    @property
    def colours(self) -> np.ndarray:
        """The channels but alpha."""
        count = self.array.shape[2]
        return self.array[..., : count if self.is_bands else 1 if count < 3 else 3]

    @property
    def is_eight_bit_picture(self) -> bool:
        return self.array.dtype in (np.uint8, bool) and not self.is_bands

    def band(self, number: int) -> "Values":
        return self._replace(array=self.array[..., number : number + 1], is_bands=False)


def check_size(width: int, height: int, size: int) -> None:
    """Refuse, from a header, values that would take `size` bytes."""
    check_pixels(width, height)
    if size > limits.MAX_VALUE_BYTES:
        raise UnreadableImageError(
            f"{size / 1e6:,.0f} MB of values, over the limit of {limits.MAX_VALUE_BYTES / 1e6:g}"
        )


def is_opacity(channel: np.ndarray) -> bool:
    """Whether a last channel is alpha: where it is not clear, it is mostly opaque.

    GDAL and tifffile call a fourth band alpha unless they are told otherwise.
    """
    return bool(2 * np.count_nonzero(channel == channel.max()) >= np.count_nonzero(channel))
