"""Folds that keep every group whole and every class in training."""

import numpy as np

NEVER = -1  # the fold of an image that is never held out


def assign_folds(
    labels: np.ndarray,
    groups: np.ndarray,
    count: int = 5,
    seed: int = 0,
    kept: np.ndarray | None = None,
) -> np.ndarray:
    """int64 [images]: each image's fold, or NEVER.

    Every class fills the folds in the same order, so each fold holds out the same share of each:
    a head that lacked an image of one class alone would lean against just that class. A group
    stays in training throughout if it holds an image marked in `kept`, or if some class would
    have nothing left to learn from without it.
    """
    random = np.random.default_rng(seed)
    groups = np.unique(groups, return_inverse=True)[1]
    fold = np.full(groups.max() + 1, NEVER)
    settled = np.zeros(len(fold), bool)
    if kept is not None:
        settled[groups[kept]] = True
    by_class = [
        np.unique(groups[labels == label], return_counts=True) for label in np.unique(labels)
    ]
    # A group may span classes, and the rarest class has the most to lose by where it goes.
    for members, sizes in sorted(by_class, key=lambda each: len(each[0])):
        dealt = fold[members] != NEVER
        held = np.bincount(fold[members[dealt]], sizes[dealt], count).tolist()
        for i in random.permutation(np.flatnonzero(~settled[members])):
            fold[members[i]] = emptiest = _emptiest(held)
            held[emptiest] += sizes[i]
        settled[members] = True
    for members, _ in by_class:
        if (fold[members] == fold[members[0]]).all():
            fold[members[0]] = NEVER
    return fold[groups]


def _emptiest(held: list[float]) -> int:
    """The first fold is filled first and topped up last: alone, it is a fair hold-out."""
    least = min(held)
    return held.index(0) if least == 0 else len(held) - 1 - held[::-1].index(least)


def distinct(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Positions of one image for each group within each class. A group may span classes."""
    return np.unique(np.stack([labels, groups], axis=1), axis=0, return_index=True)[1]


def copy_weights(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """float64 [images]: the copies of a picture within a class count as one between them."""
    pairs = np.stack([labels, groups], axis=1)
    _, inverse, sizes = np.unique(pairs, axis=0, return_inverse=True, return_counts=True)
    return 1 / sizes[inverse.ravel()]


def balance(labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weights rescaled so that every class has the same total.

    That is the smallest class's, which stops a large class from crowding it out, but no less than
    a tenth of the median class's, so that one stray image does not blunt all the rest.
    """
    totals = np.bincount(labels, weights)
    present = totals[totals > 0]
    return weights * max(present.min(), np.median(present) / 10) / totals[labels]
