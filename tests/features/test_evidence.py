import numpy as np
import pytest

from fewfit.features.activation import TorchMapper
from fewfit.features.evidence import GraphMapper


@pytest.mark.parametrize("name", ["tiny_encoder", "tiny_transformer"])
def test_the_graph_gives_the_engines_features_and_autograds_maps(name, request, photo, monkeypatch):
    for module in ("evidence", "activation"):
        monkeypatch.setattr(f"fewfit.features.{module}.SMALLEST_SIDE", 2)
    encoder = request.getfixturevalue(name)
    pixels = np.asarray(photo(size=(64, 64)))
    ours = GraphMapper.of(encoder).read(pixels)
    theirs = TorchMapper(encoder, "cpu").read(pixels)
    np.testing.assert_allclose(ours.features, theirs.features, atol=1e-2)
    start = 0
    for tap in encoder.record.taps:
        direction = np.zeros(encoder.width, np.float32)
        direction[start : start + tap.width] = np.random.default_rng(0).normal(size=tap.width)
        start += tap.width
        maps = [each.evidence(direction).ravel() for each in (ours, theirs)]
        if name == "tiny_transformer" and tap.pooling == "output":
            assert np.corrcoef(maps)[0, 1] > 0.6  # autograd also follows the attention's weights
        else:
            assert np.linalg.norm(maps[0] - maps[1]) < 0.1 * np.linalg.norm(maps[1]), tap


def test_a_grid_too_coarse_to_say_where_is_left_to_autograd(tiny_encoder):
    assert GraphMapper.of(tiny_encoder) is None
