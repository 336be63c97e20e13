"""The published networks on real images. It downloads them, so `make test` leaves it out."""

import json
import subprocess
import sys

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

# The default's three networks got 94 of these 100 right. The margin is for rounding.
LEAST_ACCURACY = 0.92


def fewfit(*arguments):
    command = [sys.executable, "-m", "fewfit", *map(str, arguments), "--json"]
    return json.loads(subprocess.check_output(command))


def write_digits(folder, rows):
    digits = load_digits()
    names = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
    for digit, name in enumerate(names):
        (folder / name).mkdir(parents=True)
        for row in rows:
            ink = np.pad(digits.images[digits.target == digit][row], 2) * (255 / 16)
            Image.fromarray((255 - ink).astype(np.uint8)).save(folder / name / f"{row}.png")
    return folder


def test_the_default_reads_handwritten_digits_from_five_of_each(tmp_path):
    model, test = tmp_path / "model", write_digits(tmp_path / "test", range(10, 170, 16))
    fewfit("fit", write_digits(tmp_path / "train", range(0, 170, 34)), "-o", model)
    fewfit("predict", model, test / "one", "-o", tmp_path / "labels.csv")
    assert (tmp_path / "labels.csv").read_text().count("\n") == 11
    accuracy = fewfit("evaluate", model, test)["accuracy"]
    print("accuracy", accuracy)
    assert accuracy >= LEAST_ACCURACY

    weights = sum(file.stat().st_size for file in model.rglob("backbone.safetensors"))
    assert sum(file.stat().st_size for file in model.rglob("*")) <= 1.1 * weights
