"""Which unlabelled images would teach the model the most."""

import numpy as np

from fewfit.classifier.ridge import RidgeHead
from fewfit.evaluation.calibration import USUAL_LOGIT_SCALE, softmax

PAGE_SIZE = 12  # images that the page shows at a time
_MOST_CANDIDATES, _MOST_LABELLED, _CHUNK = 600, 1000, 1024


def suggest(head: RidgeHead, unlabelled: np.ndarray, labelled: np.ndarray, count: int) -> list[int]:
    """Rows of `unlabelled` features, the most useful first.

    Each pick is the image that resembles the most doubt not yet covered by a labelled image or an
    earlier pick. So a doubtful cluster gives one image, and a lone oddity comes late.
    """
    if not len(unlabelled):
        return []
    chunks = np.array_split(unlabelled, len(unlabelled) // _CHUNK + 1)
    doubt = np.concatenate([_doubt(head, chunk) for chunk in chunks])
    candidates = np.argsort(-doubt, kind="stable")[:_MOST_CANDIDATES]
    rows = head.space.project(unlabelled[candidates], head.mix)
    known = head.space.project(labelled[-_MOST_LABELLED:], head.mix)
    cosines, covered = rows @ rows.T, (rows @ known.T).max(axis=1)
    picks: list[int] = []
    for _ in range(min(count, len(candidates))):
        gains = (cosines - covered).clip(0) @ doubt[candidates]
        gains[picks] = -1
        picks.append(int(gains.argmax()))
        covered = np.maximum(covered, cosines[picks[-1]])
    return candidates[picks].tolist()


def _doubt(head: RidgeHead, features: np.ndarray) -> np.ndarray:
    """1 where the best two classes tie, and 0 where one is certain."""
    probabilities = np.sort(softmax(USUAL_LOGIT_SCALE * head.scores(features)), axis=1)
    return 1 - (probabilities[:, -1] - probabilities[:, -2])
