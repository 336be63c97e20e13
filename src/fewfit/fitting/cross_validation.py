"""Scores for images from stages that were fitted without them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewfit.classifier.rows import chunks
from fewfit.classifier.stages import Answer, Stage
from fewfit.classifier.training_set import no_views
from fewfit.evaluation.folds import NEVER
from fewfit.features.taps import Tap
from fewfit.fitting.lesson import LabelledFeatures, Lesson
from fewfit.progress import progress

# Once this many are held out, further folds would narrow the interval by little.
_ENOUGH_HELD_OUT = 4000
_FOLDS = 5


@dataclass(frozen=True, eq=False)
class HeldOut:
    rows: np.ndarray
    scores: np.ndarray  # [stages, rows, classes]
    unfamiliarity: np.ndarray  # [stages, rows]

    def subset(self, chosen: np.ndarray) -> "HeldOut":
        return HeldOut(self.rows[chosen], self.scores[:, chosen], self.unfamiliarity[:, chosen])

    def answers(self, stages: Sequence[Stage]) -> list[Answer]:
        """Under the calibration and the limits of these stages."""
        found = zip(stages, self.scores, self.unfamiliarity, strict=True)
        return [stage.judge(scores, unfamiliarity) for stage, scores, unfamiliarity in found]


def cross_validate(
    lesson: Lesson, folds: np.ndarray, guessed: np.ndarray | None = None
) -> tuple[HeldOut, HeldOut]:
    """For the labelled images, and for unlabelled ones if there are stages to compare on them.

    Centring, the mix, the names' weight and the self-labelling are all done anew in each fold.
    `guessed` marks labels that a model gave, perhaps one that knew the held-out images.
    """
    count = len(lesson.unlabelled)
    other_folds = np.arange(count) % _FOLDS if len(lesson.stages) > 1 else np.full(count, NEVER)
    numbers = np.unique(folds[folds != NEVER])
    numbers = numbers if len(numbers) else np.unique(other_folds[other_folds != NEVER])
    sides = [(lesson.images.features, folds), (lesson.unlabelled, other_folds)]
    shapes = [(len(lesson.stages), len(each)) for _, each in sides]
    scores = [np.zeros((*shape, lesson.images.labels.max() + 1), np.float32) for shape in shapes]
    unfamiliarity = [np.zeros(shape, np.float32) for shape in shapes]
    done: list[int] = []
    with progress("Cross-validating", len(numbers)) as advance:
        for number in numbers:
            if np.isin(folds, done).sum() < _ENOUGH_HELD_OUT:
                learnt = _without(guessed, folds != number, lesson.images.labels)
                stages, _ = lesson.fit(learnt, other_folds != number)
                for side, (features, dealt) in enumerate(sides):
                    held = np.flatnonzero(dealt == number)
                    for rows in (held[chunk] for chunk in chunks(len(held))):
                        for at, stage in enumerate(stages):
                            own = features[rows, : stage.width]
                            scores[side][at, rows] = stage.head.scores(own)
                            unfamiliarity[side][at, rows] = stage.familiarity.unfamiliarity(own)
                done.append(number)
            advance(1)
    labelled, unlabelled = (
        HeldOut(np.arange(len(dealt)), scores[side], unfamiliarity[side]).subset(
            np.isin(dealt, done)
        )
        for side, (_, dealt) in enumerate(sides)
    )
    return labelled, unlabelled


def _without(guessed: np.ndarray | None, among: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A class that has nothing else keeps its guesses."""
    if guessed is None:
        return among
    return among & ~(guessed & np.isin(labels, labels[among & ~guessed]))


def held_out_scores(
    taps: Sequence[Tap],
    features: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    folds: np.ndarray,
    views: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that were held out, and their scores from one head with no names or other images."""
    views, none = no_views(features) if views is None else views, np.empty(0, np.int64)
    images = LabelledFeatures(features, views, labels, groups, groups)
    held, _ = cross_validate(
        Lesson([list(taps)], [1], images, None, features[:0], none, none), folds
    )
    return held.rows, held.scores[0]
