import pytest

from fewfit.fitting.stopping import usual_scale


def test_a_margin_counts_for_less_as_a_head_sees_more_images():
    assert usual_scale(1, 0) > usual_scale(5, 0) > usual_scale(20, 0) > usual_scale(20, 600)
    assert usual_scale(1, 10**6) == pytest.approx(usual_scale(20, 10**6), rel=0.01)
