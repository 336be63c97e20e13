"""Images without labels: which of them a model learns from, and what it keeps of them."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewfit.classifier.ridge import fit_head
from fewfit.classifier.training_set import TrainingSet, UnlabelledSet
from fewfit.errors import InputError
from fewfit.evaluation import likeness
from fewfit.features.encoder import Encoder
from fewfit.features.pipeline import encode
from fewfit.features.taps import Tap
from fewfit.fitting.embedding import encode_set
from fewfit.fitting.timing import latency_ms
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.sources import Source
from fewfit.inputs.finding import find_images
from fewfit.inputs.imageset import ImageSet, Skipped
from fewfit.inputs.options import ReadingOptions
from fewfit.progress import log

MOST_IMAGES = 3000  # each costs the large networks most of a second, and the model 60 kB
_SLACK_MB = 0.005  # more than `size_mb` can be out by
_TIME_SHARE = 0.7  # of what a time limit leaves; the rest is for the folds and for saving


@dataclass(frozen=True)
class UnlabelledImages:
    """As the user gave them: listed, not decoded."""

    sources: tuple[Source, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    held_out: tuple[Source, ...] = ()  # test images, whose copies are not learnt from

    @classmethod
    def find(
        cls, images: Any, options: ReadingOptions, tests: ImageSet | None, seed: int
    ) -> "UnlabelledImages":
        """In a random order, so that the first few are a fair sample."""
        if images is None:
            return cls()
        skipped: list[Skipped] = []
        if not (found := list(find_images(images, options, skipped))):
            raise InputError("--unlabelled gives no images. Check the path, or leave it out.")
        if len(found) > MOST_IMAGES:
            log.info("Taking %d of the %d unlabelled images, at random.", MOST_IMAGES, len(found))
        chosen = np.random.default_rng(seed).permutation(len(found))[:MOST_IMAGES]
        sources = tuple(found[row] for row in chosen)
        return cls(sources, tuple(skipped), tests.sources if tests else ())

    def embed(
        self,
        encoders: Sequence[Encoder],
        preprocessing: Preprocessing,
        device: str,
        deadline: float | None,
        ray: str | None,
    ) -> tuple[UnlabelledSet, tuple[Skipped, ...], int]:
        """The readable ones, what was left out, and how many were not in the cache."""
        sources = self.sources
        if sources and deadline:
            seconds = _TIME_SHARE * (deadline - time.monotonic())
            sources = sources[: max(0, int(1000 * seconds / latency_ms(encoders, device)))]
            if len(sources) < len(self.sources):
                log.info("The time limit leaves time for %d unlabelled images.", len(sources))
        if not sources:
            return UnlabelledSet.empty(sum(each.width for each in encoders)), self.skipped, 0
        images = ImageSet(sources, ("",) * len(sources), (None,) * len(sources))
        new = encode_set(
            encoders, preprocessing, images, device, ray, "Embedding unlabelled images"
        )
        if not new.hashes:
            first = new.skipped[0]
            raise InputError(
                f"No unlabelled image is readable ({first.path}: {first.reason}). Replace them."
            )
        found = UnlabelledSet(new.features, new.signatures, new.hashes, (None,) * len(new.hashes))
        return found, self.skipped + new.skipped, new.embedded

    def usable(
        self,
        found: UnlabelledSet,
        labelled: TrainingSet,
        taps: Sequence[Tap],
        preprocessing: Preprocessing,
    ) -> tuple[UnlabelledSet, np.ndarray]:
        """Each picture once, and none that is labelled or a test image. Taught ones come first.

        Also the labelled group that each is related to, or -1.
        """
        if not len(found):
            return found, np.empty(0, np.int64)
        found = _taught_first(found)
        kin = likeness.kinship(
            taps,
            (labelled.hashes, labelled.signatures, labelled.features),
            labelled.labels,
            labelled.groups,
            (found.hashes, found.signatures, found.features),
        )
        tests = encode([], preprocessing, self.held_out, signed=True)
        signatures = np.array([each.signature for each in tests if not each.error])
        fresh = kin.copy_of < 0
        if len(signatures):
            fresh &= likeness.copies_of(signatures, found.signatures) < 0
        firsts = np.sort(np.unique(kin.pictures, return_index=True)[1])
        rows = firsts[fresh[firsts]]
        if self.sources and (left := len(found) - len(rows)):
            log.info("%d unlabelled images are copies of labelled, test or other ones.", left)
        rows = rows[:MOST_IMAGES]
        return found.subset(rows), kin.groups[rows]


def taught_labels(
    found: UnlabelledSet, names: Sequence[str], labelled: TrainingSet, taps: Sequence[Tap]
) -> np.ndarray:
    """Each image's class by teachers that are gone, or -1. They knew no class that came later."""
    position = {name: number for number, name in enumerate(names)}
    labels = np.array([position.get(name or "", -1) for name in found.taught], np.int64)
    later = np.setdiff1d(labelled.labels, labelled.labels[labelled.tuned_on])
    if (labels >= 0).any() and len(later):
        head = fit_head(taps, labelled.features, labelled.labels, labelled.groups)
        labels[np.isin(head.scores(found.features).argmax(axis=1), later)] = -1
    return labels


def as_taught(
    found: UnlabelledSet, learnt: np.ndarray, names: Sequence[str], width: int
) -> UnlabelledSet:
    """What a model keeps without its teachers: its own features, under the teachers' labels.

    Those with no label are kept too, so that no later test can count them.
    """
    taught = tuple(None if label < 0 else names[label] for label in learnt)
    return _taught_first(replace(found, features=found.features[:, :width], taught=taught))


def _taught_first(found: UnlabelledSet) -> UnlabelledSet:
    """The teachers' labels cannot be had again, so they are the last to be dropped."""
    return found.subset(np.argsort([name is None for name in found.taught], kind="stable"))


def trimmed(found: UnlabelledSet, excess_mb: float) -> UnlabelledSet:
    """Without as many of the last images as take up that much of the model's folder."""
    if excess_mb <= -_SLACK_MB or not len(found):
        return found
    each = found.features[0].nbytes + found.signatures[0].nbytes
    count = max(0, len(found) - math.ceil((excess_mb + _SLACK_MB) * 1e6 / each))
    log.info("--max-mb leaves room to keep %d of the unlabelled images for `teach`.", count)
    return replace(found.subset(np.arange(count)), dropped=found.hashes[count:])


def renamed(found: UnlabelledSet, classes: Mapping[str, str | None]) -> UnlabelledSet:
    """After each class has become another, or none."""
    taught = tuple(name and classes.get(name) for name in found.taught)
    return UnlabelledSet(found.features, found.signatures, found.hashes, taught)
