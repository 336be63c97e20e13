"""Whether exported files give their model's answers, from image files.

    python benchmarks/export_agreement.py TASKS [--effort fast] [--tune lora] [--most 100]

A task is a folder of class folders. A model learns from five images a class, and it and its two
exports label the rest, or at most --most of them. The last column is the most that a probability
changes when eight images go through a file as one batch.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import fewfit
from fewfit.images.decode import decode
from fewfit.inputs.labelled import read_labelled
from fewfit.runtime.session import INPUT

COLUMNS = ["Images", "Float: same", "int8: same", "Model: right", "int8: right", "Batch"]


def batch_change(file: Path, pixels: np.ndarray, alone: np.ndarray) -> float:
    import onnxruntime  # after fewfit has switched its telemetry off

    together = onnxruntime.InferenceSession(file).run(["probabilities"], {INPUT: pixels})[0]
    return float(np.abs(together - alone).max())


def measure(task: Path, options: argparse.Namespace) -> list[float]:
    images, random = read_labelled(task).train, np.random.default_rng(0)
    labels = np.array(images.labels)
    classes = [random.permutation(np.flatnonzero(labels == name)) for name in images.classes]
    train = images.subset(np.concatenate([rows[:5] for rows in classes]))
    rest = random.permutation(np.concatenate([rows[5:] for rows in classes]))
    test = images.subset(rest[: options.most])
    choices = {name: getattr(options, name) for name in ("effort", "tune", "time_limit")}
    model = fewfit.fit(train.sources, train.labels, **choices)
    pixels = np.stack([decode(source, model.preprocessing) for source in test.sources[:8]])
    found, changes = [model.predict_proba(test.sources).argmax(1)], []
    with tempfile.TemporaryDirectory() as scratch:
        for int8 in (False, True):
            fewfit.export(model, file := Path(scratch, "model.onnx"), int8=int8)
            probabilities = fewfit.load(file).predict_proba(test.sources)
            found.append(probabilities.argmax(1))
            changes.append(batch_change(file, pixels, probabilities[:8]))
    own, exact, small = np.array(model.classes)[found]
    pairs = [(exact, own), (small, own), (own, test.labels), (small, test.labels)]
    return [len(own), *(np.sum(first == second) for first, second in pairs), max(changes)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("--effort", default="balanced")
    parser.add_argument("--tune", default="auto")
    parser.add_argument("--time-limit", type=float)
    parser.add_argument("--most", type=int)
    options = parser.parse_args()
    print("| Task |", " | ".join(COLUMNS), "|\n" + "|---" * (len(COLUMNS) + 1))
    rows = []
    for task in sorted(options.tasks.glob("*/")):
        rows.append(measure(task, options))
        print(f"| {task.name} |", " | ".join(f"{value:.4g}" for value in rows[-1]), "|", flush=True)
    images, exact, small, own_right, small_right, batch = np.array(rows).T
    same = (f"{each.sum() / images.sum():.2%}" for each in (exact, small))
    print("Same label: float {}, int8 {},".format(*same), f"of {images.sum():.0f} images.")
    loss = 100 * np.mean((own_right - small_right) / images)
    print(f"int8 loses {loss:.2f} points. Batch-mates change {batch.max():.1g} at most.")


if __name__ == "__main__":
    main()
