"""Weights in fewer bytes: matrices as float16, and chosen ones as int8 with a scale a row.

An int8 layer works in a rotated basis, which spreads a transformer's few huge channels over their
neighbours (Ashkboos et al., QuaRot, 2024). Inputs and weights then both round more finely.
"""

from collections.abc import Collection, Iterable, Mapping

import numpy as np

# AVX2 adds pairs of uint8 × int8 products in 16 bits, which weights beyond ±64 could overflow.
_LEVELS = 64
SCALE, _UNROTATED_SCALE = ":rotated scale", ":scale"

# A Hadamard matrix that is its own inverse, and spreads a constant vector too. It turns 32
# channels at a time: 64 rounded no better in DINOv2-B and SigLIP 2, and take twice as long.
_FOUR = 0.5 - np.eye(4)
ROTATION = (np.kron(np.kron(_FOUR, _FOUR), [[1, 1], [1, -1]]) / np.sqrt(2)).astype(np.float32)


def rotate(rows: np.ndarray) -> np.ndarray:
    return (rows.reshape(-1, len(ROTATION)) @ ROTATION).reshape(rows.shape)


def quantise(
    weight: np.ndarray, random: np.random.Generator | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """[rows, columns] to int8 levels in the rotated basis, and each row's scale.

    With `random`, a weight goes up or down in proportion to the distance. Tuned weights began on
    their levels, so rounding to the nearest would undo every small change.
    """
    levels = rotate(weight)
    scale = np.maximum(levels.max(axis=1), -levels.min(axis=1)).clip(1e-30) / np.float32(_LEVELS)
    levels /= scale[:, None]
    if random:
        levels += random.random(levels.shape, np.float32) - 0.5
        levels = levels.clip(-_LEVELS, _LEVELS)
    return np.rint(levels, out=levels).astype(np.int8), scale


def pack(
    weights: Iterable[tuple[str, np.ndarray]],
    as_int8: Collection[str] = (),
    random: np.random.Generator | None = None,
) -> dict[str, np.ndarray]:
    packed = {}
    for name, weight in weights:
        if name in as_int8:
            packed[name], packed[name + SCALE] = quantise(weight, random)
        # Vectors stay whole: BatchNorm's variances can lie below the range of float16.
        elif weight.dtype == np.float32 and weight.ndim > 1 and _fits_half(weight):
            packed[name] = weight.astype(np.float16, order="C")
        else:
            packed[name] = np.asarray(weight, order="C")
    return packed


def unpack(packed: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """A state dict again. One that was never packed is unchanged."""
    weights = {}
    for name, weight in packed.items():
        if name + SCALE in packed:
            weights[name] = rotate(weight * packed[name + SCALE][:, None])
        elif name + _UNROTATED_SCALE in packed:  # as 0.2.0 stored them
            weights[name] = weight * packed[name + _UNROTATED_SCALE][:, None]
        elif not name.endswith((SCALE, _UNROTATED_SCALE)):
            weights[name] = weight.astype(np.float32) if weight.dtype == np.float16 else weight
    return weights


def _fits_half(weight: np.ndarray) -> bool:
    return bool(np.abs(weight).max(initial=0) <= np.finfo(np.float16).max)
