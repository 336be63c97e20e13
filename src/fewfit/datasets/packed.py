"""Data sets that come as arrays in a few files: MNIST, CIFAR and mini-ImageNet's caches."""

import gzip
import math
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from fewfit.datasets.locations import image_set
from fewfit.datasets.pickles import read_pickled_dict
from fewfit.errors import InputError
from fewfit.images.names import class_name
from fewfit.inputs.imageset import ImageSet

MAX_IDX_BYTES = 2 * 10**9
_IDX_IMAGES = re.compile(r"(train|t10k)-images[-.]idx3-ubyte(\.gz)?")
_MINI_CACHE = re.compile(r"mini-imagenet-cache-(train|val|test)\.pkl")


def read_packed(folder: Path, names: Sequence[str]) -> dict[str, ImageSet]:
    """The splits held by the files of these names in a folder; none if no format is known."""
    if "batches.meta" in names:
        batches = [f"data_batch_{number}" for number in range(1, 6)]
        files = {"train": batches, "test": ["test_batch"]}
        return _read_cifar(folder, "batches.meta", files, "label")
    if {"meta", "train", "test"} <= set(names):
        return _read_cifar(folder, "meta", {"train": ["train"], "test": ["test"]}, "fine_label")
    splits = {}
    for name in sorted(names, reverse=True):
        if found := _IDX_IMAGES.fullmatch(name):
            splits["train" if found[1] == "train" else "test"] = folder / name, _read_mnist
        elif found := _MINI_CACHE.fullmatch(name):
            splits[found[1]] = folder / name, _read_mini_cache
    return {split: read(path) for split, (path, read) in splits.items()}


@contextmanager
def _expecting(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{error.filename} is missing. Get a whole copy of the data.") from error
    except (LookupError, TypeError, ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is not {kind} ({error}). Get a sound copy of it.") from error


def _read_mnist(path: Path) -> ImageSet:
    stem = path.name.removesuffix(".gz").replace("images", "labels").replace("idx3", "idx1")
    plain = path.with_name(stem)
    labels = _read_idx(plain if plain.is_file() else path.with_name(f"{stem}.gz"), 1)
    with _expecting(path, "one image for each label"):
        return image_set(zip(_read_idx(path, 3), map(str, labels.tolist()), strict=True))


def _read_idx(path: Path, dimensions: int) -> np.ndarray:
    opener = gzip.open if path.suffix == ".gz" else open
    with _expecting(path, "an idx file"), opener(path, "rb") as file:
        if file.read(4) != bytes([0, 0, 8, dimensions]):
            raise ValueError("its first bytes are wrong")
        shape = [int.from_bytes(file.read(4)) for _ in range(dimensions)]
        if math.prod(shape) > MAX_IDX_BYTES:
            raise ValueError(f"it claims over {MAX_IDX_BYTES // 10**9} GB")
        # Asking for a byte more reaches gzip's checksum, and shows up a file that is too long.
        return np.frombuffer(file.read(math.prod(shape) + 1), np.uint8).reshape(shape)


def _read_cifar(
    folder: Path, meta: str, files: dict[str, list[str]], field: str
) -> dict[str, ImageSet]:
    with _expecting(folder / meta, "CIFAR's list of classes"):
        names = read_pickled_dict(folder / meta)[f"{field}_names"]
        classes = dict(enumerate(class_name(_text(name)) for name in names))
    return {
        split: image_set(
            row for name in batches for row in _cifar_rows(folder / name, field, classes)
        )
        for split, batches in files.items()
    }


def _cifar_rows(path: Path, field: str, classes: dict[int, str]) -> list[tuple[np.ndarray, str]]:
    with _expecting(path, "a CIFAR batch"):
        batch = read_pickled_dict(path)
        planes = _bytes_array(batch["data"]).reshape(-1, 3, 32, 32)
        labels = [classes[number] for number in batch[f"{field}s"]]
        return list(zip(np.ascontiguousarray(planes.transpose(0, 2, 3, 1)), labels, strict=True))


def _read_mini_cache(path: Path) -> ImageSet:
    """The pickles of Ren et al. 2018: `image_data` [n, 84, 84, 3], and each class's rows."""
    with _expecting(path, "a mini-ImageNet cache"):
        stored = read_pickled_dict(path)
        images, rows_of = _bytes_array(stored["image_data"]), dict(stored["class_dict"])
        if images.ndim != 4:
            raise ValueError(f"its images have the shape {images.shape}")
        return image_set(
            (images[row], class_name(str(name))) for name, rows in rows_of.items() for row in rows
        )


def _bytes_array(value: object) -> np.ndarray:
    if not isinstance(value, np.ndarray) or value.dtype != np.uint8:
        raise ValueError("its images are not an array of bytes")
    return value


def _text(name: str | bytes) -> str:
    return name.decode() if isinstance(name, bytes) else name
