import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime

from fewfit.classifier import mix, ridge, rows, solvers
from fewfit.classifier.space import Space
from fewfit.evaluation.calibration import fit_logit_scale, softmax
from fewfit.evaluation.folds import NEVER, assign_folds, copy_weights
from fewfit.evaluation.intervals import cross_validated, wilson
from fewfit.features.taps import Tap
from fewfit.fitting.cross_validation import held_out_scores

TAPS = [
    Tap(layer=None, pooling="output", prior=1, width=30),
    Tap(layer=0, pooling="mean", prior=0.2, width=20),
]


def clusters(counts, spread=1.0, seed=0, informative=slice(None)):
    centres = np.zeros((len(counts), 50))
    centres[:, informative] = np.random.default_rng(99).normal(size=centres.shape)[:, informative]
    labels = np.repeat(np.arange(len(counts)), counts)
    noise = np.random.default_rng(seed).normal(size=(len(labels), 50))
    return (5 + centres[labels] + spread * noise).astype(np.float32), labels


def fitted(features, labels):
    return ridge.fit_head(TAPS, features, labels, np.arange(len(labels)))


@pytest.mark.parametrize("form", ["by_features", "by_gradients"])
def test_the_forms_of_the_solution_agree(form, monkeypatch):
    monkeypatch.setattr(solvers, "_LANDMARKS", 10)
    monkeypatch.setattr(solvers, "_TOLERANCE", 1e-5)
    monkeypatch.setattr(rows, "_CHUNK", 16)
    features, labels = clusters([30, 20, 9])
    order, weights = np.arange(len(labels)), np.linspace(0.5, 2, len(labels))
    space, shares = Space.fit(TAPS, features, weights), np.array([0.7, 0.3])
    targets = np.eye(3, dtype=np.float32)[labels]
    regression = solvers.Regression(space, shares, 0.2, features, order, targets, weights)
    for one, other in zip(regression.by_images(), getattr(regression, form)(), strict=True):
        np.testing.assert_allclose(one, other, atol=2e-3)


@pytest.mark.parametrize("spread", [0, 3])
def test_the_head_for_many_images_scores_as_the_exact_one(spread, monkeypatch):
    features, labels = clusters([400, 60, 3], spread=spread)
    exact = fitted(features, labels)
    monkeypatch.setattr(solvers, "_MOST_EQUATIONS", 20)
    monkeypatch.setattr(solvers, "_LANDMARKS", 20)
    new, _ = clusters([50] * 3, spread=spread, seed=1)
    difference = fitted(features, labels).scores(new) - exact.scores(new)
    assert np.abs(difference).mean() < 0.01


def test_a_head_for_many_wide_features_holds_no_square_matrix_or_copy(monkeypatch):
    monkeypatch.setattr(solvers, "_MOST_EQUATIONS", 100)
    monkeypatch.setattr(solvers, "_LANDMARKS", 50)
    monkeypatch.setattr(ridge, "_MOST_SAMPLED", 60)
    monkeypatch.setattr(solvers, "_PASS_CHUNK", 50)
    labels, taps = np.arange(3000) % 3, [Tap(layer=None, pooling="output", prior=1, width=1000)]
    features = np.random.default_rng(0).normal(labels[:, None], size=(3000, 1000)).astype("f2")
    tracemalloc.start()
    ridge.fit_head(taps, features, labels, np.arange(3000), np.arange(3000) % 5 > 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < features.nbytes / 2


def test_learning_from_a_mask_is_learning_from_those_images():
    features, labels = clusters([9, 7, 8], spread=2)
    groups, among = np.arange(24) // 2, np.arange(24) % 3 > 0
    masked = ridge.fit_head(TAPS, features, labels, groups, among)
    copied = ridge.fit_head(TAPS, features[among], labels[among], groups[among])
    np.testing.assert_array_equal(masked.scores(features), copied.scores(features))


def test_the_gradient_of_the_mix_is_that_of_its_loss():
    features, labels = clusters([4, 3, 1], spread=2)
    space = Space.fit(TAPS, features, np.ones(8))
    own = space.project(features).astype(float)
    kernels = np.stack([own[:, part] @ own[:, part].T for part in space.parts])
    start, point = np.zeros(4), np.array([0.3, -0.4, -1.0, 1.5])
    numeric = approx_fprime(point, lambda x: mix.loss_and_gradient(x, start, kernels, labels)[0])
    analytic = mix.loss_and_gradient(point, start, kernels, labels)[1]
    np.testing.assert_allclose(analytic, numeric, atol=1e-3)


@pytest.mark.parametrize(("informative", "part"), [(slice(0, 30), 0), (slice(30, 50), 1)])
def test_the_mix_favours_the_part_that_tells_the_classes_apart(informative, part):
    assert fitted(*clusters([8] * 5, informative=informative)).mix[part] > 0.7


def test_a_class_of_three_is_not_crowded_out_by_one_of_five_hundred():
    head = fitted(*clusters([500, 3], spread=1.5))
    features, labels = clusters([200, 200], spread=1.5, seed=1)
    right = head.scores(features).argmax(axis=1) == labels
    assert min(right[:200].mean(), right[200:].mean()) > 0.8


def test_a_direction_adds_up_to_the_score():
    features, labels = clusters([5, 5, 5])
    head = fitted(features, labels)
    score = head.direction(features[0], 2) @ (features[0] - head.space.centre) + head.bias[2]
    assert score == pytest.approx(head.scores(features[0])[2], abs=1e-4)


def test_shuffled_labels_score_at_chance_and_with_even_probabilities():
    features, labels = clusters([20] * 4, spread=0.3)
    accuracies, confidences = [], []
    for seed in range(5):
        shuffled, groups = np.random.default_rng(seed).permutation(labels), np.arange(80)
        folds = assign_folds(shuffled, groups)
        _, scores = held_out_scores(TAPS, features, shuffled, groups, folds)
        accuracies.append((scores.argmax(axis=1) == shuffled).mean())
        confidences.append(softmax(fit_logit_scale(scores, shuffled, np.ones(80)) * scores).max(1))
    assert np.mean(accuracies) == pytest.approx(0.25, abs=0.08)
    assert np.mean(confidences) < 0.35


def test_a_held_out_label_cannot_reach_its_own_score():
    features, labels = clusters([6] * 3, spread=2)
    groups = np.arange(18)
    folds = assign_folds(labels, groups)
    changed = np.where(folds == 0, (labels + 1) % 3, labels)
    before, after = (
        held_out_scores(TAPS, features, each, groups, folds)[1] for each in (labels, changed)
    )
    np.testing.assert_array_equal(before[folds == 0], after[folds == 0])


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 12), st.booleans()), min_size=2))
def test_folds_split_no_group_and_leave_every_class_in_training(rows):
    labels, groups, kept = map(np.array, zip(*rows, strict=True))
    folds = assign_folds(labels, groups, kept=kept)
    assert all(len(set(folds[groups == group])) == 1 for group in groups)
    assert (folds[kept] == NEVER).all()
    for fold in set(folds) - {NEVER}:
        assert set(labels[folds != fold]) == set(labels)


def test_copies_share_the_weight_of_one_image():
    weights = copy_weights(np.array([0, 0, 0, 1]), np.array([7, 7, 8, 7]))
    assert weights.tolist() == [0.5, 0.5, 1, 1]


def test_a_cross_validated_interval_allows_upward_for_the_images_that_folds_lacked():
    few, many = (cross_validated(0.9, 100, shots) for shots in (2, 50))
    assert few.low == many.low == wilson(0.9, 100).low
    assert 1 > few.high > many.high > wilson(0.9, 100).high
    assert cross_validated(1, 10, 5).high == 1
