import enum

import numpy as np
import pytest
from PIL import Image
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score

from fewfit import InputError
from fewfit.estimator import FewfitClassifier
from fewfit.progress import log

Colour = enum.Enum("Colour", "BLUE GREEN RED")


@pytest.fixture(scope="module")
def paths(make_photos, tmp_path_factory):
    return sorted(make_photos(tmp_path_factory.mktemp("photos"), count=4).glob("*/*.png"))


@pytest.fixture
def estimator(tiny_encoder):
    return FewfitClassifier(backbone=tiny_encoder, device="cpu")


def test_it_works_in_cross_val_score(estimator, paths):
    labels = [path.parent.name for path in paths]
    assert is_classifier(estimator)
    assert cross_val_score(estimator, paths, labels, cv=2, error_score="raise").min() > 0.8


def test_it_works_in_a_grid_search_on_arrays(estimator, paths):
    pixels, labels = np.stack([Image.open(path) for path in paths]), np.repeat([10, 9, 2], 4)
    search = GridSearchCV(estimator, {"seed": [0, 1]}, cv=2, scoring="neg_log_loss")
    search.fit(pixels, labels)
    assert search.best_score_ > -0.5 and search.classes_.tolist() == [2, 9, 10]
    assert search.predict_proba(pixels[:1]).argmax() == 2


@pytest.mark.parametrize(
    "classes",
    [
        (0.5, 2.0, -1.0),
        ("Cat", "cat", " cat"),
        (1, "1", (2, 3)),
        tuple(Colour),
        (True, False, False),
    ],
    ids=["floats", "near spellings", "mixed", "enums", "booleans"],
)
def test_labels_come_back_as_given(estimator, paths, classes):
    labels = [label for label in classes for _ in range(4)]
    found = estimator.fit(paths, labels).predict(paths).tolist()
    assert found == labels and list(map(type, found)) == list(map(type, labels))


def test_a_column_of_paths_gives_a_model_with_named_classes(estimator, paths):
    column = np.array([[str(path)] for path in paths])
    estimator.fit(column, np.array([path.parent.name for path in paths]))
    assert estimator.model_.classes == ["blue", "green", "red"]
    assert estimator.estimate_.accuracy > 0.8
    with pytest.raises(NotFittedError):
        clone(estimator).predict(column)
    with pytest.raises(InputError, match="one image"):
        estimator.predict([paths[0].parent])


def test_flat_rows_and_missing_labels_are_refused(estimator, paths):
    with pytest.raises(InputError, match="shape"):
        estimator.fit(np.zeros((4, 64)), [0, 0, 1, 1])
    with pytest.raises(InputError, match="missing"):
        estimator.fit(paths[:3], [0.0, 1.0, float("nan")])


@pytest.mark.parametrize("y", [None, [["a"], ["b"]]])
def test_labels_that_are_not_one_for_each_image_are_refused(estimator, paths, y):
    with pytest.raises(InputError, match="one label for each image"):
        estimator.fit(paths[:2], y)


def test_an_unreadable_row_is_not_left_out_in_silence(estimator, paths, monkeypatch):
    warned = []
    monkeypatch.setattr(log, "warning", lambda text, *values: warned.append(text % values))
    estimator.fit([*paths, "mistyped.jpg"], [*(path.parent.name for path in paths), "red"])
    assert len(warned) == 1 and "mistyped.jpg" in warned[0]
