"""What a run starts from: its network, its images, and any earlier run that it builds on."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from fewfit.backbones.backbone import Backbone
from fewfit.backbones.loading import load_backbone, saved_folder
from fewfit.datasets.benchmarks import Split, default_preprocessing, load_split
from fewfit.errors import InputError
from fewfit.training.holdout import last_of_each_class
from fewfit.training.recipe import flatten, load_recipe
from fewfit.training.run import Run, TrainingData, read_run
from fewfit.training.seeding import seeded
from fewfit.training.settings import Recipe

# What a run must have in common with one whose pre-trained stage it takes.
_SHARED_WITH_PRETRAINING = (
    *("backbone", "pretrained", "size", "holdout"),
    *("augment.rotated_classes", "pretrain.classifier"),
)


def starting_backbone(
    settings: Recipe, encoder: nn.Module | Backbone | None, seed: int
) -> tuple[Backbone, Recipe]:
    """The network, and the settings with what it decides written into them.

    It takes the benchmark's test-time preprocessing, unless it brings its own.
    """
    what = settings.backbone if encoder is None else encoder
    if isinstance(what, str) and saved_folder(what, settings.pretrained):
        settings = load_recipe(settings, {"pretrained": True})
    preprocessing = default_preprocessing(settings.benchmark, training=False)
    own = settings.pretrained or isinstance(encoder, Backbone)
    size = settings.size or (None if own else preprocessing.size)
    with seeded(seed):
        backbone = load_backbone(what, size=size, pretrained=settings.pretrained)
    # Weights keep their history, so that figures from them are still marked as contaminated.
    history = [backbone.spec.trained_on] if own or "=" in backbone.name else []
    changes: dict[str, Any] = {"trained_on": ", ".join([*history, settings.benchmark])}
    if not own:
        changes["preprocessing"] = preprocessing.model_copy(update={"size": size})
    backbone = replace(backbone, spec=backbone.spec.model_copy(update=changes))
    resolved: dict[str, Any] = {"size": backbone.preprocessing.size}
    named = {} if encoder is None else {"backbone": backbone.name}
    return backbone, load_recipe(settings, resolved | named)


def read_splits(data: Path, benchmark: str, backbone: Backbone) -> tuple[Backbone, Split, Split]:
    """The base and validation classes, and the backbone with any value range learnt from them."""
    testing, stored = backbone.preprocessing, default_preprocessing(benchmark, training=True)
    margin = stored.size / default_preprocessing(benchmark, training=False).size
    training = stored.model_copy(update={"size": round(testing.size * margin)})
    base = load_split(data, "train", benchmark=benchmark, preprocessing=training)
    novel = load_split(data, "val", benchmark=benchmark, preprocessing=testing)
    spec = backbone.spec.model_copy(update={"preprocessing": novel.preprocessing})
    return replace(backbone, spec=spec), base, novel


def training_rows(base: Split, holdout: int) -> np.ndarray:
    counts = np.bincount(base.labels)
    if counts.min() <= holdout:
        raise InputError(
            f"holdout is {holdout}, and {base.classes[counts.argmin()]} has only {counts.min()} "
            "images. Lower it, as in --set holdout=0."
        )
    return np.flatnonzero(~last_of_each_class(base.labels, holdout))


def describe_data(base: Split, novel: Split, images: int) -> TrainingData:
    digest = hashlib.sha256()
    for split in (base, novel):
        digest.update(split.labels.tobytes())
        # One row of every image: enough to tell data sets apart, at a small part of the reading.
        digest.update(split.pixels[:, split.pixels.shape[1] // 2].tobytes())
    return TrainingData(
        classes=base.classes,
        images=images,
        validation_classes=novel.classes,
        fingerprint=digest.hexdigest()[:32],
    )


def lending_run(folder: Path, wanted: Run) -> Run:
    """The run in `folder`, if the wanted one can go on from its pre-training."""
    source = read_run(folder)
    if source.state == "pretrain" or source.settings.pretrain.skip:
        raise InputError(f"{folder} has not finished pre-training. Give a run that has.")
    theirs, ours = flatten(source.settings.model_dump()), flatten(wanted.settings.model_dump())
    for key in _SHARED_WITH_PRETRAINING:
        if theirs[key] != ours[key]:
            raise InputError(
                f"{folder} was pre-trained with {key} = {theirs[key]}, and this run has "
                f"{ours[key]}. Add --set {key}={theirs[key]}"
            )
    if source.data != wanted.data:
        raise InputError(f"{folder} was pre-trained on other images. Give the same --data.")
    return source
