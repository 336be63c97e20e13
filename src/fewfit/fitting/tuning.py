"""`fit --tune`: train the networks on most of the images, and keep the rest for the estimate."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fewfit.classifier.ridge import fit_head
from fewfit.classifier.training_set import TrainingSet
from fewfit.errors import InputError
from fewfit.evaluation.calibration import USUAL_LOGIT_SCALE
from fewfit.features.converting import recompiled
from fewfit.features.encoder import Encoder
from fewfit.features.taps import Tap
from fewfit.fitting.embedding import encode_set
from fewfit.fitting.timing import latency_ms
from fewfit.images.preprocessing import Preprocessing
from fewfit.inputs.imageset import ImageSet
from fewfit.progress import log
from fewfit.training.adapting import Adaptation, FittedHead
from fewfit.training.arrays import decode_all
from fewfit.training.devices import keep_freed_memory
from fewfit.training.holdout import hold_out
from fewfit.training.loop import NoStepError

# One group in three is held out; with more of them, a smaller share gives as good an estimate.
_HELD_OUT_GROUPS, _LEAST_FOLDS, _MOST_FOLDS = 200, 3, 10
# Generous allowances for what follows the training.
_CLOSING_SECONDS, _COMPILING_SECONDS_A_PARAMETER, _EMBEDDING_MARGIN = 2, 1e-7, 1.5


def tune_networks(
    method: str,
    encoders: Sequence[Encoder],
    preprocessing: Preprocessing,
    images: ImageSet,
    training_set: TrainingSet,
    deadline: float | None,
    seed: int,
    device: str,
) -> tuple[list[Encoder], TrainingSet]:
    """Tune by `lora`, `full` or `amet`. Held-out images decide nothing, not even a checkpoint."""
    if own := [each.name for each in encoders if each.record.spec.library == "custom"]:
        raise InputError(
            f"{own[0]} is a module of your own, which is kept only as a graph and cannot be tuned. "
            "Train it first, with fewfit.training.loop.train, and leave out `tune`."
        )
    keep_freed_memory()
    tuned_on = _rows_to_tune(training_set, seed)
    labels, groups = training_set.labels[tuned_on], training_set.groups[tuned_on]
    log.info("Tuning by %s on %d of the %d images.", method, len(labels), len(training_set))
    pixels = decode_all(images.subset(np.flatnonzero(tuned_on)).sources, preprocessing)
    last_step = deadline and deadline - _closing_seconds(encoders, len(images), device)

    backbones, start = [encoder.backbone() for encoder in encoders], 0
    for done, (encoder, backbone) in enumerate(zip(encoders, backbones, strict=True)):
        output = encoder.record.taps[0]
        frozen = training_set.features[tuned_on, start : start + output.width]
        start += encoder.width
        head = _fitted_head(output, frozen, labels, groups)
        adapt = getattr(Adaptation(backbone, head, pixels, labels, seed, device), method)
        now = time.monotonic()
        try:
            adapt(last_step and now + (last_step - now) / (len(encoders) - done))
        except NoStepError:
            raise InputError(
                f"The time limit leaves no time to tune {encoder.name}. "
                "Raise --time-limit, or leave out --tune."
            ) from None
        backbone.network.cpu()

    pairs = zip(encoders, backbones, strict=True)
    tuned = [recompiled(encoder, backbone, seed) for encoder, backbone in pairs]
    encoded = encode_set(tuned, preprocessing, images, device)
    if encoded.hashes != training_set.hashes:
        raise InputError("Some images changed while the network was being tuned. Run it again.")
    return tuned, replace(training_set, features=encoded.features, tuned_on=tuned_on)


def _rows_to_tune(training_set: TrainingSet, seed: int) -> np.ndarray:
    """A mask of whole groups, with some of every class."""
    count = np.clip(
        len(np.unique(training_set.groups)) // _HELD_OUT_GROUPS, _LEAST_FOLDS, _MOST_FOLDS
    )
    return ~hold_out(training_set.labels, training_set.groups, int(count), seed)


def _fitted_head(
    output: Tap, features: np.ndarray, labels: np.ndarray, groups: np.ndarray
) -> FittedHead:
    """A random head's first gradients would distort the features that are worth keeping."""
    head = fit_head([output], features, labels, groups)
    scale = np.float32(USUAL_LOGIT_SCALE)
    space = head.space
    return FittedHead(space.centre, space.scale, scale * head.weight, scale * head.bias)


def _closing_seconds(encoders: Sequence[Encoder], images: int, device: str) -> float:
    compiling = _COMPILING_SECONDS_A_PARAMETER * sum(each.record.parameters for each in encoders)
    embedding = _EMBEDDING_MARGIN * images * latency_ms(encoders, device) / 1000
    return _CLOSING_SECONDS + compiling + embedding
