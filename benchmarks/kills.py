"""Kill each long command at random moments, and check that nothing is lost.

    python benchmarks/kills.py TASK [--kills 20]

TASK is a folder of at least six class folders. After every kill the earlier output must be whole,
and the last rerun must give what an undisturbed run gives.
"""

import argparse
import csv
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import fewfit

RECIPE = """
size = 32
[pretrain]
epochs = 40
batch_size = 32
validate_every = 10
[meta]
epochs = 10
episodes_per_epoch = 10
way = 2
query = 3
[validation]
episodes = 20
way = 2
query = 3
"""


def table(path: Path, *columns: str) -> list:
    with open(path, newline="", encoding="utf-8") as file:
        return [[row[name] for name in columns] for row in csv.DictReader(file)]


def start(words: list, output: str) -> subprocess.Popen:
    environment = os.environ | {"FEWFIT_CACHE": f"cache-of-{output}"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    command = [sys.executable, "-m", "fewfit", *words, "-o", output]
    return subprocess.Popen(command, env=environment, **quiet)


def disturb(words: list, read, kills: int, chance: random.Random) -> str:
    name, began = words[0], time.monotonic()
    assert start(words, name).wait() == 0
    seconds, expected, hits = time.monotonic() - began, read(Path(name)), 0
    # A finished run is not trained again, so `train` is killed on its way to a second one.
    output = f"{name}-again" if name == "train" else name
    while hits < kills:
        if name != "train":
            shutil.rmtree(f"cache-of-{output}", ignore_errors=True)
            shutil.rmtree(Path(output, "trials"), ignore_errors=True)
        process = start(words, output)
        try:
            assert process.wait(chance.uniform(0.15, 1) * seconds) == 0
        except subprocess.TimeoutExpired:
            process.send_signal(signal.SIGINT if hits % 4 == 3 else signal.SIGKILL)
            process.wait()
            hits += 1
        if output == name or process.returncode == 0:
            assert read(Path(output)) == expected, f"{name} lost something"
        if output != name and process.returncode == 0:
            shutil.rmtree(output)
    assert start(words, output).wait() == 0
    assert read(Path(output)) == expected
    return f"{name}: {hits} kills lost nothing; {len(list(Path().rglob('.*partial*')))} files left"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", type=lambda text: Path(text).resolve())
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--skip", nargs="*", default=[])
    options = parser.parse_args()
    task, photo = options.task, next(options.task.glob("*/*"))

    def answers(path: Path) -> list:
        return fewfit.load(path).predict_proba(photo).round(4).tolist()

    jobs = [
        (["fit", task, "--effort", "fast"], answers),
        (["predict", "fit", task], lambda path: table(path, "path", "label", "confidence")),
        (["export", "fit"], answers),
        (
            ["compare", task, "--backbone", "mobilenetv3_large_100.ra_in1k", "--per-class", "5"],
            lambda path: table(path / "results.csv", "backbone", "accuracy"),
        ),
        (
            ["train", "recipe.toml", "--data", "classes"],
            lambda path: (path / "backbone.safetensors").read_bytes(),
        ),
    ]
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        Path("recipe.toml").write_text(RECIPE)
        splits = ("train", "val", "test") * 2
        for split, folder in zip(splits, sorted(task.iterdir()), strict=False):
            shutil.copytree(folder, Path("classes", split, folder.name))
        for words, read in jobs:
            if words[0] not in options.skip:
                print(disturb(words, read, options.kills, random.Random(0)), flush=True)


if __name__ == "__main__":
    main()
