"""Ridge regression that is fitted to its own guesses, round after round.

Each image is scored as if it had been left out. A guess depends on the other images, so this is
transductive.
"""

import numpy as np

from fewfit.classifier.rows import spread_over_classes
from fewfit.evaluation.calibration import softmax

SAMPLE = 800  # unlabelled images that are learnt from; the rest are only scored
_MOST_LABELLED, _ROUNDS = 1500, 10
# From a random search on the development tasks, even and uneven, checked leaving one task out.
_NAMES, _LABELS, _GUESSES = 1.1, 8.0, 13.0  # what each counts for in the logits
_CENTRING = 0.55  # the share that is taken off of a name's liking for all images
_LABEL_RIDGE, _GUESS_RIDGE = 0.1, 0.6
_PULLS = (2.0, 0.0, -2.0)  # towards classes of one size; none; towards a few large ones
_FLOOR = 0.05  # of the mean size, added to each, which bounds the pull
# What a fit's tightness, a + b × the classes' entropy, and its confidence count for.
_TIGHTNESS, _CONFIDENCE = (1.5, 3.5), 4.0
# Confidence then matches accuracy there. It grows as this power of the labels a class.
_SHARPNESS, _SHARPENING = 0.4, 0.2


def self_train(
    rows: np.ndarray, targets: np.ndarray, zero_shot: np.ndarray | None
) -> np.ndarray | None:
    """Probabilities, or None with fewer than two classes to choose from.

    `targets`, [images, classes], are all 0 for an image with no label; `zero_shot` are logits.
    Whether the classes are of one size is not known. It is tried each way, and the guesses that
    fit the features best are kept: forced to be even, one large class would be cut in pieces.
    """
    is_labelled = targets.sum(axis=1) > 0
    is_possible = (targets.sum(axis=0) > 0) | (zero_shot is not None)
    if is_possible.sum() < 2:
        return None
    labelled = np.flatnonzero(is_labelled)
    labelled = labelled[spread_over_classes(targets[labelled].argmax(axis=1), _MOST_LABELLED)]
    sample = np.concatenate([labelled, np.flatnonzero(~is_labelled)[:SAMPLE]])
    known, classes = targets[labelled], targets.shape[1]

    prior = np.where(is_possible, 0, -1e4).astype(np.float32) + np.zeros_like(targets)
    if len(known):
        sizes = known @ known.sum(axis=0)
        prior += (
            _LABELS
            * rows
            @ _Ridge(rows[labelled], _LABEL_RIDGE * sizes / sizes.mean()).solve(known)
        )
    if zero_shot is not None:
        by_names = _NAMES * (zero_shot - _CENTRING * _liking(zero_shot[sample]))
        prior += _trust(by_names[labelled], known) * by_names

    head = _Ridge(rows[sample], np.where(is_labelled[sample], _LABEL_RIDGE, _GUESS_RIDGE))
    tried = {pull: _rounds(head, prior[sample], known, pull) for pull in _PULLS}
    # By the classes that are found with no pull, since many names may have no image.
    worth = _TIGHTNESS[0] + _TIGHTNESS[1] * _entropy(tried[0][0])
    guesses, left_out, bias = max(tried.values(), key=lambda it: _fit(head.rows, it[0], worth))
    logits = prior + _GUESSES * rows @ head.solve(guesses)
    logits[sample[len(known) :]] = left_out[len(known) :]
    sharpness = _SHARPNESS * (1 + len(known) / classes) ** _SHARPENING
    # A class with no label and no name to go by is never guessed, yet some images are of it.
    unseen = np.float32(0.8 / classes) * ~is_possible
    return (1 - unseen.sum()) * softmax(sharpness * (logits + bias)) + unseen


class _Ridge:
    """With a ridge for each row. It solves one equation a row or one a feature, as is quicker."""

    def __init__(self, rows: np.ndarray, ridges: np.ndarray) -> None:
        self.rows, self._ridges = rows, ridges.astype(np.float32)[:, None]
        self._by_rows = len(rows) < 1.3 * rows.shape[1]
        if self._by_rows:
            self._inverse = np.linalg.inv(rows @ rows.T + np.diag(self._ridges[:, 0]))
            self._unexplained = self._ridges * np.diag(self._inverse)[:, None]
        else:
            weighted, identity = (rows / self._ridges).T, np.eye(rows.shape[1], dtype=np.float32)
            self._inverse = np.linalg.inv(weighted @ rows + identity) @ weighted
            self._unexplained = 1 - np.einsum("ij,ji->i", rows, self._inverse)[:, None]

    def solve(self, targets: np.ndarray) -> np.ndarray:
        """[width, classes]"""
        solution = self._inverse @ (targets - targets.mean(axis=0))
        return self.rows.T @ solution if self._by_rows else solution

    def left_out(self, targets: np.ndarray) -> np.ndarray:
        """Each row's scores from the regression that is fitted without it."""
        solution = self._inverse @ (centred := targets - targets.mean(axis=0))
        residuals = self._ridges * solution if self._by_rows else centred - self.rows @ solution
        return centred - residuals / self._unexplained


def _rounds(
    head: _Ridge, prior: np.ndarray, known: np.ndarray, pull: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The last guesses, their logits, and each class's bias. The `known` rows come first."""
    logits, bias, guesses = prior, np.zeros(prior.shape[1], np.float32), np.zeros_like(prior)
    for number in range(_ROUNDS):
        for _ in range(4 if pull else 0):
            sizes = softmax(logits[len(known) :] + bias).sum(axis=0) + known.sum(axis=0)
            bias += (-pull * np.log(sizes / sizes.mean() + _FLOOR) - bias) / (1 + abs(pull))
        guesses += (softmax(logits + bias) - guesses) / (2 if number else 1)
        guesses[: len(known)] = known
        logits = prior + _GUESSES * head.left_out(guesses)
    return guesses, logits, bias


def _entropy(guesses: np.ndarray) -> float:
    shares = np.unique(guesses.argmax(axis=1), return_counts=True)[1] / len(guesses)
    return float(-shares @ np.log(shares))


def _fit(rows: np.ndarray, guesses: np.ndarray, worth: float) -> float:
    """The classification likelihood of a mixture of round clusters, up to a constant."""
    members = np.eye(guesses.shape[1], dtype=np.float32)[guesses.argmax(axis=1)]
    members = members[:, members.any(axis=0)]
    sizes = members.sum(axis=0)
    within = np.square(rows).sum() - (np.square(members.T @ rows).sum(axis=1) / sizes).sum()
    confidence = _CONFIDENCE * np.log(guesses.max(axis=1)).mean()
    return float(confidence - _entropy(guesses) - worth * np.log(max(within, 1e-6)))


def _liking(zero_shot: np.ndarray) -> np.ndarray:
    """Each name's mean logit on images of the other classes, whatever the classes' sizes."""
    shares = softmax(zero_shot)
    sizes = shares.sum(axis=0)[:, None]
    others = (1 - np.eye(len(sizes), dtype=np.float32)) / (sizes + 2)
    centred = zero_shot - zero_shot.mean()
    return (others * (shares.T @ centred)).sum(axis=0) / ((others * sizes).sum(axis=0) + 1e-6)


def _trust(logits: np.ndarray, known: np.ndarray) -> float:
    """From 0, where the labels show that the names mislead, to 1."""
    if not len(known):
        return 1.0
    factors = np.array([0, 0.25, 0.5, 1])
    fits = [np.log((softmax(each * logits) * known).sum(axis=1) + 1e-3).sum() for each in factors]
    return float(softmax(np.array(fits) + 4 * factors) @ factors)
