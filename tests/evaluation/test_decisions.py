import numpy as np
import pytest

from fewfit import InputError
from fewfit.report.words import particulars


@pytest.fixture
def drawn(scored):
    """Held-out results where the lead of b is around -2 for a's images and `mean` for b's."""

    def draw(examples, seed=0, mean=0.0, copies=1):
        random = np.random.default_rng(seed)
        leads = np.concatenate([random.normal(-2, 1, 150), random.normal(mean, 2, examples)])
        rows = np.concatenate([np.arange(150), np.repeat(150 + np.arange(examples), copies)])
        return scored((rows >= 150) * 1, np.stack([0 * rows, leads[rows]], axis=1), rows)

    return draw


@pytest.mark.parametrize(("examples", "copies"), [(3, 1), (5, 1), (5, 4), (19, 1)])
def test_new_images_are_caught_about_as_often_as_was_asked(drawn, examples, copies):
    new = np.random.default_rng(99).normal(3, 2, 2000)
    decisions = [
        drawn(examples, seed, 3, copies).with_decision("b", 0.9).decision for seed in range(100)
    ]
    recalls = np.array([(new + each.shift > 0).mean() for each in decisions])
    assert 0.88 <= recalls.mean() <= 0.99
    assert np.mean(recalls >= [each.promised for each in decisions]) >= 0.93


def test_an_example_is_not_caught_by_the_threshold_that_it_set(scored):
    leads = np.array([*np.linspace(-6, 1, 100), -5, 2, 2.2, 2.4, 2.6])
    found = scored([0] * 100 + [1] * 5, np.stack([0 * leads, leads], axis=1)).with_decision("b")
    assert -5 + found.decision.shift > 0 and found.class_results["b"].right == 4


def test_the_shift_alone_gives_the_false_alarms_that_were_counted(scored):
    random = np.random.default_rng(0)
    labels = np.repeat(np.arange(3), [80, 8, 80])
    logits = 2 * np.eye(3)[labels] + random.normal(size=(168, 3))
    found = scored(labels, logits).with_decision("b", 0.95)
    shifted = (logits + found.decision.shift * np.eye(3)[1]).argmax(axis=1)[labels != 1]
    assert (shifted == found.predicted[labels != 1]).all()
    assert found.decision.false_alarms == (shifted == 1).mean() > 0


def test_a_glaring_example_does_not_lower_the_threshold(scored):
    def decision(highest):
        leads = np.array([*np.linspace(-3, 0, 100), -0.2, 0.5, 1, 1.5, highest])
        found = scored([0] * 100 + [1] * 5, np.stack([0 * leads, leads], axis=1))
        return found.with_decision("b", 0.9).decision

    assert decision(12).shift == pytest.approx(decision(2).shift)
    assert decision(12).false_alarms < 0.3


def test_recall_that_costs_nothing_is_not_given_up(drawn):
    found = drawn(100, mean=20).with_decision("b", 0.5)
    assert found.class_results["b"].right == 100 and found.decision.false_alarms == 0


def test_it_says_what_it_costs_and_how_little_five_examples_promise(drawn):
    found = drawn(5).with_decision("b", 0.9)
    assert found.decision.promised == pytest.approx(0.05 ** (1 / 5))
    *_, cost, promise = particulars(found)
    assert f"false alarms on {round(150 * found.decision.false_alarms)} of 150" in cost
    assert "no more than 55% caught" in promise and "To promise 90% takes 29" in promise


@pytest.mark.parametrize(
    ("examples", "positive", "recall", "message"),
    [
        (5, "c", 0.9, "Use one of: a, b"),
        (5, "b", 90, "between 0 and 1"),
        (5, "b", 1, "between 0 and 1"),
        (5, "b", float("nan"), "between 0 and 1"),
        (1, "b", 0.9, "two unrelated images of 'b'"),
    ],
)
def test_what_cannot_be_decided_is_refused(drawn, examples, positive, recall, message):
    with pytest.raises(InputError, match=message):
        drawn(examples).with_decision(positive, recall)
