"""Scaling and sampling rows of features."""

import numpy as np

EPSILON = 1e-12
_CHUNK = 2048


def unit(rows: np.ndarray) -> np.ndarray:
    rows = rows.astype(np.float32)
    return rows / np.sqrt(np.square(rows).sum(axis=-1, keepdims=True) + np.float32(EPSILON))


def chunks(count: int, size: int | None = None) -> list[slice]:
    """Few enough images at a time for float32 copies of their features to stay small."""
    size = size or _CHUNK
    return [slice(start, start + size) for start in range(0, count, size)]


def spread_over_classes(labels: np.ndarray, most: int) -> np.ndarray:
    """Positions of at most `most` images, or one of each class, with small classes taken whole."""
    order = np.random.default_rng(0).permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    rank = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return np.sort(order[np.argsort(rank, kind="stable")[: max(most, int((rank == 0).sum()))]])
