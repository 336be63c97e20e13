import shutil

import numpy as np
import pytest
from PIL import Image

import fewfit
from fewfit.classifier import joint
from fewfit.heads import HEADS

YELLOW = {"yellow": (230, 220, 40)}


def test_neighbours_outvote_a_doubtful_score():
    labels = np.repeat([0, 1], 10)
    noise = np.random.default_rng(0).normal(0, 0.1, (22, 2))
    rows = (np.eye(2)[[*labels, 0, 1]] + noise).astype(np.float32)
    scores = np.eye(2, dtype=np.float32)[labels]
    rows[0], scores[0] = rows[1], [0.45, 0.55]
    assert joint._smoothed(scores, rows, 4).argmax(axis=1).tolist() == labels.tolist()


def test_a_small_batch_is_labelled_as_it_would_be_apart(tiny_model, make_photos, tmp_path):
    new = make_photos(tmp_path, 1, seed=1)
    together = [each.probabilities for each in fewfit.predict(tiny_model, new, joint=True)]
    np.testing.assert_allclose(together, tiny_model.predict_proba(new), atol=1e-5)


@pytest.mark.parametrize("method", [True, *(name for name in HEADS if HEADS[name].transductive)])
def test_every_joint_method_labels_a_batch_and_keeps_unreadable_rows(
    tiny_model, make_photos, tmp_path, method
):
    (make_photos(tmp_path, 6, seed=1) / "green/broken.png").write_text("no")
    for each in fewfit.predict(tiny_model, tmp_path, joint=method):
        assert each.label == (None if "broken" in each.path else each.source.parent.name)


def test_joint_takes_a_method_or_none(tiny_model, make_photos, tmp_path, cli):
    tiny_model.save(model := tmp_path / "model")
    new = make_photos(tmp_path / "new", 1)
    for words in ([new, "--joint"], ["--joint", new], [new, "--joint", "gscm"]):
        assert cli("predict", model, *words, "--json").json["transductive"]
    assert "neighbours, gscm" in cli("predict", model, new, "--joint", "ridge").err


def test_teaching_without_the_first_photos_equals_fitting_on_all(
    tiny_encoder, make_photos, tmp_path, cli
):
    first, more = make_photos(tmp_path / "first"), make_photos(tmp_path / "more", 4, 1, YELLOW)
    fewfit.fit(first, backbone=tiny_encoder).save(model := tmp_path / "model")
    shutil.copytree(more, first, dirs_exist_ok=True)
    whole = fewfit.fit(first, backbone=tiny_encoder)
    shutil.rmtree(first)
    result = cli("teach", model, more, "--json").json
    assert (result["classes"], result["images"]) == (["blue", "green", "red", "yellow"], 19)
    assert fewfit.load(model).predict(more) == whole.predict(more) == ["yellow"] * 4


def test_the_command_keeps_the_models_seed(tiny_encoder, make_photos, tmp_path, cli):
    model, more = tmp_path / "model", make_photos(tmp_path / "more", 1, seed=1)
    fewfit.fit(make_photos(tmp_path / "first"), backbone=tiny_encoder, seed=7, output=model)
    cli("teach", model, more)
    assert fewfit.load(model).settings["seed"] == 7


def test_a_known_image_takes_its_new_label(tiny_model):
    photo = tiny_model.record.sources[0]
    taught = fewfit.teach(tiny_model, [photo], ["navy"])
    assert len(taught.training_set) == len(tiny_model.training_set)
    assert taught.predict(photo) == ["navy"]
    assert tiny_model.predict(photo) == ["blue"]


@pytest.mark.parametrize(("degrees", "name"), [(0, "copy.jpg"), (90, "copy.png")])
def test_a_resaved_copy_joins_the_group_of_its_original(
    tiny_model, tmp_path, monkeypatch, degrees, name
):
    monkeypatch.setattr("fewfit.classifier.rows._CHUNK", 4)
    copy = Image.open(tiny_model.record.sources[6]).rotate(degrees, expand=True)
    copy.save(tmp_path / name, quality=95)
    groups = fewfit.teach(tiny_model, [tmp_path / name], ["green"]).training_set.groups
    assert groups[-1] == groups[6]


def test_teaching_gives_no_test_figure_on_images_learnt_earlier(tiny_model, make_photos, tmp_path):
    make_photos(tmp_path / "train", 1, seed=1)
    make_photos(tmp_path / "test")
    assert fewfit.teach(tiny_model, tmp_path).record.test is None
