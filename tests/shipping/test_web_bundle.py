import json
import zlib

import numpy as np
import onnx
import pytest
from PIL import Image

import fewfit


@pytest.fixture
def bundle(tiny_model, tmp_path):
    fewfit.export(tiny_model, tmp_path / "web", web=True)
    return tmp_path / "web"


def test_it_states_its_rules_and_keeps_each_networks_precision(
    make_photos, tiny_encoder, tiny_transformer, tmp_path, cli
):
    photos, networks = make_photos(tmp_path / "photos"), [tiny_encoder, tiny_transformer]
    model = fewfit.fit(photos, backbone=networks, positive="red", output=tmp_path / "model")
    done = cli("export", tmp_path / "model", "--web", "-o", tmp_path / "web", "--json").json
    assert done["max_difference"] < 1e-3
    about = json.loads((tmp_path / "web/classifier.json").read_text())
    assert about["classes"] == ["blue", "green", "red"]
    assert about["positive"] == {"class": "red", "recall": 0.9}
    assert about["estimate"]["accuracy"] == model.estimate.accuracy
    assert about["opset"] == {"ai.onnx": 20, "com.microsoft": 1}
    assert int(about["checksum"], 16) == zlib.crc32((tmp_path / "web/model.onnx").read_bytes())


def test_it_does_not_know_its_training_images(tiny_model, bundle):
    entries = {each.key: each.value for each in onnx.load(bundle / "model.onnx").metadata_props}
    assert not any(json.loads(entries[key]) for key in ("seen", "seen_signatures", "seen_groups"))
    assert len(tiny_model.seen().hashes) == 15


def test_exporting_again_keeps_the_installed_runtime(tiny_model, bundle):
    for name in ("onnxruntime", "node_modules"):
        (bundle / name).mkdir()
        (bundle / name / "ort.mjs").write_text("installed")
    fewfit.export(tiny_model, bundle, web=True)
    assert (bundle / "onnxruntime/ort.mjs").read_text() == "installed"


@pytest.mark.parametrize("name", ["index.html", "logo.svg"])
def test_exporting_again_loses_no_work(tiny_model, bundle, name):
    (bundle / name).write_text("mine")
    with pytest.raises(fewfit.InputError, match=f"{name} was added or edited"):
        fewfit.export(tiny_model, bundle, web=True)
    assert (bundle / name).read_text() == "mine"


def test_a_folder_of_the_users_is_left_alone(tiny_model, make_files, tmp_path):
    with pytest.raises(fewfit.InputError, match="left as it is"):
        fewfit.export(tiny_model, make_files(tmp_path, "photo.png"), web=True)


def test_a_model_of_deep_images_is_refused(tiny_encoder, tmp_path):
    random = np.random.default_rng(0)
    images = [Image.fromarray(random.integers(0, 4000, (32, 32), np.uint16)) for _ in range(6)]
    model = fewfit.fit(images, list("aaabbb"), backbone=tiny_encoder)
    with pytest.raises(fewfit.InputError, match="a browser cannot read"):
        fewfit.export(model, tmp_path / "web", web=True)
    assert not list(tmp_path.iterdir())
