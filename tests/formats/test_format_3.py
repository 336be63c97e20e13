"""A model with two stages and unlabelled images, as format 3 was first written."""

import json
import shutil
from pathlib import Path

import numpy as np

import fewfit

V1, V3 = Path(__file__).with_name("v1"), Path(__file__).with_name("v3")


def test_a_model_with_stages_gives_the_probabilities_that_it_gave_and_can_be_taught(tmp_path):
    folder = shutil.copytree(V3 / "model", tmp_path / "model")
    for name in ("encoder-0", "encoder-1"):  # the very same files
        shutil.copytree(V1 / "model" / "encoder-0", folder / name)
    found = fewfit.load(folder, device="cpu").label(V1 / "new")
    expected = json.loads((V3 / "expected.json").read_text())["proba"]
    np.testing.assert_allclose([each.probabilities for each in found], expected, atol=1e-3)
    assert len({len(each.features) for each in found}) == 2
    taught = fewfit.teach(folder, V1 / "new")
    assert (len(taught.stages), len(taught.training_set), len(taught.unlabelled)) == (2, 12, 3)
