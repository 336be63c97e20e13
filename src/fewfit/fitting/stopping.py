"""How far each stage's scores can be believed, and so how sure it must be to answer alone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fewfit.classifier.stages import Answer, Stage, combined
from fewfit.evaluation.calibration import USUAL_LOGIT_SCALE, fit_logit_scale
from fewfit.fitting.cross_validation import HeldOut

# With labels alone: the odds against its answer at which the first stage stops, and later ones.
# On the development tasks, whole and with 2 to 5 of their classes, these cost 0.2 points.
_FIRST_DOUBT, _LATER_DOUBT = 0.01, 0.3
# With unlabelled images: the accuracy that it may give up, by the later stages' account. They
# share its blind spots: on two development tasks this cost 0.9 points, and 0.004 cost 1.3.
_LOSS = 0.001
# More images widen a head's margins by more than they raise its accuracy. The usual scale at one
# shot, and its power of the shots: the likeliest on the same draws, of 1 to 10 a class. It is
# capped at the typical scale, since nothing corrects it at one shot, where hard tasks want less.
_ONE_SHOT_SCALE, _SHOTS_POWER = 18.0, -0.2
# So do its own guesses. The usual scale tends to this, halfway at so many images. Fitted on two
# development tasks.
_SELF_TRAINED_SCALE, _HALFWAY = 6.75, 100
_DOUBTS = np.geomspace(0.005, 1, 40)
_RARE = 1 / 3  # of the mean class
_FEWEST_COMPARED = 200  # fewer images cannot show so small a loss


def usual_scale(shots: float, self_labelled: int) -> float:
    """The logit scale to expect before any held-out image has had its say."""
    share = self_labelled / (self_labelled + _HALFWAY)
    by_shots = min(USUAL_LOGIT_SCALE, _ONE_SHOT_SCALE * shots**_SHOTS_POWER)
    return by_shots ** (1 - share) * _SELF_TRAINED_SCALE**share


def calibrated(
    stages: Sequence[Stage],
    labels: np.ndarray,
    labelled: HeldOut,
    unlabelled: HeldOut,
    usual: float,
) -> list[Stage]:
    """`labels` are those of the `labelled` rows. The scales are pulled towards `usual`."""
    stages, weights = list(stages), np.ones(len(labels))
    for at, stage in enumerate(stages):
        scores = labelled.scores[at]
        scale = fit_logit_scale(scores, labels, weights, usual) if len(labels) else usual
        doubt = None if at == len(stages) - 1 else _LATER_DOUBT if at else _FIRST_DOUBT
        stages[at] = replace(stage, logit_scale=scale, doubt=doubt)
    if len(unlabelled.rows) >= _FEWEST_COMPARED:
        for at in reversed(range(len(stages) - 1)):
            stages[at] = _by_agreement(stages, at, unlabelled, has_labels=bool(len(labels)))
    return stages


def _by_agreement(stages: list[Stage], at: int, unlabelled: HeldOut, has_labels: bool) -> Stage:
    """The stage with the highest doubt at which it parts from the later ones seldom enough.

    Agreement raises no limit where it proves little: between the last two stages, which err alike,
    or where a class is rare among these images, as it may not be among new ones.
    """
    stage, scores = stages[at], unlabelled.scores[at]
    later = combined(unlabelled.answers(stages)[at + 1 :]).probabilities
    if not has_labels:
        scale = fit_logit_scale(scores, later.argmax(axis=1), np.ones(len(later)))
        stage = replace(stage, logit_scale=scale)
    losses = later.max(axis=1) - later[np.arange(len(later)), scores.argmax(axis=1)]
    counts = np.bincount(later.argmax(axis=1), minlength=later.shape[1])
    may_rise = at == 0 and counts.min() >= _RARE * counts.mean()
    doubts = _DOUBTS if may_rise else _DOUBTS.clip(max=_LATER_DOUBT if at else _FIRST_DOUBT)
    tried = [replace(stage, doubt=float(doubt)) for doubt in doubts]
    stops = np.array([each.judge(scores, unlabelled.unfamiliarity[at]).say == 1 for each in tried])
    return tried[max(0, int((stops @ losses / len(losses) <= _LOSS).sum()) - 1)]


def shares_reached(answers: Sequence[Answer]) -> list[float]:
    """The share of these images that gets to each stage."""
    passed = np.cumprod([answer.say < 1 for answer in answers[:-1]], axis=0)
    return [1.0, *(round(float(each.mean()), 3) for each in passed if len(answers) > 1)]
