"""Whether the estimate, the suspects and a rare class's threshold can be believed.

    python benchmarks/trust.py TASKS [--draws 5] [--effort fast] [--only wrong-labels]
    python benchmarks/trust.py --defects FOLDER --positive CLASS

A task is a folder of class folders. Each draw is fitted by `fewfit.fit`, and held against the
task's other images. Every image is embedded once, so with a warm feature cache this is quick.
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

import fewfit
from fewfit.evaluation.class_results import roc
from fewfit.evaluation.decisions import USUAL_RECALL, log_of
from fewfit.evaluation.intervals import cross_validated

PLANTED = 0.05


@dataclass
class Task:
    paths: list[Path]
    labels: np.ndarray
    features: np.ndarray
    effort: str

    @classmethod
    def read(cls, folder: Path, effort: str) -> "Task":
        model = fewfit.fit(folder, effort=effort)
        labels = np.array(model.names)[model.training_set.labels]
        return cls(list(model.record.sources), labels, model.training_set.features, effort)

    def fit(self, rows: np.ndarray, labels: np.ndarray):
        return fewfit.fit([self.paths[row] for row in rows], labels, effort=self.effort)

    def by_class(self, random: np.random.Generator) -> list[np.ndarray]:
        names = random.permutation(np.unique(self.labels))
        return [random.permutation(np.flatnonzero(self.labels == name)) for name in names]


def tried(task: Task, classes: dict[str, np.ndarray], shots: list[int]):
    """A model of each class's first images, and its probabilities for each class's others."""
    parts = [np.split(rows, [count]) for rows, count in zip(classes.values(), shots, strict=True)]
    model = task.fit(np.concatenate([first for first, _ in parts]), np.repeat(list(classes), shots))
    rest = {
        model.names.index(name): model.probabilities(task.features[others])
        for name, (_, others) in zip(classes, parts, strict=True)
    }
    return model, rest


def coverage(model, rest: dict[int, np.ndarray]) -> dict[str, list]:
    if not (estimate := model.estimate):
        return {"no estimate": [True]}
    fresh = np.mean([(found.argmax(axis=1) == label).mean() for label, found in rest.items()])
    return {
        "no estimate": [False],
        "interval covers": [estimate.low <= fresh <= estimate.high],
        "estimate less fresh accuracy": [estimate.accuracy - fresh],
        "width": [estimate.high - estimate.low],
    }


def plain(task: Task, random, shots: int, ways: int | None = None) -> dict[str, list]:
    classes = {task.labels[rows[0]]: rows for rows in task.by_class(random)[:ways]}
    model, rest = tried(task, classes, [shots] * len(classes))
    figures = coverage(model, rest)
    if model.estimate:
        alone = cross_validated(model.estimate.accuracy, shots * len(classes), shots)
        figures["width if no images were related"] = [alone.high - alone.low]
    return figures


def uneven(task: Task, random) -> dict[str, list]:
    """Two thirds of the task's classes make the common one, and the others the rare one."""
    classes = task.by_class(random)
    common, rare = classes[len(classes) // 3 :], classes[: len(classes) // 3]
    pools = {"common": np.concatenate(common), "rare": np.concatenate(rare)}
    pools = {name: random.permutation(rows) for name, rows in pools.items()}
    return with_rare_class(task, pools, [95, 5])


def defects(task: Task, random, positive: str) -> dict[str, list]:
    pools = {"others": task.labels != positive, positive: task.labels == positive}
    pools = {name: random.permutation(np.flatnonzero(mask)) for name, mask in pools.items()}
    return with_rare_class(task, pools, [150, 5])


def with_rare_class(task: Task, pools: dict[str, np.ndarray], shots: list[int]) -> dict[str, list]:
    model, rest = tried(task, pools, shots)
    held_out, (common, rare) = model.record.validation, map(model.names.index, pools)
    shift = held_out.with_decision(model.names[rare], USUAL_RECALL).decision.shift
    others, own = (log_of(rest[at][:, rare]) - log_of(rest[at][:, common]) for at in (common, rare))
    accused = np.isin(np.arange(len(held_out.labels)), held_out.suspects())
    return coverage(model, rest) | {
        "rare images accused": accused[held_out.labels == rare].tolist(),
        "common images accused": accused[held_out.labels == common].tolist(),
        "AUROC": [roc(np.concatenate([own, others]), np.arange(len(own))).auroc],
        "caught with no threshold": [(own > 0).mean()],
        f"caught at --recall {USUAL_RECALL}": [(own + shift > 0).mean()],
        "false alarms there": [(others + shift > 0).mean()],
    }


def wrong_labels(task: Task, random) -> dict[str, list]:
    rows = np.concatenate([rows[:10] for rows in task.by_class(random)])
    labels = task.labels[rows].copy()
    for at in random.choice(len(rows), round(PLANTED * len(rows)), replace=False):
        labels[at] = random.choice(np.setdiff1d(task.labels, labels[at]))
    held_out = task.fit(rows, labels).record.validation
    suspects = {held_out.sources[image] for image in held_out.suspects()}
    named, wrong = np.array([task.paths[r] in suspects for r in rows]), labels != task.labels[rows]
    return {"planted named": named[wrong].tolist(), "right ones named": named[~wrong].tolist()}


TRIALS = {
    "2-classes-of-2": partial(plain, shots=2, ways=2),
    **{f"{shots}-a-class": partial(plain, shots=shots) for shots in (2, 5, 10)},
    "95-and-5": uneven,
    "wrong-labels": wrong_labels,
}


def show(title: str, trial, tasks: dict[str, Task], draws: int, seed: int) -> None:
    figures = defaultdict(lambda: defaultdict(list))
    for name, task in tasks.items():
        for draw in range(draws):
            for figure, values in trial(task, np.random.default_rng([seed, draw])).items():
                figures[figure][name] += values
    print(f"\n| {title}, % | {' | '.join(tasks)} | all | of |\n" + "|---" * (len(tasks) + 3) + "|")
    for figure, by_task in figures.items():
        pooled = [value for values in by_task.values() for value in values]
        means = [np.mean(values or np.nan) for values in (*map(by_task.get, tasks), pooled)]
        cells = " | ".join(f"{100 * mean:.1f}" for mean in means)
        print(f"| {figure} | {cells} | {len(pooled)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path, nargs="?")
    parser.add_argument("--defects", type=Path, help="class folders: 150 good parts and 5 bad")
    parser.add_argument("--positive", help="the class of the bad parts")
    parser.add_argument("--only", nargs="+", choices=list(TRIALS), default=list(TRIALS))
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--effort", default="balanced")
    options = parser.parse_args()
    if options.tasks:
        folders = sorted(options.tasks.glob("*/"))
        tasks = {folder.name: Task.read(folder, options.effort) for folder in folders}
        for title in options.only:
            show(title, TRIALS[title], tasks, options.draws, options.seed)
    if options.defects:
        tasks = {options.defects.name: Task.read(options.defects, options.effort)}
        trial = partial(defects, positive=options.positive)
        show("150 and 5", trial, tasks, options.draws, options.seed)


if __name__ == "__main__":
    main()
