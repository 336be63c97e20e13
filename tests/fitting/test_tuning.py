import shutil

import numpy as np
import pytest
import torch
from torch import nn

import fewfit
from fewfit.backbones.packing import quantise, rotate
from fewfit.errors import InputError
from fewfit.fitting import tuning
from fewfit.training import adapting, arrays
from fewfit.training.lora import LowRank


@pytest.fixture(autouse=True)
def _few_steps(monkeypatch):
    monkeypatch.setattr(adapting, "_LEAST_STEPS", 4)


def changed_weights(before, after):
    old, new = (encoder.backbone().network.state_dict() for encoder in (before, after))
    assert old.keys() == new.keys()
    return {name for name in old if not old[name].equal(new[name])}


def test_lora_starts_as_the_network_and_merges_without_changing_its_output():
    torch.manual_seed(0)
    convolution = nn.Conv2d(16, 24, 3, stride=2, padding=2, dilation=2)
    network = nn.Sequential(convolution, nn.ReLU(inplace=True), nn.Flatten(), nn.Linear(96, 16))
    images = torch.randn(3, 16, 4, 4)
    before, adapted = network(images), LowRank(network)
    assert len(adapted.terms) == 2 and adapted(images).equal(before)
    for weight in adapted.terms.parameters():
        nn.init.normal_(weight, std=0.1)
    tuned = adapted(images)
    adapted.merge()
    assert not tuned.allclose(before, atol=0.01)
    torch.testing.assert_close(network(images), tuned)


def test_a_tuned_model_is_estimated_on_groups_that_it_never_met(
    make_photos, tmp_path, tiny_encoder, monkeypatch
):
    photos, decoded = make_photos(tmp_path / "photos", count=3), []
    for file in list(photos.rglob("*.png")):
        shutil.copy(file, file.with_stem(f"{file.stem}b"))

    def watched(sources, preprocessing):
        decoded.extend(sources)
        return arrays.decode_all(sources, preprocessing)

    monkeypatch.setattr(tuning, "decode_all", watched)
    model = fewfit.fit(photos, backbone=tiny_encoder, tune="full", device="cpu")
    training_set, held = model.training_set, model.record.validation
    assert np.bincount(training_set.labels[training_set.tuned_on]).tolist() == [4, 4, 4]
    assert len(held.sources) == 3  # a picture is scored once, however many copies it has
    unseen = {file.read_bytes() for file in held.sources}
    assert unseen.isdisjoint(file.read_bytes() for file in decoded)
    assert set(held.groups).isdisjoint(training_set.groups[training_set.tuned_on])
    changed = changed_weights(tiny_encoder, model.encoders[0])
    assert "conv1.0.weight" in changed and not any("running" in name for name in changed)

    model.save(tmp_path / "model")
    found = fewfit.load(tmp_path / "model").predict_proba(list(model.record.sources))
    np.testing.assert_allclose(found, model.probabilities(training_set.features), atol=0.01)


def test_lora_reaches_the_saved_weights_of_each_network(
    make_photos, tmp_path, tiny_encoder, tiny_transformer
):
    given = [tiny_transformer, tiny_encoder]
    model = fewfit.fit(make_photos(tmp_path, count=3), backbone=given, tune="lora", device="cpu")
    changed = changed_weights(tiny_transformer, model.encoders[0])
    assert "blocks.1.attn.qkv.weight" in changed
    assert all(name.startswith("blocks.") and "norm" not in name for name in changed)
    assert changed_weights(tiny_encoder, model.encoders[1])
    assert model.training_set.features.shape[1] == sum(encoder.width for encoder in given)


def test_a_change_far_below_an_int8_level_survives_on_average():
    random = np.random.default_rng(0)
    levels, scale = quantise(random.normal(size=(128, 64)).astype(np.float32))
    moved = rotate((levels + np.float32(0.1) * (abs(levels) < 64)) * scale[:, None])
    assert np.array_equal(quantise(moved)[0], levels)
    assert (quantise(moved, random)[0] - levels).mean() == pytest.approx(0.1, abs=0.02)


def test_amet_runs_both_stages_on_two_images_a_class(
    make_photos, tmp_path, tiny_encoder, monkeypatch
):
    stages, train = [], adapting.train

    def watched(objective, *others, **options):
        stages.append((type(objective).__name__, train(objective, *others, **options).finished))

    monkeypatch.setattr(adapting, "train", watched)
    photos = make_photos(tmp_path, count=2)
    model = fewfit.fit(photos, backbone=tiny_encoder, tune="amet", device="cpu")
    assert stages == [("Supervised", True), ("AdaptiveMetaTransfer", True)]
    assert model.estimate and set(model.training_set.labels[model.training_set.tuned_on]) == {
        0,
        1,
        2,
    }


def test_a_time_limit_that_leaves_no_step_is_refused(make_photos, tmp_path, tiny_encoder):
    with pytest.raises(InputError, match="Raise --time-limit"):
        fewfit.fit(make_photos(tmp_path), backbone=tiny_encoder, tune="lora", time_limit=1)


def test_a_large_array_lives_on_disk_under_no_name(monkeypatch, tmp_path):
    monkeypatch.setenv("FEWFIT_CACHE", str(tmp_path))
    monkeypatch.setattr(arrays, "_MOST_BYTES_IN_MEMORY", 100)
    array = arrays.allocate((50, 3), np.float32)
    array[49] = 7
    assert isinstance(array, np.memmap) and array.sum() == 21
    del array
    assert not list(tmp_path.iterdir())
