"""Keeping a share of the images out of training."""

import numpy as np

from fewfit.evaluation.folds import NEVER, assign_folds


def hold_out(labels: np.ndarray, groups: np.ndarray, one_in: int, seed: int) -> np.ndarray:
    """A mask of whole groups, spread over the classes, that leaves every class something."""
    folds = assign_folds(labels, groups, one_in, seed)
    return folds == min(folds[folds != NEVER], default=one_in)


def last_of_each_class(labels: np.ndarray, count: int) -> np.ndarray:
    """A mask of the last `count` images of each class."""
    return rank_in_class(labels[::-1])[::-1] < count


def rank_in_class(labels: np.ndarray) -> np.ndarray:
    """For each image, how many of its class come before it."""
    order = np.argsort(labels, kind="stable")
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    return ranks
