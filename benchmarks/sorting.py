"""Does `fewfit sort` make fewer mistakes than plain zero-shot, however the classes are spread?

python benchmarks/sorting.py TASKS/development --without glyphs

Each task is a folder of classes, whose names are all that either way is told. Plain zero-shot gives
each image the name whose text is closest, with the same network and the same texts as `sort`.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import fewfit
from fewfit.evaluation.intervals import mean_and_ci95
from fewfit.features.pipeline import encode
from fewfit.sorting.networks import describe_names, networks_for, text_columns

Draw = tuple[list[Path], list[str]]  # the files, and the names to sort them by


def draws(task: Path, count: int) -> Iterator[tuple[str, Draw]]:
    files = {folder.name: sorted(folder.iterdir()) for folder in sorted(task.iterdir())}
    random, whole = np.random.default_rng(0), min(map(len, files.values()))

    def drawn(shares: list[float]) -> Draw:
        names = random.permutation(list(files)).tolist()[: len(shares)]
        kept = [
            files[name][place]
            for name, share in zip(names, shares, strict=True)
            for place in random.permutation(whole)[: round(share * whole)]
        ]
        return kept, names

    classes = len(files)
    yield "Even", drawn([1] * classes)
    for _ in range(count):
        yield "Long tail, 10:1", drawn(np.geomspace(1, 0.1, classes).tolist())
        yield "A name with no photo", drawn([1] * (classes - 1) + [0])
        yield "Photos of 3 names only", drawn([1] * 3 + [0] * (classes - 3))
        yield "3 classes, 15:2:1", drawn([1, 2 / 15, 1 / 15])


def errors(files: list[Path], names: list[str]) -> tuple[float, float]:
    """Of plain zero-shot, and of `sort`."""
    truth, networks = np.array([file.parent.name for file in files]), networks_for(files)
    assert networks.open_large
    encoder = networks.open_large()[0]
    images = encode([encoder.engine("cpu")], networks.preprocessing, files)
    outputs = np.array([image.features[text_columns([encoder])] for image in images])
    plain = np.array(names)[(outputs @ describe_names(names).T).argmax(axis=1)]
    with tempfile.TemporaryDirectory() as folder:
        result = fewfit.sort(files, names, output=Path(folder, "sorted"), link=True, device="cpu")
    return (plain != truth).mean(), (np.array([it.label for it in result.images]) != truth).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("--without", nargs="*", default=[], help="tasks that have no names")
    parser.add_argument("--draws", type=int, default=3)
    options = parser.parse_args()

    results: dict[str, dict[str, list[tuple[float, float]]]] = {}
    for task in sorted(filter(Path.is_dir, options.tasks.iterdir())):
        for kind, draw in draws(task, options.draws) if task.name not in options.without else ():
            results.setdefault(kind, {}).setdefault(task.name, []).append(errors(*draw))
    print("| Folder | Zero-shot errors, % | `sort` | Ratio | Fewer by (95% interval over tasks) |")
    print("|---|--:|--:|--:|--:|")
    for kind, tasks in results.items():
        found = 100 * np.array([np.mean(each, axis=0) for each in tasks.values()])
        (plain, ours), (gain, half) = found.mean(axis=0), mean_and_ci95(found[:, 0] - found[:, 1])
        print(
            f"| {kind} | {plain:.1f} | {ours:.1f} | {ours / plain:.2f} | {gain:.1f} ± {half:.1f} |"
        )
    for name, ((plain, ours),) in results["Even"].items():
        print(f"| Even: {name} | {100 * plain:.1f} | {100 * ours:.1f} | | |")


if __name__ == "__main__":
    main()
