import json
import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fewfit
from fewfit.images.names import class_name
from fewfit.workflows.predict import predict
from fewfit.workflows.saving import as_predictor


@pytest.fixture
def saved(tiny_model, tmp_path):
    tiny_model.save(tmp_path / "model")
    return tmp_path / "model"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_moved_model_gives_the_same_answers_with_no_torch_network_or_cache(
    tiny_model, saved, make_photos, tmp_path
):
    new, moved = make_photos(tmp_path / "new", 2, seed=1), saved.rename(tmp_path / "elsewhere")
    program = (
        "import json, socket, sys\n"
        "socket.socket.connect = None\n"
        "sys.modules['torch'] = None\n"
        "import fewfit\n"
        "model = fewfit.load(sys.argv[1], device='cpu')\n"
        "print(json.dumps(model.predict_proba(sys.argv[2]).tolist()))"
    )
    empty = {name: str(tmp_path / name) for name in ("FEWFIT_CACHE", "FEWFIT_HOME", "HF_HOME")}
    output = subprocess.check_output(
        [sys.executable, "-c", program, moved, new], env=os.environ | empty
    )
    np.testing.assert_allclose(json.loads(output), tiny_model.predict_proba(new), atol=1e-6)


names = st.text(min_size=1, max_size=8).map(class_name).filter(bool)


@settings(max_examples=8)
@given(st.lists(names, min_size=2, max_size=4, unique_by=lambda name: name.casefold()))
def test_any_classes_survive_saving(tiny_encoder, tmp_path_factory, classes):
    images = list(np.random.default_rng(0).integers(0, 256, (len(classes), 16, 16, 3), np.uint8))
    model, folder = fewfit.fit(images, classes, backbone=tiny_encoder), tmp_path_factory.mktemp("m")
    model.save(folder)
    loaded = fewfit.load(folder)
    assert loaded.predict(images) == classes
    np.testing.assert_array_equal(loaded.predict_proba(images), model.predict_proba(images))


def test_a_model_holds_no_absolute_path(tiny_model, saved):
    photos = str(tiny_model.record.sources[0].parents[2]).encode()
    assert not any(photos in data for data in contents(saved).values())


def test_a_loaded_model_outlives_its_folder_and_can_be_pickled(tiny_model, saved):
    model = fewfit.load(saved)
    shutil.rmtree(saved)
    photo = tiny_model.record.sources[0]
    assert model.predict(photo) == pickle.loads(pickle.dumps(model)).predict(photo) == ["blue"]


@pytest.mark.parametrize(
    "name",
    [
        "model.json",
        "head.safetensors",
        "memory.safetensors",
        "encoder-0/encoder.json",
        "encoder-0/encoder.onnx",
        "encoder-0/backbone.safetensors",
    ],
)
def test_a_damaged_file_is_named_and_the_model_can_be_saved_over(tiny_model, saved, name):
    data = bytearray((saved / name).read_bytes())
    data[len(data) // 2] ^= 0xFF
    (saved / name).write_bytes(data)
    with pytest.raises(fewfit.InputError, match=f"{name} is damaged"):
        fewfit.load(saved)
    tiny_model.save(saved)
    assert fewfit.load(saved).classes == tiny_model.classes


def test_predicting_from_a_folder_leaves_its_training_features_unread(tiny_model, saved):
    (saved / "memory.safetensors").write_bytes(b"damaged")
    photo = tiny_model.record.sources[0]
    assert [each.label for each in predict(saved, photo)] == ["blue"]
    with pytest.raises(fewfit.InputError, match=r"memory\.safetensors is damaged"):
        fewfit.evaluate(saved, photo.parents[1])


def test_a_deferred_memory_is_the_saved_one_also_after_pickling(tiny_model, saved):
    training_set = pickle.loads(pickle.dumps(as_predictor(saved))).training_set
    for name, value in vars(tiny_model.training_set).items():
        np.testing.assert_array_equal(getattr(training_set, name), value, strict=True)


def test_a_newer_model_asks_for_an_upgrade(saved):
    record = json.loads((saved / "model.json").read_text())
    (saved / "model.json").write_text(json.dumps(record | {"format": 4}))
    with pytest.raises(fewfit.InputError, match="newer fewfit"):
        fewfit.load(saved)


@pytest.mark.parametrize("name", ["head.safetensors", "encoder-0"])
def test_a_link_out_of_the_folder_is_not_followed(saved, tmp_path, name):
    (saved / name).symlink_to((saved / name).rename(tmp_path / "outside"))
    with pytest.raises(fewfit.InputError, match="leads out"):
        fewfit.load(saved)


def test_a_file_of_the_users_inside_a_model_is_never_lost(tiny_model, saved):
    (saved / "notes.txt").write_text("mine")
    with pytest.raises(fewfit.InputError, match=r"notes\.txt"):
        tiny_model.save(saved)
    assert (saved / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("fault", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_earlier_model_and_nothing_else(
    tiny_model, saved, monkeypatch, fault
):
    def fail(*_):
        raise fault

    before = contents(saved.parent)
    monkeypatch.setattr("fewfit.features.encoder.Encoder.write", fail)
    with pytest.raises(type(fault)):
        tiny_model.save(saved)
    assert contents(saved.parent) == before
