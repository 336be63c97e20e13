"""Lengths, angles and distances between batches of rows: tensors, or NumPy's arrays."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

_TINY = 1e-12

# Queries compared with all others at one time, so that memory stays linear in their number.
QUERY_CHUNK = 1024


def namespace(values: object) -> Any:
    """`numpy` for an array, or else `torch`, which whoever made a tensor has imported."""
    return np if isinstance(values, np.ndarray) else sys.modules["torch"]


def length(rows: Tensor) -> Tensor:
    """[..., rows, 1], never zero."""
    if isinstance(rows, np.ndarray):  # NumPy's own norm would copy the rows
        return np.sqrt(np.vecdot(rows, rows))[..., None].clip(_TINY)
    return namespace(rows).linalg.vector_norm(rows, dim=-1, keepdim=True).clamp_min(_TINY)


def unit(rows: Tensor) -> Tensor:
    return rows / length(rows)


def cosine(rows: Tensor, centres: Tensor) -> Tensor:
    """[..., rows, width] and [..., centres, width] to [..., rows, centres]."""
    return (unit(centres) @ rows.mT / length(rows).mT).mT


def closeness(centres: Tensor, rows: Tensor) -> Tensor:
    """Minus the squared distance, but for a term in the row alone: [..., centres, rows].

    A softmax over a few centres is several times faster when they are not the last axis.
    """
    return 2 * (centres @ rows.mT) - (centres**2).sum(-1)[..., None]
