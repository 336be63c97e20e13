"""Stopping early: a stage answers where it is sure, and later networks see only the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewfit.classifier.familiarity import Familiarity
from fewfit.classifier.ridge import RidgeHead
from fewfit.evaluation.calibration import softmax

# A stage's say fades out as its doubt grows to this many times its limit, or as an image becomes
# this unfamiliar. So no small change in an image makes the confidence jump.
DOUBT_FADE, FAMILIARITY_FADE = 2.0, 0.02


class Answer(NamedTuple):
    """For one image, or with a first axis for several."""

    probabilities: np.ndarray
    unfamiliarity: np.ndarray
    say: np.ndarray  # from 0 to 1, beside later stages. At 1 they do not run


@dataclass(frozen=True, eq=False)
class Stage:
    """A head on the features of a model's first few networks."""

    networks: int
    head: RidgeHead
    familiarity: Familiarity
    logit_scale: float
    # The highest odds against its best class at which it answers alone. None for the last stage.
    doubt: float | None = None

    @property
    def width(self) -> int:
        return len(self.head.weight)

    def answer(self, features: np.ndarray) -> Answer:
        """`features`, [..., width], may go on with those of later networks."""
        own = features[..., : self.width]
        return self.judge(self.head.scores(own), self.familiarity.unfamiliarity(own))

    def judge(self, scores: np.ndarray, unfamiliarity: np.ndarray) -> Answer:
        probabilities = softmax(np.float32(self.logit_scale) * scores)
        if self.doubt is None:
            return Answer(probabilities, unfamiliarity, np.ones_like(unfamiliarity))
        odds = 1 / probabilities.max(axis=-1) - 1
        sure = (DOUBT_FADE - odds / self.doubt) / (DOUBT_FADE - 1)
        familiar = 1 - unfamiliarity / FAMILIARITY_FADE
        return Answer(probabilities, unfamiliarity, np.minimum(sure, familiar).clip(0, 1))


def combined(answers: Sequence[Answer]) -> Answer:
    """The answer of stages that ran in this order. The last of them must have its full say."""
    probabilities, unfamiliarity, whole = answers[-1]
    for earlier in reversed(answers[:-1]):
        say = earlier.say[..., None]
        probabilities = say * earlier.probabilities + (1 - say) * probabilities
        unfamiliarity = np.where(earlier.say < 1, unfamiliarity, earlier.unfamiliarity)
    return Answer(probabilities, unfamiliarity, whole)
