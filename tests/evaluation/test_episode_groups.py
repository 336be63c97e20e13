import shutil
from dataclasses import replace

import numpy as np
import pytest

from fewfit.datasets.benchmarks import load_split
from fewfit.errors import InputError
from fewfit.evaluation.episode_plan import plan_episodes


@pytest.fixture
def folder(tmp_path, photo):
    for number in range(24):
        (tmp_path / "abc"[number // 8]).mkdir(exist_ok=True)
        photo(number).save(tmp_path / "abc"[number // 8] / f"{number:02}.png")
    return tmp_path


def drawn(split, shot=2, query=3, dirichlet=None):
    (plan,) = plan_episodes(split, 2, shot, query, 200, dirichlet, seed=0)
    return plan.split, next(plan.blocks())


def grouped(folder, groups):
    split = load_split(folder, "all")
    return replace(split, images=replace(split.images, groups=tuple(map(str, groups))))


def test_copies_count_once_and_other_episodes_stay_as_they_were(folder, photo):
    _, before = drawn(load_split(folder, "all"))
    shutil.copy(folder / "a/00.png", folder / "a/again.png")
    photo(9).save(folder / "b/saved.jpg", quality=92)
    split, after = drawn(load_split(folder, "all"))
    assert len(split) == 24 and np.array_equal(before.query, after.query)


@pytest.mark.parametrize("dirichlet", [None, 20])
@pytest.mark.parametrize("groups", [np.arange(24) // 4, np.arange(24) % 4], ids=["own", "shared"])
def test_a_declared_group_is_never_on_both_sides(folder, groups, dirichlet):
    split, episodes = drawn(grouped(folder, groups), query=2, dirichlet=dirichlet)
    assert not (groups[episodes.support][:, :, None] == groups[episodes.query][:, None]).any()
    for rows, labels in (
        (episodes.support, episodes.support_labels),
        (episodes.query, episodes.query_labels),
    ):
        assert np.array_equal(split.labels[rows], np.take_along_axis(episodes.classes, labels, 1))
        assert (np.diff(np.sort(rows)) > 0).all()


def test_a_class_that_is_one_group_is_named(folder):
    with pytest.raises(InputError, match=r"^a has too few images outside the groups"):
        drawn(grouped(folder, np.arange(24).clip(7)))
