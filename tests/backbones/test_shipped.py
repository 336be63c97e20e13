import numpy as np
import pytest
import torch
from PIL import Image

import fewfit
from fewfit.analyses.encoders import open_run
from fewfit.backbones.shipped import shipped_folder
from fewfit.errors import InputError
from fewfit.training.recipe import load_recipe

NAME = "conv4-mini-imagenet"


def stripes(folder, classes):
    """A class for each width of stripe, in noise."""
    random = np.random.default_rng(0)
    for number, name in enumerate(classes, start=1):
        (folder / name).mkdir(parents=True)
        bands = np.arange(84)[:, None, None] // (2 * number**2) % 2
        for image in range(4):
            pixels = 150 * bands + random.integers(100, size=(84, 84, 3))
            Image.fromarray(pixels.astype(np.uint8)).save(folder / name / f"{image}.png")
    return folder


def test_it_is_small_and_carries_the_shipped_recipe_and_its_terms():
    assert sum(file.stat().st_size for file in shipped_folder(NAME).iterdir()) < 1e6
    encoder = open_run(NAME)
    assert encoder.run.settings == load_recipe(NAME, {"size": 84})
    assert len(encoder.base_classes) == 64 and "non-commercial" in encoder.spec.licence


def test_an_image_and_its_mirror_image_have_the_same_features():
    network, images = open_run(NAME).backbone.network, torch.randn(2, 3, 84, 84)
    features = network(images)
    assert features.shape == (2, 1600) and not torch.allclose(features[0], features[1])
    torch.testing.assert_close(features, network(images.flip(3)))


def test_it_scores_episodes_by_name_and_refuses_its_own_classes(tmp_path):
    shape = {"way": 2, "query": 3, "episodes": 5}
    (result,) = fewfit.episodes(NAME, stripes(tmp_path / "new", "ab"), **shape).results
    assert result.accuracy == 1
    seen = stripes(tmp_path / "seen", open_run(NAME).base_classes[:2])
    with pytest.raises(InputError):
        fewfit.episodes(NAME, seen, **shape)
