"""`fewfit train`: pre-train an encoder on the base classes, then meta-train it in episodes."""

import hashlib
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from fewfit.backbones.backbone import Backbone
from fewfit.backbones.loading import load_backbone
from fewfit.backbones.spec import SPEC_FILE
from fewfit.datasets.benchmarks import Split, default_preprocessing, load_split
from fewfit.errors import InputError
from fewfit.files import check_output, check_outside
from fewfit.progress import log
from fewfit.training import loop
from fewfit.training.checkpoint import load_weights
from fewfit.training.devices import job_fabric, keep_freed_memory
from fewfit.training.recipe import Overrides, flatten, load_recipe
from fewfit.training.recorder import Recorder, load_pretrained
from fewfit.training.run import RUN_FILE, Run, TrainingData, owning_run, read_run
from fewfit.training.settings import Recipe
from fewfit.training.stages import linear_weights, meta_training, new_classifier, pretraining
from fewfit.training.validation import EpisodicValidation, held_out

# What a run must have in common with one whose pre-trained stage it takes.
_SHARED_WITH_PRETRAINING = ("backbone", "pretrained", "size", "holdout", "augment.rotated_classes")


def train(
    recipe: str | Path | Recipe,
    data: str | Path,
    output: str | Path,
    *,
    overrides: Overrides = (),
    encoder: nn.Module | Backbone | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Run:
    """Train by a recipe into the folder `output`, or go on with the run that is there.

    `encoder` takes the place of the recipe's backbone, and ends with the run's final weights.
    """
    settings, data, output = load_recipe(recipe, overrides), Path(data), Path(output)
    check_output(output, lambda folder: (folder / RUN_FILE).is_file(), "run")
    check_outside(output, data)
    fabric = job_fabric(device, mixed_precision=settings.precision == "auto")
    parent = None
    if encoder is None and (Path(settings.backbone) / SPEC_FILE).is_file():
        settings = load_recipe(settings, {"pretrained": True})
        parent = owning_run(Path(settings.backbone))
    backbone = _backbone(settings, encoder, seed)
    resolved: dict[str, Any] = {"size": backbone.preprocessing.size}
    named = {} if encoder is None else {"backbone": backbone.name}
    settings = load_recipe(settings, resolved | named)
    with fabric.rank_zero_first(local=True):
        backbone, base, novel = _splits(data, settings, backbone)
        arrays, novel_arrays = (base.pixels, base.labels), (novel.pixels, novel.labels)
    rows = _training_rows(base, settings.holdout)

    # Everything that can refuse the settings comes before the first step and the first file.
    shared: dict[str, Any] = {"augmentation": settings.augment, "rows": rows, "seed": seed}
    supervised, batches = pretraining(backbone, *arrays, settings.pretrain, **shared)
    head, meta = new_classifier(settings.pretrain, backbone.width, batches.classes), settings.meta
    episodic = None
    if meta.method != "none":
        episodic = meta_training(backbone, head, *arrays, meta, class_names=base.classes, **shared)
    validate = EpisodicValidation(
        backbone, *novel_arrays, settings.validation, fabric, novel.classes
    )
    seen, earlier = _describe(base, novel, len(rows)), parent.base_classes if parent else ()
    wanted = Run(settings=settings, seed=seed, data=seen, earlier_classes=earlier)
    recorder = Recorder(output, wanted, writes=fabric.is_global_zero)
    state, source = recorder.run.state, settings.pretrain.from_run
    lender = _lender(source, wanted) if source and state == "pretrain" else None
    if state == "finished":
        log.info("%s is already finished.", output)
        load_weights(backbone.network.eval(), output)
        return recorder.run
    fabric.barrier()

    keep_freed_memory()
    run_stage = partial(loop.train, validate=validate, device=fabric, compiled=settings.compile)
    with recorder.claimed():
        if state == "meta":
            load_pretrained(output, backbone.network, head)
        elif source and lender:
            load_pretrained(source, backbone.network, head)
            recorder.borrow_pretraining(backbone, head, lender)
        else:
            pretrained = run_stage(
                supervised,
                batches,
                settings.pretrain,
                checkpoint=recorder.checkpoint("pretrain"),
                on_epoch=partial(recorder.record_epoch, "pretrain"),
                description="Pre-training",
            )
            head.load_state_dict(linear_weights(supervised.head))
            recorder.finish_pretraining(backbone, head, pretrained)
        outcome = (
            None
            if episodic is None
            else run_stage(
                *episodic,
                meta,
                validate_start=True,
                checkpoint=recorder.checkpoint("meta"),
                on_epoch=partial(recorder.record_epoch, "meta"),
                description="Meta-training",
            )
        )
        recorder.finish(backbone, outcome)
    return recorder.run


def _backbone(settings: Recipe, encoder: nn.Module | Backbone | None, seed: int) -> Backbone:
    """The network, with the benchmark's test-time preprocessing unless it brings its own."""
    preprocessing = default_preprocessing(settings.benchmark, training=False)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        own = settings.pretrained or isinstance(encoder, Backbone)
        size = settings.size or (None if own else preprocessing.size)
        what = settings.backbone if encoder is None else encoder
        backbone = load_backbone(what, size=size, pretrained=settings.pretrained)
    # Weights keep their history, so that figures from them are still marked as contaminated.
    history = [backbone.spec.trained_on] if own or "=" in backbone.name else []
    changes: dict[str, Any] = {"trained_on": ", ".join([*history, settings.benchmark])}
    if not own:
        changes["preprocessing"] = preprocessing.model_copy(update={"size": size})
    return Backbone(backbone.network, backbone.spec.model_copy(update=changes))


def _splits(data: Path, settings: Recipe, backbone: Backbone) -> tuple[Backbone, Split, Split]:
    """The base and validation classes, and the backbone with any value range learnt from them."""
    name, testing = settings.benchmark, backbone.preprocessing
    stored = default_preprocessing(name, training=True)
    margin = stored.size / default_preprocessing(name, training=False).size
    training = stored.model_copy(update={"size": round(testing.size * margin)})
    base = load_split(data, "train", benchmark=name, preprocessing=training)
    novel = load_split(data, "val", benchmark=name, preprocessing=testing)
    spec = backbone.spec.model_copy(update={"preprocessing": novel.preprocessing})
    return Backbone(backbone.network, spec), base, novel


def _training_rows(base: Split, holdout: int) -> np.ndarray:
    counts = np.bincount(base.labels)
    if counts.min() <= holdout:
        raise InputError(
            f"holdout is {holdout}, and {base.classes[counts.argmin()]} has only {counts.min()} "
            "images. Lower it, as in --set holdout=0."
        )
    return np.flatnonzero(~held_out(base.labels, holdout))


def _describe(base: Split, novel: Split, images: int) -> TrainingData:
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


def _lender(folder: Path, wanted: Run) -> Run:
    """The run in `folder`, if the wanted one can go on from its pre-training."""
    source = read_run(folder)
    if source.state == "pretrain":
        raise InputError(f"{folder} has not finished pre-training. Finish that run first.")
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
