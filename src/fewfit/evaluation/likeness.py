"""Finding copies and near-copies of a picture, so that they stay in one fold."""

from collections.abc import Sequence

import numpy as np

from fewfit.images.signature import SIGNATURE_WIDTH, distances, outlines, signature

__all__ = ["SIGNATURE_WIDTH", "copy_groups", "linked_groups", "signature"]

_PAIR_BUDGET = 100_000  # pairs that are compared closely, if that leaves two for each image
_MAX_NEIGHBOURS = 16
_MIN_OUTLINE_COSINE = 0.75
_MAX_NEAR_COPIES = 64  # different files of one picture
_BLOCK = 1 << 20  # similarities held at once


def copy_groups(signatures: np.ndarray, declared: Sequence[str | None] | None = None) -> np.ndarray:
    """int64 [n], numbered by first appearance. Copies and declared groups share a number."""
    count = len(signatures)
    if not count:
        return np.zeros(0, np.int64)
    signatures = np.asarray(signatures, np.float32)
    exact = _firsts([hash(row.tobytes()) for row in signatures])
    distinct = np.unique(exact)
    links = [np.stack([np.arange(count), exact], axis=1), _near_copies(signatures, distinct)]
    if declared is not None:
        keys = [
            position if group is None else str(group) for position, group in enumerate(declared)
        ]
        links.append(np.stack([np.arange(count), _firsts(keys)], axis=1))
    return linked_groups(count, np.concatenate(links))


def linked_groups(count: int, pairs: np.ndarray) -> np.ndarray:
    """int64 [count], numbered by first appearance. Items that [pairs, 2] link share a number."""
    return np.unique(_components(count, pairs), return_inverse=True)[1]


def _firsts(keys: Sequence[object]) -> np.ndarray:
    """For each key, the position at which it first appears."""
    first: dict[object, int] = {}
    return np.array([first.setdefault(key, position) for position, key in enumerate(keys)])


def _near_copies(signatures: np.ndarray, distinct: np.ndarray) -> np.ndarray:
    """[pairs, 2] positions of near-copies among the `distinct` ones."""
    pairs = distinct[_candidates(outlines(signatures)[distinct])]
    apart = distances(signatures, pairs)
    pairs, apart = pairs[apart < 1], apart[apart < 1]
    # Frames of a video or a fixed camera's shots chain together. Such a chain is cut at its
    # weakest links until the pieces are no larger than the copies of one picture could be.
    largest = np.clip((len(distinct) + 1) // 2, 2, _MAX_NEAR_COPIES)
    bound = 1.0
    while len(pairs):
        groups = _components(len(signatures), pairs)
        chained = np.bincount(groups)[groups[pairs[:, 0]]] > largest
        if not chained.any():
            break
        bound = min(bound, apart[chained].max()) / 2
        keep = ~chained | (apart < bound)
        pairs, apart = pairs[keep], apart[keep]
    return pairs


def _candidates(outline: np.ndarray) -> np.ndarray:
    """[pairs, 2]: each image with the earlier ones most like it, which is enough to link copies."""
    count = len(outline)
    neighbours = int(np.clip(_PAIR_BUDGET // count, 2, _MAX_NEIGHBOURS))
    step = int(np.clip(_BLOCK // count, 64, 512))
    pairs = [np.zeros((0, 2), np.int64)]
    for start in range(0, count, step):
        similarity = outline[start : start + step] @ outline[: start + step].T
        rows = np.arange(len(similarity))
        similarity[:, start:][rows[:, None] <= rows] = -1
        for _ in range(neighbours):
            best = similarity.argmax(axis=1)
            close = similarity[rows, best] > _MIN_OUTLINE_COSINE
            pairs.append(np.stack([start + rows[close], best[close]], axis=1))
            similarity[rows, best] = -1
    return np.concatenate(pairs)


def _components(count: int, pairs: np.ndarray) -> np.ndarray:
    """For each of `count` items, the lowest one that `pairs` link it to."""
    lowest = np.arange(count)
    while True:
        ends = lowest[pairs]
        if (ends[:, 0] == ends[:, 1]).all():
            return lowest
        np.minimum.at(lowest, ends.max(axis=1), ends.min(axis=1))
        while (lowest != lowest[lowest]).any():
            lowest = lowest[lowest]
