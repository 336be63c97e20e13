"""The images that encoders are tested on, and whether their classes are new to them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fewfit.analyses.encoders import EncoderUnderTest
from fewfit.datasets.benchmarks import Split, load_split
from fewfit.datasets.class_splits import listed
from fewfit.errors import InputError
from fewfit.progress import log
from fewfit.training.run import ClassHashes

# Enough to fix a mean feature, at a small part of the cost of the whole base split.
_BASE_MEAN_IMAGES = 1000


def read_split(
    encoders: Sequence[EncoderUnderTest], data: str | Path, split: str, benchmark: str | None = None
) -> Split:
    """One split for all the encoders, divided as the first run among them divided it."""
    trained_as = next((encoder.benchmark for encoder in encoders if encoder.benchmark), None)
    known = [encoder.base_classes for encoder in encoders]
    base = None if None in known else {name for names in known for name in names or ()}
    return load_split(data, split, benchmark=benchmark, trained_on=base, trained_as=trained_as)


def has_seen(encoder: EncoderUnderTest, images: Split, *, allowed: bool) -> bool:
    """Whether its run trained or validated on these classes, which is an error unless `allowed`."""
    if encoder.base_classes is None:
        log.warning(
            "%s has no record of its base classes, so they cannot be checked against these. "
            "Give the folder of its run.",
            encoder.name,
        )
    hashes = encoder.run.all_hashes if encoder.run else ClassHashes()
    uses = {"was trained on": images.shared_classes(encoder.base_classes or (), hashes.base)}
    if encoder.run and images.name != "val":
        chosen_on = images.shared_classes(encoder.run.validation_classes, hashes.validation)
        uses["had its checkpoint chosen on"] = chosen_on
    for use, shared in uses.items():
        if shared and not allowed:
            run = encoder.run
            named = (*run.base_classes, *run.validation_classes) if run else shared
            how = "" if images.shared_classes(named) else " under other names"
            raise InputError(
                f"{encoder.name} {use} {listed(shared)}{how}, so they are not novel classes. "
                "Choose other data, --split or --benchmark, or add --allow-seen to score them "
                "anyway."
            )
    return any(uses.values())


def base_sample(data: str | Path | Split, images: Split) -> Split | None:
    """Images from all over the base classes, where the data has such classes apart from these."""
    if not isinstance(data, Split) and images.name in ("val", "test"):
        with suppress(InputError):
            base = load_split(Path(data), "train", benchmark=images.benchmark)
            step = -(-len(base) // _BASE_MEAN_IMAGES)
            return replace(base, images=base.images.subset(range(0, len(base.images), step)))
    log.info("There are no base classes here, so SimpleShot centres on each episode's support.")
    return None
