"""Lengths, angles and distances between batches of rows."""

from torch import Tensor

_TINY = 1e-12


def length(rows: Tensor) -> Tensor:
    """[..., rows, 1], never zero."""
    return rows.norm(dim=-1, keepdim=True).clamp_min(_TINY)


def unit(rows: Tensor) -> Tensor:
    return rows / length(rows)


def cosine(rows: Tensor, centres: Tensor) -> Tensor:
    """[..., rows, width] and [..., centres, width] to [..., rows, centres]."""
    return rows @ unit(centres).mT / length(rows)


def squared_distance(rows: Tensor, centres: Tensor) -> Tensor:
    """[..., rows, width] and [..., centres, width] to [..., rows, centres]."""
    lengths = length(rows).square() + length(centres).square().mT
    return (lengths - 2 * (rows @ centres.mT)).clamp_min(0)
