"""The two ways to fine-tune in "A Transfer Learning Evaluation": the classifier, or all layers."""

import copy
from typing import Any

from torch import nn

from fewfit.backbones.backbone import Backbone
from fewfit.training.objectives import Supervised
from fewfit.training.seeding import seeded

_SQUEEZENET_DROPOUT = 0.5


def with_classifier(backbone: Backbone, classes: int, tune: str, seed: int) -> Supervised:
    """A copy of the network, with a new last layer.

    `head` is the whole classifier, with the hidden layers of AlexNet's and VGG's. Under `head`
    tuning all of it starts afresh and nothing else is trained; under `full`, everything is trained.
    """
    with seeded(seed):
        body, head = _divide(backbone, classes)
        if tune == "head":
            for layer in head.modules():
                if isinstance(layer, nn.Linear | nn.Conv2d):
                    layer.reset_parameters()
    return Supervised(body.requires_grad_(tune == "full"), head.requires_grad_())


def _divide(backbone: Backbone, classes: int) -> tuple[nn.Module, nn.Module]:
    network: Any = copy.deepcopy(backbone.network)
    family = backbone.spec.library, type(network).__name__
    if family == ("torchvision", "SqueezeNet"):
        last = nn.Conv2d(backbone.width, classes, 1)
        nn.init.normal_(last.weight, std=0.01)
        layers = nn.Dropout(_SQUEEZENET_DROPOUT), last, nn.ReLU(), network.classifier, nn.Flatten()
        return network.features, nn.Sequential(*layers)
    linear = nn.Linear(backbone.width, classes)
    if family == ("timm", "VGG"):
        return network.features, nn.Sequential(network.pre_logits, network.head, linear)
    if family[0] == "torchvision" and hasattr(network, "classifier"):
        hidden, network.classifier = network.classifier, nn.Identity()
        return network, nn.Sequential(hidden, linear)
    return network, linear
