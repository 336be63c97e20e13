"""The episodes that pick a checkpoint, and what a run says of their scores."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import fewfit
from fewfit.datasets.benchmarks import load_split
from fewfit.evaluation.episode_plan import plan_episodes
from fewfit.evaluation.episodes import draw_episodes
from fewfit.training.settings import Recipe, Validation
from fewfit.training.validation import EpisodicValidation

SETTINGS = Validation(episodes=30, way=2, shot=1, query=3)


@pytest.fixture
def folder(tmp_path, photo):
    """Four classes of eight pictures, one of which has a copy."""
    for number in range(32):
        own = tmp_path / "data" / "abcd"[number // 8]
        own.mkdir(exist_ok=True, parents=True)
        photo(number).save(own / f"{number:02}.png")
    shutil.copy(own / "31.png", own / "again.png")
    return own.parent


def grouped(folder):
    split = load_split(folder, "all")
    groups = tuple(str(row // 2) for row in range(len(split)))
    return replace(split, images=replace(split.images, groups=groups))


def test_a_folder_is_validated_on_the_episodes_that_would_score_it(folder):
    (plan,) = plan_episodes(grouped(folder), 2, 1, 3, 30, None, seed=0)
    validation = EpisodicValidation(None, grouped(folder), SETTINGS, None)
    assert len(validation.pixels) == 32
    np.testing.assert_array_equal(validation.pixels, plan.split.pixels)
    np.testing.assert_equal(vars(validation.episodes), vars(next(plan.blocks())))


def test_a_benchmark_is_validated_as_published(folder):
    split = replace(grouped(folder), benchmark="cub")
    drawn = draw_episodes(split.labels, way=2, shot=1, query=3, numbers=range(30))
    np.testing.assert_equal(
        vars(EpisodicValidation(None, split, SETTINGS, None).episodes), vars(drawn)
    )


@pytest.mark.parametrize(("best", "is_said"), [(0.7, True), (0.8, False)])
def test_meta_training_that_ends_below_its_start_says_so(
    folder, tmp_path, monkeypatch, caplog, best, is_said
):
    scores = iter([0.8, best, 0.6])
    monkeypatch.setattr(EpisodicValidation, "__call__", lambda *_: next(scores))
    meta = {"epochs": 2, "episodes_per_epoch": 1, "way": 2, "query": 1, "method": "protonet"}
    recipe = Recipe(size=16, pretrain={"skip": True}, meta=meta, validation=SETTINGS)
    fewfit.train(recipe, folder, tmp_path / "run", device="cpu")
    assert ("70.00% at its best epoch, and 80.00% before" in caplog.text) == is_said
