"""A small signature of a picture, and how far two signatures are from showing the same one."""

import numpy as np
from PIL import Image

_SIDE, _COLOUR_SIDE = 24, 4
_LUMA_WIDTH = _SIDE**2
SIGNATURE_WIDTH = _LUMA_WIDTH + 2 * _COLOUR_SIDE**2

_YCC = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]], np.float32)
_GRID = np.arange(_SIDE, dtype=np.float32) - (_SIDE - 1) / 2
_COSINES = np.cos(np.pi * np.arange(6)[:, None] * (np.arange(_SIDE) + 0.5) / _SIDE).astype("f4")
_BATCH = 256  # pairs
_MAX_MOTION = 0.2 * _SIDE  # of an edge, by cropping


def signature(pixels: np.ndarray) -> np.ndarray:
    """float32 [SIGNATURE_WIDTH] from uint8 [side, side, 3]: a small luma and a smaller chroma."""
    small = Image.fromarray(pixels).resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, None, 3.0)
    planes = np.asarray(small, np.float32) @ _YCC.T
    block = _SIDE // _COLOUR_SIDE
    chroma = planes[..., 1:].reshape(_COLOUR_SIDE, block, _COLOUR_SIDE, block, 2).mean(axis=(1, 3))
    return np.concatenate([planes[..., 0].ravel(), chroma.ravel()])


def outlines(signatures: np.ndarray) -> np.ndarray:
    """Unit vectors [n, 35] of coarse shape, which no mirroring, turn or brightening changes."""
    luma = signatures[:, :_LUMA_WIDTH].reshape(-1, _SIDE, _SIDE)
    strength = np.abs(_COSINES @ luma @ _COSINES.T)
    rows, columns = np.triu_indices(len(_COSINES), 1)
    upper, lower = strength[:, rows, columns], strength[:, columns, rows]
    diagonal = np.diagonal(strength, axis1=1, axis2=2)[:, 1:]
    outline = np.hstack([np.maximum(upper, lower), np.minimum(upper, lower), diagonal])
    return outline / (np.linalg.norm(outline, axis=1, keepdims=True) + 1)


def distances(signatures: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """For [pairs, 2] positions, a distance that is below 1 for copies."""
    apart = np.full(len(pairs), np.inf, np.float32)
    for start in range(0, len(pairs), _BATCH):
        first, second = signatures[pairs[start : start + _BATCH].T]
        apart[start : start + _BATCH] = np.where(np.abs(first - second).max(axis=1) < 4, 0.5, 2)
    return apart
