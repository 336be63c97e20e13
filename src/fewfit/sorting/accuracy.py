"""How much of a folder is right now, from guesses that were made before their labels were known.

Those guesses came from earlier models, so their share of mistakes is out of date. What carries
over is how often a guess of some confidence is wrong. That is learnt from them, and then applied
to the confidences of today's guesses.
"""

from dataclasses import dataclass

import numpy as np

from fewfit.evaluation.intervals import Estimate
from fewfit.sorting.suggesting import SCREEN

_DRAWS, _BINS = 4000, 24
_LEARNING_POWER = 0.4  # errors fall about as this power of the labels, as learning curves do
_SUREST, _LEAST_SURE = 0.001, 0.9  # of the chance of a mistake
# The log odds of a mistake are offset + slope × those that the confidence claims. These priors
# come from simulated labelling of the development tasks, and are wider than did best there.
_OFFSET, _LOG_SLOPE = (-0.4, 1.2), (0.0, 0.3)  # mean and standard deviation
_DRIFT = 0.6  # of the offset, between the latest guesses that were scored and today's
_HALF_LIFE = 25  # in labels, of a scored guess's weight
_ASKED = 0.3  # the weight of a guess that was asked for its doubt, beside a random one


@dataclass(frozen=True, eq=False)
class Scored:
    """Guesses that the page asked about, the oldest first."""

    confidence: np.ndarray
    wrong: np.ndarray  # 1, 0, or NaN where the user gave no label
    at_random: np.ndarray


def folder_accuracy(scored: Scored, confidence: np.ndarray, labelled: int) -> Estimate:
    """The share that is right, of `labelled` images and of guesses with this `confidence`.

    A question that got no label counts as a mistake for the lower limit, and as none for the upper.
    """
    total = labelled + len(confidence)
    middle = _mistakes(scored, scored.wrong, confidence)
    most, least = middle, middle
    if np.isnan(scored.wrong).any():
        most, least = (
            _mistakes(scored, np.nan_to_num(scored.wrong, nan=fill), confidence) for fill in (1, 0)
        )
    accuracy = 1 - float(middle[1]) / total
    low, high = 1 - float(most[2]) / total, 1 - float(least[0]) / total
    return Estimate(accuracy, min(low, accuracy), max(high, accuracy))


def _mistakes(scored: Scored, wrong: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """The 2.5% point, the mean and the 97.5% point of their number, by importance sampling."""
    random = np.random.default_rng(0)
    offsets = random.normal(*_OFFSET, (_DRAWS, 1))
    slopes = random.lognormal(*_LOG_SLOPE, (_DRAWS, 1))

    weights = 0.5 ** (np.arange(len(wrong))[::-1] / _HALF_LIFE)
    weights *= np.where(scored.at_random, 1, _ASKED)
    kept = ~np.isnan(wrong) & (weights > 0.01)
    odds = offsets + slopes * _log_odds(scored.confidence[kept])
    fit = (wrong[kept] * odds - np.logaddexp(0, odds)) @ weights[kept]

    counts, edges = np.histogram(_log_odds(confidence), _BINS)
    odds = offsets + random.normal(0, _DRIFT, (_DRAWS, 1))
    odds = odds + slopes * (edges[1:] + edges[:-1]) / 2
    mistakes = random.binomial(counts, 1 / (1 + np.exp(-odds))).sum(axis=1)
    shares = np.exp(fit - fit.max())
    least, most = np.quantile(mistakes, [0.025, 0.975], weights=shares, method="inverted_cdf")
    return np.array([least, np.average(mistakes, weights=shares), most])


def _log_odds(confidence: np.ndarray) -> np.ndarray:
    doubt = (1 - confidence.astype(float)).clip(_SUREST, _LEAST_SURE)
    return np.log(doubt / (1 - doubt))


def is_enough(scored: Scored, estimate: Estimate, labelled: int, total: int) -> bool:
    """Whether two more screens of labels would put less than 1% of the folder right.

    They would mend about as many guesses as the latest ones did, and teach a little about the rest.
    """
    latest = scored.wrong[~np.isnan(scored.wrong)][-SCREEN:]
    if len(latest) < SCREEN or not labelled:
        return labelled == total
    mended = min(2 * latest.sum() / total, 1 - estimate.low)
    taught = (1 - estimate.low) * (1 - (labelled / (labelled + 2 * SCREEN)) ** _LEARNING_POWER)
    return bool(mended + taught < 0.01)
