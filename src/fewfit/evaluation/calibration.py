"""From scores to probabilities that mean what they say."""

import numpy as np

# Typical of a head on a few images a class, on the development tasks.
USUAL_LOGIT_SCALE = 15.0
_CANDIDATES = USUAL_LOGIT_SCALE * np.geomspace(1 / 100, 10, 70)
_LOG_SPREAD = 0.5  # about that of the scales of the development tasks
_MAX_ROWS = 2000


def softmax(logits: np.ndarray) -> np.ndarray:
    exponentials = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return exponentials / exponentials.sum(axis=-1, keepdims=True)


def fit_logit_scale(
    scores: np.ndarray, labels: np.ndarray, weights: np.ndarray, usual: float = USUAL_LOGIT_SCALE
) -> float:
    """The factor on held-out scores [images, classes] under which their labels are likeliest.

    A prior around `usual` keeps it finite when every held-out image is right. Its tails are heavy,
    so that scores which say nothing end in even probabilities.
    """
    step = -(-len(labels) // _MAX_ROWS) or 1
    scores, labels, weights = scores[::step], labels[::step], weights[::step]
    rows = np.arange(len(labels))

    def cost(scale: float) -> float:
        likelihood = softmax(scale * scores)[rows, labels]
        surprise = np.log1p((np.log(scale / usual) / _LOG_SPREAD) ** 2)
        return float(surprise - weights @ np.log(likelihood + 1e-12))

    return float(min(_CANDIDATES, key=cost))
