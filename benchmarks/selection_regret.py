"""How much test accuracy the probe's recommendation gives away, beside simpler rules.

    python benchmarks/selection_regret.py TASK... [--shots 5] [--draws 5] [--max-mb 60]

Each TASK is a folder of class folders. A draw compares the networks on `shots` images a class, then
fits each of them on those and tests it on the rest. Regret is the best test accuracy within the
limit less that of the chosen network. Each network embeds each image once, through the cache.

With --paper-time, the first draw also times the probe, with an empty feature cache, and the paper's
protocol on the same networks. That takes far longer than all the rest.
"""

import argparse
import os
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

import numpy as np

import fewfit
from fewfit.backbones.catalogue import expand, usual_rank
from fewfit.comparison.choosing import judge
from fewfit.fitting.efforts import Limits
from fewfit.hardware import processor
from fewfit.inputs.imageset import ImageSet
from fewfit.inputs.labelled import LabelledData, read_labelled
from fewfit.report.comparison.rows import Row
from fewfit.report.tables import Table
from fewfit.workflows.compare import compare

RULES = ("recommended", "usual best", "highest score")


def draw(images: ImageSet, shots: int, seed: int) -> tuple[ImageSet, ImageSet]:
    random, labels = np.random.default_rng(seed), np.array(images.labels)
    members = [random.permutation(np.flatnonzero(labels == name)) for name in images.classes]
    train = images.subset(np.concatenate([own[:shots] for own in members]))
    return train, images.subset(np.concatenate([own[shots:] for own in members]))


def accuracy_on_test(name: str, train: ImageSet, test: ImageSet, size: int | None) -> float:
    model = fewfit.fit(train.sources, train.labels, backbone=name, size=size)
    return fewfit.evaluate(model, test.sources, test.labels).accuracy


def regrets(rows: list[Row], tested: dict[str, float], max_mb: float | None) -> list[float]:
    """In points, for each of the rules. Among equals the usual best is the first one named."""
    allowed = [row for row in judge(rows, Limits(max_mb))[0] if row.within_limits]
    names = [name for name in tested if name in {row.backbone for row in allowed}]
    usual = min(names, key=lambda name: np.inf if usual_rank(name) is None else usual_rank(name))
    chosen = next(row.backbone for row in allowed if row.recommended), usual, allowed[0].backbone
    return [100 * (max(map(tested.get, names)) - tested[name]) for name in chosen]


def time_protocols(train: ImageSet, names: list[str], size: int | None) -> None:
    seconds = {}
    for protocol, options in {"probe": {}, "finetune": {"give_up": False}}.items():
        with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, FEWFIT_CACHE=cache):
            began = time.perf_counter()
            compare(LabelledData(train), backbone=names, protocol=protocol, size=size, **options)
            seconds[protocol] = time.perf_counter() - began
    probe, paper = seconds.values()
    print(f"Probe {probe:.1f} s, the paper's protocol {paper:.1f} s: 1/{paper / probe:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path, nargs="+")
    parser.add_argument("--backbone", action="append", help="the default is the shortlist")
    parser.add_argument("--shots", type=int, default=5)
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--max-mb", type=float, default=60, help="scored beside having no limit")
    parser.add_argument("--size", type=int)
    parser.add_argument("--paper-time", action="store_true")
    options = parser.parse_args()

    names, found = options.backbone or expand("shortlist"), defaultdict(list)
    for task in options.tasks:
        images = read_labelled(task).train
        for seed in range(options.draws):
            train, test = draw(images, options.shots, seed)
            rows = compare(LabelledData(train), backbone=names, size=options.size).rows
            rows = [row for row in rows if row.status == "ok"]
            scored = [name for name in names if name in {row.backbone for row in rows}]
            tested = {name: accuracy_on_test(name, train, test, options.size) for name in scored}
            print(task.name, seed, {name: round(value, 3) for name, value in tested.items()})
            for limit in (options.max_mb, None):
                for key in (task.name, "mean"):
                    found[limit, key].append(regrets(rows, tested, limit))
            if options.paper_time and (task, seed) == (options.tasks[0], 0):
                time_protocols(train, scored, options.size)
    lines = [
        [
            key,
            f"{limit:g} MB" if limit else "none",
            *np.mean(found[limit, key], 0).round(2).tolist(),
        ]
        for limit in (options.max_mb, None)
        for key in (*(task.name for task in options.tasks), "mean")
    ]
    print(Table(["Task", "Limit", *RULES], lines, [f"Regret in points. {processor()}"]).markdown())


if __name__ == "__main__":
    main()
