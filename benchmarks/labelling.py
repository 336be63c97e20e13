"""Does labelling what the page suggests give fewer errors than labelling as many at random?

python benchmarks/labelling.py TASKS --effort fast

TASKS holds one folder a task, each with a folder a class. A draw keeps a third of every class for
testing, starts from a few labelled images a class, and treats the rest as unlabelled. Both ways
then label the same number of images, a page at a time, with a refit after each page.
"""

import argparse
from pathlib import Path

import numpy as np

import fewfit
from fewfit.classifier.classifier import Classifier
from fewfit.classifier.ridge import RidgeHead, fit_head
from fewfit.evaluation.intervals import mean_and_ci95
from fewfit.web.suggesting import PAGE_SIZE, suggest


def errors(model: Classifier, shots: int, pages: int, seed: int) -> tuple[float, float, float]:
    """The error at the start, after random labels, and after suggested ones."""
    training_set, random = model.training_set, np.random.default_rng(seed)
    start, test, pool = [], [], []
    for label in range(len(model.names)):
        rows = random.permutation(np.flatnonzero(training_set.labels == label)).tolist()
        third = len(rows) // 3
        test += rows[:third]
        start += rows[third : third + shots]
        pool += rows[third + shots :]
    pool = random.permutation(pool).tolist()

    def fitted(rows: list[int]) -> RidgeHead:
        """The head that a refit makes. Its estimate plays no part in suggestions or labels."""
        features, labels, groups = (
            training_set.features[rows],
            training_set.labels[rows],
            training_set.groups[rows],
        )
        return fit_head(model.head.space.taps, features, labels, groups)

    def error(head: RidgeHead) -> float:
        predicted = head.scores(training_set.features[test]).argmax(axis=1)
        return float((predicted != training_set.labels[test]).mean())

    labelled, head = list(start), fitted(start)
    at_start = error(head)
    for _ in range(pages):
        left = [row for row in pool if row not in labelled]
        picks = suggest(
            head, training_set.features[left], training_set.features[labelled], PAGE_SIZE
        )
        labelled += [left[pick] for pick in picks]
        head = fitted(labelled)
    return at_start, error(fitted(start + pool[: len(labelled) - len(start)])), error(head)


def show(name: str, draws: np.ndarray) -> None:
    start, at_random, suggested = 100 * draws.mean(axis=0)
    gain, half = mean_and_ci95(100 * (draws[:, 1] - draws[:, 2]))
    print(f"| {name} | {start:.1f} | {at_random:.1f} | {suggested:.1f} | {gain:.1f} ± {half:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("--effort", default="fast")
    parser.add_argument("--shots", type=int, default=2, help="labelled images a class at first")
    parser.add_argument("--pages", type=int, default=3, help=f"of {PAGE_SIZE} images each")
    parser.add_argument("--draws", type=int, default=20)
    options = parser.parse_args()

    print("| Task | Errors at first, % | Random | Suggested | Fewer by (95% interval) |")
    print("|---|---|---|---|---|")
    results = []
    for number, task in enumerate(sorted(filter(Path.is_dir, options.tasks.iterdir()))):
        # Only the features of this fit are used, and they owe nothing to the labels.
        model = fewfit.fit(task, effort=options.effort, tune="none")
        seeds = range(number * options.draws, (number + 1) * options.draws)
        results.append([errors(model, options.shots, options.pages, seed) for seed in seeds])
        show(task.name, np.array(results[-1]))
    show("Mean", np.mean(results, axis=0))


if __name__ == "__main__":
    main()
