import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fewfit.errors import InputError
from fewfit.evaluation import scoring
from fewfit.evaluation.episodes import draw_episodes
from fewfit.heads import HEADS

# Classes of unequal size, with gaps in their numbers, in no order.
LABELS = np.random.default_rng(0).permutation(np.repeat(np.arange(8) * 3, np.arange(8) + 9))


@given(
    way=st.integers(2, 8),
    shot=st.integers(1, 4),
    query=st.integers(1, 5),
    dirichlet=st.sampled_from([None, 0.001, 2]),
    seed=st.integers(0, 2**32 - 1),
)
def test_an_episode_repeats_no_image_and_labels_each_by_its_class(
    way, shot, query, dirichlet, seed
):
    drawn = draw_episodes(
        LABELS, way=way, shot=shot, query=query, dirichlet=dirichlet, seed=seed, numbers=range(20)
    )
    rows, labels = (
        np.c_[drawn.support, drawn.query],
        np.c_[drawn.support_labels, drawn.query_labels],
    )
    assert rows.shape == (20, way * (shot + query))
    assert np.diff(np.sort(rows)).all() and np.diff(np.sort(drawn.classes)).all()
    assert (LABELS[rows] == np.take_along_axis(drawn.classes, labels, 1)).all()
    if dirichlet is None:
        assert (np.sort(drawn.query_labels) == np.arange(way).repeat(query)).all()


@pytest.mark.parametrize("dirichlet", [None, 2])
def test_an_episode_depends_only_on_the_seed_and_its_number(dirichlet):
    def draw(numbers, seed=0):
        shape = {"way": 3, "shot": 2, "query": 3, "dirichlet": dirichlet}
        drawn = draw_episodes(LABELS, **shape, seed=seed, numbers=numbers)
        return np.c_[drawn.support, drawn.query]

    assert (draw(range(12))[5::3] == draw(range(5, 12, 3))).all()
    assert (draw(range(12)) != draw(range(12), seed=1)).any(axis=1).all()


def test_every_image_is_as_likely_and_a_querys_place_tells_nothing():
    drawn = draw_episodes(np.arange(6).repeat(10), way=3, shot=1, query=4, numbers=range(20_000))
    np.testing.assert_allclose(np.bincount(drawn.support.ravel()), 1000, rtol=0.12)
    np.testing.assert_allclose(np.bincount(drawn.query.ravel()), 4000, rtol=0.06)
    np.testing.assert_allclose(drawn.query_labels.mean(0), 1, atol=0.03)


def test_unbalanced_queries_have_the_spread_of_their_dirichlet():
    drawn = draw_episodes(np.arange(5).repeat(80), way=5, shot=1, dirichlet=2, numbers=range(3000))
    shares = (drawn.query_labels[..., None] == np.arange(5)).mean(1)
    assert shares.var() == pytest.approx(0.2 * 0.8 / 11, rel=0.05)


def test_a_class_with_too_few_images_is_named_with_the_count_needed():
    with pytest.raises(InputError, match=r"needs 4 images.*owl has 3"):
        draw_episodes([0] * 4 + [1] * 3, way=2, shot=1, query=3, class_names=["cat", "owl"])
    with pytest.raises(InputError, match="need 9 classes, and there are 8"):
        draw_episodes(LABELS, way=9, shot=1, query=1)


def test_batched_scores_equal_a_loop_over_episodes(monkeypatch):
    features = np.random.default_rng(0).normal(LABELS[:, None] / 10, size=(len(LABELS), 4))
    drawn = draw_episodes(LABELS, way=3, shot=2, query=3, numbers=range(23))
    monkeypatch.setattr(scoring, "_CPU_BATCH_VALUES", 1200)
    expected = []
    for support, query, labels in zip(drawn.support, drawn.query, drawn.query_labels, strict=True):
        means = features[support].reshape(3, 2, 4).mean(1)
        distances = np.linalg.norm(features[query][:, None] - means, axis=2)
        expected.append((distances.argmin(1) == labels).mean())
    assert scoring.score_episodes(HEADS["euclidean"], features, drawn).tolist() == expected


def test_a_head_that_gives_the_wrong_shape_or_nan_is_refused():
    class Fixed:
        def fit(self, support):
            return None

        def score(self, state, queries):
            return self.logits

    head, drawn = Fixed(), draw_episodes(LABELS, way=2, shot=1, query=2)
    for head.logits, words in [
        (torch.zeros(1, 2, 4), r"here \(1, 4, 2\)"),
        (torch.full((1, 4, 2), torch.nan), "NaN"),
    ]:
        with pytest.raises(InputError, match=words):
            scoring.score_episodes(head, torch.ones(len(LABELS), 3), drawn)
