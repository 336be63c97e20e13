import shutil

import numpy as np
import pytest
import torch
from torch import nn

from fewfit.backbones.backbone import Backbone
from fewfit.comparison import finetune
from fewfit.comparison.reading import finetune_task
from fewfit.comparison.task import TEST, TRAIN, VALIDATION
from fewfit.errors import InputError
from fewfit.inputs.labelled import read_labelled
from fewfit.workflows.compare import compare

CLOSE_COLOURS = {"a": (100, 100, 100), "b": (110, 100, 100)}


def tuned(data, backbone, output=None, **options):
    return compare(data, output, backbone=backbone, protocol="finetune", device="cpu", **options)


def test_the_protocol_gives_a_row_for_each_way_and_length(photos, seeing, tmp_path):
    comparison = tuned(photos, seeing, tmp_path / "out", trials=2)
    rows = {(row.tune, row.epochs): row for row in comparison.rows}
    assert set(rows) == {("head", 1), ("head", 10), ("full", 1), ("full", 10)}
    assert rows["head", 10].trainable_parameters == 65 * 3
    assert rows["full", 10].trainable_parameters == rows["head", 10].parameters == 65 * 3 + 4 * 64
    assert rows["head", 10].accuracy == rows["full", 10].accuracy == 1
    assert rows["full", 10].train_seconds > rows["full", 1].train_seconds
    assert len((tmp_path / "out" / "trials.csv").read_text().splitlines()) == 1 + 8
    assert (tmp_path / "out" / "report.html").read_text("utf-8").count("<figure") == 12


def test_further_trials_are_added_to_the_stored_ones(
    photos, seeing, tmp_path, trials_run, monkeypatch
):
    monkeypatch.setattr("fewfit.report.comparison.page.render", lambda _: "")
    (one,) = tuned(photos, seeing, tmp_path / "out", tune="head", epochs=1).rows
    (two,) = tuned(photos, seeing, tmp_path / "out", tune="head", epochs=1, trials=2).rows
    assert [settings.seed for _, _, settings in trials_run] == [0, 1]
    assert two.trials == 2 and two.repeats[0] == one.repeats[0]


@pytest.mark.parametrize("tune", ["head", "full"])
def test_a_short_training_inside_a_long_one_equals_it_alone(make_photos, tmp_path, seeing, tune):
    photos = make_photos(tmp_path, count=20, colours=CLOSE_COLOURS)
    (alone,) = tuned(photos, seeing, tune=tune, epochs=1).rows
    (inside,) = (
        row for row in tuned(photos, seeing, tune=tune, epochs=[1, 4]).rows if row.epochs == 1
    )
    assert np.array_equal(alone.hits, inside.hits)
    assert alone.repeats[0]["validation_by_rate"] == inside.repeats[0]["validation_by_rate"]


def test_the_test_labels_choose_nothing(make_photos, tmp_path, seeing):
    make_photos(tmp_path / "train", count=10)
    test = make_photos(tmp_path / "test", seed=1)
    (before,) = tuned(tmp_path, seeing, tune="head", epochs=5).rows
    for old, new in (("red", "spare"), ("blue", "red"), ("spare", "blue")):
        (test / old).rename(test / new)
    (after,) = tuned(tmp_path, seeing, tune="head", epochs=5).rows
    assert (before.accuracy, after.accuracy) == pytest.approx((1, 1 / 3))
    for chosen in ("learning_rate", "best_epoch", "validation_by_rate"):
        assert before.repeats[0][chosen] == after.repeats[0][chosen]


def test_frozen_layers_run_once_for_all_rates_epochs_and_trials(photos, seeing, monkeypatch):
    counts, embed_pixels = [], finetune.embed_pixels

    def counted(backbone, pixels, **options):
        counts.append(len(pixels))
        return embed_pixels(backbone, pixels, **options)

    monkeypatch.setattr(finetune, "embed_pixels", counted)
    tuned(photos, seeing, tune="head", epochs=2, trials=2)
    assert counts == [18]


def test_a_rate_that_wrecks_the_network_is_given_up(make_photos, tmp_path, seeing, monkeypatch):
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 32, 1), nn.Hardtanh(0, 1), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    fragile = Backbone(nn.Sequential(*layers, nn.Linear(32, 32), nn.Hardtanh(0, 1)), seeing.spec)
    photos, rates, validate = make_photos(tmp_path, count=20), [], finetune._Search._validate

    def counted(search, rate, began):
        rates.append(rate)
        validate(search, rate, began)

    monkeypatch.setattr(finetune._Search, "_validate", counted)
    options = {"tune": "full", "epochs": 4, "rates": [0.02, 1e4]}
    (quick,) = tuned(photos, fragile, **options).rows
    assert rates.count(1e4) == 2
    (whole,) = tuned(photos, fragile, give_up=False, **options).rows
    assert rates.count(1e4) == 2 + 4
    assert quick.learning_rate == 0.02 and quick.accuracy == whole.accuracy == 1


def test_no_picture_is_in_two_parts(photos):
    for file in list(photos.rglob("*.png")):
        shutil.copy(file, file.with_stem(f"{file.stem}b"))
    task = finetune_task("photos", read_labelled(photos), seed=0)
    parts = [set(task.groups[task.folds == fold]) for fold in (TRAIN, VALIDATION, TEST)]
    assert all(parts) and sum(map(len, parts)) == len(set().union(*parts)) == 18


def test_a_lone_val_folder_is_the_test_less_copies_of_training_images(make_photos, tmp_path):
    make_photos(tmp_path / "train")
    make_photos(tmp_path / "val", count=2, seed=1)
    shutil.copy(tmp_path / "train/red/0-0.png", tmp_path / "val/red/copy.png")
    task = finetune_task("photos", read_labelled(tmp_path), seed=0)
    tested = task.images.subset(np.flatnonzero(task.folds == TEST)).sources
    assert set(tested) == set((tmp_path / "val").rglob("1-*.png"))
    assert "left out 1 " in task.notes[0]


def test_too_few_images_for_three_parts_are_refused(make_photos, tmp_path):
    one = make_photos(tmp_path, count=1)
    make_photos(one, count=1, seed=1, colours={"red": (200, 50, 40)})
    with pytest.raises(InputError, match="three different images"):
        finetune_task("photos", read_labelled(one), seed=0)
