"""`--effort best`: whether odd patches tell other classes from the usual one, and their bank."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewfit.classifier.classifier import Classifier
from fewfit.classifier.training_set import TrainingSet, as_stored
from fewfit.evaluation.folds import assign_folds, distinct
from fewfit.evaluation.guesses import Guesses
from fewfit.evaluation.likeness import copies_of
from fewfit.features import patches
from fewfit.features.encoder import Encoder
from fewfit.fitting.cross_validation import held_out_scores
from fewfit.fitting.embedding import EncodedSet, changed_meanwhile, check_none_lost, encode_set
from fewfit.fitting.gathering import gather
from fewfit.hardware import one_blas_thread
from fewfit.images.preprocessing import Preprocessing
from fewfit.images.signature import sides
from fewfit.inputs.imageset import ImageSet
from fewfit.progress import log, progress
from fewfit.runtime.batching import threaded

_FEWEST = 10  # unrelated images: to fill a bank, or to show that a class needs none
_MOST_BANKED = 200  # images, whose patches are held in memory at 0.8 MB each
_SMALLEST_SIDE = 128  # pixels; a smaller picture hides nothing from the other networks
_CHANCE = 0.05
_NARROW, _ROUNDS, _CHOICE = 64, 128, 32


@dataclass(frozen=True)
class CloserLook:
    reader: Encoder
    novelty: dict[str, float]  # of each image by its hash, under a bank that lacked its fold

    def beside(self, encoded: EncodedSet) -> EncodedSet:
        """The other networks' features, and then the reader's."""
        for name, digest in zip(encoded.names, encoded.hashes, strict=True):
            if digest not in self.novelty:
                raise changed_meanwhile(name)
        column = as_stored(np.array([[self.novelty[digest]] for digest in encoded.hashes]))
        return replace(encoded, features=np.hstack([encoded.features, column]))


def look_closer(
    open_reader: Callable[[], Encoder | None],
    quick: Encoder,
    preprocessing: Preprocessing,
    images: ImageSet,
    guesses: Guesses,
    seed: int,
    device: str,
) -> CloserLook | None:
    """None unless one class has most of the images, and held-out ones of the rest look odd.

    The head finds the feature's weight anew in each fold, and no two estimates are compared here.
    """
    usual, count = Counter(images.labels).most_common(1)[0]
    if 2 * count <= len(images) or count < _FEWEST:
        return None
    encoded = encode_set([quick], preprocessing, images, device)
    check_none_lost(images, encoded)
    names, known, _ = gather(quick.record.taps, encoded, guesses, integer_labels=False)
    is_usual = known.labels == names.index(usual)
    folds = assign_folds(known.labels, known.groups, seed=seed)
    apart = distinct(known.labels, known.groups)
    apart = apart[~known.guessed[apart]]
    if is_usual[apart].sum() < _FEWEST or is_usual[apart].all():
        return None
    if np.median(sides(known.signatures)) < _SMALLEST_SIDE or _is_easy(quick, known, folds):
        return None
    if not (reader := open_reader()):
        log.info("The limits leave no room for a closer look at the images.")
        return None

    pictures = distinct(known.labels, known.pictures)
    banked = pictures[(is_usual & ~known.guessed)[pictures]]
    random = np.random.default_rng(seed)
    banked = _across_folds(random.permutation(banked), folds)[:_MOST_BANKED]
    novelty, bank = _held_out_novelty(reader, preprocessing, encoded, banked, folds, random)
    if not _stands_out(novelty[apart], is_usual[apart]):
        log.info("A closer look finds no patches that set the other images apart from %s.", usual)
        return None
    log.info("Looking closer too: the other images have patches that %s lacks.", usual)
    found = dict(zip(encoded.hashes, novelty.tolist(), strict=True))
    return CloserLook(patches.with_bank(reader, bank), found)


def as_first_seen(earlier: Classifier, new: EncodedSet) -> EncodedSet:
    """An image that is given again may be in the bank, so it keeps its held-out novelty."""
    if not (patches.reads_patches(earlier.encoders[-1]) and new.hashes):
        return new
    before, features = earlier.training_set, new.features.copy()
    same = {digest: row for row, digest in enumerate(before.hashes)}
    copies = copies_of(before.signatures, new.signatures)
    rows = np.array([same.get(*each) for each in zip(new.hashes, copies, strict=True)])
    features[rows >= 0, -1] = before.features[rows[rows >= 0], -1]
    return replace(new, features=features)


def as_their_relatives(earlier: Classifier, images: TrainingSet) -> TrainingSet:
    """A new image of the usual class may have relatives in the bank, which make it look too usual.

    Each is taken to be at least as novel as one of them was when its group was held out.
    """
    if not patches.reads_patches(earlier.encoders[-1]):
        return images
    features, is_new = images.features.copy(), ~np.isin(images.hashes, earlier.training_set.hashes)
    is_new &= ~np.isin(images.pictures, images.pictures[~is_new])  # copies are as first seen
    is_usual = images.labels == np.bincount(images.labels[~is_new], minlength=1).argmax()
    for group in np.intersect1d(images.groups[is_new], images.groups[is_usual & ~is_new]):
        own = is_usual & (images.groups == group)
        held_out = np.resize(features[own & ~is_new, -1], (own & is_new).sum())
        features[own & is_new, -1] = np.maximum(features[own & is_new, -1], held_out)
    return replace(images, features=features)


def _across_folds(rows: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """One of each fold comes first, so that no fold's bank is empty beside one huge group."""
    firsts = np.unique(folds[rows], return_index=True)[1]
    return np.concatenate([rows[firsts], np.delete(rows, firsts)])


def _is_easy(quick: Encoder, known: TrainingSet, folds: np.ndarray) -> bool:
    """Whether the smallest network gets enough held-out images of every class right, and all."""
    rows, scores = held_out_scores(
        quick.record.taps, known.features, known.labels, known.groups, folds
    )
    fewest = np.bincount(known.labels[distinct(known.labels, known.groups)]).min()
    return bool(fewest >= _FEWEST and (scores.argmax(axis=1) == known.labels[rows]).all())


def _stands_out(novelty: np.ndarray, is_usual: np.ndarray) -> bool:
    from scipy.stats import mannwhitneyu

    test = mannwhitneyu(novelty[~is_usual], novelty[is_usual], alternative="greater")
    return bool(test.pvalue < _CHANCE)


def _held_out_novelty(
    reader: Encoder,
    preprocessing: Preprocessing,
    encoded: EncodedSet,
    banked: np.ndarray,
    folds: np.ndarray,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Each image's novelty under a bank from the other folds, and the bank from all of them."""
    graph, size = reader.graph(), patches.bank_size(reader)
    preprocessing = preprocessing.model_copy(update={"size": reader.size})

    def read(row: int) -> np.ndarray:
        return graph.run(encoded.pixels(row, preprocessing))[2].astype(np.float16)

    def novelty(row: int) -> float:
        return patches.novelty(held[row] if row in held else read(row), banks[folds[row]])

    held: dict[int, np.ndarray] = {}
    found = np.empty(len(folds))
    with progress("Looking closer", len(banked) + len(folds)) as advance:
        for row, own in zip(banked, threaded(read, banked), strict=True):
            held[row] = own
            advance(1)
        banks = {
            fold: _spread([held[row] for row in banked if folds[row] != fold], size, random)
            for fold in np.unique(folds)
        }
        with one_blas_thread():
            for row, value in enumerate(threaded(novelty, range(len(folds)))):
                found[row] = value
                advance(1)
    return found, _spread(list(held.values()), size, random)


def _spread(images: Sequence[np.ndarray], count: int, random: np.random.Generator) -> np.ndarray:
    """So many of the images' patches, far apart, so that the rare ones are kept too.

    Each round takes some at random from those that are farthest from all taken so far.
    """
    turn = random.standard_normal((images[0].shape[1], _NARROW), np.float32)
    rows = np.concatenate([each @ turn for each in images])
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    nearest, step = random.random(len(rows), np.float32) - 2, -(-count // _ROUNDS)
    chosen: list[int] = []
    while len(chosen) < count:
        among = min(_CHOICE * step, len(rows))
        farthest = np.argpartition(nearest, among - 1)[:among]
        chosen += random.choice(farthest, step, replace=False).tolist()
        np.maximum(nearest, (rows[chosen[-step:]] @ rows.T).max(axis=0), out=nearest)
    places = (divmod(each, len(images[0])) for each in chosen[:count])
    return np.array([images[image][patch] for image, patch in places], np.float32)
