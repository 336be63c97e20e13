"""Heat maps of what spoke for a class: each image's predicted one, or any other."""

import json
import os
import re
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from fewfit.classifier.classifier import Classifier
from fewfit.errors import InputError, UnreadableImageError
from fewfit.extras import require
from fewfit.features.encoder import Encoder
from fewfit.features.evidence import SIDE, GraphMapper, Mapper
from fewfit.features.patches import PatchMapper, reads_patches
from fewfit.files import check_output, check_outside, contents, read_versioned, replacing_folder
from fewfit.hardware import one_blas_thread, resolve_device
from fewfit.images.decode import decode, thumbnail
from fewfit.images.halving import fitted_to
from fewfit.images.names import class_name
from fewfit.images.sources import Source
from fewfit.report.heat import beside_its_map
from fewfit.runtime.batching import threaded
from fewfit.runtime.predictor import Prediction, Predictor, unreadable
from fewfit.workflows.predict import consume, images_to_label
from fewfit.workflows.saving import as_classifier

FORMAT = 1
_RECORD_FILE = "explanations.json"
_LEAST, _LONGEST = 224, 448  # pixels of a picture's longer side


@dataclass(frozen=True, eq=False)
class Explanation:
    """One image's heat map. An unreadable image has only its `prediction`.

    Attributes:
        prediction: What the model says of the image.
        evidence: float32 `[16, 16]` over the whole image. With the head's bias, it sums to the
            class's score in the stage that answered.
        picture: The image beside its map.
        label: The class that is mapped.
    """

    prediction: Prediction
    evidence: np.ndarray | None = field(default=None, repr=False)
    picture: Image.Image | None = field(default=None, repr=False)
    label: str | None = None


def explain(
    model: Predictor | str | os.PathLike[str],
    images: Any,
    *,
    label: str | int | None = None,
    device: str = "auto",
) -> Iterator[Explanation]:
    """Draw a heat map of what spoke for a class, for one image after another.

    Args:
        model: A model or its folder. An exported file will not do.
        images: In any form that `predict` takes.
        label: The class to map; else each image's predicted class.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
    """
    classifier, sources = as_classifier(model, device), images_to_label(images)
    name = None if label is None else class_name(label)
    if name is not None and name not in classifier.names:
        known = ", ".join(classifier.names)
        raise InputError(f"The model has no class {name!r}. Give one of: {known}.")
    mappers = [_LazyMapper(encoder, device) for encoder in classifier.encoders]
    mappers[0].opened()  # so that a network with no maps is an error now

    def explanations() -> Iterator[Explanation]:
        with one_blas_thread():
            yield from threaded(partial(_explain, classifier, mappers, name), sources)

    return explanations()


def write_explanations(
    model: Path, inputs: list[Path], folder: Path, *, label: str | None = None, device: str = "auto"
) -> list[dict[str, Any]]:
    """Write a picture for each image into `folder`, and a row for each into its record."""
    check_outside(folder, model, *inputs)
    for place in (model, *inputs):
        if place.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"{place} lies inside {folder}. Choose another output folder.")
    check_output(folder, _is_ours, "folder of heat maps")
    explanations = explain(model, inputs, label=label, device=device)
    rows: list[dict[str, Any]] = []
    files: list[str | None] = []
    with replacing_folder(folder) as staged:
        consume(_saving(explanations, staged, files), rows.append)
        rows = [
            {**row, "class": file and (label or row["label"]), "map": file}
            for row, file in zip(rows, files, strict=True)
        ]
        record = json.dumps({"format": FORMAT, "explanations": rows}, indent=2)
        (staged / _RECORD_FILE).write_text(record, encoding="utf-8")
    return rows


class _LazyMapper:
    """A later network takes seconds to open, and an easy image stops before it."""

    def __init__(self, encoder: Encoder, device: str) -> None:
        self._open, self._lock = cache(partial(_mapper, encoder, device)), threading.Lock()

    def opened(self) -> Mapper:
        with self._lock:
            return self._open()


def _mapper(encoder: Encoder, device: str) -> Mapper:
    if reads_patches(encoder):
        return PatchMapper(encoder)
    if mapper := GraphMapper.of(encoder):
        return mapper
    if encoder.record.spec.library == "custom":
        raise InputError(
            f"{encoder.name} is your own module, kept as a graph, and it ends in neither a mean "
            "over its grid nor attention. Fit with a named backbone to see heat maps."
        )
    require("torch", f"Explaining {encoder.name}")
    from fewfit.features.activation import TorchMapper

    return TorchMapper(encoder, resolve_device(device))


def _explain(
    model: Classifier, mappers: list[_LazyMapper], label: str | None, source: Source
) -> Explanation:
    try:
        pixels = decode(source, model.preprocessing)
        photo = thumbnail(source, _LONGEST, model.preprocessing.value_range)
    except UnreadableImageError as error:
        return Explanation(unreadable(source, error))
    readings, features = [], np.empty(0, np.float32)
    for encoder, mapper in zip(model.encoders, mappers, strict=True):
        if not model.stops_at(features):
            readings.append(mapper.opened().read(fitted_to(encoder.size, pixels)))
            features = np.concatenate([features, readings[-1].features])
    prediction, stage = model.from_features(source, features), model.stage_reading(features)
    label = label or prediction.label
    assert stage and label
    head, number = stage.head, model.names.index(label)
    direction = head.direction(features, number)
    evidence = np.full((SIDE, SIDE), (head.scores(features) - head.bias)[number] / SIDE**2)
    ends = np.cumsum([len(reading.features) for reading in readings])
    for reading, part in zip(readings, np.split(direction, ends), strict=False):
        evidence += reading.evidence(part)
    if max(photo.size) < _LEAST:
        photo = ImageOps.contain(photo, (_LEAST, _LEAST))
    return Explanation(prediction, evidence, beside_its_map(photo, evidence), label)


def _saving(
    explanations: Iterable[Explanation], folder: Path, files: list[str | None]
) -> Iterator[Prediction]:
    def saved(numbered: tuple[int, Explanation]) -> tuple[Prediction, str | None]:
        number, each = numbered
        if not each.picture:
            return each.prediction, None
        words = (PurePath(each.prediction.path).stem, each.label or "")
        stem, label = (re.sub(r"[^\w-]+", "_", word)[:28] for word in words)
        file = f"{number:03}-{stem}-as-{label}.png"
        each.picture.save(folder / file, compress_level=1)
        return each.prediction, file

    for prediction, file in threaded(saved, enumerate(explanations, start=1)):
        files.append(file)
        yield prediction


def _is_ours(folder: Path) -> bool:
    """An earlier folder of maps is replaced only if nothing else has been put in it."""
    try:
        ours = {row["map"] for row in read_versioned(folder / _RECORD_FILE, FORMAT)["explanations"]}
    except (OSError, InputError, KeyError, TypeError):
        return False
    return set(contents(folder)) <= {*ours, _RECORD_FILE}
