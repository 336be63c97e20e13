"""How the time and memory of `fit --effort fast` and `predict` grow, with an empty feature cache.

    python benchmarks/scaling.py DATA [--sizes 5000 50000] [--many FOLDER ...] [--classes 1000]

DATA is a folder of class folders. Under --many, every folder that holds images is a class, as each
of Omniglot's characters is. Each model labels the images that it was fitted on.
"""

import argparse
import random
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from timing import FEWFIT, run

from fewfit.hardware import processor
from fewfit.inputs.finding import find_images
from fewfit.inputs.labelled import read_labelled

Classes = list[list[Path]]


def sampled(data: Path, size: int) -> Classes:
    """`size` images, with the classes in their proportions."""
    images = read_labelled(data).train
    if size > len(images):
        sys.exit(f"{data} has only {len(images):,} images. Give smaller --sizes.")
    classes = defaultdict(list)
    for row in sorted(random.Random(0).sample(range(len(images)), size)):
        classes[images.labels[row]].append(images.sources[row])
    return list(classes.values())


def leaves(folders: list[Path], count: int) -> Classes:
    classes = defaultdict(list)
    for image in find_images(folders):
        classes[image.parent].append(image)
    if count > len(classes):
        sys.exit(f"--many has only {len(classes):,} folders of images. Give fewer --classes.")
    return random.Random(0).sample(list(classes.values()), count)


def measure(classes: Classes) -> list[float]:
    """Seconds and peak MB of fit, and then of predict."""
    with tempfile.TemporaryDirectory() as scratch:
        data, model, table = (Path(scratch, name) for name in ("data", "model", "labels.csv"))
        for label, images in enumerate(classes):
            (data / str(label)).mkdir(parents=True)
            for number, image in enumerate(images):
                (data / str(label) / f"{label}-{number}{image.suffix}").symlink_to(image.resolve())
        fit = run([*FEWFIT, "fit", data, "-o", model, "--effort", "fast"])
        return [*fit, *run([*FEWFIT, "predict", model, data, "-o", table])]


def report(classes: Classes) -> list[float]:
    figures = measure(classes)
    row = "| {:,} | {:,} | {:.1f} | {:,.0f} | {:.1f} | {:,.0f} |"
    print(row.format(sum(map(len, classes)), len(classes), *figures), flush=True)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sizes", type=int, nargs=2, default=[5000, 50000])
    parser.add_argument("--many", type=Path, nargs="+")
    parser.add_argument("--classes", type=int, default=1000)
    options = parser.parse_args()
    many = leaves(options.many, options.classes) if options.many else None
    small, large = (sampled(options.data, size) for size in options.sizes)
    measure([images[:1] for images in small[:2]])  # downloads and compiles, once for a machine

    print(f"{processor()}\n")
    print("| Images | Classes | fit, s | fit, peak MB | predict, s | predict, peak MB |")
    print("|---|---|---|---|---|---|")
    ratios = [after / before for before, after in zip(report(small), report(large), strict=True)]
    growth = options.sizes[1] / options.sizes[0]
    print(f"| × {growth:.3g} | |", *(f"× {ratio:.2f} |" for ratio in ratios), flush=True)
    if many:
        report(many)


if __name__ == "__main__":
    main()
