"""Heat maps of what spoke for each image's predicted class."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import torch
from PIL import Image
from scipy.ndimage import gaussian_filter

from fewfit.backbones.backbone import normalise
from fewfit.classifier.classifier import Classifier
from fewfit.errors import InputError
from fewfit.features.activation import relative_evidence
from fewfit.features.pooling import Pooled
from fewfit.files import check_output, check_outside, contents, read_versioned, replacing_folder
from fewfit.hardware import resolve_device
from fewfit.images.decode import decode, thumbnail
from fewfit.report.figures import overlay
from fewfit.runtime.batching import threaded
from fewfit.runtime.predictor import Prediction, Predictor
from fewfit.workflows.predict import consume, predict
from fewfit.workflows.saving import as_classifier

FORMAT = 1
_RECORD_FILE = "explanations.json"
_SIDE, _LONGEST = 16, 448  # places of a map, and pixels of a picture


@dataclass(frozen=True, eq=False)
class Explanation:
    """An unreadable image has no evidence and no picture."""

    prediction: Prediction
    # float32 [16, 16] over the whole image. With the head's bias, it sums to the class's score.
    evidence: np.ndarray | None = field(default=None, repr=False)
    picture: Image.Image | None = field(default=None, repr=False)  # the image beside its map


def explain(
    model: Predictor | str | os.PathLike[str], images: Any, *, device: str = "auto"
) -> Iterator[Explanation]:
    """An explanation for each image in files, folders, zips, tables or memory, as they come."""
    classifier = as_classifier(model, device)
    predictions, where = predict(classifier, images), resolve_device(device)
    for encoder in classifier.encoders:
        if encoder.record.spec.library == "custom":
            raise InputError(
                f"{encoder.name} is your own module, which a model keeps only as a graph without "
                "gradients. Fit with a named backbone to see heat maps."
            )
    networks = [
        Pooled(encoder.backbone(), encoder.record.taps).requires_grad_(False).to(where)
        for encoder in classifier.encoders
    ]
    return (_explain(classifier, networks, prediction, where) for prediction in predictions)


def write_explanations(
    model: Path, inputs: list[Path], folder: Path, *, device: str = "auto"
) -> list[dict[str, Any]]:
    """Write a picture for each image into `folder`, and a row for each into its record."""
    check_outside(folder, model, *inputs)
    for place in (model, *inputs):
        if place.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"{place} lies inside {folder}. Choose another output folder.")
    check_output(folder, _is_ours, "folder of heat maps")
    explanations = explain(model, inputs, device=device)
    rows: list[dict[str, Any]] = []
    files: list[str | None] = []
    with replacing_folder(folder) as staged:
        consume(_saving(explanations, staged, files), rows.append)
        rows = [{**row, "map": file} for row, file in zip(rows, files, strict=True)]
        record = json.dumps({"format": FORMAT, "explanations": rows}, indent=2)
        (staged / _RECORD_FILE).write_text(record, encoding="utf-8")
    return rows


def _explain(
    model: Classifier, networks: list[Pooled], prediction: Prediction, device: str
) -> Explanation:
    if prediction.features is None or prediction.label is None:
        return Explanation(prediction)
    space = model.head.space
    direction = model.head.direction(prediction.features, model.names.index(prediction.label))
    weights = (torch.from_numpy(direction[part]).to(device) for part in space.parts)
    pixels = torch.from_numpy(decode(prediction.source, model.preprocessing))[None].to(device)
    evidence = np.full((_SIDE, _SIDE), direction @ (prediction.features - space.centre) / _SIDE**2)
    for network in networks:

        def terms(images: torch.Tensor, network: Pooled = network) -> list[torch.Tensor]:
            return [part @ next(weights) for part in network.parts(images)]

        images = normalise(pixels, network.preprocessing)
        evidence += relative_evidence(network, images, terms, _SIDE)[0].numpy()
    photo = thumbnail(prediction.source, _LONGEST, model.preprocessing.value_range)
    return Explanation(prediction, evidence, _side_by_side(photo, evidence))


def _side_by_side(photo: Image.Image, evidence: np.ndarray) -> Image.Image:
    width, height = (max(1, round(side * _LONGEST / max(photo.size))) for side in photo.size)
    pixels = np.asarray(photo.resize((width, height), Image.Resampling.BICUBIC))
    # A transformer gathers a region's evidence in a few of its patches.
    smooth = gaussian_filter(evidence, 0.8)
    heat = smooth.clip(0) / max(smooth.max(), 1e-30)
    return Image.fromarray(np.hstack([pixels, overlay(pixels, heat)]))


def _saving(
    explanations: Iterable[Explanation], folder: Path, files: list[str | None]
) -> Iterator[Prediction]:
    def saved(numbered: tuple[int, Explanation]) -> tuple[Prediction, str | None]:
        number, each = numbered
        if not each.picture:
            return each.prediction, None
        words = (PurePath(each.prediction.path).stem, each.prediction.label or "")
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
