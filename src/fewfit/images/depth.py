"""Bringing 16-bit and float values down to 8 bits."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from fewfit.errors import UnreadableImageError
from fewfit.images.preprocessing import ValueRange
from fewfit.images.values import Values

_USUAL_WHITES = (1.0, 255.0, 65535.0)
# The share of a usual range that values must span for it to be theirs. One picture may be dull
# or dark by nature; a whole set that is has a range of its own.
_SET_SHARE, _PICTURE_SHARE = 0.6, 0.2
_CHUNK, _GLANCE = 1 << 22, 1 << 12  # values
# What programs write for "no data", besides negative and enormous numbers. Such a value is taken
# for one only where it lies more than _FILL_GAP spans of the other values away from them.
_FILLS, _FILL_GAP = (0, 9999, 32767, 65535), 4
_MARGIN = 0.25  # of a range: a little past its end is the same scale


class Spread(NamedTuple):
    """The values of one image. The inner pair leaves out hot and dead pixels."""

    low: float
    inner_low: float
    inner_high: float
    high: float
    # 1 or 255 for 8-bit levels that were only cast or scaled, as by `ToTensor`.
    eight_bit_white: float | None


def measure(values: Values) -> Spread:
    """The spread of an image's measurements, apart from alpha."""
    sample = _measurements(values, _CHUNK)
    if not sample.size:
        raise UnreadableImageError("holds no finite value")
    outliers = 0 if sample.size < 100 else 1 + sample.size // 10_000
    ranks = [0, outliers, sample.size - 1 - outliers, sample.size - 1]
    low, inner_low, inner_high, high = sample[ranks].astype(float).tolist()
    return Spread(low, inner_low, inner_high, high, _eight_bit_white(sample, low, high))


def outside(values: Values, learnt: ValueRange) -> float:
    """The share of an image's measurements that lie well outside the range that it would get."""
    if not (sample := _measurements(values, _GLANCE).astype(float)).size:
        return 0.0
    low, high = learnt
    share = float(np.mean(abs(sample - (low + high) / 2) > (0.5 + _MARGIN) * (high - low)))
    return share if not share or _choose_range(values, learnt) == learnt else 0.0


def shared_range(spreads: Sequence[Spread]) -> ValueRange:
    """One range for a set of images."""
    if all(whites := [spread.eight_bit_white or 0 for spread in spreads]):
        return 0.0, max(whites)
    return _range(spreads, _SET_SHARE)


def to_eight_bits(values: Values, value_range: ValueRange | None) -> Image.Image:
    """A picture from grey or RGB values of any type, perhaps with alpha."""
    array = values.array * np.uint8(255) if values.array.dtype == bool else values.array
    if array.dtype != np.uint8:
        ranges = [_choose_range(values, value_range)] * values.colours.shape[2]
        if len(ranges) < array.shape[2]:
            opaque = _usual_white(0, float(np.nanmax(array[..., -1]))) or _USUAL_WHITES[-1]
            ranges.append((0, opaque))
        array = np.empty(array.shape, np.uint8)
        low, high = np.array(ranges).T if len(set(ranges)) > 1 else ranges[0]
        for rows, part in levels(values.array, low, high):
            array[rows] = np.rint(part)
    return Image.fromarray(array[..., 0] if array.shape[2] == 1 else array)


def levels(array: np.ndarray, low: Any, high: Any) -> Iterator[tuple[slice, np.ndarray]]:
    """Strips of the array in 0..255, by one range or one a channel. NaN becomes 0."""
    step = _CHUNK // array[0].size + 1
    for top in range(0, len(array), step):
        part = np.fmin(np.fmax(array[top : top + step].astype(np.float64), low), high)
        yield slice(top, top + step), (part - low) * (255 / (high - low))


def _measurements(values: Values, most: int) -> np.ndarray:
    """A sorted sample of about `most` values, less those that stand for no data."""
    step = int((values.array.size / most) ** 0.5) + 1
    sample = values.colours[::step, ::step].ravel()
    sample = sample * np.uint8(255) if sample.dtype == bool else sample
    sample = sample if values.no_data is None else sample[sample != values.no_data]
    sample = np.sort(sample[np.isfinite(sample)])
    for end in (0, -1):
        if not sample.size:
            break
        fill, rest = float(sample[end]), sample[sample != sample[end]]
        if rest.size and (fill < 0 or fill > 1e9 or fill in _FILLS):
            span, gap = float(rest[-1]) - float(rest[0]), abs(float(rest[end]) - fill)
            sample = rest if 0 < _FILL_GAP * span < gap else sample
    return sample


def _choose_range(values: Values, learnt: ValueRange | None) -> ValueRange:
    if learnt and tuple(learnt) not in ((0, 1), (0, 255)):
        return learnt
    spread = measure(values)
    if spread.eight_bit_white:
        return 0, spread.eight_bit_white
    return learnt or _range([spread], _PICTURE_SHARE)


def _range(spreads: Sequence[Spread], share: float) -> ValueRange:
    low, high = min(e.low for e in spreads), max(e.high for e in spreads)
    inner_low, inner_high = min(e.inner_low for e in spreads), max(e.inner_high for e in spreads)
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
