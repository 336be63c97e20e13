"""torchvision's data sets, and any other of torch's whose items are an image and its label."""

import copy
import os
from typing import Any

from fewfit.errors import InputError
from fewfit.images.stored import DatasetItem
from fewfit.inputs.memory.frames import is_from


def is_torch_dataset(data: Any) -> bool:
    is_indexed = hasattr(data, "__getitem__") and hasattr(data, "__len__")
    return is_indexed and is_from(data, "torch") and not hasattr(data, "__array__")


def images_of(dataset: Any) -> list[Any]:
    """The images as they are stored. fewfit prepares them itself, so transforms are left out."""
    if hasattr(dataset, "indices"):  # a Subset, as `random_split` gives
        images = images_of(dataset.dataset)
        return [images[index] for index in dataset.indices]
    if hasattr(dataset, "datasets"):
        return [image for part in dataset.datasets for image in images_of(part)]
    if is_from(dataset, "torchvision") and _are_paths(samples := getattr(dataset, "samples", ())):
        return [path for path, _ in samples]
    plain = _without_transforms(dataset)
    key = 0 if len(plain) and isinstance(plain[0], tuple | list) else None
    return [DatasetItem(plain, index, key) for index in range(len(plain))]


def labels_of(dataset: Any, indices: list[int] | None = None) -> list[Any]:
    """By name where the data set has `classes`."""
    wanted = range(len(dataset)) if indices is None else indices
    if hasattr(dataset, "indices"):
        return labels_of(dataset.dataset, [int(dataset.indices[index]) for index in wanted])
    if hasattr(dataset, "datasets"):
        labels = [label for part in dataset.datasets for label in labels_of(part)]
        return [labels[index] for index in wanted]
    is_remapped = getattr(dataset, "target_transform", None) is not None
    # ImageFolder gives what `samples` holds, which people edit without touching `targets`.
    if not is_remapped and _are_paths(samples := getattr(dataset, "samples", ())):
        labels = [samples[index][1] for index in wanted]
    else:
        plain = _without_transforms(dataset)
        labels = [_label(plain[index]) for index in wanted]
    names = () if is_remapped else getattr(dataset, "classes", ())
    return [_named(label, names) for label in labels]


def _are_paths(samples: Any) -> bool:
    first = samples[0] if len(samples) else None
    return isinstance(first, tuple) and len(first) == 2 and isinstance(first[0], str | os.PathLike)


def _label(item: Any) -> Any:
    if not isinstance(item, tuple | list) or len(item) < 2:
        raise InputError("The data set's items are not pairs of image and label. Pass `labels`.")
    return item[1].tolist() if hasattr(item[1], "tolist") else item[1]


def _named(label: Any, names: Any) -> Any:
    name = names[label] if isinstance(label, int) and 0 <= label < len(names) else label
    return ", ".join(name) if isinstance(name, tuple) else name  # ImageNet lists synonyms


def _without_transforms(dataset: Any) -> Any:
    plain = copy.copy(dataset)
    if getattr(plain, "transform", None) is not None:
        plain.transform = _unchanged
    return plain


def _unchanged(*image: Any, **named: Any) -> Any:
    """Albumentations takes and gives a dictionary."""
    return image[0] if image else named
