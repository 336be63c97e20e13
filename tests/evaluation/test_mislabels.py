import numpy as np


def two_classes(common, rare):
    """Labels and logits, from each image's lead of b over a."""
    leads = np.concatenate([common, rare])
    return [0] * len(common) + [1] * len(rare), np.stack([0 * leads, leads], axis=1)


def test_a_wrong_label_is_named_though_look_alikes_split_the_vote(scored):
    labels = np.repeat(np.arange(6), 5)
    logits = 6 * np.eye(6)[labels]
    logits[0] = [0, 4, 4, 4, 0, 0]
    logits[5] = [0, 4, 4.5, 0, 0, 0]  # only hard
    assert scored(labels, logits).suspects() == [0]


def test_the_hard_images_of_a_rare_class_are_not_accused(scored):
    common = np.random.default_rng(0).normal(-5, 1, 150)
    for rare in ([-6, -5, 1, 3, 6], [-6, 1, 3, 4, 6], [-6, -5, -5, -4, -3], [-6, 5]):
        assert scored(*two_classes(common, rare)).suspects() == []


def test_a_plain_stranger_is_named_in_a_rare_class_and_in_a_common_one(scored):
    common = [5, *np.random.default_rng(0).normal(-5, 1, 149)]
    assert sorted(scored(*two_classes(common, [-5, 4, 5, 5, 6])).suspects()) == [0, 150]


def test_a_model_at_chance_accuses_nobody(scored):
    logits = np.random.default_rng(0).normal(0, 0.3, (400, 40))
    assert scored(np.arange(400) % 40, logits).suspects() == []


def test_a_confusion_that_much_of_a_class_shares_is_the_models(scored):
    labels = np.repeat(np.arange(3), 10)
    logits = 6 * np.eye(3)[labels]
    logits[:4], logits[4] = [0, 6, 0], [0, 0, 6]
    assert scored(labels, logits).suspects() == [4]
