import json

import numpy as np
import pytest

from fewfit.evaluation.folds import assign_folds
from fewfit.evaluation.intervals import mean_recall, wilson
from fewfit.report.words import particulars, scope


def answering(predicted, classes=2):
    return 3 * np.eye(classes)[predicted]


@pytest.fixture
def rare(scored):
    """150 of a, of which 148 are right, and 5 of b, of which one is."""
    return scored([0] * 150 + [1] * 5, answering([1] * 2 + [0] * 152 + [1]))


def test_unbalanced_classes_lead_with_each_counted_alike(rare):
    assert rare.accuracy == 149 / 155 and rare.estimate.balanced
    assert rare.estimate.accuracy == pytest.approx((148 / 150 + 1 / 5) / 2)
    assert rare.estimate.high < 0.9 and "each class counted alike" in str(rare.estimate)
    assert particulars(rare) == [
        "Right: 149 of 155 (96%). Weakest class: b, 1 of 5 (20%).",
        "Always answering a would get 150 of 155 (97%), or 50% with each class counted alike.",
    ]


def test_even_classes_lead_with_the_plain_accuracy(scored):
    even = scored([0] * 5 + [1] * 4, answering([0] * 6 + [1] * 3))
    assert (even.estimate.accuracy, even.estimate.balanced) == (8 / 9, False)


def test_every_image_counts_and_groups_only_widen_the_interval(scored):
    labels, logits = [0] * 10 + [1] * 10, answering([1] * 6 + [0] * 4 + [1] * 10)
    apart, grouped = scored(labels, logits), scored(labels, logits, [0] * 6 + list(range(1, 15)))
    assert grouped.accuracy == apart.accuracy == 1 - len(grouped.mistakes()) / 20 == 0.7
    assert grouped.low < apart.low and grouped.high > apart.high


def test_no_figure_speaks_for_a_class_that_was_not_tested(scored):
    partial = scored([0, 0, 1, 1], answering([0, 0, 1, 1], 3))
    assert partial.untested == ("c",) and partial.whole_estimate is None
    assert scope(partial) == "4 images of only 2 of the 3 classes"


def test_training_images_say_nothing_of_the_true_figure(scored):
    for labels in ([0, 0, 1, 1], [0, 0, 0, 1]):
        own = scored(labels, answering(labels), protocol="training").estimate
        assert (own.accuracy, own.low, own.high) == (1, 0, 1)


@pytest.mark.parametrize(
    ("sizes", "recalls"),
    [
        ([95, 5], [0.99, 0.3]),
        ([95, 5], [0.99, 0.7]),
        ([300, 30], [1.0, 0.85]),
        ([50, 20, 8, 4, 2, 2, 2, 2], [0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.5, 0.5]),
    ],
)
def test_the_balanced_interval_covers_the_truth(sizes, recalls):
    sizes, truth = np.array(sizes), np.mean(recalls)
    draws = np.random.default_rng(0).binomial(sizes, recalls, (300, len(sizes))) / sizes
    found = [mean_recall(seen, sizes) for seen in draws]
    assert np.mean([each.low <= truth <= each.high for each in found]) >= 0.93


def test_a_perfect_rare_class_is_only_as_sure_as_its_few_images():
    found = mean_recall(np.ones(2), np.array([10_000, 5]))
    assert found.low == pytest.approx((1 + wilson(1, 5).low) / 2) and found.high == 1


@pytest.mark.parametrize("shots", [2, 3, 4, 5, 7, 12])
def test_each_fold_holds_out_as_many_of_every_class(shots):
    labels = np.tile(np.arange(7), shots)
    folds = assign_folds(labels, np.arange(len(labels)))
    held = np.array([np.bincount(labels[folds == fold], minlength=7) for fold in np.unique(folds)])
    assert len(held) == min(shots, 5) and not np.ptp(held, axis=1).any() and np.ptp(held) <= 1


def test_groups_that_span_classes_spread_the_rare_class_over_the_folds():
    labels, groups = np.array([0] * 50 + [1] * 5), np.array([*range(50), *range(5)])
    for seed in range(5):
        assert sorted(assign_folds(labels, groups, seed=seed)[50:]) == [0, 1, 2, 3, 4]


def test_each_class_has_the_figures_that_scikit_learn_gives(scored):
    metrics = pytest.importorskip("sklearn.metrics")
    random = np.random.default_rng(0)
    labels = random.integers(0, 3, 900)
    found = scored(labels, (np.eye(3)[labels] + random.normal(size=(900, 3))).round())
    expected = np.array(metrics.precision_recall_fscore_support(labels, found.predicted)).T
    summary = json.loads(json.dumps(found.summary(), allow_nan=False))
    for label, own in enumerate(summary["per_class"].values()):
        figures = [own[key] for key in ("precision", "recall", "f1", "images")]
        assert figures == pytest.approx(expected[label])
        scores = found.probabilities[:, label]
        assert own["auroc"] == pytest.approx(metrics.roc_auc_score(labels == label, scores))
        for threshold, recall, false_alarms in zip(*own["roc"].values(), strict=True):
            assert recall == pytest.approx((scores[labels == label] >= threshold).mean())
            assert false_alarms == pytest.approx((scores[labels != label] >= threshold).mean())


def test_the_summary_lists_every_mistake(rare):
    mistakes = rare.summary()["mistakes"]
    assert {each["path"] for each in mistakes} == {f"image {n}" for n in (0, 1, *range(150, 154))}
    assert {(each["label"], each["predicted"]) for each in mistakes} == {("a", "b"), ("b", "a")}


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_results_convert_to_a_frame(rare, library):
    pytest.importorskip(library)
    frame = getattr(rare, f"to_{library}")()
    assert frame.shape == (155, 8) and frame["right"].sum() == 149
    assert (frame["path"][154], frame["label"][154], frame["predicted"][0]) == (
        "image 154",
        "b",
        "b",
    )
