"""Each row's nearest rows, in time that grows about as the rows do."""

import numpy as np

_LEAF = 2048  # so few rows are all compared with each other
_TREES = 4  # a close pair is lost only if every tree splits it


def nearest_pairs(rows: np.ndarray, count: int, known: int | None = None) -> np.ndarray:
    """[pairs, 2] positions: each row with the `count` or so that are nearest to it.

    With `known`, each row from that position on, with the nearest of those before it.
    """
    found = [np.zeros((0, 2), np.int64)]
    for leaf in neighbourhoods(rows, np.arange(len(rows))):
        sides = (leaf, leaf) if known is None else (leaf[leaf >= known], leaf[leaf < known])
        found.append(_among(rows, *sides, count if len(rows) <= _LEAF else -(-count // 2)))
    return np.unique(np.concatenate(found), axis=0)


def neighbourhoods(rows: np.ndarray, members: np.ndarray) -> list[np.ndarray]:
    """Sets of the members, each small enough to compare in full. Close rows share one at least."""
    random, trees = np.random.default_rng(0), _TREES if len(members) > _LEAF else 1
    return [leaf for _ in range(trees) for leaf in _leaves(rows, members, random)]


def squared_gaps(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """[rows, others]"""
    # Centred, or float32 would round away the gaps between rows that are nearly equal.
    centre = others.mean(axis=0)
    rows, others = rows - centre, others - centre
    gaps = rows @ (-2 * others).T
    gaps += np.square(rows).sum(axis=1)[:, None]
    gaps += np.square(others).sum(axis=1)
    return gaps


def _leaves(rows: np.ndarray, members: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
    """Halve the members along the line between two of them, until the parts are small."""
    if len(members) <= _LEAF:
        return [members]
    one, two = rows[random.choice(members, 2, replace=False)]
    halves = np.array_split(members[np.argsort(rows[members] @ (one - two), kind="stable")], 2)
    return [leaf for half in halves for leaf in _leaves(rows, half, random)]


def _among(rows: np.ndarray, asking: np.ndarray, others: np.ndarray, count: int) -> np.ndarray:
    if not (len(asking) and len(others)):
        return np.zeros((0, 2), np.int64)
    gaps = squared_gaps(rows[asking], rows[others])
    if asking is others:
        np.fill_diagonal(gaps, np.inf)
    pairs = []
    for _ in range(min(count, len(others) - (asking is others))):
        best = gaps.argmin(axis=1)
        gaps[np.arange(len(asking)), best] = np.inf
        pairs.append(np.stack([asking, others[best]], axis=1))
    return np.concatenate(pairs) if pairs else np.zeros((0, 2), np.int64)
