import os
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from fewfit.errors import InputError
from fewfit.images.preprocessing import Preprocessing
from fewfit.training import loop
from fewfit.training.amet import AdaptiveMetaTransfer
from fewfit.training.augment import Augmenter
from fewfit.training.batches import EpisodeBatches, ShuffledBatches
from fewfit.training.devices import job_fabric
from fewfit.training.loop import DivergedError, NoStepError, train
from fewfit.training.objectives import Supervised
from fewfit.training.settings import Augmentation, MetaTraining, Schedule

AUGMENTER = Augmenter(Preprocessing(size=16), Augmentation(crop=0.5, flip=True, jitter=0.2))


def network(dropout=0.0):
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 4, 3, 4), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(), nn.Dropout(dropout)
    return Supervised(nn.Sequential(*layers), nn.Linear(64, 6))


def copied(module):
    return {name: value.clone() for name, value in module.state_dict().items()}


@pytest.fixture
def batches(pictures):
    return ShuffledBatches(*pictures, batch_size=16, augmenter=AUGMENTER)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_supervised_training_lowers_the_loss(batches, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    outcome = train(network(), batches, Schedule(epochs=12, learning_rate=0.03), device=device)
    assert outcome.finished and outcome.steps == 36
    assert outcome.epochs[-1].losses["loss"] < outcome.epochs[0].losses["loss"] / 2


def test_a_head_alone_learns_from_features():
    labels = np.arange(3).repeat(10)
    features, head = torch.eye(3)[labels], nn.Linear(3, 3)
    batches = ShuffledBatches(features, labels, batch_size=10)
    train(Supervised(nn.Identity(), head), batches, Schedule(epochs=10, optimizer="adam"))
    assert head.cpu()(features).argmax(1).tolist() == labels.tolist()


def test_the_best_validated_weights_are_kept_but_never_the_untrained_ones(batches):
    objective, scores, seen = network(), [0.9, 0.2, 0.7, 0.4], []

    def validate():
        assert not objective.training and not torch.is_grad_enabled()
        seen.append(copied(objective))
        return scores[len(seen) - 1]

    outcome = train(objective, batches, Schedule(epochs=3), validate=validate, validate_start=True)
    assert [epoch.validation for epoch in outcome.epochs] == scores and outcome.best_epoch == 2
    torch.testing.assert_close(objective.state_dict(), seen[2], rtol=0, atol=0)


def test_frozen_batchnorm_stays_frozen_after_a_validation(batches):
    objective = network()
    train(objective, batches, Schedule(epochs=2, freeze_batchnorm=True), validate=lambda: 1)
    assert not objective.encoder[1].running_mean.any()


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
@pytest.mark.parametrize("last_step", [1, 3, 5, 8])
def test_training_resumes_exactly_from_any_step(
    batches, tmp_path, monkeypatch, optimizer, last_step
):
    schedule = Schedule(epochs=3, optimizer=optimizer, learning_rate=0.01, decay="cosine")

    def run(checkpoint):
        objective = network(dropout=0.3)
        outcome = train(
            objective,
            batches,
            schedule,
            validate=lambda: -abs(objective.encoder[1].num_batches_tracked - 6),
            checkpoint=checkpoint,
            device="cpu",
        )
        return objective.state_dict(), [epoch.losses for epoch in outcome.epochs]

    whole, draw, drawn = run(None), batches.batch, []

    def interrupted_once(step, *rest):
        drawn.append(step)
        if len(drawn) == last_step + 1:
            raise KeyboardInterrupt
        return draw(step, *rest)

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(batches, "batch", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "checkpoint")
    torch.testing.assert_close(run(tmp_path / "checkpoint"), whole, rtol=0, atol=0)
    assert len(drawn) == 10


def test_a_damaged_checkpoint_is_named(batches, tmp_path):
    (tmp_path / "checkpoint").write_bytes(b"cut short")
    with pytest.raises(InputError, match="checkpoint is damaged"):
        train(network(), batches, Schedule(), checkpoint=tmp_path / "checkpoint")


def test_a_deadline_keeps_what_was_finished(batches, monkeypatch):
    objective = network()
    monkeypatch.setattr(time, "monotonic", lambda: int(objective.encoder[1].num_batches_tracked))
    outcome = train(objective, batches, Schedule(), validate=lambda: 1, deadline=7.5)
    assert (outcome.finished, outcome.steps, outcome.best_epoch) == (False, 7, 2)
    assert objective.encoder[1].num_batches_tracked == 6


def test_taking_no_step_is_an_error(batches):
    with pytest.raises(NoStepError, match="time limit"):
        train(network(), batches, Schedule(), deadline=time.monotonic() - 1)
    with pytest.raises(NoStepError, match="frozen"):
        train(network().requires_grad_(False), batches, Schedule())


@pytest.mark.parametrize("rate", [1e3, 1e30])
def test_divergence_is_an_error(batches, rate):
    with pytest.raises(DivergedError, match="learning rate"):
        train(network(), batches, Schedule(epochs=1, learning_rate=rate))


def test_rates_warm_up_and_decay():
    steps = Schedule(epochs=4, decay="steps", milestones=(1, 3))
    assert [steps.rate_factor(n, 2) for n in (1, 2, 5, 6)] == pytest.approx([1, 0.1, 0.1, 0.01])
    linear = Schedule(epochs=5, decay="linear", warmup=0.2)
    assert [linear.rate_factor(n, 1) for n in range(5)] == [0.5, 1, 0.75, 0.5, 0.25]


def meta_trained_weights():
    parts = network()
    objective = AdaptiveMetaTransfer(parts.encoder, MetaTraining(way=3), parts.head)
    batches = EpisodeBatches(
        np.random.default_rng(0).integers(256, size=(24, 16, 16, 3), dtype=np.uint8),
        np.arange(6).repeat(4),
        way=3,
        shot=1,
        query=2,
        episodes_per_epoch=4,
        episodes_per_step=2,
        augmenter=AUGMENTER,
    )
    schedule = Schedule(epochs=2, learning_rate=0.01, freeze_batchnorm=True)
    fabric = job_fabric("cpu", mixed_precision=False)
    outcome = train(objective, batches, schedule, validate=lambda: 1, device=fabric)
    weights = {name: value.contiguous() for name, value in objective.state_dict().items()}
    return weights | {"loss": torch.tensor(outcome.epochs[-1].losses["loss"])}


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_give_the_update_of_one(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    job = {"TORCHELASTIC_RUN_ID": "test", "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"}
    job |= {"GROUP_RANK": "0", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    job |= {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    workers = [
        subprocess.Popen(
            [sys.executable, __file__, tmp_path / rank],
            env=os.environ | job | {"RANK": rank, "LOCAL_RANK": rank},
        )
        for rank in "01"
    ]
    try:
        assert [worker.wait(180) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    for rank in "01":
        torch.testing.assert_close(load_file(tmp_path / rank), meta_trained_weights())


if __name__ == "__main__":
    save_file(meta_trained_weights(), sys.argv[1])
