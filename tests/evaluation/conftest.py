import numpy as np
import pytest

from fewfit.evaluation.calibration import softmax
from fewfit.evaluation.held_out import Evaluation


@pytest.fixture(scope="session")
def scored():
    """An evaluation from logits [images, classes]; the classes are a, b, c and so on."""

    def make(labels, logits, groups=None, protocol="cross-validation"):
        count, classes = np.shape(logits)
        return Evaluation(
            protocol=protocol,
            classes=tuple(chr(ord("a") + label) for label in range(classes)),
            labels=np.asarray(labels),
            probabilities=softmax(np.asarray(logits, np.float32)),
            groups=np.arange(count) if groups is None else np.asarray(groups),
            sources=(None,) * count,
            names=tuple(f"image {number}" for number in range(count)),
        )

    return make
