"""The threshold that catches a wanted share of one class, from held-out scores.

It is kept as one number, which is added to that class's logit. So whatever takes the likeliest
class, be it a model or its export, decides by it.
"""

import math
from dataclasses import dataclass

import numpy as np

from fewfit.errors import InputError
from fewfit.evaluation.intervals import independent_count

USUAL_RECALL = 0.9
_RISK = 0.05  # that the true recall is under the promised one
_BEYOND = 0.99  # a quantile of the other classes' scores
_HAIR = 1e-3  # logits; an image right on the threshold is caught, also in float32


@dataclass(frozen=True)
class Decision:
    positive: str
    recall: float  # that was asked for
    shift: float  # to add to the positive class's logit
    examples: int  # the independent held-out images of the class that set it
    promised: float  # the recall that so few show at 95% confidence, whatever their scores' shape
    false_alarms: float  # the share of the other held-out images that it calls positive

    @property
    def examples_needed(self) -> int:
        """So many, with none missed, would promise the recall that was asked for."""
        return math.ceil(math.log(_RISK) / math.log(self.recall))


def check_decision(classes: tuple[str, ...], positive: str, recall: float) -> None:
    if positive not in classes:
        shown = ", ".join(classes[:8]) + (" and others" if len(classes) > 8 else "")
        raise InputError(f"--positive {positive!r} is not a class. Use one of: {shown}.")
    if not 0 < recall < 1:
        raise InputError(
            f"--recall {recall:g} is not a share between 0 and 1. Give 0.9 to catch 90%; "
            "no threshold can be sure to catch all."
        )


def decide(
    classes: tuple[str, ...],
    labels: np.ndarray,
    probabilities: np.ndarray,
    groups: np.ndarray,
    positive: str,
    recall: float,
) -> tuple[Decision, np.ndarray]:
    """The decision, and the class that each held-out image gets under it.

    A threshold is sure to catch the images that set it, so each positive image is judged by the
    one that the other groups would have set.
    """
    from scipy.special import betaincinv

    check_decision(classes, positive, recall)
    label = classes.index(positive)
    own = labels == label
    if len(np.unique(groups[own])) < 2 or own.all():
        raise InputError(
            f"--positive needs two unrelated images of {positive!r}, and two of another class, "
            "to set a threshold. Add more: five are a start."
        )
    rivals = np.where(np.arange(probabilities.shape[1]) == label, -1, probabilities)
    leads = log_of(probabilities[:, label]) - log_of(rivals.max(axis=1))
    scores, own_groups, others = leads[own], groups[own], np.sort(leads[~own])
    threshold = _threshold(scores, own_groups, others, recall)
    caught = leads > threshold
    for group in np.unique(own_groups):
        rest = own_groups != group
        without = _threshold(scores[rest], own_groups[rest], others, recall)
        caught[own & (groups == group)] = scores[~rest] > without
    count, share = independent_count(own_groups), float((scores > threshold).mean())
    decision = Decision(
        positive=positive,
        recall=recall,
        shift=-threshold,
        examples=round(count),
        promised=float(betaincinv(share * count, (1 - share) * count + 1, _RISK)),
        false_alarms=float(caught[~own].mean()),
    )
    return decision, np.where(caught, label, rivals.argmax(axis=1))


def log_of(probabilities: np.ndarray) -> np.ndarray:
    """float64, and finite where float32 has rounded a probability to 0."""
    return np.log(np.maximum(probabilities, np.finfo(np.float32).tiny), dtype=np.float64)


def _threshold(scores: np.ndarray, groups: np.ndarray, others: np.ndarray, recall: float) -> float:
    """What `recall` of the class's new scores will exceed, on average. `others` are sorted."""
    count = independent_count(groups)
    # A new score falls under the k-th lowest of n in k of n + 1 cases, whatever their shape.
    if (rank := int((1 - recall) * (count + 1) + 1e-9)) >= 1:
        found = np.sort(scores)[int((rank - 1) * len(scores) / count)]
    else:
        found = min(scores.min(), _beyond_the_lowest(scores, count, others, recall))
    found -= _HAIR
    # Down to the next image of another class, more recall costs nothing.
    below = np.searchsorted(others, found)
    return float((found + others[below - 1]) / 2 if below else found)


def _beyond_the_lowest(
    scores: np.ndarray, count: float, others: np.ndarray, recall: float
) -> float:
    """Student's prediction bound, for when even the lowest score would miss too many.

    The other classes' spread counts as one more example's. Of 1, 2 and 4, that came nearest to the
    recall asked for, on draws of 2 to 15 examples from the eight tasks of the accuracy benchmark.
    """
    from scipy.special import stdtrit

    # How far a glaring example lies beyond the other classes says nothing about the faint ones.
    scores = np.minimum(scores, max(np.quantile(others, _BEYOND), scores.min()))
    variance = scores.var() + others.var() / count
    bound = scores.mean() - stdtrit(count, recall) * math.sqrt(variance * (1 + 1 / count))
    # Catching that share of all images would catch that share of the class by chance alone.
    return float(max(bound, np.quantile(others, 1 - recall)))
