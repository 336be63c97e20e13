import csv
import shutil

import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

from fewfit.backbones.loading import load_backbone
from fewfit.errors import InputError
from fewfit.files import replacing
from fewfit.training import loop
from fewfit.training.run import read_run
from fewfit.workflows.train import train

RECIPE = """
size = 16
holdout = 1
augment = { crop = 0.6, flip = true }
pretrain = { epochs = 2, batch_size = 6, learning_rate = 0.01 }
meta = { epochs = 2, episodes_per_epoch = 2, way = 2, query = 2 }
validation = { episodes = 10, way = 2, query = 2 }
"""


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, make_photos):
    folder = tmp_path_factory.mktemp("inputs")
    make_photos(folder / "data/train")
    make_photos(folder / "data/val", colours={"grey": (120, 120, 120), "pink": (240, 150, 200)})
    (folder / "tiny.toml").write_text(RECIPE)
    return folder / "tiny.toml", folder / "data"


@pytest.fixture(scope="module")
def finished(inputs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "run"
    train(*inputs, folder, device="cpu")
    return folder


def weights(folder, name="backbone"):
    return load_file(folder / f"{name}.safetensors")


def test_a_run_holds_both_encoders_its_settings_and_its_curves(finished):
    run = read_run(finished)
    assert (run.state, run.data.images, run.settings.meta.tau) == ("finished", 12, 0.1)
    linear, final = load_backbone(finished / "pretrained"), load_backbone(finished)
    assert linear.fingerprint() != final.fingerprint() and final.preprocessing.size == 16
    rows = list(csv.DictReader((finished / "history.csv").read_text("utf-8-sig").splitlines()))
    epochs = [row["stage"] + row["epoch"] for row in rows]
    assert epochs == ["pretrain1", "pretrain2", "meta0", "meta1", "meta2"]
    assert run.stages["meta"].epochs[0].validation == run.stages["pretrain"].best_validation
    logged = EventAccumulator(str(finished / "tensorboard/meta")).Reload().Scalars("loss")
    losses = [float(row["loss"]) for row in rows[3:]]
    assert [event.value for event in logged] == pytest.approx(losses, abs=1e-5)


def test_a_run_called_conv4_is_not_taken_for_the_recipes_network(
    inputs, finished, tmp_path, monkeypatch
):
    shutil.copytree(finished, tmp_path / "conv4")
    monkeypatch.chdir(tmp_path)
    run = train(*inputs, "again", device="cpu")
    assert not run.settings.pretrained and not run.earlier_classes
    torch.testing.assert_close(weights(tmp_path / "again"), weights(finished))
    assert load_backbone("./conv4", pretrained=False).folder == (tmp_path / "conv4").resolve()


def test_the_command_repeats_a_finished_run_and_refuses_other_settings(cli, inputs, finished):
    command = "train", inputs[0], "--data", inputs[1], "-o", finished
    assert cli(*command, "--json").json["stages"]["meta"]["steps"] == 4
    assert "A-MET" in cli(*command).out
    refused = cli(*command, "--set", "meta.tau=0.5")
    assert refused.status == 2 and "meta.tau is 0.1, not 0.5" in refused.err


@pytest.mark.parametrize("written", range(0, 26, 3))
def test_a_run_stopped_before_one_of_its_writes_loses_nothing(
    inputs, finished, tmp_path, monkeypatch, written
):
    left, flush = iter(range(written)), replacing._flush

    def stop_in_turn(path):
        if tmp_path in path.parents and next(left, None) is None:
            raise KeyboardInterrupt
        flush(path)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(replacing, "_flush", stop_in_turn)
        train(*inputs, tmp_path / "run", device="cpu")
    train(*inputs, tmp_path / "run", device="cpu")
    torch.testing.assert_close(weights(tmp_path / "run"), weights(finished), rtol=0, atol=0)
    for stage in ("pretrain", "meta"):
        logged = EventAccumulator(str(tmp_path / "run/tensorboard" / stage)).Reload()
        assert {event.step for event in logged.Scalars("loss")} == {1, 2}


@pytest.mark.parametrize("borrow", [False, True])
def test_amet_starts_from_the_pretrained_head(inputs, finished, tmp_path, monkeypatch, borrow):
    heads, ended, real = [], [], loop.train

    def watched(objective, *rest, **options):
        heads.append({name: value.clone() for name, value in objective.head.state_dict().items()})
        outcome = real(objective, *rest, **options)
        ended.append({name: value.clone() for name, value in objective.head.state_dict().items()})
        return outcome

    monkeypatch.setattr(loop, "train", watched)
    overrides = [f"pretrain.from_run={finished}"] * borrow
    train(*inputs, tmp_path / "run", overrides=overrides, device="cpu")
    assert len(heads) == (1 if borrow else 2)
    assert borrow or torch.equal(heads[1]["weight"], ended[0]["weight"])
    torch.testing.assert_close(heads[-1], weights(finished / "pretrained", "head"), rtol=0, atol=0)
    torch.testing.assert_close(weights(tmp_path / "run"), weights(finished), rtol=0, atol=0)


def test_pretraining_that_saw_the_held_out_images_is_not_borrowed(inputs, finished, tmp_path):
    with pytest.raises(InputError, match="--set holdout=1"):
        overrides = {"pretrain.from_run": str(finished), "holdout": 2, "meta.method": "met"}
        train(*inputs, tmp_path / "run", overrides=overrides)
    assert not (tmp_path / "run").exists()


def test_a_module_of_ones_own_trains_and_meta_training_can_be_skipped(inputs, tmp_path):
    encoder = nn.Sequential(nn.Conv2d(3, 4, 8, 8), nn.Flatten())
    run = train(*inputs, tmp_path / "run", overrides=["meta.method=none"], encoder=encoder)
    assert list(run.stages) == ["pretrain"]
    assert torch.equal(weights(tmp_path / "run")["0.weight"], encoder[0].weight.cpu())
    fresh = nn.Sequential(nn.Conv2d(3, 4, 8, 8), nn.Flatten())
    train(*inputs, tmp_path / "run", overrides=["meta.method=none"], encoder=fresh)
    assert torch.equal(fresh[0].weight, encoder[0].weight.cpu())


def test_a_diverged_run_saves_no_encoder(inputs, tmp_path):
    with pytest.raises(loop.DivergedError):
        train(*inputs, tmp_path / "run", overrides=["pretrain.learning_rate=1e30"])
    assert not list(tmp_path.rglob("backbone.*"))


def test_a_folder_of_other_things_is_left_alone(inputs, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="left as it is"):
        train(*inputs, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
