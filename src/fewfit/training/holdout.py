"""Keeping a share of the images out of training."""

import numpy as np

from fewfit.evaluation.folds import NEVER, assign_folds


def hold_out(labels: np.ndarray, groups: np.ndarray, one_in: int, seed: int) -> np.ndarray:
    """A mask of whole groups, spread over the classes, that leaves every class something."""
    folds = assign_folds(labels, groups, one_in, seed)
    return folds == min(folds[folds != NEVER], default=one_in)
