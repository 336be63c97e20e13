"""Weights in fewer bytes: matrices as float16, and chosen ones as int8 with a scale a row."""

from collections.abc import Collection, Mapping

import torch
from torch import Tensor

# AVX2 adds pairs of uint8 × int8 products in 16 bits, which weights beyond ±64 could overflow.
_LEVELS = 64
_SCALE = ":scale"


def quantise(weight: Tensor) -> tuple[Tensor, Tensor]:
    """[rows, columns] to int8 levels and each row's scale."""
    scale = weight.abs().amax(dim=1).clamp_min(1e-30) / _LEVELS
    return (weight / scale[:, None]).round().to(torch.int8), scale


def pack(weights: Mapping[str, Tensor], as_int8: Collection[str] = ()) -> dict[str, Tensor]:
    packed = {}
    for name, tensor in weights.items():
        if name in as_int8:
            packed[name], packed[name + _SCALE] = quantise(tensor)
        # Vectors stay whole: BatchNorm's variances can lie below the range of float16.
        elif tensor.is_floating_point() and tensor.ndim > 1 and tensor.half().isfinite().all():
            packed[name] = tensor.half()
        else:
            packed[name] = tensor
    return packed


def unpack(packed: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """A state dict again. One that was never packed is unchanged."""
    return {
        name: tensor * packed[name + _SCALE][:, None] if name + _SCALE in packed else tensor
        for name, tensor in packed.items()
        if not name.endswith(_SCALE)
    }
