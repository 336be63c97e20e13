"""fewfit beside its baselines, on the same draws of every task in a folder of tasks.

    python benchmarks/accuracy.py TASKS/development --shots 1 5 [--earlier PYTHON] [--names]
    python benchmarks/accuracy.py TASKS/development --unlabelled TASKS/unlabelled

A task is a folder of class folders; `tasks.py` builds them. A draw trains on some images of each
class and tests on the rest. Intervals are 95%, over draws of the mean of the tasks; with one draw,
over the tasks.
"""

import argparse
import logging
from collections import defaultdict
from pathlib import Path

import baselines
import numpy as np

import fewfit
from fewfit.evaluation.intervals import mean_and_ci95

Paths = tuple[Path, ...]


def photos(folder: Path) -> Paths:
    return tuple(sorted(folder.glob("*/*")))


def labels_of(paths: Paths) -> np.ndarray:
    return np.array([path.parent.name for path in paths])


def by_class(labels: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
    return [random.permutation(np.flatnonzero(labels == name)) for name in np.unique(labels)]


def error(found, truth: np.ndarray) -> float:
    return 100 * (np.array(found) != truth).mean()


def scored(name: str, model, images: list[Path], truth: np.ndarray) -> dict[str, float]:
    results = model.label(images)
    wrong = error([each.label for each in results], truth)
    confidence = 100 * np.mean([each.confidence for each in results])
    figures = {"error": wrong, "confidence less accuracy": confidence - (100 - wrong)}
    figures["own images unfamiliar"] = 100 * np.mean([r.status == "unfamiliar" for r in results])
    if estimate := model.estimate:
        figures["interval covers"] = 100 * (estimate.low <= 1 - wrong / 100 <= estimate.high)
    if len(model.stages) > 1:
        figures["cost of stopping"] = wrong - error(model.in_full().predict(images), truth)
    for number, stage in enumerate(model.stages[1:], 2):
        reached = [len(each.features) >= stage.width for each in results]
        figures[f"reach stage {number}"] = 100 * np.mean(reached)
    return {f"{name}: {figure}": value for figure, value in figures.items()}


def other_names(labels: np.ndarray, random: np.random.Generator) -> dict[str, np.ndarray]:
    """Numbers that say nothing, not even of digits; and each class under another's name."""
    names, positions = np.unique(labels, return_inverse=True)
    order, shuffled = random.permutation(len(names)), names.copy()
    shuffled[order] = names[np.roll(order, 1)]
    return {"numbers": (order + 101).astype(str)[positions], "shuffled names": shuffled[positions]}


def pools(pool: Paths, strangers: list[Path], random: np.random.Generator) -> dict[str, list[Path]]:
    classes = by_class(labels_of(pool), random)
    shares = random.permutation(np.geomspace(1, 0.05, len(classes)))
    tail = [rows[: round(share * len(rows))] for rows, share in zip(classes, shares, strict=True)]
    mixed = [pool[row] for row in random.permutation(len(pool))]
    return {
        f"{len(pool)} unlabelled": mixed,
        "50 unlabelled": mixed[:50],
        "long-tailed": [pool[row] for row in np.concatenate(tail)],
        "a third strangers": [*mixed[:400], *random.permutation(strangers)[:200]],
    }


def one_draw(paths: Paths, strangers: list[Path], shots: int, seed: list[int], options):
    labels, random = labels_of(paths), np.random.default_rng(seed)
    train = np.concatenate([rows[:shots] for rows in by_class(labels, random)])
    test = np.setdiff1d(np.arange(len(paths)), train)
    known, new, draw = [paths[i] for i in train], [paths[i] for i in test], (labels, train, test)

    def fit(names=labels, **more):
        return fewfit.fit(
            known, names[train], effort=options.effort, backbone=options.backbone, **more
        )

    theirs = {"recipe": baselines.logistic(baselines.recipe_features(paths), *draw)}
    if options.earlier:
        theirs["earlier release"] = options.earlier(known, labels[train], new)
    if options.effort != "fast" and not options.backbone:
        features = baselines.siglip_features(paths)
        theirs["SigLIP 2, logistic"] = baselines.logistic(features, *draw)
        theirs["SigLIP 2, Tip-Adapter"] = baselines.tip_adapter(features, *draw)
    found = {f"{name}: error": error(each, labels[test]) for name, each in theirs.items()}
    found |= scored("fewfit", model := fit(), new, labels[test])
    flagged = [each.status == "unfamiliar" for each in model.label(strangers[::8])]
    found["fewfit: other tasks' unfamiliar"] = 100 * np.mean(flagged)
    if options.effort == "best":
        usual = fewfit.fit(known, labels[train], backbone=options.backbone).predict(new)
        found["fewfit less its usual effort"] = found["fewfit: error"] - error(usual, labels[test])
    for name in theirs:
        found[f"fewfit less {name}"] = found["fewfit: error"] - found[f"{name}: error"]
    for name, names in other_names(labels, random).items() if options.names else ():
        found[f"{name}: error"] = error(fit(names).predict(new), names[test])
    if options.unlabelled:
        kinds = pools(photos(options.unlabelled / paths[0].parents[1].name), strangers, random)
        for name, pool in list(kinds.items())[: None if options.awkward else 1]:
            found |= scored(name, fit(unlabelled=pool), new, labels[test])
        small = fit(unlabelled=next(iter(kinds.values())), max_mb=30)
        found |= scored("under 30 MB", small, new, labels[test]) | {
            "under 30 MB: MB": small.size_mb
        }
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("--only", nargs="+", help="these tasks")
    parser.add_argument("--shots", type=int, nargs="+", default=[5])
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--effort", default="balanced")
    parser.add_argument("--backbone", help="in place of the effort's networks")
    parser.add_argument("--earlier", type=baselines.Earlier, help="a Python with another release")
    parser.add_argument("--names", action="store_true", help="also with numbers and wrong names")
    parser.add_argument("--unlabelled", type=Path, help="a folder of more images for each task")
    parser.add_argument("--awkward", action="store_true", help="also few, uneven and strange ones")
    options = parser.parse_args()
    logging.disable(logging.INFO)
    tasks = {task.name: photos(task) for task in sorted(options.tasks.glob("*/"))}
    chosen = options.only or list(tasks)
    for shots in options.shots:
        figures = defaultdict(list)
        for task in chosen:
            strangers = [path for other in tasks if other != task for path in tasks[other][::3]]
            for draw in range(options.draws):
                found = one_draw(tasks[task], strangers, shots, [options.seed, draw], options)
                for name, value in found.items():
                    figures[name].append(value)
        print(f"\n| {shots}-shot, % | {' | '.join(chosen)} | mean |\n" + "|---" * (len(chosen) + 2))
        for name, values in figures.items():
            table = np.reshape(values, (len(chosen), -1))
            mean, half = mean_and_ci95(table.mean(axis=0) if options.draws > 1 else table)
            cells = " | ".join(f"{value:.1f}" for value in table.mean(axis=1))
            print(f"| {name} | {cells} | {mean:.2f} ± {half:.2f} |", flush=True)


if __name__ == "__main__":
    main()
