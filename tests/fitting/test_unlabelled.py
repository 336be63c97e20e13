import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from lineups import use_tiny_networks
from PIL import Image

import fewfit
from fewfit.classifier.training_set import no_views
from fewfit.estimator import FewfitClassifier
from fewfit.features.taps import Tap
from fewfit.fitting import efforts
from fewfit.fitting.cross_validation import cross_validate
from fewfit.fitting.lesson import LabelledFeatures, Lesson

CENTRES = 0.55 * np.random.default_rng(0).normal(size=(4, 64))
SAND = {"sand": (200, 200, 90)}


def clusters(sizes, seed):
    labels = np.repeat(np.arange(len(CENTRES)), sizes)
    noise = np.random.default_rng(seed).normal(size=(len(labels), CENTRES.shape[1]))
    return (CENTRES[labels] + noise).astype(np.float16), labels


def lesson_with(unlabelled):
    features, labels = clusters(2, seed=1)
    own, none = np.arange(len(labels)), np.full(len(unlabelled), -1)
    images = LabelledFeatures(features, no_views(features), labels, own, own)
    taps = [[Tap(layer=None, pooling="output", prior=1, width=features.shape[1])]]
    return Lesson(taps, [1], images, None, unlabelled, none, none)


@pytest.mark.parametrize("sizes", [40, (100, 30, 20, 10)])
def test_unlabelled_images_help_whatever_the_classes_shares(sizes):
    (features, labels), unlabelled = clusters(100, seed=2), clusters(sizes, seed=3)[0]
    heads = [lesson_with(each).fit()[0][0].head for each in (unlabelled[:0], unlabelled)]
    before, after = ((head.scores(features).argmax(axis=1) != labels).mean() for head in heads)
    assert after < before / 2


def test_neither_a_held_out_images_label_nor_its_relatives_take_part_in_its_score():
    unlabelled, folds = clusters(10, seed=3)[0], np.arange(8) % 2
    lesson = replace(lesson_with(unlabelled), ties=np.where(np.arange(40) < 5, 0, -1))
    changed = replace(
        lesson,
        images=lesson.images._replace(labels=np.array([1, 0, 0, 1, 2, 2, 3, 3])),
        unlabelled=np.concatenate([lesson.images.features[[0] * 5], unlabelled[5:]]),
    )
    one, other = (cross_validate(each, folds)[0].scores[0] for each in (lesson, changed))
    np.testing.assert_array_equal(one[0], other[0])
    assert not np.allclose(one[1], other[1])


@pytest.fixture
def folders(monkeypatch, tiny_encoder, make_photos, tmp_path):
    monkeypatch.chdir(tmp_path)
    use_tiny_networks(monkeypatch, tiny_encoder)
    for seed, (name, count) in enumerate({"photos": 3, "others": 6, "new": 2}.items()):
        make_photos(Path(name), count, seed)


def folder_mb(folder):
    return sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file()) / 1e6


def test_copies_of_labelled_and_test_images_are_not_learnt_from(folders):
    plain = fewfit.fit("photos", unlabelled="others", test="new", effort="fast")
    for number, file in enumerate([*Path("photos").glob("*/*"), *Path("new").glob("*/*")]):
        shutil.copy(file, f"others/same{number}.png")
        Image.open(file).resize((96, 80)).save(f"others/larger{number}.jpg", quality=95)
    model = fewfit.fit("photos", unlabelled="others", test="new", effort="fast")
    assert sorted(model.unlabelled.hashes) == sorted(plain.unlabelled.hashes)
    assert len(model.record.test.labels) == 6
    np.testing.assert_allclose(model.predict_proba("new"), plain.predict_proba("new"), atol=1e-3)


def test_under_a_size_limit_only_the_taught_network_is_kept(folders, cli, make_photos):
    options = ["-o", "model", "--unlabelled", "others", "--max-mb", 30]
    assert "will label the unlabelled images" in cli("fit", "photos", *options).err
    model = fewfit.load("model")
    assert [each.name for each in model.encoders] == [efforts.MOBILE.name]
    assert sorted(model.unlabelled.taught) == sorted(model.names * 6)
    assert model.estimate.accuracy == 1

    taught = fewfit.teach("model", make_photos(Path("more"), 3, colours=SAND))
    make_photos(Path("new"), 2, seed=3, colours=SAND)
    assert taught.predict("new") == sorted(taught.names * 2)
    assert taught.record.rows == (9, 10, 11) and taught.estimate is None


def test_teaching_keeps_the_teachers_labels_and_the_calibration(folders):
    model = fewfit.fit("photos", unlabelled="others", max_mb=30)
    again = fewfit.teach(model, unlabelled="others")
    assert again.unlabelled.taught == model.unlabelled.taught
    assert again.stages[0].logit_scale == pytest.approx(model.stages[0].logit_scale, rel=0.15)
    assert again.estimate is None


def test_teachers_with_nothing_to_label_leave_a_model_that_can_be_scored(folders):
    model = fewfit.fit("photos", unlabelled="photos", max_mb=30)
    assert len(model.unlabelled) == 0
    assert len(fewfit.teach(model, "new").record.rows) == 15


def test_unlabelled_images_never_take_a_model_over_its_size_limit(folders):
    sizes = [fewfit.fit("photos", unlabelled=u, effort="fast").size_mb for u in (None, "others")]
    limit = sizes[1] - 0.1 * (sizes[1] - sizes[0])
    model = fewfit.fit("photos", unlabelled="others", backbone=efforts.MOBILE.name, max_mb=limit)
    taught = fewfit.teach(model, "new", output="model")
    assert 0 < len(taught.unlabelled) < len(model.unlabelled) < 18
    assert max(model.size_mb, folder_mb("model")) <= limit
    model.save("first")
    assert len(fewfit.load("first").seen().hashes) == len(model.training_set) + 18


@pytest.mark.parametrize("kind", [list, np.array, lambda _: "others"])
def test_the_estimator_takes_unlabelled_images(folders, kind):
    files, others = (sorted(map(str, Path(each).glob("*/*"))) for each in ("photos", "others"))
    estimator = FewfitClassifier(effort="fast")
    estimator.fit(files, np.repeat([7, 8, 9], 3), unlabelled=kind(others))
    assert len(estimator.model_.unlabelled) == 18
    assert estimator.predict(others).tolist() == np.repeat([7, 8, 9], 6).tolist()
