"""Copies, groups and guesses, as fit, teach, evaluate and exports meet them."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import fewfit
from fewfit.features import pipeline
from fewfit.fitting.lesson import Lesson

V1 = Path(__file__).parents[1] / "formats" / "v1"


@pytest.fixture
def fit(tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *given, **how: fewfit.fit(*given, backbone=tiny_encoder, device="cpu", **how)


def files_in(folder):
    return sorted(Path(folder).glob("*/*.png"))


def table(name, rows):
    lines = [f"{file},{label},{group}" for file, label, group in rows]
    Path(name).write_text("\n".join(["path,label,group", *lines]))
    return name


def test_a_fit_its_folder_and_its_export_leave_out_the_same_images(fit, make_photos):
    train = files_in(make_photos(Path("train")))
    new = files_in(make_photos(Path("new"), 4, seed=1))
    ImageOps.mirror(Image.open(train[0])).resize((72, 60)).save("copy.jpg", quality=90)
    Image.open(new[1]).save("twice.jpg", quality=90)
    rows = [(file, file.parent.name, "Ann Lee" * (file == new[0])) for file in new]
    table("check.csv", [*rows, ("copy.jpg", "blue", ""), ("twice.jpg", "blue", "")])
    table("train.csv", [(file, file.parent.name, "Ann Lee" * (file == train[3])) for file in train])
    tested = fit("train.csv", test="check.csv", output="model").record.test
    fewfit.export("model", "model.onnx")
    assert [source.name for source in tested.sources] == [file.name for file in new[1:]]
    for model in ("model", "model.onnx"):
        again = fewfit.evaluate(model, "check.csv")
        assert (again.sources, again.notes) == (tested.sources, tested.notes)
        assert again.estimate == tested.estimate
    assert b"Ann Lee" not in Path("model.onnx").read_bytes()


def test_each_image_of_a_group_counts_and_widens_the_interval(fit, make_photos):
    model, new = fit(make_photos(Path("train"))), files_in(make_photos(Path("new"), seed=1))
    labels = ["green"] * 5 + [file.parent.name for file in new[5:]]
    apart = fewfit.evaluate(model, table("a.csv", zip(new, labels, range(15), strict=True)))
    groups = [0] * 5 + list(range(1, 11))
    grouped = fewfit.evaluate(model, table("b.csv", zip(new, labels, groups, strict=True)))
    assert apart.accuracy == grouped.accuracy == pytest.approx(10 / 15)
    assert grouped.low < apart.low


def test_test_copies_with_two_labels_are_a_conflict(fit, make_photos):
    model, new = fit(make_photos(Path("train"))), make_photos(Path("new"), 2, seed=1)
    Image.open(new / "red/1-0.png").save(new / "blue/copy.jpg", quality=90)
    (conflict,) = fewfit.evaluate(model, new).conflicts
    assert {Path(path).name: label for path, label in conflict.items()} == {
        "1-0.png": "red",
        "copy.jpg": "blue",
    }


def test_teach_finds_copies_and_groups_of_images_that_are_gone(fit, make_photos):
    old, new = files_in(make_photos(Path("old"))), files_in(make_photos(Path("new"), 1, seed=1))
    fit(old, [file.parent.name for file in old], groups=["p", *[None] * 14], output="model")
    copy = Image.open(old[7]).resize((36, 30))
    again = old[0].read_bytes()
    shutil.rmtree("old")
    images, groups = [copy, new[2], again], [None, "p", None]
    taught = fewfit.teach("model", images, ["green", "red", "blue"], groups=groups).training_set
    assert taught.pictures[-3] == taught.pictures[6] and len(set(taught.pictures)) == 16
    assert taught.groups[-2] == taught.groups[-1] and taught.declared[-1] == "p"


def test_teaching_gives_the_model_of_one_fit(fit, make_photos):
    first, second = files_in(make_photos(Path("a"))), files_in(make_photos(Path("b"), 2, seed=1))
    whole = fit(first + second, [file.parent.name for file in first + second])
    taught = fewfit.teach(fit("a"), "b")
    assert taught.estimate == whole.estimate
    np.testing.assert_array_equal(taught.predict_proba("b"), whole.predict_proba("b"))


@pytest.mark.parametrize("name", ["model", "model.onnx"])
def test_models_without_signatures_can_be_evaluated(name):
    assert len(fewfit.evaluate(V1 / name, V1 / "new", device="cpu").labels) == 3


def test_only_evaluation_pays_for_signatures_and_it_decodes_once(fit, make_photos, monkeypatch):
    model, calls = fit(make_photos(Path("train"))), []
    for name in ("decode", "signature", "content_hash"):
        real = getattr(pipeline, name)
        monkeypatch.setattr(pipeline, name, lambda *a, real=real: calls.append(real) or real(*a))
    model.predict(make_photos(Path("new"), 1, seed=1))
    assert {call.__name__ for call in calls} == {"decode", "content_hash"}
    calls.clear()
    fewfit.evaluate(model, make_photos(Path("more"), 1, seed=2))
    assert len(calls) == 3 * 3 and len(set(calls)) == 3


@pytest.fixture
def guesses(fit, make_photos, cli):
    """Write `predict`'s table of six new photos, with these changes to its first rows."""
    fit(make_photos(Path("train")), output="model")
    assert not cli("predict", "model", make_photos(Path("new"), 2, seed=1), "-o", "all.csv").status

    def edited(*changes):
        with open("all.csv", encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        for row, change in zip(rows, changes, strict=False):
            row |= change
        with open("edited.csv", "w", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
        return "edited.csv"

    return edited


def test_only_rows_that_somebody_looked_at_are_scored(guesses):
    for changes in ([], [{"label": "red"}]):
        with pytest.raises(fewfit.InputError, match="fewfit predict"):
            fewfit.evaluate("model", guesses(*changes))
    found = fewfit.evaluate("model", guesses({"label": "red"}, {"status": "checked"}))
    assert (len(found.labels), found.accuracy) == (2, 0.5)
    assert any("Left out 4 labels" in note for note in found.notes)


def test_a_model_is_taught_its_own_guesses_only_as_unlabelled_images(guesses):
    for _ in range(2):
        model = fewfit.teach("model", guesses({"status": "checked"}), output="model")
        assert (len(model.training_set), len(model.unlabelled)) == (16, 5)
        assert "5 labels are as `fewfit predict` gave them" in model.record.notes[0]
    model = fewfit.teach("model", guesses({"status": "checked"}, {"status": "checked"}))
    assert (len(model.training_set), len(model.unlabelled)) == (17, 4)


def test_guesses_bring_no_class_back_and_undo_no_correction(guesses, cli):
    said = cli("teach", "model", guesses({"label": "red"})).out
    assert "The rows that you picked" in said
    cli("classes", "model", "--rename", "green=lime")
    assert "1 unchecked rows differ" in cli("teach", "model", guesses()).err
    assert fewfit.load("model").names == ("blue", "lime", "red")
    assert not list(Path().glob("model.taught*"))


def test_teaching_over_another_taught_model_keeps_that_aside(guesses):
    fewfit.teach("model", guesses({"label": "navy"}), output="better")
    fewfit.teach("model", guesses({}, {"label": "teal"}), output="better")
    assert "navy" in fewfit.load("better.taught-1").names


def test_guesses_that_were_fitted_stay_out_of_every_later_estimate(guesses, make_photos):
    fewfit.fit(guesses({"status": "checked"}), output="other", effort="fast")
    model = fewfit.teach("other", make_photos(Path("more"), 3, seed=2))
    assert np.flatnonzero(model.training_set.guessed).tolist() == [1, 2, 3, 4, 5]
    assert model.record.rows and not model.training_set.guessed[list(model.record.rows)].any()


def test_a_guess_gives_way_to_the_label_of_a_copy(guesses):
    first, second = list(csv.DictReader(Path("all.csv").read_text().splitlines()))[:2]
    Image.open(first["path"]).rotate(180).save(second["path"])
    model = fewfit.fit(guesses({"label": "navy"}), effort="fast")
    assert [model.names[label] for label in model.training_set.labels[:2]] == ["navy"] * 2


def test_a_fit_keeps_aside_a_taught_model_whose_labels_it_lacks(guesses):
    taught = fewfit.teach("model", guesses({"label": "navy"}), output="model")
    for _ in range(2):
        fewfit.fit("train", output="model", effort="fast")
    assert [each.name for each in Path().glob("model.taught*")] == ["model.taught-1"]
    assert fewfit.load("model.taught-1").names == taught.names != fewfit.load("model").names


def test_no_fold_learns_from_a_models_guesses_but_the_model_does(guesses, monkeypatch):
    masks, fit_stages = [], Lesson.fit
    fewfit.fit(guesses({"status": "checked"}), output="other", effort="fast")
    monkeypatch.setattr(
        Lesson, "fit", lambda lesson, *among: masks.append(among) or fit_stages(lesson, *among)
    )
    guessed = fewfit.teach("other", "train").training_set.guessed
    whole, *folds = masks
    assert whole == () and len(folds) > 1 and guessed.any()
    assert not any(learnt[guessed].any() for learnt, _ in folds)


def test_a_test_set_of_augmented_training_photos_is_pointed_out(make_photos, cli):
    make_photos(Path("data/train"))
    make_photos(Path("fresh"), seed=1)
    for file in Path("data/train").glob("*/*"):
        (folder := Path("data/test", file.parent.name)).mkdir(parents=True, exist_ok=True)
        Image.open(file).crop((2, 1, 47, 38)).save(folder / f"other-{file.name}")
    warning = "15 of the 15 test images look like crops"
    assert warning in cli("fit", "data", "-o", "model", "--effort", "fast").out
    assert warning in cli("evaluate", "model", "data").out
    assert "look like" not in cli("evaluate", "model", "fresh").out
