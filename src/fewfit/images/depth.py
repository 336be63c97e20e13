"""Bringing 16-bit and float values down to 8 bits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from fewfit.errors import UnreadableImageError

ValueRange = tuple[float, float]

_USUAL_WHITES = (1.0, 255.0, 65535.0)
# The share of a usual range that values must span for it to be theirs. One picture may be dull
# or dark by nature; a whole set that is has a range of its own.
_SET_SHARE, _PICTURE_SHARE = 0.6, 0.2
_CHUNK = 1 << 22  # values


class Extent(NamedTuple):
    """The values of one image. The inner pair leaves out hot and dead pixels."""

    low: float
    inner_low: float
    inner_high: float
    high: float
    # 1 or 255 for 8-bit levels that were only cast or scaled, as by `ToTensor`.
    eight_bit_white: float | None


def measure(values: np.ndarray) -> Extent:
    """The extent of [height, width, channels] values, apart from alpha and what is not finite."""
    step = int((values.size / _CHUNK) ** 0.5) + 1
    sample = _colours(values)[::step, ::step].ravel()
    sample = sample[np.isfinite(sample)]
    if not sample.size:
        raise UnreadableImageError("holds no finite value")
    outliers = 0 if sample.size < 100 else 1 + sample.size // 10_000
    ranks = [0, outliers, sample.size - 1 - outliers, sample.size - 1]
    low, inner_low, inner_high, high = np.sort(sample)[ranks].astype(float).tolist()
    return Extent(low, inner_low, inner_high, high, _eight_bit_white(sample, low, high))


def shared_range(extents: Sequence[Extent]) -> ValueRange | None:
    """One range for a set, so that its images keep their differences in brightness."""
    if all(extent.eight_bit_white for extent in extents):
        return None
    return _range(extents, _SET_SHARE)


def to_eight_bits(values: np.ndarray, value_range: ValueRange | None) -> Image.Image:
    """An image from [height, width, channels] values of any type."""
    if values.dtype == bool:
        values = values * np.uint8(255)
    if values.dtype != np.uint8:
        levels = np.empty(values.shape, np.uint8)
        _scale(_colours(values), _choose_range(values, value_range), _colours(levels))
        if values.shape[2] in (2, 4):
            alpha = values[..., -1:]
            opaque = _usual_white(0, float(np.nanmax(alpha))) or _USUAL_WHITES[-1]
            _scale(alpha, (0, opaque), levels[..., -1:])
        values = levels
    return Image.fromarray(values[..., 0] if values.shape[2] == 1 else values)


def _choose_range(values: np.ndarray, learnt: ValueRange | None) -> ValueRange:
    if learnt and tuple(learnt) not in ((0, 1), (0, 255)):
        return learnt
    extent = measure(values)
    if extent.eight_bit_white:
        return 0, extent.eight_bit_white
    return learnt or _range([extent], _PICTURE_SHARE)


def _range(extents: Sequence[Extent], share: float) -> ValueRange:
    low, high = min(e.low for e in extents), max(e.high for e in extents)
    inner_low, inner_high = min(e.inner_low for e in extents), max(e.inner_high for e in extents)
    if margin := (inner_high - inner_low) / 4:
        low, high = max(low, inner_low - margin), min(high, inner_high + margin)
    white = _usual_white(low, high)
    if white and (high == low or high - low >= share * white):
        return 0.0, white
    return (low, high) if high > low else (low - abs(low), high + abs(high))


def _usual_white(low: float, high: float) -> float | None:
    # Resampled floats overshoot their range a little.
    return next((w for w in _USUAL_WHITES if low >= -0.1 * w and high <= 1.1 * w), None)


def _eight_bit_white(sample: np.ndarray, low: float, high: float) -> float | None:
    if low < 0 or high > 255:
        return None
    if sample.dtype.kind != "f":
        return None if sample.dtype.itemsize == 2 else 255.0
    white = 1.0 if high <= 1 else 255.0
    levels = sample.astype(np.float32) * np.float32(255 / white)
    tolerance = 2 * max(float(np.finfo(sample.dtype).eps), 1e-6)
    return white if np.allclose(levels, np.rint(levels), rtol=tolerance, atol=0) else None


def _scale(values: np.ndarray, value_range: ValueRange, out: np.ndarray) -> None:
    low, high = value_range
    rows = _CHUNK // values[0].size + 1
    for top in range(0, len(values), rows):
        part = np.nan_to_num(values[top : top + rows].astype(np.float64), copy=False, nan=low)
        out[top : top + rows] = np.rint((part.clip(low, high) - low) * (255 / (high - low)))


def _colours(values: np.ndarray) -> np.ndarray:
    return values[..., : 1 if values.shape[2] < 3 else 3]
