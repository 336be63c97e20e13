"""Which labels are probably wrong, from held-out probabilities alone."""

import math

import numpy as np

from fewfit.evaluation.decisions import log_of

# A label is doubted under this probability over the root of the number of other classes, and
# never over the second figure. Chosen on labels planted at 10 a class, in other draws than those
# of benchmarks/trust.py: 0.15 named too few, and 0.35 accused too many.
_DOUBTED, _MOST_DOUBTED = 0.25, 0.1
_HABIT = 0.3  # where this share of a class is taken for one other, the model confuses the two
_RARE = 0.5  # a class's size over another's
_OUTLIER = 0.005  # of a rare class's own images, the share that may be accused by chance


def mislabelled(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Positions of the images that plainly are not their label, the plainest first.

    Only the label's own probability counts, so look-alikes may split the rest of the vote. It is
    held against that of the class's other images: where they too are missed, the class is hard.
    """
    classes = probabilities.shape[1]
    sizes, likely = np.bincount(labels, minlength=classes), probabilities.argmax(axis=1)
    own = probabilities[np.arange(len(labels)), labels]
    # The head weighs every class alike, but an image is likelier to be of a common one. The whole
    # ratio of the sizes would hide every image of a rare class that lies in a common one.
    support = own * np.maximum(1, sizes[labels] / np.maximum(1, sizes[likely])) ** 0.5
    limit = min(_MOST_DOUBTED, _DOUBTED / math.sqrt(max(1, classes - 1)))

    def stands_out(image: int) -> bool:
        label, other = labels[image], likely[image]
        mates = np.flatnonzero(labels == label)
        mates = mates[mates != image]
        if not len(mates) or support[image] >= limit * np.median(own[mates]):
            return False
        if (likely[mates] == other).mean() >= _HABIT:
            return False
        if sizes[label] > _RARE * sizes[other]:
            return True
        logits = log_of(probabilities[np.ix_([image, *mates], [label, other])])
        return _is_outlier(logits[0, 0] - logits[0, 1], logits[1:, 0] - logits[1:, 1])

    doubted = np.flatnonzero((support < limit) & (likely != labels))
    found = np.array([image for image in doubted.tolist() if stands_out(image)], np.int64)
    return found[np.argsort(support[found], kind="stable")]


def _is_outlier(lead: float, of_mates: np.ndarray) -> bool:
    """Whether Student's prediction interval, from the class's other images, excludes this one.

    A rare class, such as defects, may hold images that look just like the common one. Only if its
    others lie close together is that a sign of a wrong label.
    """
    from scipy.special import stdtrit

    if (count := len(of_mates)) < 2:
        return False
    spread = of_mates.std(ddof=1) * math.sqrt(1 + 1 / count)
    return bool(lead < of_mates.mean() + stdtrit(count - 1, _OUTLIER) * spread)
