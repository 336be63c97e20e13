"""Images with no labels to a folder for each class: from the classes' names, or with a model."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from fewfit.errors import InputError
from fewfit.fitting.self_training import SAMPLE
from fewfit.hardware import one_blas_thread
from fewfit.images.names import check_spellings
from fewfit.images.sources import Source, source_name
from fewfit.inputs.finding import find_images
from fewfit.inputs.imageset import Skipped
from fewfit.progress import progress
from fewfit.runtime.batching import batches
from fewfit.runtime.predictor import UNSURE_BELOW, Predictor
from fewfit.sorting.folders import TABLE_FILE, Placed, check_sorted_output, write_sorted
from fewfit.sorting.guessing import guess
from fewfit.sorting.networks import describe_names, networks_for
from fewfit.sorting.pool import Pool
from fewfit.workflows.classes import checked_name
from fewfit.workflows.saving import as_predictor

_BATCH = 32
_SURE = 0.9


@dataclass(frozen=True)
class Sorted:
    """What `sort` wrote.

    Attributes:
        counts: The number of images in each class, empty ones too.
        table: The path of `labels.csv`.
        images: Its rows, each with a `source`, `label`, `confidence`, `status` and `reason`.
        skipped: What was not taken for an image, each with its `path` and `reason`.
    """

    counts: dict[str, int]
    table: Path
    images: list[Placed] = field(repr=False)
    skipped: list[Skipped]


def sort(
    images: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    classes: Iterable[str] | None = None,
    *,
    model: Predictor | str | os.PathLike[str] | None = None,
    output: str | os.PathLike[str],
    link: bool = False,
    seed: int = 0,
    device: str = "auto",
) -> Sorted:
    """Copy each readable image to `output/CLASS/`, and list them all in `output/labels.csv`.

    Args:
        images: A folder, a zip or a table, or several. The originals stay as they are.
        classes: The classes' names in plain words. Each image's class then also depends on the
            other images.
        model: A model, its folder or an exported file, in place of `classes`.
        output: The folder to write. An earlier sort there is replaced if nothing would be lost.
        link: Make symbolic links in place of copies.
        seed: Fixes which images the large networks see.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
    """
    if (classes is None) == (model is None):
        raise InputError("Give either --classes a,b,c or --model MODEL.")
    folder, names = Path(output).expanduser(), [] if classes is None else _checked_names(classes)
    given = [images] if isinstance(images, str | os.PathLike) else images
    inputs = [Path(each).expanduser() for each in given]
    check_sorted_output(folder, *inputs)
    skipped: list[Skipped] = []
    found = (file for each in inputs for file in listed_images(each, folder, skipped=skipped))
    files = list({source_name(file): file for file in found}.values())
    if model is None:
        with one_blas_thread():
            placed = _by_names(files, names, seed, device)
    else:
        predictor = as_predictor(model, device)
        names, placed = list(predictor.names), _by_model(files, predictor)
    if not any(each.label for each in placed):
        raise _none_read(placed[0].source, placed[0].reason)
    write_sorted(placed, folder, link=link)
    counts = Counter(each.label for each in placed)
    return Sorted({name: counts[name] for name in names}, folder / TABLE_FILE, placed, skipped)


def listed_images(
    place: Path, *outputs: Path, skipped: list[Skipped] | None = None
) -> list[Source]:
    """With absolute paths, and without the copies in `outputs`, which may lie among them."""
    place = place.expanduser().absolute()
    top, real = place.resolve(), [output.resolve() for output in outputs]
    inside = [place / path.relative_to(top) for path in real if path.is_relative_to(top)]
    files = [
        file
        for file in find_images(place, skipped=skipped)
        if not (isinstance(file, Path) and any(map(file.is_relative_to, inside)))
    ]
    if not files:
        raise InputError(f"{place} holds no images. Check the path.")
    return files


def _checked_names(classes: Iterable[str]) -> list[str]:
    if isinstance(classes, str):
        raise InputError('Give the classes as a list, such as ["cat", "dog"].')
    names = list(dict.fromkeys(map(checked_name, classes)))
    if len(names) < 2:
        raise InputError("Sorting takes two classes or more, such as --classes cat,dog.")
    check_spellings(names, "the classes")
    return names


def _by_model(files: Sequence[Source], model: Predictor) -> list[Placed]:
    placed = []
    with progress("Labelling", len(files)) as advance:
        for file, each in zip(files, model.stream(files), strict=True):
            placed.append(Placed(file, each.label, each.confidence, each.status, each.reason))
            advance(1)
    return placed


def _by_names(files: Sequence[Source], names: list[str], seed: int, device: str) -> list[Placed]:
    """The large networks see a sample, teach the small one, and then see what it is unsure of."""
    networks = networks_for(files, device=device)
    assert networks.open_large
    pool = Pool(files, networks.small, networks.preprocessing, device, seed)
    with progress("Reading", len(files)) as advance:
        while pool.done < len(files):
            before = pool.done
            pool.read_files(8 * _BATCH)
            advance(pool.done - before)
    if not (count := len(pool.hashes)):
        raise _none_read(files[0], pool.unreadable[0])
    pool.use_large(networks.open_large())
    texts, labels = describe_names(names), np.full(count, -1)

    def after_reading(rows: Sequence[int], description: str) -> np.ndarray:
        with progress(description, len(rows)) as advance:
            for batch in batches(rows, _BATCH):
                pool.read_large(batch)
                advance(len(batch))
        pool.settle()
        if (found := guess(pool.features, labels, len(names), texts)) is None:
            raise InputError("The images changed while they were being read. Try again.")
        return found

    probabilities = after_reading(range(min(count, SAMPLE)), "Looking closely")
    unsure = np.flatnonzero(probabilities.max(axis=1) < _SURE)
    if rows := unsure[unsure >= SAMPLE].tolist():
        probabilities = after_reading(rows, "Looking at the unsure")

    def place(position: int, file: Source) -> Placed:
        if position in pool.unreadable:
            return Placed(file, None, None, "unreadable", pool.unreadable[position])
        shares = probabilities[pool.file_rows[position]]
        status = "unsure" if shares.max() < UNSURE_BELOW else "ok"
        return Placed(file, names[shares.argmax()], float(shares.max()), status)

    return [place(position, file) for position, file in enumerate(files)]


def _none_read(example: Source, reason: str) -> InputError:
    return InputError(f"No image could be read. {source_name(example)}: {reason}.")
