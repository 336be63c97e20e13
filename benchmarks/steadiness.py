"""How far the float export, and a change too small to see, move the default's answers.

    python benchmarks/steadiness.py TASK... [--images 50]

Each model learns from five images a class. The change moves one pixel value in a hundred by a
level or two.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from accuracy import by_class, labels_of, photos
from PIL import Image

import fewfit


def nudged(path: Path, random: np.random.Generator) -> np.ndarray:
    pixels = np.asarray(Image.open(path).convert("RGB"))
    steps = random.choice([-2, -1, 1, 2], pixels.shape) * (random.random(pixels.shape) < 0.01)
    return (pixels + steps).clip(0, 255).astype(np.uint8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path, nargs="+")
    parser.add_argument("--images", type=int, default=50)
    options = parser.parse_args()
    print("| Task | Images | Export's label the same | Moved by over 0.02 | Moved at most |")
    for task in options.tasks:
        paths, random = photos(task), np.random.default_rng(0)
        train = np.concatenate([rows[:5] for rows in by_class(labels_of(paths), random)])
        test = random.permutation(np.setdiff1d(np.arange(len(paths)), train))[: options.images]
        model = fewfit.fit([paths[i] for i in train], labels_of(paths)[train])
        new = [paths[i] for i in test]
        own, changed = model.predict_proba(new), [nudged(path, random) for path in new]
        moved = np.abs(model.predict_proba(changed).max(axis=1) - own.max(axis=1))
        with tempfile.TemporaryDirectory() as scratch:
            fewfit.export(model, file := Path(scratch, "model.onnx"))
            same = fewfit.load(file).predict_proba(new).argmax(axis=1) == own.argmax(axis=1)
        cells = [task.name, len(new), same.sum(), (moved > 0.02).sum(), f"{moved.max():.3f}"]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
