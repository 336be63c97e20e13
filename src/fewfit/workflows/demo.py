"""Fit, evaluate and predict on the handwritten digits that scikit-learn ships."""

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from fewfit.classifier.classifier import Classifier
from fewfit.evaluation.held_out import Evaluation
from fewfit.files import check_output
from fewfit.fitting import efforts
from fewfit.progress import log
from fewfit.workflows.evaluate import evaluate
from fewfit.workflows.fit import fit
from fewfit.workflows.predict import predict, write_predictions

_EACH = {"photos": 5, "test": 10, "new": 1}
_ABOUT_FILE = "ABOUT.txt"
_ABOUT = (
    "Made by `fewfit demo`. The images are from Optical Recognition of Handwritten Digits\n"
    "(E. Alpaydin and C. Kaynak, 1998, CC BY 4.0), as scikit-learn ships them.\n"
)


@dataclass(frozen=True)
class Demo:
    model: Classifier
    evaluation: Evaluation
    statuses: Counter[str]


def demo(
    output: str | os.PathLike[str] = "fewfit-demo", *, seed: int = 0, device: str = "auto"
) -> Demo:
    """Write the images into `output`, then the model, its report and the labels of `new`."""
    folder = Path(output).expanduser()
    check_output(folder, _is_demo, "demo")
    _write_digits(folder, seed)
    log.info("Fitting on %d handwritten digits of each kind.", _EACH["photos"])
    photos, saved = folder / "photos", folder / "model"
    model = fit(photos, output=saved, backbone=efforts.SMALL.name, seed=seed, device=device)
    log.info("Evaluating on %d others of each kind.", _EACH["test"])
    evaluation = evaluate(model, folder / "test")
    statuses = write_predictions(predict(model, folder / "new"), folder / "labels.csv")
    return Demo(model, evaluation, statuses)


def _is_demo(folder: Path) -> bool:
    about = folder / _ABOUT_FILE
    return about.is_file() and about.read_bytes().startswith(_ABOUT[:22].encode())


def _write_digits(folder: Path, seed: int) -> None:
    from sklearn.datasets import load_digits

    folder.mkdir(parents=True, exist_ok=True)
    (folder / _ABOUT_FILE).write_text(_ABOUT, encoding="utf-8")
    digits, random = load_digits(), np.random.default_rng(seed)
    for digit in range(10):
        images = iter(random.permutation(digits.images[digits.target == digit]))
        for part, count in _EACH.items():
            place = folder / part / ("" if part == "new" else str(digit))
            place.mkdir(parents=True, exist_ok=True)
            for number in range(count):
                ink = np.pad(next(images), 2) * (255 / 16)
                image = Image.fromarray((255 - ink).round().astype(np.uint8))
                image.save(place / f"{digit}-{number}.png")
