import numpy as np
import pytest

from fewfit.classifier.stages import Stage
from fewfit.fitting.cross_validation import HeldOut
from fewfit.fitting.stopping import calibrated, usual_scale


def test_a_margin_counts_for_less_as_a_head_sees_more_images():
    assert usual_scale(1, 0) > usual_scale(5, 0) > usual_scale(20, 0) > usual_scale(20, 600)
    assert usual_scale(1, 10**6) == pytest.approx(usual_scale(20, 10**6), rel=0.01)


def limits(scores):
    """Of three stages, from these unlabelled images' scores, [stages, images, classes]."""
    others = HeldOut(np.arange(scores.shape[1]), scores, np.full(scores.shape[:2], -1.0))
    labelled = others.subset(np.arange(4))
    stages = [Stage(count, None, None, 1.0) for count in (1, 2, 3)]
    found = calibrated(stages, labelled.scores[-1].argmax(axis=1), labelled, others, 5.0)
    return [stage.doubt for stage in found]


def test_agreement_raises_only_the_first_limit_and_only_if_no_class_is_rare():
    for second, expected in (200, [1, 0.3, None]), (40, [0.01, 0.3, None]):
        scores = np.eye(2, dtype=np.float32)[(np.arange(400) < second).astype(int)]
        assert limits(np.stack([scores] * 3)) == expected
