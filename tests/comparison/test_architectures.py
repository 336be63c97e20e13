"""One contract for the paper's eleven networks, with random weights and small images."""

import pytest
import torch
from torch import nn

from fewfit.backbones import catalogue
from fewfit.backbones.loading import load_backbone, save_backbone
from fewfit.training.batches import ShuffledBatches
from fewfit.training.devices import keep_freed_memory
from fewfit.training.finetuning import with_classifier
from fewfit.training.loop import train
from fewfit.training.settings import Schedule

CLASSES = 3
# The parameters of the classifiers that have hidden layers.
HIDDEN = {"AlexNet": (9216 + 1 + 4097) * 4096, "VGG-16": (25088 + 1 + 4097) * 4096}


@pytest.fixture(autouse=True)
def _quick_initialisation(monkeypatch):
    """Drawing a hundred million random numbers takes seconds; repeating a few does not."""

    def fill(tensor, *_, **__):
        drawn = torch.randn(10007) / tensor[0].numel() ** 0.5
        rows, rest = divmod(tensor.numel(), len(drawn))
        flat = tensor.data.view(-1)
        flat[: tensor.numel() - rest].view(rows, len(drawn)).copy_(drawn)
        flat[tensor.numel() - rest :] = drawn[:rest]

    for name in ("kaiming_uniform_", "kaiming_normal_", "normal_"):
        monkeypatch.setattr(nn.init, name, fill)


def _glimpses(module):
    """Enough of each parameter to see whether it has changed."""
    return {name: weight.data[:8].clone() for name, weight in module.named_parameters()}


def _changed_by_a_step(objective, images):
    before = _glimpses(objective)
    schedule = Schedule(epochs=1, learning_rate=1e-3, momentum=0, weight_decay=0.1)
    train(objective, ShuffledBatches(images, [0, 2], batch_size=2), schedule, device="cpu")
    return {name for name, now in _glimpses(objective).items() if not now.equal(before[name])}


@pytest.mark.parametrize("entry", catalogue.PAPER, ids=lambda entry: entry.title)
def test_each_way_of_tuning_changes_its_own_parameters_and_outputs_survive_saving(entry, tmp_path):
    keep_freed_memory()
    torch.manual_seed(0)
    size = 63 if entry.title == "AlexNet" else 33
    backbone = load_backbone(entry.name, size=size, pretrained=False)
    assert sum(weight.numel() for weight in backbone.network.parameters()) == entry.parameters
    assert backbone.spec.licence == entry.licence
    for weight in backbone.network.parameters():
        if weight.ndim == 1:
            weight.data += 0.1  # at zero, a scale would cut its block off from the gradient
    images, original = torch.randn(2, 3, size, size), _glimpses(backbone.network)
    last_layer = (backbone.width + 1) * CLASSES

    objective = with_classifier(backbone, CLASSES, "head", seed=0)
    sizes = {name: weight.numel() for name, weight in objective.named_parameters()}
    changed = _changed_by_a_step(objective, images)
    assert changed == {name for name in sizes if name.startswith("head.")}
    assert sum(map(sizes.get, changed)) == HIDDEN.get(entry.title, 0) + last_layer

    objective = with_classifier(backbone, CLASSES, "full", seed=0)
    assert _changed_by_a_step(objective, images) == set(sizes)
    assert sum(sizes.values()) == entry.parameters + last_layer
    assert all(now.equal(original[name]) for name, now in _glimpses(backbone.network).items())

    del objective
    save_backbone(backbone, tmp_path)
    with torch.no_grad():
        expected = backbone.network(images)
        assert expected.std() > 0
        assert load_backbone(tmp_path).network(images).equal(expected)
    (tmp_path / "backbone.safetensors").unlink()
