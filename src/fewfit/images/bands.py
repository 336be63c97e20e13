"""From values of any depth, in any number of bands, to an 8-bit picture."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from fewfit.errors import UnreadableImageError
from fewfit.images import depth
from fewfit.images.preprocessing import Band, Scale, ValueRange
from fewfit.images.values import Values

# Two channels are shown in magenta and green, as microscopists do.
_FEW_BANDS = {1: [[0], [0], [0]], 2: [[0], [1], [0]]}
_LOST_SHARE = 0.5  # of an image's values; with more than this clipped, the picture is gone


def bands_for(ranges: Sequence[ValueRange]) -> tuple[Band, ...]:
    """Red, green and blue are the means of the first, second and last third of the bands."""
    thirds = _FEW_BANDS.get(len(ranges)) or np.array_split(range(len(ranges)), 3)
    return tuple(
        Band(value_range=each, colour=[(number in third) / len(third) for third in thirds])  # type: ignore[arg-type]
        for number, each in enumerate(ranges)
    )


def own_scale(values: Values) -> Scale:
    """For showing a stack of bands that no model has a scale for."""
    extents = (depth.measure(values.band(number)) for number in range(values.array.shape[2]))
    return Scale(bands=bands_for([depth.shared_range([extent]) for extent in extents]))


def to_picture(values: Values, scale: Scale) -> Image.Image:
    """An image that the scale does not suit is unreadable: its picture would mislead."""
    count, wanted = values.array.shape[2], len(scale.bands or ())
    if values.is_eight_bit_picture and (count != wanted or count in (1, 3)):
        return depth.to_eight_bits(values, None)
    if count != wanted and (wanted or values.is_bands):
        takes = wanted or "ordinary pictures"
        raise UnreadableImageError(f"its bands number {count}, and the model takes {takes}")
    if clipped_share(values, scale) > _LOST_SHARE:
        extent = depth.measure(values)
        raise UnreadableImageError(
            f"its values, {extent.low:g} to {extent.high:g}, lie outside the range that the "
            "model learnt; save it at the scale of the training images"
        )
    if not scale.bands:
        return depth.to_eight_bits(values, scale.value_range)
    levels = np.empty((*values.array.shape[:2], 3), np.uint8)
    colours = np.array([band.colour for band in scale.bands])
    low, high = np.array([band.value_range for band in scale.bands]).T
    for rows, part in depth.levels(values.array, low, high):
        # Not `@`, whose threads would spin against the network's.
        levels[rows] = np.rint(np.einsum("yxb,bc->yxc", part, colours))
    return Image.fromarray(levels)


def clipped_share(values: Values, scale: Scale) -> float:
    """The share of the measurements that lie well outside the scale."""
    if scale.bands and len(scale.bands) == values.array.shape[2]:
        bands = enumerate(scale.bands)
        return float(np.mean([depth.outside(values.band(n), b.value_range) for n, b in bands]))
    return depth.outside(values, scale.value_range) if scale.value_range else 0.0
