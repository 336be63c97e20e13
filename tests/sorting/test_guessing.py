import numpy as np
import pytest

from fewfit.classifier.rows import unit
from fewfit.features.taps import Tap
from fewfit.features.text import LOGIT_SCALE
from fewfit.fitting import self_training
from fewfit.sorting import narrowing
from fewfit.sorting.guessing import guess
from fewfit.sorting.pool import Features
from fewfit.sorting.suggesting import groups, suggest


def make_folder(sizes, noise=0.2, seen=1.0, liking=0.0):
    """Features of clusters of these sizes, their classes, and texts that describe them roughly."""
    random = np.random.default_rng(0)
    truth = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    centres, count = np.eye(len(sizes), 32), round(seen * len(truth))

    def rows(noise):
        found = centres[truth] + random.normal(0, noise, (len(truth), 32))
        return unit(found - found.mean(axis=0))

    logits = 3 * centres[truth] + random.normal(0, 1.6, (len(truth), 32))
    logits[:, 0] += liking  # of the first name for every image
    embeddings = (logits / LOGIT_SCALE).astype(np.float32)[:count]
    features = Features(rows(1.3 * noise), np.arange(count), rows(noise)[:count], embeddings)
    return features, truth, centres.astype(np.float32)


def error(scores, truth):
    return (scores.argmax(axis=1) != truth).mean()


def first_of_each(truth, classes, count=1):
    labels = np.full(len(truth), -1)
    for label in classes:
        labels[np.flatnonzero(truth == label)[:count]] = label
    return labels


@pytest.mark.parametrize(
    ("sizes", "liking"),
    [
        ((50, 50, 50, 50), 0),
        ((50, 50, 50, 50), 2),
        ((300, 40, 10), 0),
        ((200, 200, 0), 0),
        ((60, 60, *[0] * 14), 0),
    ],
    ids=["even", "a name that suits all", "unbalanced", "a name that no image has", "many such"],
)
def test_the_folder_mends_the_mistakes_of_the_names(sizes, liking):
    features, truth, texts = make_folder(sizes, liking=liking)
    found = guess(features, np.full(len(truth), -1), len(sizes), texts)
    assert error(found, truth) <= 0.5 * error(features.embeddings @ texts.T, truth)
    np.testing.assert_allclose(found.sum(axis=1), 1, atol=1e-4)


def test_the_large_networks_teach_the_small_one_and_a_sample_the_rest(monkeypatch):
    monkeypatch.setattr(self_training, "SAMPLE", 60)
    features, truth, texts = make_folder((100, 100, 100), seen=0.3)
    assert error(guess(features, np.full(300, -1), 3, texts)[90:], truth[90:]) < 0.1


def test_labels_overrule_names_that_mislead():
    features, truth, texts = make_folder((40, 40, 40))
    assert error(guess(features, first_of_each(truth, range(3), 3), 3, texts[::-1]), truth) < 0.05


def test_with_no_names_it_takes_two_classes_and_doubts_for_the_others():
    features, truth, _ = make_folder((30, 30, 30))
    assert guess(features, first_of_each(truth, [0]), 3, None) is None
    found = guess(features, first_of_each(truth, [0, 1]), 3, None)
    assert set(found.argmax(axis=1)) == {0, 1} and found.max() < 0.8


def test_suggestions_and_groups_find_each_kind_of_image():
    features, truth, _ = make_folder((50, 40, 30, 20), noise=0.1)
    rows = np.arange(len(truth))
    assert sorted(truth[suggest(features, None, rows, rows[:0], 4)]) == [0, 1, 2, 3]
    assert [set(truth[each]) for each in groups(features, rows, 4)] == [{0}, {1}, {2}, {3}]


def test_narrowed_rows_keep_their_neighbours_as_the_list_grows(monkeypatch):
    monkeypatch.setattr(narrowing, "_SAMPLE", 50)
    features, truth, _ = make_folder((60, 60, 60), noise=0.1)
    narrowed = narrowing.Narrowed([Tap(layer=None, pooling="output", prior=1, width=32)])
    for part in np.split(features.large, [1, 2, 30, 70, 120]):
        narrowed.add(part)
    cosines = narrowed.rows @ narrowed.rows.T - 2 * np.eye(180)
    assert (truth[cosines.argmax(axis=1)] == truth).mean() > 0.95 and not narrowed._whole


@pytest.mark.parametrize("count", [10, 20, 40])
def test_an_image_is_scored_as_if_it_had_been_left_out(count):
    random = np.random.default_rng(0)
    rows, targets = unit(random.normal(size=(count, 16))), random.normal(size=(count, 3))
    ridges, centred = random.uniform(0.1, 0.6, count), targets - targets.mean(axis=0)
    dual = np.linalg.solve(rows[1:] @ rows[1:].T + np.diag(ridges[1:]), centred[1:])
    found = self_training._Ridge(rows, ridges).left_out(targets)[0]
    np.testing.assert_allclose(found, rows[0] @ rows[1:].T @ dual, atol=1e-4)
