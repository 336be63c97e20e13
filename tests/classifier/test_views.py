import time

import numpy as np
import pytest
from lineups import use_tiny_networks

import fewfit
from fewfit.features.taps import OUTPUT
from fewfit.fitting import views as viewing
from fewfit.fitting.cross_validation import held_out_scores
from fewfit.images.views import view


@pytest.fixture
def photos(make_photos, tmp_path):
    return make_photos(tmp_path / "photos")


@pytest.fixture
def best(tiny_encoder):
    def fit(*data, **options):
        return fewfit.fit(*data, backbone=tiny_encoder, effort="best", device="cpu", **options)

    return fit


def test_a_view_keeps_left_and_right_and_the_colours():
    pixels = np.zeros((32, 32, 3), np.uint8)
    pixels[:, :16, 0] = pixels[:, 16:, 2] = 200
    for seed in range(20):
        seen = view(pixels, np.random.default_rng(seed))
        assert not np.array_equal(seen, pixels)
        assert (seen[:, 2] == (200, 0, 0)).all() and (seen[:, -3] == (0, 0, 200)).all()


def test_views_change_the_head_and_are_not_counted_as_images(photos, best, tiny_encoder):
    model, plain = best(photos), fewfit.fit(photos, backbone=tiny_encoder, device="cpu")
    assert (model.settings["views"], plain.settings["views"]) == (3, 0)
    assert len(model.training_set) == len(model.record.validation.labels) == 15
    assert not np.allclose(model.head.weight, plain.head.weight)
    np.testing.assert_array_equal(best(photos).head.weight, model.head.weight)


def test_the_usual_networks_take_no_views_and_all_run(photos, tiny_encoder, monkeypatch):
    use_tiny_networks(monkeypatch, tiny_encoder)
    model = fewfit.fit(photos, effort="best", device="cpu")
    assert (model.settings["views"], model.settings["stages"]) == (0, [3])


def test_the_views_of_a_held_out_image_are_held_out_with_it():
    random, labels = np.random.default_rng(0), np.arange(60) % 3
    features = random.normal(size=(60, 200)).astype(np.float16)
    taps, images = [OUTPUT.model_copy(update={"width": 200})], np.arange(60)
    views = np.stack([features, features], axis=1)
    rows, scores = held_out_scores(taps, features, labels, images, images % 5, views)
    assert (scores.argmax(axis=1) == labels[rows]).mean() < 0.55


def test_a_saved_model_keeps_its_views_and_teaching_adds_more(photos, best, make_photos, tmp_path):
    model = best(photos, output=tmp_path / "model")
    more = make_photos(tmp_path / "more", 2, 1, {"grey": (120, 120, 120)})
    taught = fewfit.teach(tmp_path / "model", more, device="cpu")
    assert taught.training_set.views.shape[:2] == (17, 3)
    np.testing.assert_array_equal(taught.training_set.views[:15], model.training_set.views)


def test_the_time_limit_ends_the_views_after_a_whole_round(photos, best, monkeypatch):
    assert best(photos, time_limit=5).settings["views"] == 0
    encode_set, real, late = viewing.encode_set, time.monotonic, []
    monkeypatch.setattr(viewing, "encode_set", lambda *a: late.append(400) or encode_set(*a))
    monkeypatch.setattr(time, "monotonic", lambda: real() + sum(late))
    assert best(photos, time_limit=1000).settings["views"] == 2


def test_the_time_limit_allows_for_the_heads_that_views_make_slower(photos, best, monkeypatch):
    width = best(photos).training_set.features.shape[1]
    monkeypatch.setattr(viewing, "cores", lambda: 1)
    # A second for each pair of pictures: 900 with one view of the 15 images, and 2,025 with two.
    monkeypatch.setattr(viewing, "_HEAD_CORE_SECONDS", 1 / width)
    assert best(photos, time_limit=2000).settings["views"] == 1


def test_teaching_past_the_most_images_drops_the_views(photos, best, make_photos, monkeypatch):
    model = best(photos)
    monkeypatch.setattr("fewfit.fitting.views.MOST_IMAGES", 15)
    assert fewfit.teach(model, photos).settings["views"] == 3
    assert fewfit.teach(model, make_photos(photos, 1, seed=1)).settings["views"] == 0


def test_views_that_look_like_another_class_are_left_out(photos, best, monkeypatch):
    def recoloured(pixels, random):
        return np.roll(pixels, 1, axis=2)

    monkeypatch.setattr(viewing, "view", recoloured)
    model = best(photos)
    assert (model.settings["views"], model.estimate.accuracy) == (0, 1)


def test_views_of_sixteen_bit_images_are_as_bright_as_the_images(best):
    random = np.random.default_rng(0)
    levels = [1000, 1100, 1200, 3000, 3100, 3200]
    images = [(level + random.integers(0, 9, (64, 64))).astype(np.uint16) for level in levels]
    training_set = best(images, [0, 0, 0, 1, 1, 1]).training_set
    apart = np.linalg.norm(
        training_set.views[:, :1] - training_set.features[None].astype(float), axis=2
    )
    assert (training_set.labels[apart.argmin(axis=1)] == training_set.labels).all()
