"""Add images or classes to a fitted model, without the photos that it first learnt from."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from fewfit.classifier.classifier import Classifier
from fewfit.classifier.training_set import TrainingSet
from fewfit.datasets.reading import read_data
from fewfit.errors import InputError
from fewfit.evaluation.likeness import copy_groups, linked_groups
from fewfit.fitting.embedding import EncodedSet, check_none_lost, encode_set, known_as
from fewfit.fitting.learning import learn
from fewfit.fitting.views import MOST_IMAGES, embed_views
from fewfit.images.names import check_spellings
from fewfit.progress import log
from fewfit.runtime.predictor import Predictor
from fewfit.workflows.evaluate import own_tests, score_apart
from fewfit.workflows.fit import are_integers, ordered_classes
from fewfit.workflows.saving import as_classifier, checked_folder, save_with_report


def teach(
    model: Predictor | str | os.PathLike[str],
    data: Any,
    labels: Iterable[Any] | None = None,
    *,
    groups: Iterable[Any] | None = None,
    output: str | os.PathLike[str] | None = None,
    seed: int | None = None,
    device: str = "auto",
) -> Classifier:
    """A new model that also knows `data`. An image that it knew before takes its new label.

    The networks stay as they are; the head and the estimate are made again from all the images.
    """
    old = as_classifier(model, device)
    folder = checked_folder(output)
    labels = list(labels) if labels is not None and not hasattr(labels, "__len__") else labels
    found = read_data(data, labels, groups)
    images = found.to_learn()
    check_spellings(old.names + images.classes, "the model and the new images")
    new = encode_set(old.encoders, old.preprocessing, images, old.device)
    check_none_lost(images, new)

    before, again = old.training_set, set(new.hashes)
    kept = [row for row, digest in enumerate(before.hashes) if digest not in again]
    texts = [old.names[before.labels[row]] for row in kept] + list(new.images.labels)
    integers = old.integer_labels and (are_integers(labels) or set(texts) <= set(old.names))
    names = ordered_classes(texts, integers)
    if len(names) < 2:
        raise InputError(f"That would label every image {names[0]!r}. A model needs two classes.")
    if gone := sorted(set(old.names) - set(names)):
        log.warning("No image is labelled %s any more, so it is no longer a class.", gone[0])
    position = {name: number for number, name in enumerate(names)}
    tuned = {digest for digest, was in zip(before.hashes, before.tuned_on, strict=True) if was}
    hashes = (*(before.hashes[row] for row in kept), *new.hashes)
    training_set = TrainingSet(
        features=np.concatenate([before.features[kept], new.features]),
        views=_joined_views(old, kept, new),
        labels=np.array([position[text] for text in texts]),
        groups=_joined_groups(old, new)[
            [*kept, *range(len(before), len(before) + len(new.hashes))]
        ],
        tuned_on=np.array([digest in tuned for digest in hashes]),
        outlines=np.concatenate([before.outlines[kept], new.outlines()]),
        hashes=hashes,
        names=(*(before.names[row] for row in kept), *new.names),
        declared=(*(before.declared[row] for row in kept), *new.images.groups),
    )
    earlier = old.record.sources if old.record else (None,) * len(before)
    sources = (*(earlier[row] for row in kept), *new.images.sources)
    settings = old.settings if seed is None else {**old.settings, "seed": int(seed)}
    taught = learn(old.encoders, old.preprocessing, names, training_set, sources, settings)
    taught.device, taught.integer_labels = old.device, integers
    assert taught.record
    tests = own_tests(found, names)
    taught.record = replace(
        taught.record,
        test=score_apart(taught, new, tests) if tests else None,
        skipped=found.skipped + new.skipped,
        embedded=new.embedded,
    )
    if folder:
        save_with_report(taught, folder)
    return taught


def _joined_views(old: Classifier, kept: list[int], new: EncodedSet) -> np.ndarray:
    """The new images get as many views as the old have, unless they make views needless."""
    count = old.training_set.views.shape[1] if len(kept) + len(new.hashes) <= MOST_IMAGES else 0
    views = embed_views(old.encoders, old.preprocessing, new, old.device, count)
    return np.concatenate([old.training_set.views[kept, :count], views])


def _joined_groups(old: Classifier, new: EncodedSet) -> np.ndarray:
    """Groups of the old images and then the new. The old have no pixels, so features must tell."""
    before, count = old.training_set, len(old.training_set) + len(new.hashes)
    own = copy_groups(new.signatures) + before.groups.max() + 1
    keys = (
        [*before.groups.tolist(), *own.tolist()],
        [*before.hashes, *new.hashes],
        [*before.declared, *new.images.groups],
    )
    twins = known_as(old, new)
    links = [(int(twins[i]), len(before) + int(i)) for i in np.flatnonzero(twins >= 0)]
    for column in keys:
        first: dict[object, int] = {}
        links += [(i, first.setdefault(key, i)) for i, key in enumerate(column) if key is not None]
    return linked_groups(count, np.array(links))
