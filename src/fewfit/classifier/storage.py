"""The model folder: versioned JSON and safetensors. docs/formats.md describes it."""

import json
import re
from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from fewfit.classifier.stage_storage import StageRecord, read_stage, stage_record, stage_tensors
from fewfit.classifier.stages import Stage
from fewfit.classifier.tensor_file import write_tensors
from fewfit.classifier.training_set import (
    DeferredTrainingSet,
    DeferredUnlabelledSet,
    TrainingSet,
    UnlabelledSet,
    no_views,
)
from fewfit.errors import InputError
from fewfit.evaluation.decisions import Decision
from fewfit.evaluation.intervals import Estimate
from fewfit.features.encoder import Encoder
from fewfit.features.held_files import checksum_of
from fewfit.files import check_output, contents, inside, read_versioned, replacing_folder
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.signature import SIGNATURE_WIDTH
from fewfit.inputs.outputs import output_kind

FORMAT = 3
RECORD_FILE, _HEAD_FILE, _MEMORY_FILE = "model.json", "head.safetensors", "memory.safetensors"
_UNLABELLED_FILE = "unlabelled.safetensors"
_OUR_PATHS = re.compile(
    r"model\.json|(head|memory|unlabelled)\.safetensors"
    r"|encoder-\d+(/(encoder\.(json|onnx)|skeleton\.onnx|backbone\.(json|safetensors)))?"
)


@dataclass(eq=False, repr=False, kw_only=True)
class ModelContents:
    """All that a model's folder holds."""

    names: tuple[str, ...]
    preprocessing: Preprocessing
    encoders: tuple[Encoder, ...]  # in the order in which they run
    stages: tuple[Stage, ...]
    training_set: TrainingSet
    unlabelled: UnlabelledSet
    estimate: Estimate | None
    settings: dict[str, Any]
    # The embedding of each class's words, so that `teach` needs the text tower only for new ones.
    captions: dict[str, np.ndarray] = field(default_factory=dict)
    decision: Decision | None = None  # its shift is already in the head's bias
    integer_labels: bool = False


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid")

    kind: Literal["fewfit model"]
    classes: tuple[str, ...] = Field(min_length=2)
    integer_labels: bool
    preprocessing: Preprocessing
    estimate: Estimate | None
    decision: Decision | None = None
    settings: dict[str, Any]
    encoders: tuple[str, ...] = Field(min_length=1)  # their fingerprints
    stages: tuple[StageRecord, ...] = Field(min_length=1)
    captions: tuple[str, ...] = ()
    checksums: dict[str, int]


def check_model_output(folder: Path) -> None:
    """Refuse a place that holds anything but a model, even one file of the user's within it."""
    strangers = []
    if _is_model(folder):
        strangers = [name for name in contents(folder) if not _OUR_PATHS.fullmatch(name)]
    if strangers:
        raise InputError(
            f"{folder} holds {strangers[0]}, which is no part of the model and would be lost. "
            "Move it out, or choose another output path."
        )
    if folder.is_file():
        raise InputError(f"{folder} is a file, and a model is a folder. Choose another path.")
    if folder.resolve() == Path.cwd():
        raise InputError("A model cannot replace the working folder. Name a folder for it.")
    check_output(folder, _is_model, "model")


def _is_model(folder: Path) -> bool:
    """Also one whose record is damaged, so that fitting it again can replace it."""
    parts = (_HEAD_FILE, _MEMORY_FILE, "encoder-0")
    return output_kind(folder) == "model" or all((folder / name).exists() for name in parts)


def write_model(model: ModelContents, folder: Path) -> None:
    check_model_output(folder)
    with replacing_folder(folder) as staged:
        checksums = {
            name: write_tensors(staged / name, each) for name, each in _tensors_of(model).items()
        }
        (staged / RECORD_FILE).write_bytes(_record_text(model, checksums))
        for number, encoder in enumerate(model.encoders):
            encoder.write(staged / f"encoder-{number}")


def folder_mb(model: ModelContents) -> float:
    """What `write_model` writes, to within the few kB of its headers."""
    tensors = [tensor for file in _tensors_of(model).values() for tensor in file.values()]
    size = len(_record_text(model, {})) + sum(tensor.nbytes + 100 for tensor in tensors)
    return size / 1e6 + sum(encoder.size_mb for encoder in model.encoders)


def _tensors_of(model: ModelContents) -> dict[str, dict[str, np.ndarray]]:
    captions = np.array(list(model.captions.values()), np.float32)
    others = model.unlabelled
    return {
        _HEAD_FILE: {**stage_tensors(model.stages), "captions": captions},
        _MEMORY_FILE: _columns(model.training_set),
        **({_UNLABELLED_FILE: _columns(others)} if others.hashes or others.dropped else {}),
    }


def _columns(images: TrainingSet | UnlabelledSet) -> dict[str, np.ndarray]:
    columns = {each.name: getattr(images, each.name) for each in fields(images)}
    texts = {name: column for name, column in columns.items() if isinstance(column, tuple)}
    arrays = {name: column for name, column in columns.items() if name not in texts}
    return {**arrays, "texts": np.frombuffer(json.dumps(texts).encode(), np.uint8)}


def _record_text(model: ModelContents, checksums: dict[str, int]) -> bytes:
    record = _Record(
        kind="fewfit model",
        classes=model.names,
        integer_labels=model.integer_labels,
        preprocessing=model.preprocessing,
        estimate=model.estimate,
        decision=model.decision,
        settings=model.settings,
        encoders=tuple(encoder.record.fingerprint for encoder in model.encoders),
        stages=tuple(map(stage_record, model.stages)),
        captions=tuple(model.captions),
        checksums=checksums,
    )
    entries = {"format": FORMAT, **record.model_dump()}
    return json.dumps(entries, indent=2, ensure_ascii=False).encode()


def read_model(folder: Path, *, whole: bool) -> ModelContents:
    """Unless `whole`, the images' features are left in the folder until something needs them."""
    record = _read_record(folder)
    tensors = _tensors(folder, _HEAD_FILE, record)
    encoders = []
    for number, fingerprint in enumerate(record.encoders):
        encoders.append(Encoder.read(inside(folder, f"encoder-{number}/encoder.json").parent))
        if encoders[-1].record.fingerprint != fingerprint:
            raise _damaged(folder / f"encoder-{number}")
    try:
        stages = [read_stage(*each, tensors, encoders) for each in enumerate(record.stages)]
        captions = dict(zip(record.captions, tensors.get("captions", ()), strict=True))
    except (LookupError, ValueError) as error:
        raise _damaged(folder / RECORD_FILE) from error
    size = record.preprocessing.size
    do_fit = all(size in (encoder.size, 2 * encoder.size) for encoder in encoders)
    width = sum(encoder.width for encoder in encoders)
    shape = (width, len(set(record.classes)))
    if stages[-1].head.weight.shape != shape or not do_fit:
        raise _damaged(folder / RECORD_FILE)
    labelled = partial(_training_set, folder, record)
    unlabelled = partial(_unlabelled, folder, record, width)
    return ModelContents(
        names=record.classes,
        preprocessing=record.preprocessing,
        encoders=tuple(encoders),
        stages=tuple(stages),
        training_set=labelled() if whole else DeferredTrainingSet(labelled),
        unlabelled=unlabelled() if whole else DeferredUnlabelledSet(unlabelled),
        estimate=record.estimate,
        settings=record.settings,
        captions=captions,
        decision=record.decision,
        integer_labels=record.integer_labels,
    )


def _read_record(folder: Path) -> _Record:
    if not (folder / RECORD_FILE).exists():
        fault = "is not a model's folder" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {fault}. Give the folder that `fewfit fit -o` wrote.")
    entries = read_versioned(inside(folder, RECORD_FILE), FORMAT)
    try:
        if "stages" not in entries:  # formats 1 and 2 have one, which reads all the networks
            stage = {name: entries.pop(name) for name in ("ridge", "familiar_above")}
            stage |= {"logit_scale": entries.pop("sharpness"), "networks": len(entries["encoders"])}
            entries["stages"] = [stage]
        return _Record(**entries)
    except (ValidationError, KeyError, TypeError) as error:
        raise _damaged(folder / RECORD_FILE) from error


def _training_set(folder: Path, record: _Record) -> TrainingSet:
    columns = _tensors(folder, _MEMORY_FILE, record)
    columns.setdefault("views", no_views(columns["features"]))
    if columns.pop("outlines", None) is not None:  # formats 1 and 2, which prove no other copies
        columns["pictures"] = np.unique(columns["hashes"], return_inverse=True)[1]
        columns["guessed"] = np.zeros_like(columns["tuned_on"])
        columns["signatures"] = np.zeros((len(columns["labels"]), SIGNATURE_WIDTH), np.float16)
    return TrainingSet(**columns)


def _unlabelled(folder: Path, record: _Record, width: int) -> UnlabelledSet:
    if _UNLABELLED_FILE not in record.checksums:
        return UnlabelledSet.empty(width)
    return UnlabelledSet(**_tensors(folder, _UNLABELLED_FILE, record))


def _tensors(folder: Path, name: str, record: _Record) -> dict[str, Any]:
    """With the columns that `texts` holds as JSON, if it is there."""
    data = inside(folder, name).read_bytes()
    if checksum_of(name, data) != record.checksums.get(name):
        raise _damaged(folder / name)
    tensors = safetensors.numpy.load(data)
    texts = json.loads(tensors.pop("texts").tobytes()) if "texts" in tensors else {}
    return tensors | {name: tuple(values) for name, values in texts.items()}


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is damaged. Restore the model from a copy, or fit it again.")
