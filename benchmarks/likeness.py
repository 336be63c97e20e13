"""Whether copies are found, different images are kept apart, and relatives share a fold.

    python benchmarks/likeness.py copies TASKS [--also FOLDER]
    python benchmarks/likeness.py relatives TASKS [--draws 5] [--effort fast]
    python benchmarks/likeness.py scaling

A task is a folder of class folders. `--also` adds one, such as parts before a fixed camera.
"""

import argparse
import random
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from likeness_images import EDITS, augmented, cropped, hard_kinds, saved
from PIL import Image

import fewfit
from fewfit.evaluation.likeness import copies_of, find_groups, find_pictures
from fewfit.features.pipeline import encode
from fewfit.features.taps import OUTPUT
from fewfit.images.decode import thumbnail
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.signature import SIGNATURE_WIDTH

EDITED = 30  # of each task's images, for each edit
WAYS, PHOTOS, SHOTS, VERSIONS = 6, 10, 5, 3


def signed(sources: list) -> tuple[list[str], np.ndarray]:
    read = list(encode([], Preprocessing(), sources, signed=True))
    return [image.hash for image in read], np.array([image.signature for image in read])


def copies(tasks: list[Path]) -> None:
    print("task", "images", "called copies", *EDITS, "to another", sep=" | ")
    dice, hits = random.Random(1), []
    for task in tasks:
        files = sorted(task.glob("*/*"))
        hashes, signatures = signed(files)
        pictures, rows = find_pictures(hashes, signatures), dice.sample(range(len(files)), EDITED)
        edited = [signed([edit(Image.open(files[row])) for row in rows]) for edit in EDITS.values()]
        found = np.array([copies_of(signatures, each) for _, each in edited])
        hits.append((found >= 0) & (pictures[found] == pictures[rows]))
        called, astray = len(files) - pictures.max() - 1, (found >= 0).sum() - hits[-1].sum()
        print(task.name, len(files), called, *hits[-1].sum(axis=1), astray, sep=" | ")
        for picture in np.flatnonzero(np.bincount(pictures) > 1):
            print("  look at", *(files[row] for row in np.flatnonzero(pictures == picture)))
    print(f"Found {np.sum(hits)} of {np.size(hits)} copies.\n")
    photos = [task for task in tasks if min(Image.open(next(task.glob("*/*"))).size) >= 340]
    scene = Image.open(min(photos[0].glob("*/*"))).convert("RGB")
    print("kind", "images", "called copies", "their JPEG copies found", sep=" | ")
    for kind, images in hard_kinds(scene, dice, EDITED).items():
        hashes, signatures = signed(images)
        again = signed([EDITS["JPEG 85"](thumbnail(image, 1000)) for image in images])[1]
        called = EDITED - find_pictures(hashes, signatures).max() - 1
        found = (copies_of(signatures, again) == np.arange(EDITED)).sum()
        print(kind, EDITED, called, found, sep=" | ")


def versions(file: Path, edit, rank: int) -> list:
    """Only a class's first photos are ever learnt from, so the others need one version."""
    if not edit:
        return [file]
    image, dice = Image.open(file).convert("RGB"), random.Random(file.name)
    return [saved(edit(image, dice), quality=90) for _ in range(VERSIONS if rank < PHOTOS else 1)]


def relatives(tasks: list[Path], draws: int, effort: str) -> None:
    """The estimate beside the accuracy on fresh photos that were edited in the same way."""
    print("edit", "task", "covered", "estimate less fresh", "width", "groups a photo", sep=" | ")
    kinds = {"none": None, "crops": cropped, "augmentations": augmented}
    for name, edit in kinds.items():
        figures = defaultdict(list)
        for task in tasks:
            classes = [sorted(folder.iterdir()) for folder in sorted(task.iterdir())[:WAYS]]
            photos = [
                [versions(file, edit, rank) for rank, file in enumerate(files)] for files in classes
            ]
            for draw in range(draws):
                figures[task.name].append(one_draw(photos, random.Random(draw), effort))
        figures["all"] = [row for rows in figures.values() for row in rows]
        for task_name, rows in figures.items():
            print(name, task_name, *(f"{each:.2f}" for each in np.mean(rows, axis=0)), sep=" | ")


def one_draw(photos: list[list[list]], dice: random.Random, effort: str) -> list[float]:
    parts: tuple[list, list] = [], []
    for label, own in enumerate(photos):
        drawn = dice.sample(own[:PHOTOS], PHOTOS) + own[PHOTOS:]
        parts[0].extend((image, label) for images in drawn[:SHOTS] for image in images)
        parts[1].extend((images[0], label) for images in drawn[SHOTS:])
    (images, labels), (fresh, truth) = (map(list, zip(*part, strict=True)) for part in parts)
    model = fewfit.fit(images, labels, effort=effort)
    accuracy, estimate = np.mean(np.equal(model.predict(fresh), truth)), model.estimate
    groups = (model.training_set.groups.max() + 1) / (SHOTS * len(photos))
    covered = estimate.low <= accuracy <= estimate.high
    return [covered, estimate.accuracy - accuracy, estimate.high - estimate.low, groups]


def scaling() -> None:
    """Random signatures and features, of which one in ten is a copy."""
    generator = np.random.default_rng(0)
    taps = [OUTPUT.model_copy(update={"width": 1280})]
    print("images", "copies found", "CPU seconds for copies", "for relatives", sep=" | ")
    for count in (5_000, 50_000):
        signatures = 5 * generator.standard_normal((count, SIGNATURE_WIDTH), np.float32)
        extremes = signatures[:, -8 * 36 :].reshape(count, 4, 2, 36)
        signatures[:, -8 * 36 :] = (np.abs(extremes) * [[1], [-1]]).reshape(count, -1)
        signatures[::10] = signatures[1::10] + generator.normal(0, 0.1, signatures[::10].shape)
        signatures[:, :2] = 256
        features = generator.standard_normal((count, 1280), np.float32).astype(np.float16)
        began = time.process_time()
        pictures = find_pictures(list(map(str, range(count))), signatures.astype(np.float16))
        between = time.process_time()
        find_groups(pictures, [None] * count, [""] * count, pictures % 10, taps, features)
        seconds = (f"{each:.1f}" for each in (between - began, time.process_time() - between))
        print(count, f"{count - pictures.max() - 1} of {count // 10}", *seconds, sep=" | ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["copies", "relatives", "scaling"])
    parser.add_argument("tasks", type=Path, nargs="?")
    parser.add_argument("--also", type=Path, action="append", default=[])
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--effort", default="fast")
    options = parser.parse_args()
    if options.what == "scaling":
        return scaling()
    tasks = sorted(options.tasks.iterdir()) + options.also
    return (
        copies(tasks)
        if options.what == "copies"
        else relatives(tasks, options.draws, options.effort)
    )


if __name__ == "__main__":
    main()
