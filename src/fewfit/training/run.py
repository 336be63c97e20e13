"""A run's folder: its record of settings and results. Reading one needs no torch."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from fewfit.errors import InputError
from fewfit.files import inside, read_versioned, replacing_file
from fewfit.inputs.writing import table_writer
from fewfit.training.history import Outcome
from fewfit.training.recipe import flatten
from fewfit.training.settings import Recipe

FORMAT = 1
RUN_FILE = "run.json"
HISTORY_FILE = "history.csv"
PRETRAINED_FOLDER = "pretrained"
HEAD_FILE = "head.safetensors"

Stage = Literal["pretrain", "meta"]


class TrainingData(BaseModel):
    """What the run saw. `images` counts those trained on."""

    classes: tuple[str, ...]
    images: int
    validation_classes: tuple[str, ...]
    fingerprint: str


class ClassHashes(BaseModel):
    """Each class's `Split.class_hashes`, by which it is known under another name."""

    base: tuple[str, ...] = ()
    validation: tuple[str, ...] = ()


class Run(BaseModel):
    settings: Recipe
    seed: int
    data: TrainingData
    state: Literal["pretrain", "meta", "finished"] = "pretrain"
    stages: dict[Stage, Outcome] = {}
    # The classes of any runs whose weights this one started from.
    earlier_classes: tuple[str, ...] = ()
    earlier_validation_classes: tuple[str, ...] = ()
    # The method is a head, which scores the run. An objective's run is scored by prototypes.
    has_head: bool = False
    # Of the source of a method that is not fewfit's.
    method_hash: str | None = None
    hashes: ClassHashes = ClassHashes()
    earlier_hashes: ClassHashes = ClassHashes()

    @property
    def base_classes(self) -> tuple[str, ...]:
        """Every class that the weights are known to have been trained on."""
        return tuple(dict.fromkeys([*self.data.classes, *self.earlier_classes]))

    @property
    def validation_classes(self) -> tuple[str, ...]:
        """Every class that is known to have picked a checkpoint on the way to the weights."""
        both = [*self.data.validation_classes, *self.earlier_validation_classes]
        return tuple(dict.fromkeys(both))

    @property
    def all_hashes(self) -> ClassHashes:
        """Those of `base_classes` and `validation_classes` that are on record."""
        own, earlier = self.hashes, self.earlier_hashes
        return ClassHashes(
            base=own.base + earlier.base, validation=own.validation + earlier.validation
        )

    def __str__(self) -> str:
        name = self.settings.meta.method
        method = {"amet": "A-MET", "met": "MET"}.get(name, name)
        task = f"{self.settings.validation.way}-way {self.settings.validation.shot}-shot"
        return "\n".join(
            f"{'Linear' if stage == 'pretrain' else method}: {outcome.best_validation:.2%} {task} "
            f"on validation classes, at epoch {outcome.best_epoch} ({outcome.seconds:.0f} s)"
            for stage, outcome in self.stages.items()
            if outcome.best_validation is not None
        )

    def differences(self, other: "Run") -> list[str]:
        """The settings, seed or data in which `other` differs, in words."""
        mine, theirs = self._identity(), other._identity()
        if self.settings.pretrain.from_run:
            # The rest of that section describes the other run.
            source = {"pretrain.from_run": mine["pretrain.from_run"]}
            mine = {key: mine[key] for key in mine if not key.startswith("pretrain.")} | source
        found = [
            f"{key} is {mine.get(key)}, not {theirs.get(key)}"
            for key in mine | {key: None for key in theirs if key.startswith("meta.options.")}
            if mine.get(key) != theirs.get(key)
        ]
        return found + (["its images are others"] if self.data != other.data else [])

    def _identity(self) -> dict[str, Any]:
        return flatten(self.settings.model_dump(mode="json")) | {"seed": self.seed}


def read_run(folder: Path) -> Run:
    if not (folder / RUN_FILE).is_file():
        raise InputError(f"{folder} is not a run. Give a folder that `fewfit train` wrote.")
    try:
        return Run.model_validate(read_versioned(inside(folder, RUN_FILE), FORMAT))
    except ValidationError as error:
        raise InputError(f"{folder / RUN_FILE} is damaged. Restore it from a copy.") from error


def owning_run(folder: Path) -> Run | None:
    """The run whose final or pre-trained encoder is in `folder`, if there is one."""
    real = folder.resolve()
    homes = [folder, real.parent] if real.name == PRETRAINED_FOLDER else [folder]
    return next((read_run(home) for home in homes if (home / RUN_FILE).is_file()), None)


def write_run(folder: Path, run: Run) -> None:
    header = ["stage", "epoch", "loss", "adversarial_loss", "validation_accuracy", "seconds"]
    with table_writer(folder / HISTORY_FILE, header) as write_row:
        for stage, outcome in run.stages.items():
            for epoch in outcome.epochs:
                values = (*map(epoch.losses.get, header[2:4]), epoch.validation, epoch.seconds)
                rounded = ["" if value is None else round(value, 5) for value in values]
                write_row([stage, epoch.epoch, *rounded])
    with replacing_file(folder / RUN_FILE) as staged:
        record = {"format": FORMAT, **run.model_dump(mode="json")}
        staged.write_text(json.dumps(record, indent=2), encoding="utf-8")
