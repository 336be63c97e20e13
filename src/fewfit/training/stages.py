"""The two stages of "Detach and Unite", from their settings to an objective and its batches."""

import numpy as np
import torch
from lightning_fabric import Fabric
from torch import nn

from fewfit.backbones.backbone import Backbone
from fewfit.errors import InputError
from fewfit.evaluation.episode_inputs import head_offers
from fewfit.heads import HEAD_CLASSES
from fewfit.heads.lookup import construct, find_class
from fewfit.heads.protocol import checked, what_it_reads
from fewfit.training.augment import Augmenter
from fewfit.training.batches import EpisodeBatches, ShuffledBatches
from fewfit.training.episodic import ThroughHead
from fewfit.training.objectives import CosineClassifier, Objective, Supervised, checked_losses
from fewfit.training.seeding import seeded
from fewfit.training.settings import OBJECTIVE_CLASSES, Augmentation, MetaTraining, Pretraining

_EPSILON = 1e-5


def pretraining(
    backbone: Backbone,
    pixels: np.ndarray,
    labels: np.ndarray,
    settings: Pretraining,
    augmentation: Augmentation,
    *,
    rows: np.ndarray | None = None,
    seed: int = 0,
) -> tuple[Supervised, ShuffledBatches]:
    """The supervised stage, with a new classifier."""
    augmenter = Augmenter(backbone.preprocessing, augmentation, settings.sizes)
    batches = ShuffledBatches(
        pixels, labels, batch_size=settings.batch_size, augmenter=augmenter, rows=rows, seed=seed
    )
    head: nn.Module = new_classifier(settings, backbone.width, batches.classes, seed)
    if settings.standardise and settings.classifier == "linear":
        # Features after a ReLU share a large mean, which swamps the few updates that each row of
        # the head gets when there are thousands of classes.
        head = nn.Sequential(nn.BatchNorm1d(backbone.width, eps=_EPSILON, affine=False), head)
    return Supervised(backbone.network, head, settings.label_smoothing), batches


def new_classifier(settings: Pretraining, width: int, classes: int, seed: int) -> nn.Linear:
    with seeded(seed):
        return (CosineClassifier if settings.classifier == "cosine" else nn.Linear)(width, classes)


def linear_weights(head: nn.Module) -> dict[str, torch.Tensor]:
    """The state of the plain linear layer that equals a pre-trained head in eval mode."""
    if not isinstance(head, nn.Sequential):
        return head.state_dict()
    norm, linear = (layer.state_dict() for layer in head)
    weight = linear["weight"] * torch.rsqrt(norm["running_var"] + _EPSILON)
    return {"weight": weight, "bias": linear["bias"] - weight @ norm["running_mean"]}


def meta_training(
    backbone: Backbone,
    classifier: nn.Module,
    pixels: np.ndarray,
    labels: np.ndarray,
    settings: MetaTraining,
    augmentation: Augmentation,
    *,
    rows: np.ndarray | None = None,
    seed: int = 0,
    class_names: tuple[str, ...] | None = None,
) -> tuple[Objective, EpisodeBatches]:
    """The episodic stage. `classifier` is the one that pre-training trains; A-MET uses it."""
    batches = EpisodeBatches(
        pixels,
        labels,
        **settings.model_dump(
            include={"way", "shot", "query", "episodes_per_epoch", "episodes_per_step"}
        ),
        augmenter=Augmenter(backbone.preprocessing, augmentation),
        rows=rows,
        seed=seed,
        class_names=class_names,
    )
    with seeded(seed):
        return _objective(backbone, classifier, settings), batches


def try_one_step(objective: Objective, batches: EpisodeBatches, fabric: Fabric) -> None:
    """Have a broken method fail now, not after pre-training. Give copies, as this changes them."""
    objective.to(fabric.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    batch = batches.batch(0, 0, fabric)
    with seeded(batches.seed), torch.enable_grad(), fabric.autocast():
        losses = checked_losses(objective, objective.train()(*batch))
    if "loss" not in losses:
        raise InputError(
            f'{type(objective).__name__}.losses gave {list(losses)}. Name the main one "loss".'
        )


def method_class(name: str) -> type:
    return find_class((OBJECTIVE_CLASSES | HEAD_CLASSES).get(name, name))


def _objective(backbone: Backbone, classifier: nn.Module, settings: MetaTraining) -> Objective:
    """The method if it is an objective, or else the objective that trains through it."""
    name, method = settings.method, method_class(settings.method)
    offers = head_offers(what_it_reads(method), backbone)
    if issubclass(method, Objective):
        offers |= {"settings": lambda: settings, "classifier": lambda: classifier}
        return construct(method, offers, settings.options)
    head = checked(construct(method, offers, settings.options), name)
    return ThroughHead(backbone.network, settings, head)
