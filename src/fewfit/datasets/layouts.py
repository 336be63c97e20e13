"""Reading the layouts in which benchmarks are handed round, and telling which one a path holds."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

from fewfit.datasets import omniglot
from fewfit.datasets.class_lists import class_key, published_splits
from fewfit.datasets.class_splits import SPLITS
from fewfit.datasets.places import folder_of, image_set, parts_of
from fewfit.datasets.reading import locate
from fewfit.errors import InputError
from fewfit.images.finding import find_images
from fewfit.images.imageset import ImageSet
from fewfit.images.sources import Source

_OMNIGLOT_ZIPS = ("images_background.zip", "images_evaluation.zip", "all_runs.zip")
_CUB_FOLDERS = ("CUB_200_2011/images", "images")
_FIRST_CUB_CLASS = "001.Black_footed_Albatross"


def data_root(data: Path) -> Path:
    """The folder, zip or table to read: a tar unpacked, and CUB without its other files."""
    root = locate(data)
    if not root.exists():
        raise InputError(f"{data} does not exist. `fewfit data list` says where to get data sets.")
    cub = (root / name for name in _CUB_FOLDERS if (root / name / _FIRST_CUB_CLASS).is_dir())
    return next(cub, root)


def image_files(root: Path) -> list[Source]:
    """Every image in a folder or zip, and in Omniglot's own zips where the folder has them."""
    if root.is_file() and root.suffix.lower() != ".zip":
        return []
    zips = [root / name for name in _OMNIGLOT_ZIPS if (root / name).is_file()]
    return list(dict.fromkeys(find_images([root.absolute(), *(z.absolute() for z in zips)])))


def omniglot_benchmark(files: Sequence[Source]) -> str | None:
    paths = [parts_of(source) for source in files]
    if 2 * sum(map(omniglot.is_drawing, paths)) > len(paths):
        return "omniglot-hard"
    if paths and all(omniglot.is_run_image(p) or omniglot.is_drawing(p) for p in paths):
        return "omniglot-runs"
    return None


def read_listed_images(files: Sequence[Source]) -> dict[str, ImageSet]:
    """Ravi and Larochelle's layout: `images/`, and a `filename,label` table a split beside it."""
    images = {parts[-1]: source for source in files if (parts := parts_of(source))[-2] == "images"}
    if not images:
        return {}
    folder = folder_of(next(iter(images.values()))).parent
    splits = {}
    for split in SPLITS:
        table = folder / f"{split}.csv"
        if not table.is_file():
            continue
        text = table.read_bytes().decode("utf-8-sig", errors="replace")
        rows = [row for row in csv.reader(io.StringIO(text, newline="")) if row]
        if rows[:1] != [["filename", "label"]] or any(len(row) != 2 for row in rows):
            return {}
        if missing := [name for name, _ in rows[1:] if name not in images]:
            raise InputError(
                f"{table} lists {len(missing)} files that are not in images/ beside it, such as "
                f"{missing[0]}. Add them, or take their rows out."
            )
        splits[split] = image_set((images[name], label) for name, label in rows[1:])
    return splits


def benchmark_of(classes: Sequence[str]) -> str:
    """The benchmark of which these classes are one or more whole splits, or else `folder`."""
    names = set(classes)
    if _FIRST_CUB_CLASS in names and _whole_splits(names, "cub"):
        return "cub"
    for benchmark in ("mini-imagenet", "cifar-fs"):
        if _whole_splits(names, benchmark):
            return benchmark
    wordnet = all(re.fullmatch(r"n\d{8}", name) for name in names)
    if wordnet and len(names) >= 97:  # Its smallest split. The list takes seconds to load.
        tiered = published_splits("tiered-imagenet").keys()
        if names >= tiered or _whole_splits(names, "tiered-imagenet"):
            return "tiered-imagenet"
    return "folder"


def _whole_splits(names: set[str], benchmark: str) -> bool:
    published = published_splits(benchmark)
    keys = {class_key(benchmark, name) for name in names}
    present = {published.get(key) for key in keys}
    return keys == {key for key, split in published.items() if split in present}
