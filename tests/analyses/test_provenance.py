"""An encoder is scored on the input that it was trained on, and never on classes that it knows."""

import shutil

import pytest
import torch
from torch import nn

import fewfit
from fewfit.analyses.encoders import open_encoders, open_run
from fewfit.backbones.backbone import Backbone
from fewfit.backbones.loading import load_backbone
from fewfit.datasets.benchmarks import load_split
from fewfit.datasets.class_lists import published_splits
from fewfit.errors import InputError

SHAPE = {"way": 2, "query": 2, "episodes": 20}


def test_classes_that_picked_the_checkpoint_are_not_test_classes(runs, data):
    with pytest.raises(InputError, match="checkpoint chosen on 'grey', 'pink'"):
        fewfit.episodes(runs / "amet", data / "val", **SHAPE)
    assert not fewfit.episodes(runs / "amet", data, split="val", **SHAPE).results[0].seen_classes


@pytest.mark.parametrize("as_object", [False, True])
def test_a_run_remembers_the_classes_of_the_run_that_it_started_from(
    runs, data, make_photos, tmp_path, as_object
):
    other = make_photos(tmp_path / "other", 8, colours=dict.fromkeys("abcd", (99, 9, 9)))
    overrides = {"backbone": str(runs / "amet/pretrained"), "meta.method": "none"}
    start = load_backbone(overrides.pop("backbone")) if as_object else None
    fewfit.train(runs / "tiny.toml", other, tmp_path / "run", overrides=overrides, encoder=start)
    run = load_backbone(tmp_path / "run") if as_object else tmp_path / "run"
    with pytest.raises(InputError, match="was trained on 'blue', 'green', 'red'"):
        fewfit.episodes(run, data / "train", **SHAPE)
    with pytest.raises(InputError, match="checkpoint chosen on 'grey', 'pink'"):
        fewfit.episodes(run, data / "val", **SHAPE)


def test_a_runs_classes_are_known_under_other_names(runs, data, make_photos, tmp_path):
    other = make_photos(tmp_path / "other", 8, colours=dict.fromkeys("abcd", (99, 9, 9)))
    overrides = {"backbone": str(runs / "amet"), "meta.method": "none"}
    fewfit.train(runs / "tiny.toml", other, tmp_path / "child", overrides=overrides)
    for split in ("train", "val", "test"):
        for folder in (data / split).iterdir():
            shutil.copytree(folder, tmp_path / f"{split}-again" / folder.name.upper())
    shutil.copy(data / "train/red/2-0.png", tmp_path / "test-again/SAND")  # a stray
    for run in (runs / "amet", tmp_path / "child"):
        with pytest.raises(InputError, match="trained on 'BLUE', 'GREEN', 'RED' under other names"):
            fewfit.episodes(run, tmp_path / "train-again", **SHAPE)
        scores = fewfit.episodes(run, tmp_path / "val-again", allow_seen=True, **SHAPE)
        assert scores.results[0].seen_classes
        assert not fewfit.episodes(run, tmp_path / "test-again", **SHAPE).results[0].marks


def test_a_run_from_imagenet_weights_has_its_benchmark_and_stays_contaminated(runs, data, tmp_path):
    start = load_backbone("test_resnet", size=32, pretrained=False)
    start = Backbone(start.network, start.spec.model_copy(update={"trained_on": "imagenet"}))
    fewfit.train(runs / "tiny.toml", data, tmp_path / "first", encoder=start)
    overrides = {"backbone": str(tmp_path / "first"), "meta.method": "none"}
    fewfit.train(runs / "tiny.toml", data, tmp_path / "second", overrides=overrides)
    encoders = open_encoders([tmp_path / "first/pretrained", tmp_path / "second"])
    assert [encoder.benchmark for encoder in encoders] == ["folder", "folder"]
    scores = fewfit.episodes(encoders, data, benchmark="mini-imagenet", **SHAPE)
    assert all(result.contaminated for result in scores.results)


def test_part_of_a_benchmark_is_divided_as_it_was_in_training(make_photos, tmp_path):
    sides = {side: name for name, side in published_splits("cifar-fs").items()}
    make_photos(tmp_path, 1, colours=dict.fromkeys(sides.values(), (9, 9, 9)))
    own = load_split(tmp_path, "test", trained_on=[sides["train"]], trained_as="cifar-fs")
    assert (own.benchmark, own.classes) == ("cifar-fs", (sides["test"],))
    other = load_split(tmp_path, "all", trained_on=[sides["train"], "x"], trained_as="cifar-fs")
    assert other.benchmark == "folder"


def test_a_run_of_ones_own_module_is_scored_with_its_input_and_classes(runs, data, tmp_path):
    network = nn.Sequential(nn.Flatten(), nn.Linear(3 * 16 * 16, 4))
    run = fewfit.train(runs / "tiny.toml", data, tmp_path, encoder=network)
    linear, final = open_run(tmp_path / "pretrained", network), open_run(tmp_path, network)
    assert not torch.equal(linear.backbone.network[1].weight, final.backbone.network[1].weight)
    (result,) = fewfit.episodes(final, data, split="val", way=2, query=2, episodes=4).results
    assert result.accuracy == pytest.approx(run.stages["meta"].best_validation)
    with pytest.raises(InputError, match="not novel"):
        fewfit.episodes(linear, data / "train", **SHAPE)
    with pytest.raises(InputError, match="open_run"):
        fewfit.episodes(tmp_path, data)


def test_a_bare_module_takes_the_benchmarks_input_and_is_run_afresh(data):
    sides = []

    class Watched(nn.Module):
        def forward(self, images):
            sides.extend([images.shape[2]] * len(images))
            return images.mean((2, 3))

    fewfit.episodes(Watched(), data, benchmark="cifar-fs", **SHAPE)
    once = len(sides)
    fewfit.episodes(Watched(), data, benchmark="cifar-fs", **SHAPE)
    assert set(sides) == {32} and len(sides) == 2 * once
