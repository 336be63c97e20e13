"""The head: ridge regression on the mixed features, for what the classes' names leave open."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewfit.classifier.mix import correlation, learn_mix, left_out_correlation
from fewfit.classifier.names import CaptionedTap, NamePrior
from fewfit.classifier.rows import EPSILON, chunks, spread_over_classes
from fewfit.classifier.solvers import Regression
from fewfit.classifier.space import Space
from fewfit.evaluation.folds import balance, copy_weights
from fewfit.features.taps import Tap

_MOST_SAMPLED = 4000  # plenty for the means, the variances, the mix and the names' weight
_SELF_LABELLED = 0.3  # what such an image counts for beside a labelled one
_LEAST_CORRELATION = 0.25  # that a head is credited with beside a level, so that scores stay small


@dataclass(frozen=True, eq=False)
class RidgeHead:
    space: Space
    mix: np.ndarray  # [parts]
    ridge: float
    weight: np.ndarray  # float32 [width, classes], with the mix folded in
    bias: np.ndarray  # float32 [classes]
    names: NamePrior | None = None

    def scores(self, features: np.ndarray) -> np.ndarray:
        """[..., width] to [..., classes]"""
        learnt = self.space.project(features) @ self.weight + self.bias
        return learnt + self.names.scores(features) if self.names else learnt

    def direction(self, features: np.ndarray, label: int) -> np.ndarray:
        """[width]: what each of an image's centred features is multiplied by in a class's score."""
        lengths = self.space.lengths((features - self.space.centre) * self.space.scale)
        direction = self.weight[:, label] * self.space.scale / self.space.widened(lengths)
        if names := self.names:
            own = names.texts[:, label] - names.texts.mean(axis=1)
            direction[names.part] += own / np.linalg.norm(features[names.part].astype(np.float32))
        return direction


def fit_head(
    taps: Sequence[Tap],
    features: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    among: np.ndarray | None = None,
    views: np.ndarray | None = None,
    *,
    pictures: np.ndarray | None = None,
    texts: np.ndarray | None = None,
    self_labelled: tuple[np.ndarray, np.ndarray] | None = None,
) -> RidgeHead:
    """Every class from 0 up must occur. Each weighs the same, and copies count once.

    `among` is a mask of the images to learn from. `views`, [images, views, width], count as copies.
    Copies share a number in `pictures`, or else in `groups`. `texts`, [classes, width], embed the
    classes' names. `self_labelled` holds more images' features and their classes' probabilities.
    """
    among = np.ones(len(labels), bool) if among is None else among
    pictures = groups if pictures is None else pictures
    if taps[-1].is_level:
        head = fit_head(
            taps[:-1],
            features[:, :-1],
            labels,
            groups,
            among,
            pictures=pictures,
            texts=texts,
            self_labelled=self_labelled and (self_labelled[0][:, :-1], self_labelled[1]),
        )
        weights = balance(labels[among], copy_weights(labels[among], pictures[among]))
        return _with_level(head, taps[-1], features[among], labels[among], groups[among], weights)
    if views is not None and views.size:
        features = np.concatenate([features, *views.swapaxes(0, 1)])
        labels, groups, pictures, among = (
            np.resize(each, len(features)) for each in (labels, groups, pictures, among)
        )
    rows = np.flatnonzero(among)
    labels, groups, shares = labels[rows], groups[rows], copy_weights(labels[rows], pictures[rows])
    targets = (labels[:, None] == np.arange(labels.max() + 1)).astype(np.float32)

    chosen = spread_over_classes(labels, _MOST_SAMPLED)
    sample, weights = features[rows[chosen]], balance(labels[chosen], shares[chosen])
    space = Space.fit(taps, sample, weights)
    mix, ridge = learn_mix(space, sample, labels[chosen], groups[chosen])
    names, captioned = None, [isinstance(tap, CaptionedTap) for tap in taps]
    if texts is not None and any(captioned):
        part = space.parts[captioned.index(True)]
        names = NamePrior.fit(part, texts, sample, labels[chosen], weights)

    if self_labelled and len(self_labelled[0]):
        more, guesses = self_labelled
        features, rows = np.concatenate([features[rows], more]), np.arange(len(rows) + len(more))
        targets = np.concatenate([targets, guesses])
        labels = targets.argmax(axis=1)
        shares = np.concatenate([shares, np.full(len(more), _SELF_LABELLED)])
    for chunk in chunks(len(rows)) if names else ():
        assert names
        targets[chunk] -= names.scores(features[rows[chunk]])
    regression = Regression(space, mix, ridge, features, rows, targets, balance(labels, shares))
    weight, bias = regression.solve()
    weight = weight * space.widened(np.sqrt(mix))[:, None]
    bias = bias + _allowance(np.bincount(labels, shares))
    return RidgeHead(space, mix, ridge, weight.astype(np.float32), bias.astype(np.float32), names)


def _with_level(
    head: RidgeHead,
    tap: Tap,
    features: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    weights: np.ndarray,
) -> RidgeHead:
    """Add a regression on the last feature alone. Each of the two counts as well as it predicts.

    In one regression it would explain a few rare images away, and the rest would learn too little.
    """
    levels, targets = features[:, -1].astype(float), np.eye(len(head.bias))[labels]
    centre = np.average(levels, weights=weights)
    scale = 1 / np.sqrt(np.average((levels - centre) ** 2, weights=weights) + EPSILON)
    evened = (levels - centre)[:, None] * scale
    slopes = np.average(evened * targets, axis=0, weights=weights)
    own = correlation(evened * slopes, targets, weights)
    rest = left_out_correlation(head.space, head.mix, head.ridge, features[:, :-1], labels, groups)
    ratio = own / max(rest, _LEAST_CORRELATION)
    space = Space(
        (*head.space.taps, tap),
        np.append(head.space.centre, np.float32(centre)),
        np.append(head.space.scale, np.float32(scale)),
    )
    weight = np.vstack([head.weight, ratio * slopes], dtype=np.float32)
    return replace(head, space=space, mix=np.append(head.mix, ratio) / (1 + ratio), weight=weight)


def _allowance(counts: np.ndarray) -> np.ndarray:
    """New images score lower on a class that was learnt from few, even if all weigh the same.

    This makes up for it. The constants were fitted on unbalanced draws of 2 and 6 classes.
    """
    shortfall = 2 / (counts + 2)
    return (0.4 + 0.8 / len(counts)) * (shortfall - shortfall.mean())
