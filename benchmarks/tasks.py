"""Build the benchmark's tasks from their public sources.

    python benchmarks/tasks.py SOURCES TASKS

`tasks.json` names each task's repository, classes and files. A repository that is not yet in
SOURCES is cloned there. TASKS gets `development/TASK/CLASS/…`, `fresh/TASK/CLASS/…` and, for each
task that has enough other images, 600 of them in `unlabelled/TASK/CLASS/…` and up to 1,000 more in
`new/TASK/CLASS/…`. Several of the sets are for non-commercial research only.
"""

import hashlib
import json
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from PIL import Image

FRESH_IMAGES, UNLABELLED, NEW = 20, 600, 1000


def checkout(task: dict, sources: Path) -> Path:
    folder = sources / task["repository"].split("/")[1]
    if not folder.exists():
        address = f"https://github.com/{task['repository']}"
        subprocess.run(["git", "clone", "--depth", "1", address, folder], check=True)
    if "archive" in task and not (folder / task["folder"]).exists():
        shutil.unpack_archive(folder / task["archive"], (folder / task["archive"]).parent)
    return folder / task["folder"]


def by_class(folder: Path, task: dict) -> dict[str, list[Path]]:
    """In an order that looks random, and is the same everywhere."""
    files = defaultdict(list)
    for file in folder.rglob("*"):
        if file.suffix.lower() in {".jpg", ".png", ".tif"}:
            name = file.stem.rpartition("_")[0] if task.get("class_in_name") else file.parent.name
            files[name].append(file)
    return {name: sorted(files[name], key=shuffled) for name in task["classes"]}


def shuffled(file: Path) -> bytes:
    return hashlib.sha256(f"{file.parent.name}/{file.name}".encode()).digest()


def put(file: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if file.suffix == ".tif":
        Image.open(file).save(folder / f"{file.stem}.jpg", quality=90)
    else:
        shutil.copyfile(file, folder / file.name)


def build(name: str, task: dict, sources: Path, output: Path) -> None:
    spare = []
    for label, files in by_class(checkout(task, sources), task).items():
        stems = task["classes"][label].split() or [file.stem for file in files[:FRESH_IMAGES]]
        for file in files:
            if file.stem in stems:
                put(file, output / task["set"] / name / label)
        others = [file for file in files if file.stem not in stems]
        spare += [(rank, label, file) for rank, file in enumerate(others)]
    if len(spare) >= UNLABELLED:
        for number, (_, label, file) in enumerate(sorted(spare)[: UNLABELLED + NEW]):
            put(file, output / ("unlabelled" if number < UNLABELLED else "new") / name / label)


if __name__ == "__main__":
    for name, task in json.loads(Path(__file__).with_suffix(".json").read_text()).items():
        build(name, task, *map(Path, sys.argv[1:3]))
