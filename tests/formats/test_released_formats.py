"""Files that a released fewfit wrote. Never write them again: add a folder for a new version."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import fewfit
from fewfit.backbones.loading import load_backbone
from fewfit.features.embedding import embed_pixels
from fewfit.training.run import read_run

V1, V2 = Path(__file__).with_name("v1"), Path(__file__).with_name("v2")
EXPECTED = json.loads((V1 / "expected.json").read_text())


@pytest.mark.parametrize("name", ["model", "model.onnx"])
def test_a_model_gives_the_probabilities_that_it_gave(name):
    model = fewfit.load(V1 / name, device="cpu")
    assert model.classes == ["blue", "green", "red"]
    np.testing.assert_allclose(model.predict_proba(V1 / "new"), EXPECTED["proba"], atol=1e-3)


def test_a_model_can_still_be_taught_and_its_weights_built():
    taught = fewfit.teach(V1 / "model", V1 / "new")
    assert (len(taught.training_set), taught.estimate.accuracy) == (12, 1)
    assert taught.encoders[0].backbone().width == 64


@pytest.mark.parametrize("stage", [".", "pretrained"])
def test_a_runs_encoders_give_the_features_that_they_gave(stage):
    assert read_run(V1 / "run").state == "finished"
    pixels = np.arange(16 * 16 * 3).astype(np.uint8).reshape(1, 16, 16, 3)
    features = embed_pixels(load_backbone(V1 / "run" / stage), pixels, device="cpu")[0]
    np.testing.assert_allclose(features, EXPECTED[stage], atol=0.03 * max(EXPECTED[stage]))


def test_a_model_with_views_gives_the_probabilities_that_it_gave_and_can_be_taught(tmp_path):
    folder = shutil.copytree(V2 / "model", tmp_path / "model")
    shutil.copytree(V1 / "model" / "encoder-0", folder / "encoder-0")  # the very same files
    expected = json.loads((V2 / "expected.json").read_text())["proba"]
    found = fewfit.load(folder, device="cpu").predict_proba(V1 / "new")
    np.testing.assert_allclose(found, expected, atol=1e-3)
    assert fewfit.teach(folder, V1 / "new").training_set.views.shape[:2] == (12, 3)
