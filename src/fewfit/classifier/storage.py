"""The model folder: versioned JSON and safetensors. docs/formats.md describes it."""

import json
import re
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from fewfit.classifier.classifier import Classifier
from fewfit.classifier.familiarity import Familiarity
from fewfit.classifier.ridge import RidgeHead
from fewfit.classifier.space import Space
from fewfit.classifier.training_set import DeferredTrainingSet, TrainingSet, no_views
from fewfit.errors import InputError
from fewfit.evaluation.intervals import Estimate
from fewfit.features.encoder import Encoder, checksum_of
from fewfit.files import check_output, contents, inside, read_versioned, replacing_folder
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.signature import SIGNATURE_WIDTH
from fewfit.inputs.outputs import output_kind

FORMAT = 3
RECORD_FILE, _HEAD_FILE, _MEMORY_FILE = "model.json", "head.safetensors", "memory.safetensors"
_OUR_PATHS = re.compile(
    r"model\.json|(head|memory)\.safetensors"
    r"|encoder-\d+(/(encoder\.(json|onnx)|skeleton\.onnx|backbone\.(json|safetensors)))?"
)


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid")

    kind: Literal["fewfit model"]
    classes: tuple[str, ...] = Field(min_length=2)
    integer_labels: bool
    preprocessing: Preprocessing
    estimate: Estimate | None
    settings: dict[str, Any]
    encoders: tuple[str, ...] = Field(min_length=1)  # their fingerprints
    ridge: float
    sharpness: float = Field(gt=0)
    familiar_above: float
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


def save_classifier(model: Classifier, folder: Path) -> None:
    check_model_output(folder)
    head, training_set = model.head, model.training_set
    texts = {
        "hashes": training_set.hashes,
        "names": training_set.names,
        "declared": training_set.declared,
    }
    tensors = {
        _HEAD_FILE: {
            "centre": head.space.centre,
            "scale": head.space.scale,
            "mix": head.mix,
            "weight": head.weight,
            "bias": head.bias,
            "references": model.familiarity.references,
        },
        _MEMORY_FILE: {
            "features": training_set.features,
            **({"views": training_set.views} if training_set.views.size else {}),
            "labels": training_set.labels,
            "pictures": training_set.pictures,
            "groups": training_set.groups,
            "tuned_on": training_set.tuned_on,
            "guessed": training_set.guessed,
            "signatures": training_set.signatures,
            "texts": np.frombuffer(json.dumps(texts).encode(), np.uint8),
        },
    }
    with replacing_folder(folder) as staged:
        checksums = {name: _write(staged / name, each) for name, each in tensors.items()}
        (staged / RECORD_FILE).write_bytes(_record_text(model, checksums).encode())
        for number, encoder in enumerate(model.encoders):
            encoder.write(staged / f"encoder-{number}")


def _write(path: Path, tensors: dict[str, np.ndarray]) -> int:
    """Write the file, and return its checksum."""
    # The library writes an array's memory as it lies, whatever its strides.
    data = safetensors.numpy.save({name: np.ascontiguousarray(t) for name, t in tensors.items()})
    path.write_bytes(data)
    return checksum_of(path.name, data)


def _record_text(model: Classifier, checksums: dict[str, int]) -> str:
    record = _Record(
        kind="fewfit model",
        classes=model.names,
        integer_labels=model.integer_labels,
        preprocessing=model.preprocessing,
        estimate=model.estimate,
        settings=model.settings,
        encoders=tuple(encoder.record.fingerprint for encoder in model.encoders),
        ridge=model.head.ridge,
        sharpness=model.sharpness,
        familiar_above=model.familiarity.threshold,
        checksums=checksums,
    )
    return json.dumps({"format": FORMAT, **record.model_dump()}, indent=2, ensure_ascii=False)


def load_classifier(folder: Path, device: str = "auto", *, whole: bool = True) -> Classifier:
    """Unless `whole`, the memory is left in the folder until something needs it."""
    if not (folder / RECORD_FILE).exists():
        fault = "is not a model's folder" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {fault}. Give the folder that `fewfit fit -o` wrote.")
    try:
        record = _Record(**read_versioned(inside(folder, RECORD_FILE), FORMAT))
    except ValidationError as error:
        raise _damaged(folder / RECORD_FILE) from error
    head = _tensors(folder, _HEAD_FILE, record)
    read_memory = partial(_memory, folder, record)
    encoders = []
    for number, fingerprint in enumerate(record.encoders):
        encoders.append(Encoder.read(inside(folder, f"encoder-{number}/encoder.json").parent))
        if encoders[-1].record.fingerprint != fingerprint:
            raise _damaged(folder / f"encoder-{number}")
    taps = tuple(tap for encoder in encoders for tap in encoder.record.taps)
    sizes = {encoder.record.spec.preprocessing.size for encoder in encoders}
    shape = (sum(tap.width for tap in taps), len(set(record.classes)))
    if head["weight"].shape != shape or sizes != {record.preprocessing.size}:
        raise _damaged(folder / RECORD_FILE)
    space = Space(taps, head["centre"], head["scale"])
    return Classifier(
        names=record.classes,
        preprocessing=record.preprocessing,
        encoders=tuple(encoders),
        head=RidgeHead(space, head["mix"], record.ridge, head["weight"], head["bias"]),
        sharpness=record.sharpness,
        familiarity=Familiarity(head["references"], record.familiar_above),
        training_set=read_memory() if whole else DeferredTrainingSet(read_memory),
        estimate=record.estimate,
        settings=record.settings,
        integer_labels=record.integer_labels,
        device=device,
    )


def _memory(folder: Path, record: _Record) -> TrainingSet:
    tensors = _tensors(folder, _MEMORY_FILE, record)
    texts = json.loads(tensors.pop("texts").tobytes())
    tensors.setdefault("views", no_views(tensors["features"]))
    tensors |= {name: tuple(values) for name, values in texts.items()}
    if tensors.pop("outlines", None) is not None:  # formats 1 and 2, which prove no other copies
        tensors["pictures"] = np.unique(tensors["hashes"], return_inverse=True)[1]
        tensors["guessed"] = np.zeros_like(tensors["tuned_on"])
        tensors["signatures"] = np.zeros((len(tensors["labels"]), SIGNATURE_WIDTH), np.float16)
    return TrainingSet(**tensors)


def _tensors(folder: Path, name: str, record: _Record) -> dict[str, Any]:
    data = inside(folder, name).read_bytes()
    if checksum_of(name, data) != record.checksums.get(name):
        raise _damaged(folder / name)
    return safetensors.numpy.load(data)


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is damaged. Restore the model from a copy, or fit it again.")
