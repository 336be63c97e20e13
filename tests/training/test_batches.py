from types import SimpleNamespace

import numpy as np
import pytest
import torch

from fewfit.backbones.backbone import normalise
from fewfit.errors import InputError
from fewfit.images.preprocessing import Preprocessing
from fewfit.training.augment import NOISE_WIDTH, Augmenter
from fewfit.training.batches import EpisodeBatches, ShuffledBatches
from fewfit.training.holdout import last_of_each_class
from fewfit.training.settings import Augmentation

RAW = Preprocessing(size=16, mean=(0, 0, 0), std=(1, 1, 1))


def process(rank=0, of=1):
    return SimpleNamespace(global_rank=rank, world_size=of, device=torch.device("cpu"))


def changed(pixels, noise, **settings):
    noise = np.broadcast_to(noise, (len(pixels), NOISE_WIDTH))
    augmenter = Augmenter(RAW, Augmentation(**settings))
    return augmenter(torch.from_numpy(pixels), noise, np.zeros(len(pixels), int), 0)


def test_an_epoch_shows_every_chosen_row_and_no_other():
    labels = np.arange(4).repeat(6)
    rows = np.flatnonzero(~last_of_each_class(labels, 1))
    batches = ShuffledBatches(np.arange(24.0), labels, batch_size=8, rows=rows)
    first, second = (
        torch.cat([batches.batch(step, 0, process())[0] for step in steps]).tolist()
        for steps in (range(3), range(3, 6))
    )
    assert set(first) == set(second) == set(range(24)) - {5, 11, 17, 23}
    assert first != second


def test_processes_take_shares_of_the_batch_that_one_would_draw(pictures):
    augmenter = Augmenter(RAW, Augmentation(crop=0.3, flip=True, jitter=0.4, rotated_classes=True))
    batches = ShuffledBatches(*pictures, batch_size=8, augmenter=augmenter)
    images, labels = batches.batch(7, 0, process())
    torch.testing.assert_close(batches.batch(7, 0, process(1, 2)), (images[1::2], labels[1::2]))
    with pytest.raises(InputError, match="multiples of 3"):
        batches.batch(7, 0, process(0, 3))


def test_a_rotated_class_turns_as_one_in_an_episode_and_has_its_own_label(pictures):
    pixels, labels = pictures
    shape = {"way": 4, "shot": 2, "query": 3, "episodes_per_epoch": 9, "episodes_per_step": 2}
    turning = Augmenter(RAW, Augmentation(rotated_classes=True))
    batches = EpisodeBatches(pixels, labels, augmenter=turning, **shape)
    images, turned = batches.batch(600, 0, process())
    upright, plain = EpisodeBatches(pixels, labels, augmenter=Augmenter(RAW), **shape).batch(
        600, 0, process()
    )
    assert batches.classes == 24 and turned.max() >= 6 and torch.equal(turned % 6, plain)
    assert [len(episode.unique()) for episode in turned] == [4, 4]
    for image, source, label in zip(images, upright, turned.flatten(), strict=True):
        torch.testing.assert_close(image, source.rot90(int(label // 6), (1, 2)))


def test_a_flip_mirrors_left_and_right(pictures):
    expected = normalise(torch.from_numpy(pictures[0]), RAW).flip(3)
    torch.testing.assert_close(changed(pictures[0], -1.0, flip=True), expected)


def test_jitter_is_brightness_then_contrast_then_saturation(pictures):
    luma = torch.tensor([0.299, 0.587, 0.114]).view(3, 1, 1)
    expected = 0.8 * normalise(torch.from_numpy(pictures[0]), RAW)
    expected = 0.7 * expected + 0.3 * (expected * luma).sum(1, True).mean((2, 3), True)
    expected = 0.6 * expected + 0.4 * (expected * luma).sum(1, True)
    noise = np.r_[np.zeros(NOISE_WIDTH - 3), -0.5, -0.75, -1]
    torch.testing.assert_close(changed(pictures[0], noise, jitter=0.4), expected)


def test_crops_stay_inside_the_image_and_keep_the_stated_area():
    ramp = np.arange(16, dtype=np.uint8) * 16
    pixels = np.stack(np.broadcast_arrays(ramp[None], ramp[:, None], ramp[0]), 2)[None].repeat(
        300, 0
    )
    crops = changed(pixels, np.random.default_rng(0).uniform(-1, 1, (300, NOISE_WIDTH)), crop=0.25)
    across, down = crops[:, 0, 8, 1:-1].diff(), crops[:, 1, 1:-1, 8].diff()
    assert across.std(1).max() < 1e-4 and down.std(1).max() < 1e-4  # padding would flatten a ramp
    areas = across.mean(1) * down.mean(1) * (255 / 16) ** 2
    assert 0.249 < areas.min() < 0.3 and 0.95 < areas.max() < 1.001


def test_sizes_take_equal_shares_of_training(pictures):
    batches = ShuffledBatches(*pictures, batch_size=2, augmenter=Augmenter(RAW, sizes=(20, 24)))
    sizes = [batches.batch(0, done, process())[0].shape[3] for done in (0, 0.49, 0.5, 0.99)]
    assert sizes == [20, 20, 24, 24]
