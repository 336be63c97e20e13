"""`--effort best`: the head also learns from a few other views of each training image.

They help a weak network. With SigLIP 2 they gain nothing, and neither do mirrors or quarter turns.
"""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fewfit.classifier.classifier import Classifier
from fewfit.classifier.training_set import TrainingSet, no_views
from fewfit.evaluation.calibration import fit_logit_scale, softmax
from fewfit.evaluation.folds import assign_folds
from fewfit.evaluation.intervals import mean_and_ci95
from fewfit.features.encoder import Encoder
from fewfit.features.taps import Tap
from fewfit.fitting.cross_validation import held_out_scores
from fewfit.fitting.embedding import EncodedSet, encode_set
from fewfit.fitting.timing import latency_ms
from fewfit.hardware import cores
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.views import view
from fewfit.progress import log
from fewfit.runtime.batching import threaded

_VIEWS = 3
MOST_IMAGES = 1000  # more than these show enough views of their own
_CLOSING_SECONDS = 10  # at least, for the heads, saving and the report
# The heads of two cross-validations and the last one, for each feature and each pair of pictures.
_HEAD_CORE_SECONDS, _MOST_HEAD_CORES = 5e-10, 4
_MARGIN = 1.2  # on the time of a round


def with_views(
    encoders: Sequence[Encoder],
    taps: Sequence[Tap],
    preprocessing: Preprocessing,
    encoded: EncodedSet,
    training_set: TrainingSet,
    deadline: float | None,
    seed: int,
    device: str,
    ray: str | None,
) -> TrainingSet:
    """The memory with as many views as there is time for, or as it was if they do harm."""
    if len(training_set) > MOST_IMAGES:
        return training_set
    views = embed_views(encoders, preprocessing, encoded, device, _VIEWS, deadline, ray)
    viewed = replace(training_set, views=views)
    if not views.size:
        log.info("The time limit leaves no time for other views of the images.")
    elif _do_harm(taps, viewed, seed):
        log.info("Leaving out other views of the images, as they raise the held-out loss.")
        return training_set
    else:
        log.info("Learning from other views too, %d of each image.", views.shape[1])
    return viewed


def views_like(earlier: Classifier, new: EncodedSet, device: str) -> np.ndarray:
    """New images get as many views as a model's own have, unless they make views needless."""
    before = earlier.training_set
    count = before.views.shape[1] if len({*before.hashes, *new.hashes}) <= MOST_IMAGES else 0
    return embed_views(earlier.encoders, earlier.preprocessing, new, device, count)


def embed_views(
    encoders: Sequence[Encoder],
    preprocessing: Preprocessing,
    encoded: EncodedSet,
    device: str,
    count: int,
    deadline: float | None = None,
    ray: str | None = None,
) -> np.ndarray:
    """float16 [images, views, width]. A round, one view of every image, starts only if it can end.

    A view depends on its image and its round alone, so the feature cache serves it again.
    """
    images = encoded.images
    rounds: list[np.ndarray] = []

    def drawn(row: int) -> np.ndarray:
        random = np.random.default_rng([int(encoded.hashes[row], 16), len(rounds)])
        return view(encoded.pixels(row, preprocessing), random)

    round_seconds = len(images) * latency_ms(encoders, device) / 1000 if deadline else 0
    while len(rounds) < count:
        began = time.monotonic()
        closing = _closing_seconds(len(images) * (len(rounds) + 2), encoded.features.shape[1])
        if deadline and began + _MARGIN * round_seconds + closing > deadline:
            break
        pictures = replace(images, sources=tuple(threaded(drawn, range(len(images)))))
        rounds.append(encode_set(encoders, preprocessing, pictures, device, ray).features)
        round_seconds = time.monotonic() - began
    return np.stack(rounds, axis=1) if rounds else no_views(encoded.features)


def _closing_seconds(pictures: int, width: int) -> float:
    """What follows the views. `pictures` counts the images and their views."""
    heads = _HEAD_CORE_SECONDS * pictures**2 * width / min(cores(), _MOST_HEAD_CORES)
    return max(_CLOSING_SECONDS, heads)


def _do_harm(taps: Sequence[Tap], training_set: TrainingSet, seed: int) -> bool:
    """They can where size, position or tilt tells the classes apart.

    Only a clear rise in the held-out loss counts, so this choice hardly flatters the estimate.
    """
    folds = assign_folds(training_set.labels, training_set.groups, seed=seed)
    data = taps, training_set.features, training_set.labels, training_set.groups, folds
    (rows, plain), (_, viewed) = held_out_scores(*data), held_out_scores(*data, training_set.views)
    if not len(labels := training_set.labels[rows]):
        return False
    rise, half = mean_and_ci95(_surprise(viewed, labels) - _surprise(plain, labels))
    return rise > half


def _surprise(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each image's calibrated cross-entropy, which tells more than its being right or wrong."""
    scale = fit_logit_scale(scores, labels, np.ones(len(labels)))
    return -np.log(softmax(scale * scores)[np.arange(len(labels)), labels] + 1e-12)
