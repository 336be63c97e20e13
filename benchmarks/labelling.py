"""How many mistakes do the page's questions leave, and does its interval hold the truth?

python benchmarks/labelling.py TASKS/development

Each task is a folder of classes. It is opened as an unlabelled folder, with its classes' names,
and every question is answered from the folder that the image lies in. Mistakes are counted among
the images left unlabelled. The expert recipe gets as many labels at random, and learns from those.
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fewfit.evaluation.intervals import mean_and_ci95
from fewfit.sorting.networks import networks_for
from fewfit.sorting.pool import Pool
from fewfit.web.corrections import Corrections
from fewfit.web.labels import Change, UserLabels
from fewfit.web.learner import Learner
from fewfit.web.questions import Questions

COMPARED_AT, COVERED_AT = 30, (20, 50, 100)


def read(task: Path, effort: str) -> Pool:
    networks = networks_for(files := sorted(task.glob("*/*")), effort)
    pool = Pool(files, networks.small, networks.preprocessing, "cpu", 0)
    rows = pool.read_files(len(files))
    if networks.open_large:
        pool.use_large(networks.open_large())
        pool.read_large(sorted(set(rows)))
    return pool


def answering(pool: Pool, named: bool, seed: int) -> Iterator[tuple[int, float, bool, float]]:
    """After so many labels: the guesses' error, whether the interval covers, and its width."""
    truth = [pool.sources[digest].parent.name for digest in pool.hashes]
    names = {name: name if named else f"class {at}" for at, name in enumerate(sorted(set(truth)))}
    with tempfile.TemporaryDirectory() as subject:
        store = Corrections(Path(subject), is_model=False)
    labels = UserLabels(store, {}, list(names.values()), "")
    learner, questions = Learner(pool, labels, {}), Questions(pool, seed)
    learner.start()
    try:
        while learner.is_behind:
            time.sleep(0.05)
        learner.close()
        count, stops = 0, sorted({COMPARED_AT, *COVERED_AT})
        while count < stops[-1]:
            for digest in questions.next_screen(learner.current()):
                change = Change(id=digest, label=names[truth[pool.rows[digest]]])
                asked = questions.answered([digest], labels.now, learner.guesses)
                labels.change([change], {digest: ""}, asked)
                if (count := count + 1) in stops:
                    guesses = learner.current()
                    rows = np.flatnonzero(guesses.labels < 0).tolist()
                    wrong = sum(guesses.of(row)[0] != names[truth[row]] for row in rows)
                    standing, right = questions.standing(guesses), 1 - wrong / len(truth)
                    # No interval counts as one that misses.
                    low, high = (
                        (standing.estimate.low, standing.estimate.high) if standing else (2, 3)
                    )
                    yield count, wrong / len(rows), low <= right <= high, high - low
    finally:
        shutil.rmtree(store.folder, ignore_errors=True)


def recipe_errors(task: Path, stored: Path, draws: int) -> list[float]:
    from recipe import embed, logistic

    files = sorted(task.glob("*/*"))
    if not (file := stored / f"{task.name}.recipe.npz").exists():
        stored.mkdir(parents=True, exist_ok=True)
        np.savez(file, features=embed(files))
    features, truth = np.load(file)["features"], np.array([each.parent.name for each in files])
    errors = []
    for seed in range(draws):
        given, rest = np.split(np.random.default_rng(seed).permutation(len(files)), [COMPARED_AT])
        errors.append(
            1 - logistic(features[given], truth[given]).score(features[rest], truth[rest])
        )
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("--effort", default="balanced")
    parser.add_argument("--numbered", action="store_true", help="give the classes no real names")
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--stored", type=Path, default=Path("recipe-features"))
    options = parser.parse_args()

    runs, compared = [], []
    print(f"| Task | Recipe's errors after {COMPARED_AT} labels, % | The page's |\n|---|--:|--:|")
    for task in sorted(filter(Path.is_dir, options.tasks.iterdir())):
        pool, seeds = read(task, options.effort), range(options.draws)
        found = np.array([row for it in seeds for row in answering(pool, not options.numbered, it)])
        ours = found[found[:, 0] == COMPARED_AT, 1].mean()
        compared.append([np.mean(recipe_errors(task, options.stored, options.draws)), ours])
        runs.append(found)
        print(f"| {task.name} | {100 * compared[-1][0]:.1f} | {100 * ours:.1f} |", flush=True)
    (recipe, ours), found = 100 * np.mean(compared, axis=0), np.concatenate(runs)
    gain, half = mean_and_ci95([100 * (theirs - own) for theirs, own in compared])
    print(f"| Mean | {recipe:.1f} | {ours:.1f} |\n\nFewer by {gain:.1f} ± {half:.1f} points.\n")
    print(
        "| Labels | Errors, % | Interval covers, % of runs | Its width, points |\n|--:|--:|--:|--:|"
    )
    for count in COVERED_AT:
        error, covered, width = 100 * found[found[:, 0] == count, 1:].mean(axis=0)
        print(f"| {count} | {error:.1f} | {covered:.0f} | {width:.1f} |")


if __name__ == "__main__":
    main()
