"""fewfit beside the expert recipe, on the same draws of every task in a folder of tasks.

    python benchmarks/accuracy.py TASKS --shots 1 5 10 --draws 5 [--effort fast] [--trust]

A task is a folder of class folders. A draw trains on some images of each class and tests on the
rest. Intervals are 95%, over draws of the mean of the tasks; with one draw, over the tasks.
"""

import argparse
import hashlib
from collections import defaultdict
from pathlib import Path

import numpy as np
import recipe

import fewfit
from fewfit.classifier.joint import joint_probabilities
from fewfit.classifier.rows import unit
from fewfit.evaluation.intervals import mean_and_ci95, wilson
from fewfit.features.compiling import prepare_encoder
from fewfit.features.pipeline import encode
from fewfit.files import feature_cache_folder


def baseline_features(paths: list[Path], backbone: str) -> np.ndarray:
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]
    file = feature_cache_folder() / "baseline" / f"{backbone}-{digest}.npy"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        np.save(file, recipe.embed(paths, backbone))
    return np.load(file)


def compiled_features(paths: list[Path], backbone: str) -> np.ndarray:
    """The network's output as fewfit computes and caches it: stretched, and perhaps in int8."""
    encoder = prepare_encoder(backbone)
    images = encode([encoder.engine("cpu")], encoder.record.spec.preprocessing, paths)
    return unit(np.stack([image.features[: encoder.record.taps[0].width] for image in images]))


def by_class(labels: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
    return [random.permutation(np.flatnonzero(labels == name)) for name in np.unique(labels)]


def joint_gains(model, features, labels, random) -> dict[str, float]:
    """Points gained by labelling together, in four kinds of batch."""
    classes, names = by_class(labels, random), np.array(model.classes)
    counts = random.multinomial(len(labels) // 2, random.dirichlet([2] * len(classes)))
    batches = {
        "balanced": [np.concatenate(classes)],
        "Dirichlet(2)": [np.concatenate([c[:n] for c, n in zip(classes, counts, strict=True)])],
        "one class": classes,
        "one image": [rows[:1] for rows in classes],
    }

    def gain(rows):
        together = names[joint_probabilities(model, features[rows]).argmax(1)]
        apart = names[model.probabilities(features[rows]).argmax(1)]
        return 100 * ((together == labels[rows]).mean() - (apart == labels[rows]).mean())

    return {f"joint gain, {kind}": np.mean(list(map(gain, all_))) for kind, all_ in batches.items()}


def trust(model, results, labels, strangers, random) -> dict[str, float]:
    right = np.array([result.label for result in results]) == labels
    figures = {
        "confidence less accuracy": 100 * (np.mean([r.confidence for r in results]) - right.mean()),
        "own images unfamiliar": 100 * np.mean([r.status == "unfamiliar" for r in results]),
        "other tasks' unfamiliar": 100
        * np.mean([r.status == "unfamiliar" for r in model.label(strangers)] or np.nan),
    }
    if estimate := model.estimate:
        plain = wilson(estimate.accuracy, len(model.training_set))
        figures["interval covers"] = 100 * (estimate.low <= right.mean() <= estimate.high)
        figures["width over Wilson's"] = (estimate.high - estimate.low) / (plain.high - plain.low)
    features = np.array([result.features for result in results])
    return figures | joint_gains(model, features, labels, random)


def measure(tasks: dict[str, list[Path]], shots: int, options) -> dict[str, np.ndarray]:
    """Each figure as [tasks, draws]."""
    figures = defaultdict(list)
    for task, paths in tasks.items():
        labels = np.array([path.parent.name for path in paths])
        embed = compiled_features if options.compiled_baseline else baseline_features
        baseline = embed(paths, options.baseline)
        strangers = [path for other in tasks if other != task for path in tasks[other][::25]]
        for draw in range(options.draws):
            random = np.random.default_rng([options.seed, draw])
            train = np.concatenate([rows[:shots] for rows in by_class(labels, random)])
            test = np.setdiff1d(np.arange(len(paths)), train)
            model = fewfit.fit(
                [paths[i] for i in train],
                labels[train],
                effort=options.effort,
                backbone=options.backbone,
                precision=options.precision,
                time_limit=options.time_limit,
            )
            results = model.label([paths[i] for i in test])
            theirs = recipe.logistic(baseline[train], labels[train]).predict(baseline[test])
            found = {
                "baseline error": 100 * (theirs != labels[test]).mean(),
                "fewfit error": 100 * (labels[test] != [r.label for r in results]).mean(),
            }
            if options.against:
                other = fewfit.fit([paths[i] for i in train], labels[train], effort=options.against)
                wrong = labels[test] != other.predict([paths[i] for i in test])
                found[f"{options.against} error"] = 100 * wrong.mean()
                found[f"less {options.against}"] = found["fewfit error"] - 100 * wrong.mean()
            if options.trust:
                found |= trust(model, results, labels[test], strangers, random)
            for name, value in found.items():
                figures[name].append(value)
    return {name: np.reshape(values, (len(tasks), -1)) for name, values in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("--shots", type=int, nargs="+", default=[5])
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--effort", default="balanced")
    parser.add_argument("--against", help="another effort to score on the same draws")
    parser.add_argument("--backbone", action="append")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--time-limit", type=float)
    parser.add_argument("--baseline", default=recipe.BACKBONE, help="the recipe's network")
    parser.add_argument("--compiled-baseline", action="store_true", help="on fewfit's features")
    parser.add_argument("--trust", action="store_true", help="also intervals, statuses and --joint")
    options = parser.parse_args()
    tasks = {task.name: recipe.photos(task) for task in sorted(options.tasks.glob("*/"))}
    for shots in options.shots:
        figures = measure(tasks, shots, options)
        ours, theirs = figures["fewfit error"], figures["baseline error"]
        print(f"\n| {shots}-shot, % | {' | '.join(tasks)} | mean |\n" + "|---" * (len(tasks) + 2))
        for name, values in {**figures, "paired difference": ours - theirs}.items():
            mean, half = mean_and_ci95(values.mean(axis=0) if options.draws > 1 else values)
            cells = " | ".join(f"{value:.1f}" for value in values.mean(axis=1))
            print(f"| {name} | {cells} | {mean:.2f} ± {half:.2f} |")
        print(f"\nError over the baseline's: {ours.mean() / theirs.mean():.3f}", flush=True)


if __name__ == "__main__":
    main()
