"""`fewfit train`: pre-train an encoder on the base classes, then meta-train it in episodes."""

import copy
from functools import partial
from pathlib import Path
from typing import Any

from torch import nn

from fewfit.backbones.backbone import Backbone
from fewfit.files import check_output, check_outside
from fewfit.heads.lookup import source_hash
from fewfit.heads.prototype import Prototype
from fewfit.inputs.outputs import output_kind
from fewfit.progress import log
from fewfit.training import loop, preparing
from fewfit.training.checkpoint import load_weights
from fewfit.training.devices import job_fabric, keep_freed_memory
from fewfit.training.episodic import ThroughHead
from fewfit.training.recipe import Overrides, load_recipe
from fewfit.training.recorder import Recorder, load_pretrained
from fewfit.training.run import ClassHashes, Run, owning_run
from fewfit.training.settings import OBJECTIVE_CLASSES, Recipe
from fewfit.training.stages import (
    linear_weights,
    meta_training,
    method_class,
    new_classifier,
    pretraining,
    try_one_step,
)
from fewfit.training.validation import EpisodicValidation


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
    """Pre-train and meta-train an encoder by a recipe, or go on with the run that is in `output`.

    Args:
        recipe: A shipped recipe's name, or a TOML file.
        data: A benchmark's name, or a folder of images.
        output: The run's folder. It then serves as a `backbone`.
        overrides: Changes to the recipe's settings, such as `["meta.method=none"]`.
        encoder: Takes the place of the recipe's backbone, and ends with the run's final weights.
        seed: Fixes the starting weights, the batches and the episodes.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
    """
    settings, data, output = load_recipe(recipe, overrides), Path(data), Path(output)
    check_output(output, lambda folder: output_kind(folder) == "run", "run")
    check_outside(output, data)
    fabric = job_fabric(device, mixed_precision=settings.precision == "auto")
    backbone, settings = preparing.starting_backbone(settings, encoder, seed)
    parent = owning_run(backbone.folder) if backbone.folder else None
    with fabric.rank_zero_first(local=True):
        backbone, base, novel = preparing.read_splits(data, settings.benchmark, backbone)
        arrays = base.pixels, base.labels
        validation = EpisodicValidation(backbone, novel, settings.validation, fabric)
    rows = preparing.training_rows(base, settings.holdout)

    # Everything that can refuse the settings comes before the first step and the first file.
    shared: dict[str, Any] = {"augmentation": settings.augment, "rows": rows, "seed": seed}
    supervised, batches = pretraining(backbone, *arrays, settings.pretrain, **shared)
    classifier = new_classifier(settings.pretrain, backbone.width, batches.classes, seed)
    episodic, method_hash = None, None
    if settings.meta.method != "none":
        method_hash = source_hash(method_class(settings.meta.method))
        shared |= {"settings": settings.meta, "class_names": base.classes}
        if settings.meta.method not in OBJECTIVE_CLASSES:
            copies = copy.deepcopy((backbone, classifier))
            try_one_step(*meta_training(*copies, *arrays, **shared), fabric)
        episodic = meta_training(backbone, classifier, *arrays, **shared)
    head = episodic[0].head if episodic and isinstance(episodic[0], ThroughHead) else None
    wanted = Run(
        settings=settings,
        seed=seed,
        data=preparing.describe_data(base, novel, len(rows)),
        earlier_classes=parent.base_classes if parent else (),
        earlier_validation_classes=parent.validation_classes if parent else (),
        has_head=head is not None,
        method_hash=method_hash,
        hashes=ClassHashes(base=base.class_hashes(), validation=novel.class_hashes()),
        earlier_hashes=parent.all_hashes if parent else ClassHashes(),
        state="meta" if settings.pretrain.skip else "pretrain",
    )
    recorder = Recorder(output, wanted, writes=fabric.is_global_zero)
    state, source = recorder.run.state, settings.pretrain.from_run
    lender = preparing.lending_run(source, wanted) if source and state == "pretrain" else None
    if state == "finished":
        log.info("%s is already finished.", output)
        load_weights(backbone.network.eval(), output)
        _note_setback(recorder.run)
        return recorder.run
    fabric.barrier()

    keep_freed_memory()
    run_stage = partial(loop.train, device=fabric, compiled=settings.compile)
    with recorder.claimed():
        if source and lender:
            load_pretrained(source, backbone.network, classifier)
            recorder.borrow_pretraining(backbone, classifier, lender)
        elif state == "pretrain":
            pretrained = run_stage(
                supervised,
                batches,
                settings.pretrain,
                validate=partial(validation, Prototype()),
                checkpoint=recorder.checkpoint("pretrain"),
                on_epoch=partial(recorder.record_epoch, "pretrain"),
                description="Pre-training",
            )
            classifier.load_state_dict(linear_weights(supervised.head))
            recorder.finish_pretraining(backbone, classifier, pretrained)
        elif not settings.pretrain.skip:
            load_pretrained(output, backbone.network, classifier)
        outcome = None
        if episodic:
            outcome = run_stage(
                *episodic,
                settings.meta,
                validate=partial(validation, Prototype() if head is None else head),
                validate_start=True,
                checkpoint=recorder.checkpoint("meta"),
                on_epoch=partial(recorder.record_epoch, "meta"),
                description="Meta-training",
            )
        recorder.finish(backbone, head, outcome)
    _note_setback(recorder.run)
    return recorder.run


def _note_setback(run: Run) -> None:
    if not (meta := run.stages.get("meta")):
        return
    start = next((epoch.validation for epoch in meta.epochs if epoch.epoch == 0), None)
    if start is not None and meta.best_validation is not None and meta.best_validation < start:
        log.warning(
            "Meta-training ended below its start: %.2f%% at its best epoch, and %.2f%% before its "
            "first step. The run has that epoch's weights. A lower meta.learning_rate may help.",
            *(100 * meta.best_validation, 100 * start),
        )
