from pathlib import Path

import numpy as np
import pytest
from lineups import blends, use_tiny_networks

import fewfit
from fewfit.fitting.learning import learn
from fewfit.inputs.imageset import ImageSet
from fewfit.workflows.classes import edit_classes

PICTURES = blends(41)


@pytest.fixture(autouse=True)
def folders(monkeypatch, tiny_encoder, make_photos, tmp_path):
    monkeypatch.chdir(tmp_path)
    use_tiny_networks(monkeypatch, tiny_encoder)
    make_photos(Path("photos"), 4)
    make_photos(Path("more"), 1, seed=1)


def caught(model, name="red"):
    return model.predict(PICTURES).count(name)


def test_the_threshold_outlasts_saving_export_and_teaching():
    model = fewfit.fit("photos", positive="red", recall=0.99, output="model")
    assert len(model.stages) == 1
    (stage,), shift = model.stages, model.decision.shift
    plain = fewfit.fit("photos").in_full()
    moved = (stage.head.bias - plain.head.bias) * stage.logit_scale
    np.testing.assert_allclose(moved, [0, 0, shift], atol=1e-3)
    assert caught(model) != caught(plain)

    fewfit.export("model", "model.onnx")
    assert fewfit.load("model").decision == model.decision
    assert caught(fewfit.load("model")) == caught(fewfit.load("model.onnx")) == caught(model)
    decision = fewfit.teach("model", "more").decision
    assert (decision.positive, decision.recall, decision.examples) == ("red", 0.99, 5)


def test_teach_can_change_the_recall_alone():
    model = fewfit.fit("photos", positive="red", effort="fast")
    decision = fewfit.teach(model, recall=0.5).decision
    assert (decision.positive, decision.recall) == ("red", 0.5)
    with pytest.raises(fewfit.InputError, match="goes with --positive"):
        fewfit.teach(fewfit.fit("photos", effort="fast"), recall=0.5)


def test_the_threshold_goes_with_its_class():
    model = fewfit.fit("photos", positive="red", describe={"red": "something red"})
    relabelled = fewfit.teach(model, sorted(Path("photos/red").iterdir()), ["crimson"] * 4)
    removed = fewfit.teach(edit_classes(model, remove="red"), "more")
    for each in (relabelled, removed):
        assert each.decision is None and len(each.stages) == 3
        assert not each.settings["descriptions"]


def test_a_taught_small_model_keeps_its_threshold(make_photos):
    others = make_photos(Path("others"), 4, seed=2)
    model = fewfit.fit("photos", positive="red", unlabelled=others, max_mb=30)
    renamed = edit_classes(model, rename={"red": "ripe"})
    assert renamed.decision.positive == "ripe"
    assert caught(renamed, "ripe") == pytest.approx(caught(model), abs=2)
    taught = fewfit.teach(model, "more", output="model")
    assert taught.decision.examples == 5 and taught.record.rows == (12, 13, 14)


def test_the_labelled_relatives_of_a_guess_are_scored():
    old = fewfit.fit("photos", effort="fast")
    files = (*sorted(Path("photos").glob("*/*")), *sorted(Path("more").glob("*/*")))
    groups = [*map(str, range(12)), "0", "4", "alone"]
    images = ImageSet(files, tuple(each.parent.name for each in files), tuple(groups))
    guesses = dict.fromkeys(map(str, files[12:]), True)
    model = learn(old.encoders, old.preprocessing, images, old.settings, guesses=guesses)
    assert model.training_set.guessed.sum() == 3
    assert model.record.rows == tuple(range(12))
