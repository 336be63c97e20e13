"""Whole-process time of the default's `predict` beside the recipe, with an empty feature cache.

    python benchmarks/default_speed.py TASKS TASK [--earlier PYTHON] [--unlabelled] [--no-recipe]

TASKS is what `tasks.py` built. The models are those of `accuracy.py`'s first draw at five shots,
and they label the task's `new` photos, on which their errors are given too.
"""

import argparse
import csv
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from accuracy import by_class, labels_of, photos
from timing import FEWFIT, run, script

from fewfit.hardware import processor


def first_draw(task: Path, folder: Path) -> Path:
    paths = photos(task)
    for rows in by_class(labels_of(paths), np.random.default_rng([0, 0])):
        (place := folder / paths[rows[0]].parent.name).mkdir(parents=True)
        for row in rows[:5]:
            shutil.copy(paths[row], place)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("task")
    parser.add_argument("--earlier", help="a Python with another release")
    parser.add_argument("--unlabelled", action="store_true", help="in place of labels alone")
    parser.add_argument("--no-recipe", action="store_true")
    options = parser.parse_args()
    task = next(options.tasks.glob(f"[df]*/{options.task}"))
    new, pool = (options.tasks / kind / task.name for kind in ("new", "unlabelled"))
    fits = {"default": (FEWFIT, [])}
    if options.unlabelled:
        more = ["--unlabelled", pool]
        fits = {"unlabelled": (FEWFIT, more), "under 30 MB": (FEWFIT, [*more, "--max-mb", "30"])}
    if options.earlier:
        fits["earlier release"] = ([options.earlier, "-m", "fewfit"], [])
    print(f"{processor()}\n")
    print(f"| {task.name}, {len(photos(new))} photos | Seconds | Peak MB | Error, % |")
    with tempfile.TemporaryDirectory() as scratch:
        train, commands = first_draw(task, Path(scratch, "train")), {}
        if not options.no_recipe:
            head, recipe = Path(scratch, "head.npz"), script("recipe.py")
            subprocess.run([*recipe, "fit", train, head], check=True, capture_output=True)
            commands["recipe"] = [*recipe, "predict", head, new]
        for name, (program, more) in fits.items():
            fit = [*program, "fit", train, "-o", Path(scratch, name), *more]
            subprocess.run(fit, check=True, capture_output=True)
            commands[name] = [*program, "predict", Path(scratch, name), new, "-o"]
        for name, command in commands.items():
            seconds, memory = run([*command, table := Path(scratch, f"{name}.csv")])
            rows = [row for row in csv.reader(table.open()) if Path(row[0]).is_file()]
            wrong = 100 * np.mean([Path(row[0]).parent.name != row[1] for row in rows])
            print(f"| {name} | {seconds:.1f} | {memory:.0f} | {wrong:.1f} |", flush=True)


if __name__ == "__main__":
    main()
