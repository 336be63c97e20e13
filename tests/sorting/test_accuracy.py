import numpy as np

from fewfit.sorting.accuracy import Scored, folder_accuracy, is_enough


def scored(wrong, confidence=0.95):
    wrong = np.array(wrong, float)
    return Scored(np.full(len(wrong), confidence), wrong, np.ones(len(wrong), bool))


def test_the_accuracy_follows_the_model_and_not_its_early_mistakes():
    early = scored([1, 0] * 12, confidence=0.5)
    then, now = (folder_accuracy(early, np.full(500, sure), 24) for sure in (0.5, 0.99))
    assert then.low < 0.5 < then.high and now.accuracy > 0.97


def test_a_model_that_is_sure_and_wrong_is_found_out():
    estimate = folder_accuracy(scored([1, 0, 0] * 10), np.full(500, 0.95), 30)
    assert estimate.low < 0.68 < estimate.high < 0.97


def test_skipped_questions_widen_the_interval_and_cannot_flatter():
    sure = np.full(500, 0.95)
    plain = folder_accuracy(scored([0] * 12), sure, 12)
    assert folder_accuracy(scored([0] * 12 + [np.nan] * 6), sure, 12).low < plain.low - 0.1


def test_labels_are_enough_only_when_they_have_stopped_mending():
    for wrong, confidence, enough in (([0] * 48, 0.999, True), ([0, 1] * 24, 0.6, False)):
        answers = scored(wrong, min(confidence, 0.9))
        estimate = folder_accuracy(answers, np.full(300, confidence), 48)
        assert is_enough(answers, estimate, 48, 348) is enough
