"""`fewfit data augment`: class folders with twelve copies beside each training image."""

import json
import shutil
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from fewfit.datasets.augmenting import Namer, copies, copy_path
from fewfit.datasets.reading import read_data
from fewfit.errors import InputError, UnreadableImageError
from fewfit.files import check_output, contents, replacing_folder
from fewfit.hardware import cores
from fewfit.images.decode import thumbnail
from fewfit.images.scaling import learn_scale
from fewfit.images.sources import Location, Source, open_binary, source_name
from fewfit.inputs.imageset import Skipped
from fewfit.inputs.labelled import LabelledData
from fewfit.inputs.writing import table_writer
from fewfit.progress import log, progress

RECORD = ".fewfit-augment.json"
FORMAT_VERSION = 1
_PHOTO_SUFFIXES = {".jpg", ".jpeg", ".heic", ".heif", ".avif", ".webp"}
_CHUNK = 64


@dataclass(frozen=True)
class Augmented:
    output: Path
    originals: int
    copies: int
    skipped: tuple[Skipped, ...]

    def summary(self) -> str:
        return f"Wrote {self.originals} images and {self.copies} copies to {self.output}"


class _Original(NamedTuple):
    source: Source
    label: str
    group: str | None
    split: str
    path: PurePosixPath  # within the output


def augment(data: Path, output: Path, *, longest: int = 1024, seed: int = 0) -> Augmented:
    """Copy `data` to `output` and augment its training images. Held-out images stay as they are."""
    check_output(output, _is_ours, "folder of augmented images")
    labelled = read_data(data)
    if not labelled.train:
        raise InputError(f"{data} has no training images, and held-out ones are never augmented.")
    originals = _place(labelled)
    _check_apart(Path(data), originals, output)
    value_range, bands = learn_scale(labelled.train.sources, labelled.train.labels)
    if bands:
        raise InputError(
            f"{data} holds stacks of bands, and copies would keep only three. "
            "Give it to `fewfit fit` as it is."
        )
    skipped, written = list(labelled.skipped), []
    with (
        replacing_folder(output) as folder,
        ThreadPoolExecutor(cores()) as pool,
        progress("Augmenting", len(originals)) as advance,
    ):
        write = partial(_write, folder=folder, longest=longest, value_range=value_range, seed=seed)
        for start in range(0, len(originals), _CHUNK):
            chunk = originals[start : start + _CHUNK]
            for original, result in zip(chunk, pool.map(write, chunk), strict=True):
                if isinstance(result, Skipped):
                    skipped.append(result)
                else:
                    written.append((original, result))
            advance(len(chunk))
        if not any(original.split == "train" for original, _ in written):
            raise InputError(f"No training image in {data} can be read: {skipped[-1].reason}.")
        _write_table(folder, written)
        record = {"version": FORMAT_VERSION, "seed": seed, "files": _file_sizes(folder)}
        (folder / RECORD).write_text(json.dumps(record))
    for file in skipped:
        log.info("Skipped %s: %s", file.path, file.reason)
    count = sum(len(paths) - 1 for _, paths in written)
    return Augmented(output, len(written), count, tuple(skipped))


def _place(data: LabelledData) -> list[_Original]:
    """Choose each image's path. Stems are unique, because a stem ties an image to its copies."""
    splits = {"train": data.train, "val": data.val, "test": data.test}
    present = {split: images for split, images in splits.items() if images}
    name_class = Namer()
    folders = {c: name_class(c) for c in sorted({c for s in present.values() for c in s.classes})}
    namers: dict[PurePosixPath, Namer] = defaultdict(Namer)
    originals = []
    for split, images in present.items():
        rows = zip(images.sources, images.labels, images.groups, strict=True)
        for number, (source, label, group) in enumerate(rows):
            folder = PurePosixPath(split if len(present) > 1 else "", folders[label])
            name = PurePosixPath(source.name if isinstance(source, Location) else f"{number}.png")
            # Images are known by their first bytes, so a plain ending can replace an odd one.
            suffix = name.suffix if name.suffix[1:].isalnum() else ".img"
            path = folder / f"{namers[folder](name.stem)}{suffix}"
            originals.append(_Original(source, label, group, split, path))
    return originals


def _check_apart(data: Path, originals: list[_Original], output: Path) -> None:
    target = output.resolve()
    homes = {o.source.parent for o in originals if isinstance(o.source, Path)} | {data}
    for home in map(Path.resolve, filter(Path.exists, homes)):
        if home.is_relative_to(target) or (data.is_dir() and target.is_relative_to(home)):
            raise InputError(f"{output} overlaps the data in {home}. Choose a folder outside it.")


def _write(
    original: _Original,
    *,
    folder: Path,
    longest: int,
    value_range: tuple[float, float] | None,
    seed: int,
) -> list[PurePosixPath] | Skipped:
    source, path = original.source, original.path
    try:
        picture = thumbnail(source, longest, value_range)
    except UnreadableImageError as error:
        return Skipped(source_name(source), str(error))
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(source, Location):
        with open_binary(source) as stream, open(folder / path, "wb") as file:
            shutil.copyfileobj(stream, file)
    else:
        picture.save(folder / path)
    paths = [path]
    if original.split == "train":
        suffix = ".jpg" if path.suffix.lower() in _PHOTO_SUFFIXES else ".png"
        for tag, copy in copies(picture, np.random.default_rng([seed, *str(path).encode()])):
            paths.append(copy_path(path, tag, suffix))
            # Noise does not compress, and JPEG's usual settings would smooth it away.
            copy.save(folder / paths[-1], quality=95, subsampling=0, compress_level=1)
    return paths


def _write_table(folder: Path, written: list[tuple[_Original, list[PurePosixPath]]]) -> None:
    """A label table, where folders cannot say it all: declared groups, or a label like `a/b`."""
    if not any(o.group or o.label != o.path.parent.name for o, _ in written):
        return
    with table_writer(folder / "labels.csv", ("path", "label", "group", "split")) as write_row:
        for original, paths in written:
            for path in paths:
                write_row((f"./{path}", original.label, original.group, original.split))


def _file_sizes(folder: Path) -> dict[str, int]:
    files = (name for name in contents(folder) if name != RECORD and not (folder / name).is_dir())
    return {name: (folder / name).lstat().st_size for name in files}


def _is_ours(folder: Path) -> bool:
    """An earlier output to which nothing has been added, and in which nothing has been edited."""
    try:
        recorded = json.loads((folder / RECORD).read_text())["files"]
        return _file_sizes(folder).items() <= recorded.items()
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return False
