import json
import zlib

import numpy as np
import onnx
import pytest
from PIL import Image

import fewfit
from fewfit.shipping.halves import store_as_halves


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


def test_weights_are_halved_only_where_nothing_is_lost():
    exact = np.random.default_rng(0).normal(size=2048).astype(np.float16).astype(np.float32)
    weights = {"exact": exact, "fine": exact + np.float32(1e-6), "large": exact * 1e6}
    constants = [onnx.numpy_helper.from_array(each, name) for name, each in weights.items()]
    inner = onnx.helper.make_graph([], "inner", [], [], constants)
    branch = onnx.helper.make_node("If", [], [], then_branch=inner)
    store_as_halves(graph := onnx.helper.make_graph([branch], "outer", [], [], constants))
    for each in (graph, graph.node[-1].attribute[0].g):
        kinds = [onnx.numpy_helper.to_array(tensor).dtype for tensor in each.initializer]
        assert kinds == [np.float16, np.float32, np.float32]
        assert each.node[0].output == ["exact"]


def test_it_is_smaller_than_a_float_export_and_answers_the_same(tiny_model, bundle, photo):
    fewfit.export(tiny_model, plain := bundle.with_name("plain.onnx"))
    ours, plains = (fewfit.load(each) for each in (bundle / "model.onnx", plain))
    stored = onnx.load(bundle / "model.onnx").graph.initializer
    assert any(each.data_type == onnx.TensorProto.FLOAT16 for each in stored)
    np.testing.assert_allclose(
        ours.predict_proba([photo()]), plains.predict_proba([photo()]), atol=1e-6
    )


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
