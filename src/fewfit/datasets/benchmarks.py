"""Loading one split of a few-shot benchmark, or of any folder of classes."""

from collections.abc import Collection
from pathlib import Path

from fewfit.datasets import layouts, omniglot
from fewfit.datasets.class_lists import class_key, published_splits
from fewfit.datasets.class_splits import (
    SPLITS,
    by_published_list,
    by_seeded_draw,
    divides_classes,
    pooled,
)
from fewfit.datasets.reading import packed_splits
from fewfit.datasets.split import Split
from fewfit.errors import InputError
from fewfit.images.preprocessing import Preprocessing, Scale
from fewfit.images.scaling import learn_scale
from fewfit.inputs.imageset import ImageSet
from fewfit.inputs.labelled import read_labelled
from fewfit.inputs.listing import COPY_MARK
from fewfit.progress import log

__all__ = ["BENCHMARKS", "Split", "default_preprocessing", "load_split"]

BENCHMARKS = (
    *("omniglot-hard", "omniglot-common", "omniglot-runs"),
    *("mini-imagenet", "tiered-imagenet", "cub", "cifar-fs", "folder"),
)


def default_preprocessing(benchmark: str, *, training: bool) -> Preprocessing:
    """How a benchmark's images are decoded. Training crops them later, batch by batch."""
    _check_choice("benchmark", benchmark, BENCHMARKS)
    if benchmark.startswith("omniglot"):
        # Paper becomes 0, so a convolution's zero padding draws no frame round the character.
        white, spread = (1.0, 1.0, 1.0), (0.25, 0.25, 0.25)
        return Preprocessing(size=28, mean=white, std=spread, interpolation="lanczos", crop=None)
    if benchmark in ("cifar-fs", "folder"):
        size = 32 if benchmark == "cifar-fs" else 84
        return Preprocessing(size=size, interpolation="bilinear", crop=None)
    return Preprocessing(size=84, interpolation="bilinear", crop=1 if training else 84 / 92)


def load_split(
    data: Path | str,
    split: str,
    *,
    benchmark: str | None = None,
    preprocessing: Preprocessing | None = None,
    trained_on: Collection[str] | None = None,
    trained_as: str | None = None,
) -> Split:
    """List the train, val, test or all classes of `data`. Pixels are decoded on first use.

    Without `benchmark` the layout and class names decide it, and without `preprocessing` it is
    the benchmark's for testing. `trained_on` names the encoder's training classes: a folder with
    no class splits of its own is all novel to an encoder that saw none of it, and so all `test`.
    `trained_as` is the encoder's benchmark, which overrules detection on the encoder's own data.
    """
    _check_choice("split", split, (*SPLITS, "all"))
    if benchmark is not None:
        _check_choice("benchmark", benchmark, BENCHMARKS)
    data, detect = Path(data), benchmark is None
    benchmark, parts = _read(data, benchmark)
    if detect and trained_as and _is_mistaken(benchmark, parts, trained_as, set(trained_on or ())):
        benchmark, parts = _read(data, trained_as)
    parts = {name: part for name, part in parts.items() if len(part)}
    if not parts:
        raise InputError(f"{data} holds no images of {benchmark}. Check the path and name.")

    if split != "all" and benchmark == "folder":
        split, parts = _divide_folder(data, parts, split, trained_on)
    elif split != "all" and not benchmark.startswith("omniglot"):
        parts = _divide_published(parts, benchmark)
    if split != "all" and split not in parts:
        raise InputError(
            f"{data} has none of the {split} classes of {benchmark}. Add them, or choose one of "
            f"these splits: {', '.join([*parts, 'all'])}."
        )
    images = pooled(parts) if split == "all" else parts[split]
    _note_departures(images, benchmark, split)

    preprocessing = preprocessing or default_preprocessing(benchmark, training=False)
    if benchmark == "folder" and preprocessing.scale == Scale():
        preprocessing = preprocessing.with_scale(learn_scale(pooled(parts).sources))
    return Split(
        images, benchmark, split, preprocessing, 4 if benchmark == "omniglot-common" else 1
    )


def _check_choice(what: str, given: str, choices: tuple[str, ...]) -> None:
    if given not in choices:
        raise InputError(f"Unknown {what} {given!r}. Use one of: {', '.join(choices)}.")


def _read(data: Path, benchmark: str | None) -> tuple[str, dict[str, ImageSet]]:
    """The benchmark, and the images in whatever splits the data itself has."""
    root = layouts.data_root(data)
    parts = packed_splits(root)
    if not parts:
        files = layouts.special_files(root)
        benchmark = benchmark or layouts.omniglot_benchmark(files)
        if benchmark == "omniglot-runs":
            return benchmark, {"test": omniglot.read_runs(files)}
        if benchmark in omniglot.CHARACTERS:
            return benchmark, omniglot.read_characters(files, benchmark)
        parts = layouts.read_wordnet_folders(files) or layouts.read_listed_images(files)
        parts = {name: _without_copies(p) for name, p in (parts or _read_classes(root)).items()}
    classes = {name for part in parts.values() for name in part.classes}
    return benchmark or layouts.benchmark_of(sorted(classes)), parts


def _is_mistaken(found: str, parts: dict[str, ImageSet], trained_as: str, base: set[str]) -> bool:
    """Whether data that was detected as `found` is what an encoder knows as another benchmark."""
    if found == trained_as:
        return False
    if trained_as.startswith("omniglot"):
        return found == "omniglot-hard"
    shared = base & {name for part in parts.values() for name in part.classes}
    # A published list would drop the classes of other data that merely shares a few names.
    return bool(shared) and (trained_as == "folder" or shared == base)


def _read_classes(root: Path) -> dict[str, ImageSet]:
    read = read_labelled(root)
    if read.skipped:
        first = read.skipped[0]
        log.info("Skipped %d files, such as %s: %s", len(read.skipped), first.path, first.reason)
    parts = {"train": read.train, "val": read.val, "test": read.test}
    return {name: part for name, part in parts.items() if part}


def _without_copies(images: ImageSet) -> ImageSet:
    """An episode must not find an augmented copy of a support image among its queries."""
    names = (getattr(source, "name", "") for source in images.sources)
    kept = [row for row, name in enumerate(names) if COPY_MARK not in name]
    if len(kept) == len(images):
        return images
    log.info("Left out %d augmented copies, which would leak.", len(images) - len(kept))
    return images.subset(kept)


def _divide_folder(
    data: Path, parts: dict[str, ImageSet], split: str, trained_on: Collection[str] | None
) -> tuple[str, dict[str, ImageSet]]:
    if divides_classes(parts) or parts.keys() in ({"val"}, {"test"}):
        if "train" in parts and "val" not in parts:
            return split, parts | by_seeded_draw(parts["train"], with_test=False)
        return split, parts
    if len(parts) > 1:
        log.info("The splits of %s have the same classes, so their images are pooled.", data)
    images = pooled(parts)
    drawn = by_seeded_draw(images)
    unseen = trained_on is not None and set(trained_on).isdisjoint(images.classes)
    if split == "test" and (unseen or split not in drawn):
        log.info("%s has no test classes of its own: using all %d.", data, len(images.classes))
        return "all", drawn
    if split in drawn:
        log.info(
            "%s has no class splits: a fixed draw gives %d of its %d classes to %s.",
            *(data, len(drawn[split].classes), len(images.classes), split),
        )
    return split, drawn


def _divide_published(parts: dict[str, ImageSet], benchmark: str) -> dict[str, ImageSet]:
    if divides_classes(parts):
        return parts
    # CIFAR-FS and CUB take every image of a class; ImageNet's subsets only its training images.
    whole = "imagenet" in benchmark and "train" in parts
    return by_published_list(parts["train"] if whole else pooled(parts), benchmark)


def _note_departures(images: ImageSet, benchmark: str, split: str) -> None:
    if benchmark in ("folder", "omniglot-runs"):
        return
    if benchmark in omniglot.CHARACTERS:
        counts = omniglot.CHARACTERS[benchmark]
        expected = counts.get(split, sum(counts.values()))
        standard = len(images.classes) == expected
    else:
        keys = {key for key, side in published_splits(benchmark).items() if split in (side, "all")}
        expected = len(keys)
        standard = {class_key(benchmark, name) for name in images.classes} == keys
    if not standard:
        log.info(
            "These %d classes are not the %d of %s (%s), so results will not compare with "
            "published ones.",
            *(len(images.classes), expected, benchmark, split),
        )
