"""Reading the layouts in which benchmarks are handed round, and telling which one a path holds."""

import csv
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from fewfit.datasets import omniglot
from fewfit.datasets.class_lists import class_key, published_splits
from fewfit.datasets.class_splits import SPLITS
from fewfit.datasets.locations import image_set, parts_of, text_of
from fewfit.datasets.reading import locate
from fewfit.errors import InputError
from fewfit.images.names import split_name
from fewfit.images.sources import Location
from fewfit.inputs.finding import find_images
from fewfit.inputs.imageset import ImageSet

_OMNIGLOT_ZIPS = ("images_background.zip", "images_evaluation.zip", "all_runs.zip")
_FIRST_FILES = 100
_WORDNET_ID = re.compile(r"n\d{8}")
_CUB_FOLDERS = ("CUB_200_2011/images", "images")
_FIRST_CUB_CLASS = "001.Black_footed_Albatross"


def data_root(data: Path) -> Path:
    """The folder, zip or table to read: a tar unpacked, and CUB without its other files."""
    root = locate(data)
    if not root.exists():
        raise InputError(f"{data} does not exist. `fewfit data list` says where to get data sets.")
    cub = (root / name for name in _CUB_FOLDERS if (root / name / _FIRST_CUB_CLASS).is_dir())
    return next(cub, root)


def special_files(root: Path) -> list[Location]:
    """All images under `root` if the first suggest a layout read here, and otherwise none."""
    if root.is_file() and root.suffix.lower() != ".zip":
        return []
    root = root.absolute()
    zips = [root / name for name in _OMNIGLOT_ZIPS if (root / name).is_file()]
    found = (file for file in find_images([root, *zips], skipped=[]) if isinstance(file, Location))
    first = list(islice(found, _FIRST_FILES))
    if any(_is_special(parts_of(file)) for file in first):
        return [*first, *found]
    return []


def omniglot_benchmark(files: Sequence[Location]) -> str | None:
    """One alphabet alone, even in split folders, is an ordinary folder of classes."""
    paths = [parts_of(file) for file in files]
    alphabets = {parts[-3] for parts in paths if omniglot.is_drawing(parts)}
    if len(alphabets) > 1 and not all(map(split_name, alphabets)):
        return "omniglot-hard"
    return "omniglot-runs" if paths and all(map(omniglot.is_run_image, paths)) else None


def _is_special(parts: Sequence[str]) -> bool:
    imagenet = parts[-2] == "images" or _WORDNET_ID.fullmatch(parts[-2])
    return bool(imagenet) or omniglot.is_drawing(parts) or omniglot.is_run_image(parts)


def read_wordnet_folders(files: Sequence[Location]) -> dict[str, ImageSet]:
    """Class folders named as ImageNet's are. Tables beside them are leftovers of making them."""
    rows = defaultdict(list)
    for file in files:
        *_, above, label, _ = ("", *parts_of(file))
        if _WORDNET_ID.fullmatch(label):
            rows[split_name(above) or "train"].append((file, label))
    if 2 * sum(map(len, rows.values())) <= len(files):
        return {}
    return {split: image_set(rows[split]) for split in SPLITS if split in rows}


def read_listed_images(files: Sequence[Location]) -> dict[str, ImageSet]:
    """Ravi and Larochelle's layout: `images/`, and a `filename,label` table a split beside it."""
    images = {file.name: file for file in files if parts_of(file)[-2] == "images"}
    if not images:
        return {}
    folder = next(iter(images.values())).parent.parent
    splits = {}
    for split in SPLITS:
        table = folder / f"{split}.csv"
        if not table.is_file():
            continue
        rows = [row for row in csv.reader(text_of(table).splitlines()) if row]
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
    wordnet = all(map(_WORDNET_ID.fullmatch, names))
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
