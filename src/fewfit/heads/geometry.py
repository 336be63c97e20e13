"""Lengths, angles and distances between batches of rows."""

import torch
from torch import Tensor

_TINY = 1e-12

# Queries compared with all others at one time, so that memory stays linear in their number.
QUERY_CHUNK = 1024


def length(rows: Tensor) -> Tensor:
    """[..., rows, 1], never zero."""
    return torch.linalg.vector_norm(rows, dim=-1, keepdim=True).clamp_min(_TINY)


def unit(rows: Tensor) -> Tensor:
    return rows / length(rows)


def cosine(rows: Tensor, centres: Tensor) -> Tensor:
    """[..., rows, width] and [..., centres, width] to [..., rows, centres]."""
    return (unit(centres) @ rows.mT / length(rows).mT).mT


def closeness(centres: Tensor, rows: Tensor) -> Tensor:
    """Minus the squared distance, but for a term in the row alone: [..., centres, rows].

    A softmax over a few centres is several times faster when they are not the last axis.
    """
    return 2 * (centres @ rows.mT) - centres.square().sum(-1, keepdim=True)
