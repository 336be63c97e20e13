"""Labelled images from a data set's name or its official files, as well as from the usual forms."""

import os
import re
from pathlib import Path
from typing import Any

from fewfit.datasets.catalogue import known_name
from fewfit.errors import InputError
from fewfit.inputs.imageset import ImageSet
from fewfit.inputs.labelled import LabelledData, read_labelled
from fewfit.inputs.options import AS_FOUND, ReadingOptions

# Where the official archives, and torchvision, put the files.
_INNER_FOLDERS = ("", "cifar-10-batches-py", "cifar-100-python", "raw", "MNIST/raw")
_PACKED_FILE = re.compile(r".*idx3-ubyte(\.gz)?|(batches\.)?meta|mini-imagenet-cache-.*\.pkl")
_TAR_ENDINGS = (".tar", ".tar.gz", ".tgz")


def read_data(
    data: Any, labels: Any = None, groups: Any = None, options: ReadingOptions = AS_FOUND
) -> LabelledData:
    """Read what `read_labelled` does, and also `mnist` by name, tar archives and packed arrays."""
    if not isinstance(data, str | os.PathLike) or labels is not None:
        return read_labelled(data, labels, groups, options)
    given = Path(os.path.expanduser(data))  # noqa: PTH111 (Path's raises on `~a`)
    path = locate(given)
    splits = packed_splits(path)
    if not splits:
        return read_labelled(data if path == given else path, None, groups, options)
    if groups is not None:
        raise InputError(f"{data} has its own splits and takes no groups. Leave them out.")
    return LabelledData(splits.get("train", ImageSet()), splits.get("val"), splits.get("test"))


def locate(data: Path) -> Path:
    """The path itself, or where a named data set or a tar archive's files are in the store."""
    if (name := known_name(str(data))) and not data.exists():
        from fewfit.datasets.downloads import fetch

        data = fetch(name)
    if data.name.lower().endswith(_TAR_ENDINGS) and data.is_file():
        from fewfit.datasets.archives import unpacked

        return unpacked(data)
    return data


def packed_splits(path: Path) -> dict[str, ImageSet]:
    """The splits of the packed arrays in a folder, or of one such file. Empty for other data."""
    if path.is_file():
        candidates = [(path.parent, [path.name])]
    else:
        folders = [path / inner for inner in _INNER_FOLDERS]
        candidates = [(folder, _file_names(folder)) for folder in folders]
    for folder, names in candidates:
        if any(map(_PACKED_FILE.fullmatch, names)):
            from fewfit.datasets.packed import read_packed

            if splits := read_packed(folder, names):
                return splits
    return {}


def _file_names(folder: Path) -> list[str]:
    try:
        return [entry.name for entry in os.scandir(folder) if entry.is_file()]
    except OSError:
        return []
