"""Write a model as one ONNX file, and keep the file only if it agrees with the model."""

import os
from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import EncodeError

from fewfit.classifier.classifier import Classifier
from fewfit.classifier.onnx_file import build_model
from fewfit.errors import FewfitError, InputError
from fewfit.files import check_output, replacing_file, replacing_folder
from fewfit.images.decode import thumbnail
from fewfit.images.sources import Source
from fewfit.inputs.finding import find_images
from fewfit.inputs.outputs import output_kind
from fewfit.runtime.checksum import checksum_entry
from fewfit.runtime.exported import Exported
from fewfit.runtime.predictor import Predictor
from fewfit.shipping import bundle
from fewfit.shipping.halves import store_as_halves
from fewfit.workflows.saving import as_classifier

_MOST_OWN_IMAGES = 200
# Of the probability that moves between classes, on average and on any image. Rounding to int8
# moves a little where the model is unsure; a wrong graph moves most of it.
_EXACT, _ROUNDED = (0.002, 0.01), (0.12, 0.5)


@dataclass(frozen=True)
class Export:
    """An export's size, and how it compared with its model.

    Attributes:
        size_mb: Of the ONNX file.
        images: How many both labelled.
        same_label: The share of those that got the same label.
        mean_difference: The probability that moved between classes, on average.
        max_difference: The same, on the worst image.
    """

    size_mb: float
    images: int
    same_label: float
    mean_difference: float
    max_difference: float


def export(
    model: Predictor | str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    int8: bool = False,
    web: bool = False,
    check: Any = None,
) -> Export:
    """Write the whole classifier as one ONNX file, checked against the model.

    Args:
        model: A model, or its folder.
        output: The `.onnx` file, or with `web` a folder.
        int8: Store every network's weights in 8 bits.
        web: Add a page and a JavaScript module that run the file in a browser.
        check: Images of your own to compare on, beside the photos that scikit-learn ships.

    Returns:
        The file's size, and how closely it agreed.
    """
    path = Path(output).expanduser()
    if web:
        bundle.check_bundle_output(path)
    else:
        check_output(path, lambda found: output_kind(found) == "export", "model file")
    original = replace(as_classifier(model), device="cpu")
    images = _sample_photos() + ([] if check is None else _own_images(original, check))
    if not web:
        with replacing_file(path) as file:
            return _write_checked(original, file, [int8] * len(original.encoders), images)[0]
    bundle.check_suits_browsers(original)
    # Every visitor downloads it: so no network grows, and it does not know its training images.
    original, rounded = original.without_images(), [int8 or own for own in _runs_in_int8(original)]
    with replacing_folder(path) as folder:
        file = folder / bundle.MODEL_FILE
        done, exported = _write_checked(original, file, rounded, images, halves=True)
        bundle.write_bundle(original, exported, folder, earlier=path)
        return done


def _runs_in_int8(model: Classifier) -> list[bool]:
    return [encoder.record.precision == "int8" for encoder in model.encoders]


def _write_checked(
    original: Classifier,
    path: Path,
    int8: list[bool],
    images: list[Source],
    *,
    halves: bool = False,
) -> tuple[Export, Exported]:
    data = _serialised(original, int8, halves=halves)
    with path.open("wb") as file:
        file.writelines([data, checksum_entry(data)])
    exported = Exported(path)
    return _compare(original, exported, images, int8, path.stat().st_size / 1e6), exported


def _serialised(original: Classifier, int8: list[bool], *, halves: bool) -> bytes:
    model = build_model(original, int8=int8)
    if halves:
        store_as_halves(model.graph)
    try:
        return model.SerializeToString()
    except (EncodeError, ValueError) as error:
        raise InputError("An ONNX file holds 2 GB at most. Export with --int8.") from error


def _compare(
    original: Classifier, exported: Exported, images: list[Source], int8: list[bool], size_mb: float
) -> Export:
    pairs = [
        (ours.probabilities, theirs.probabilities, ours.unfamiliarity - theirs.unfamiliarity)
        for ours, theirs in zip(original.label(images), exported.label(images), strict=True)
        if ours.unfamiliarity is not None and theirs.unfamiliarity is not None
    ]
    expected, found, drift = map(np.array, zip(*pairs, strict=True))
    moved = np.maximum(np.abs(expected - found).sum(axis=1) / 2, np.abs(drift))
    precisions = [encoder.record.precision for encoder in original.encoders]
    is_exact = precisions == ["int8" if each else "float32" for each in int8]
    mean, most = _EXACT if is_exact else _ROUNDED
    if not (moved.mean() <= mean and moved.max() <= most):
        advice = "Export without --int8." if all(int8) else "Fit with another backbone."
        raise FewfitError(
            f"The export disagrees with the model (probabilities differ by {moved.mean():.3f} on "
            f"average, {moved.max():.3f} at most), so no file was written. {advice}"
        )
    same = (expected.argmax(axis=1) == found.argmax(axis=1)).mean()
    return Export(size_mb, len(moved), float(same), float(moved.mean()), float(moved.max()))


def _own_images(model: Classifier, check: Any) -> list[Source]:
    """A check that was asked for must not pass on the sample photos alone."""
    found = list(model.stream(islice(find_images(check), _MOST_OWN_IMAGES)))
    if all(each.label is None for each in found):
        example = f" ({found[0].path or 'the first'}: {found[0].reason})" if found else ""
        raise InputError(f"--check gives no readable image{example}. Check the path.")
    return [each.source for each in found]


def _sample_photos() -> list[Source]:
    """Each of scikit-learn's two photos and its quarters. Importing it would take a second."""
    spec = find_spec("sklearn")
    if not (spec and spec.origin):
        raise InputError("The export is checked on scikit-learn's photos: pip install scikit-learn")
    photos: list[Source] = []
    for path in sorted(Path(spec.origin).parent.glob("datasets/images/*.jpg")):
        whole = np.asarray(thumbnail(path, 640))
        halves = np.array_split(whole, 2)
        photos += [whole, *(part for half in halves for part in np.array_split(half, 2, axis=1))]
    return photos
