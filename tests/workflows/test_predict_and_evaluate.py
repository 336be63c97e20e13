import csv
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fewfit
from fewfit.datasets.reading import read_data
from fewfit.workflows import evaluate, predict


@pytest.fixture
def new(make_photos):
    return make_photos(Path("new"), 2, seed=1)


def rows(path="labels.csv"):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_every_image_has_a_row_and_an_unreadable_one_its_reason(cli, model, new):
    (new / "broken.jpg").write_text("no")
    finished = cli("predict", model, new, "-o", "labels.csv")
    assert (finished.status, "1 of 7" in finished.err) == (0, True)
    assert list(rows()[0])[:4] == ["path", "label", "confidence", "status"]
    for row in rows():
        assert Path(row["path"]).is_file()
        if "broken" in row["path"]:
            assert (row["label"], row["status"], bool(row["reason"])) == ("", "unreadable", True)
        else:
            assert row["label"] == Path(row["path"]).parent.name


def test_standard_output_holds_the_table_or_one_object(cli, model, new):
    assert len(cli("predict", model, new).out.splitlines()) == 7
    assert len(cli("predict", model, new, "--json").json["predictions"]) == 6


@pytest.mark.parametrize("inputs", [["broken.jpg"], ["empty"], ["new", "mistyped"]])
def test_nothing_to_label_exits_with_2_and_keeps_the_earlier_table(cli, model, new, inputs):
    cli("predict", model, new, "-o", "labels.csv")
    Path("broken.jpg").write_text("no")
    Path("empty").mkdir()
    assert cli("predict", model, *inputs, "-o", "labels.csv").status == 2
    assert len(rows()) == 6


@pytest.mark.parametrize(("changed", "labelled"), [(None, 2), ("green/1-0.png", 4)])
def test_a_rerun_after_ctrl_c_goes_on_from_the_rows_that_still_hold(
    cli, model, new, monkeypatch, changed, labelled
):
    calls, label = [], fewfit.Classifier.from_features

    def interrupted(self, *given):
        calls.append(1)
        if len(calls) == 5:
            raise KeyboardInterrupt
        return label(self, *given)

    monkeypatch.setattr(fewfit.Classifier, "from_features", interrupted)
    assert cli("predict", model, new, "-o", "labels.csv").status == 130
    assert not Path("labels.csv").exists()
    if changed:
        shutil.copy(new / "red/1-0.png", new / changed)
    cli("predict", model, new, "-o", "labels.csv")
    assert len(calls) == 5 + labelled
    cli("predict", model, new, "-o", "whole.csv")
    assert rows() == rows("whole.csv")


def test_a_table_of_the_users_is_not_replaced(cli, model, new):
    Path("labels.csv").write_text("path,label\na.jpg,cat\n")
    assert cli("predict", model, new, "-o", "labels.csv").status == 2
    assert rows() == [{"path": "a.jpg", "label": "cat"}]


def test_neither_an_input_nor_a_pipe_is_replaced(cli, model, new):
    cli("predict", model, new, "-o", "labels.csv")
    assert cli("predict", model, "labels.csv", "-o", "labels.csv").status == 2
    os.mkfifo("pipe.csv")
    assert cli("predict", model, new, "-o", "pipe.csv").status == 2
    assert Path("pipe.csv").is_fifo()


def test_a_prediction_does_not_depend_on_its_batch_mates(tiny_model, new, monkeypatch):
    monkeypatch.setenv("FEWFIT_CACHE_MB", "0")
    paths = sorted(new.glob("*/*"))
    apart = np.concatenate([tiny_model.predict_proba(path) for path in paths])
    np.testing.assert_allclose(tiny_model.predict_proba(paths), apart, atol=1e-6)


def test_statuses_follow_confidence_and_familiarity(tiny_model):
    def status(probabilities, unfamiliarity):
        return tiny_model.prediction(b"", np.array(probabilities), unfamiliarity).status

    assert status([0.9, 0.1, 0], -0.1) == "ok"
    assert status([0.5, 0.4, 0.1], -0.1) == "unsure"
    stripes = Image.fromarray((np.indices((64, 64)).sum(0) % 2 * 255).astype(np.uint8))
    assert tiny_model.label(stripes)[0].status == "unfamiliar"


def test_predicting_an_unreadable_image_in_python_is_an_error(tiny_model):
    with pytest.raises(fewfit.InputError, match="unreadable"):
        tiny_model.predict([b"not an image"])


def test_evaluate_matches_classes_by_name(cli, model, new, make_photos):
    shutil.rmtree(new / "blue")
    make_photos(new, 4, colours={"amber": (240, 170, 20)})
    result = cli("evaluate", model, new, "--json").json
    accuracies = {name: each["accuracy"] for name, each in result["per_class"].items()}
    assert accuracies == {"green": 1, "red": 1, "amber": 0}
    assert result["low"] < result["accuracy"] == 0.5 < result["high"]
    assert result["balanced_accuracy"] == pytest.approx(2 / 3)
    assert "amber" in result["notes"][0]


def test_evaluate_leaves_out_the_training_images(cli, model, photos, make_photos):
    assert "says nothing about new ones" in cli("evaluate", model, photos).out
    assert cli("evaluate", model, make_photos(photos, 1, seed=1), "--json").json["images"] == 3


def test_evaluating_on_other_classes_altogether_is_refused(cli, model, make_photos):
    finished = cli("evaluate", model, make_photos(Path("other"), colours={"Rot": (200, 0, 0)}))
    assert (finished.status, "matched by name" in finished.err) == (2, True)


@pytest.fixture
def replace_model(model, make_photos):
    """Save a model of other classes over `model`."""
    colours = {"black": (9, 9, 9), "white": (250, 250, 250)}
    other = fewfit.fit(make_photos(Path("other"), 2, colours=colours))
    return lambda: other.save(model)


def test_evaluate_outlives_the_models_folder(model, new, replace_model, monkeypatch):
    monkeypatch.setattr(
        evaluate, "read_data", lambda *given, **how: replace_model() or read_data(*given, **how)
    )
    assert fewfit.evaluate(model, new).accuracy == 1


def test_a_rerun_takes_no_row_of_a_model_that_was_replaced_as_it_opened(
    cli, model, new, replace_model, monkeypatch
):
    def interrupted(predictions, *_):
        next(predictions)
        raise KeyboardInterrupt

    opened = predict.as_predictor
    with monkeypatch.context() as patch:
        patch.setattr(predict, "as_predictor", lambda *given: (opened(*given), replace_model())[0])
        patch.setattr(predict, "write_predictions", interrupted)
        assert cli("predict", model, new, "-o", "labels.csv").status == 130
    cli("predict", model, new, "-o", "labels.csv")
    assert {row["label"] for row in rows()} <= {"black", "white"}
