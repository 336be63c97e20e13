"""The one place where a training set is built, from new images and from an earlier model's."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewfit.classifier.checks import labels_of
from fewfit.classifier.classifier import Classifier
from fewfit.classifier.training_set import TrainingSet, UnlabelledSet, no_views
from fewfit.errors import InputError
from fewfit.evaluation.guesses import Guesses, is_guess
from fewfit.evaluation.likeness import find_groups, find_pictures, linked_groups
from fewfit.features.taps import Tap
from fewfit.fitting.embedding import EncodedSet
from fewfit.images.sources import Source, source_name
from fewfit.progress import log


class Gathered(NamedTuple):
    """The earlier images come first, and the new ones last."""

    names: tuple[str, ...]  # the classes
    training_set: TrainingSet
    sources: tuple[Source | None, ...]


def gather(
    taps: Sequence[Tap],
    new: EncodedSet,
    guesses: Guesses,
    integer_labels: bool,
    earlier: Classifier | None = None,
    views: np.ndarray | None = None,
) -> Gathered:
    """An earlier image that is given again takes its new label. `views` are the new images'."""
    texts, guessed = new.images.labels, _guessed(new, guesses)
    unset = np.zeros(len(new.images), np.int64)
    images = TrainingSet(
        features=new.features,
        views=no_views(new.features) if views is None else views,
        labels=unset,
        pictures=unset,
        groups=unset,
        tuned_on=unset.astype(bool),
        guessed=guessed,
        signatures=new.signatures,
        hashes=new.hashes,
        names=new.names,
        declared=new.images.groups,
    )
    sources: tuple[Source | None, ...] = new.images.sources
    old_groups: list[int | None] = [None] * len(images)
    if earlier:
        before, again = earlier.training_set, set(new.hashes)
        kept = [row for row, digest in enumerate(before.hashes) if digest not in again]
        images = _joined(before, kept, images)
        texts = (*(earlier.names[before.labels[row]] for row in kept), *texts)
        known = earlier.record.sources if earlier.record else (None,) * len(before)
        sources = (*(known[row] for row in kept), *sources)
        old_groups = _unsigned_groups(before, images.hashes)
    pictures = find_pictures(images.hashes, images.signatures)
    own = {pictures[row]: texts[row] for row in np.flatnonzero(~images.guessed)}
    texts = tuple(
        own.get(picture, text) if guess else text  # a guess gives way to a copy's label
        for picture, text, guess in zip(pictures, texts, images.guessed, strict=True)
    )
    names = tuple(sorted(set(texts), key=int if integer_labels else str))
    _check_classes(names, earlier.names if earlier else ())
    position = {name: number for number, name in enumerate(names)}
    labels = np.array([position[text] for text in texts])
    groups = find_groups(pictures, images.declared, images.names, labels, taps, images.features)
    groups = linked_groups(len(groups), [groups.tolist(), old_groups])
    return Gathered(
        names, replace(images, labels=labels, pictures=pictures, groups=groups), sources
    )


def apart_from_guesses(
    new: EncodedSet, guesses: Guesses, earlier: Classifier, seed: int
) -> tuple[EncodedSet, UnlabelledSet]:
    """The images with labels of the user's, and the others that are new, in a random order.

    A model that learnt its own guesses as labels would only grow sure of its mistakes.
    """
    guessed, own = _guessed(new, guesses, earlier), labels_of(earlier)
    rows = np.flatnonzero(guessed)
    labels = [(new.images.labels[row], own.get(new.hashes[row])) for row in rows]
    if count := sum(before not in (None, label) for label, before in labels):
        log.warning("%d unchecked rows differ from your earlier labels, which are kept.", count)
    rows = rows[~np.isin(new.hashes, earlier.training_set.hashes)[rows]]
    rest = new.subset(np.random.default_rng(seed).permutation(rows))
    others = UnlabelledSet(rest.features, rest.signatures, rest.hashes, (None,) * len(rest.hashes))
    return new.subset(np.flatnonzero(~guessed)), others


def _guessed(new: EncodedSet, guesses: Guesses, earlier: Classifier | None = None) -> np.ndarray:
    guessed = np.zeros(len(new.images), bool)
    for row, path in enumerate(map(source_name, new.images.sources)):
        if path in guesses:
            answer = earlier.from_features(b"", new.features[row]).label if earlier else None
            guessed[row] = is_guess(guesses, path, new.images.labels[row], answer)
    return guessed


def _joined(before: TrainingSet, kept: list[int], new: TrainingSet) -> TrainingSet:
    """An image that is given again stays tuned on, and in its group unless it names another."""
    tuned = {digest for digest, was in zip(before.hashes, before.tuned_on, strict=True) if was}
    was_in = {
        digest: group
        for digest, group in zip(before.hashes, before.declared, strict=True)
        if group is not None
    }
    declared = (
        was_in.get(digest) if group is None else group
        for digest, group in zip(new.hashes, new.declared, strict=True)
    )
    hashes = (*(before.hashes[row] for row in kept), *new.hashes)
    return replace(
        new,
        features=np.concatenate([before.features[kept], new.features]),
        views=np.concatenate([before.views[kept, : new.views.shape[1]], new.views]),
        tuned_on=np.array([digest in tuned for digest in hashes]),
        guessed=np.concatenate([before.guessed[kept], new.guessed]),
        signatures=np.concatenate([before.signatures[kept], new.signatures]),
        hashes=hashes,
        names=(*(before.names[row] for row in kept), *new.names),
        declared=(*(before.declared[row] for row in kept), *declared),
    )


def _unsigned_groups(before: TrainingSet, hashes: Sequence[str]) -> list[int | None]:
    """Formats 1 and 2 have no signatures to find copies by again, so their groups are kept."""
    unsigned = np.flatnonzero(~before.signatures.any(axis=1))
    groups = {before.hashes[row]: int(before.groups[row]) for row in unsigned}
    return [groups.get(digest) for digest in hashes]


def _check_classes(names: tuple[str, ...], earlier: tuple[str, ...]) -> None:
    if len(names) < 2:
        raise InputError(f"That would label every image {names[0]!r}. A model needs two classes.")
    for name in sorted(set(earlier) - set(names)):
        log.warning("No image is labelled %s any more, so it is no longer a class.", name)
