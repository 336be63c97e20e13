"""Labelling a batch together. Each label then depends on the other images: it is transductive."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from fewfit.classifier.classifier import Classifier
from fewfit.classifier.rows import spread_over_classes, unit
from fewfit.errors import InputError
from fewfit.evaluation.calibration import softmax
from fewfit.images.sources import Source
from fewfit.progress import progress
from fewfit.runtime.predictor import Prediction

NEIGHBOURS = "neighbours"
_MOST_NEIGHBOURS, _PULL, _ROUNDS = 10, 4.0, 10
_SCORES_SHARE, _SOFTNESS = 0.3, 0.75
_MOST_SUPPORT, _MOST_WIDTH, _SAMPLE = 2000, 512, 2000
_BLOCK = 1 << 22  # similarities held at once


def predict_jointly(
    model: Classifier, sources: Iterable[Source], method: str | None = None
) -> Iterator[Prediction]:
    """`method` is `neighbours`, the default, or the name of a transductive head."""
    if method not in (None, NEIGHBOURS):
        _check_head(method)
    return _predictions(model, sources, method or NEIGHBOURS)


def _predictions(model: Classifier, sources: Iterable[Source], method: str) -> Iterator[Prediction]:
    alone, rows = [], []
    with progress("Embedding", None) as advance:
        for prediction in model.stream(sources):
            alone.append(replace(prediction, features=None))
            rows += [] if prediction.features is None else [prediction.features]
            advance(1)
    together = iter(joint_probabilities(model, np.array(rows), method) if rows else ())
    for prediction in alone:
        if prediction.unfamiliarity is None:
            yield prediction
        else:
            yield model.prediction(prediction.source, next(together), prediction.unfamiliarity)


def joint_probabilities(
    model: Classifier, features: np.ndarray, method: str = NEIGHBOURS
) -> np.ndarray:
    """[images, width] to [images, classes], in memory linear in the images."""
    head, training_set = model.head, model.training_set
    chosen = spread_over_classes(training_set.labels, _MOST_SUPPORT)
    both, scores = np.concatenate([features, training_set.features[chosen]]), head.scores(features)
    if method == NEIGHBOURS:
        pull = _PULL / np.sqrt(len(training_set) / len(model.names))
        rows = head.space.project(both, head.mix)
        rows = _narrowed(rows) if len(features) > _SAMPLE else rows
        all_scores = np.concatenate([scores, head.scores(both[len(features) :])])
        smoothed = _smoothed(scores, _with_scores(rows, all_scores), pull)
        return softmax(np.float32(model.stages[-1].logit_scale) * smoothed)
    if method == "pt-map":  # its power transform is for a network's own output, not centred rows
        largest = max(model.encoders, key=lambda encoder: encoder.record.parameters)
        before = sum(len(e.record.taps) for e in model.encoders[: model.encoders.index(largest)])
        rows = both[:, head.space.parts[before]].astype(np.float32)
    else:
        rows = _narrowed(head.space.project(both, head.mix))
    confidence = softmax(model.stages[-1].logit_scale * scores).max(axis=1).mean()
    return _as_confident(_by_head(method, rows, training_set.labels[chosen]), float(confidence))


def _with_scores(rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Rows whose products also count how alike the head finds two images.

    By features alone, neighbours may share a writer or a background and not a class. The constant
    keeps two doubtful images close, though they lie on either side of a boundary.
    """
    centred = scores - scores.mean(axis=1, keepdims=True)
    constant = np.full((len(rows), 1), _SOFTNESS * np.median(np.linalg.norm(centred, axis=1)))
    directions = unit(np.hstack([centred, constant]))
    return np.hstack([(1 - _SCORES_SHARE) ** 0.5 * rows, _SCORES_SHARE**0.5 * directions])


def _smoothed(scores: np.ndarray, rows: np.ndarray, pull: float) -> np.ndarray:
    """Each image's scores, averaged with those of the images that are its mutual neighbours.

    It assumes nothing of the classes' shares. A batch too small to hold several images of a class
    is left as it is, since its neighbours would be of other classes. `rows` has the training
    images after the batch's: they take up the places of neighbours that are not really close.
    """
    count, classes = scores.shape
    most = min(_MOST_NEIGHBOURS, int((count / classes - 1) / 2))
    if most < 1:
        return scores
    nearest, cosines = np.empty((count, most), np.int64), np.empty((count, most), np.float32)
    step = max(1, _BLOCK // len(rows))
    for start in range(0, count, step):
        block = np.arange(start, min(start + step, count))
        similar = rows[block] @ rows.T
        similar[np.arange(len(block)), block] = -1
        nearest[block] = np.argpartition(similar, -most, axis=1)[:, -most:]
        cosines[block] = np.take_along_axis(similar, nearest[block], axis=1)
    others = np.minimum(nearest, count - 1)
    mutual = (nearest < count) & (nearest[others] == np.arange(count)[:, None, None]).any(axis=2)
    links = np.float32(pull) * mutual * cosines.clip(0) ** 2
    smoothed = scores
    for _ in range(_ROUNDS):
        gathered = sum(links[:, [place]] * smoothed[others[:, place]] for place in range(most))
        smoothed = (scores + gathered) / (1 + links.sum(axis=1, keepdims=True))
    return smoothed


def _narrowed(rows: np.ndarray) -> np.ndarray:
    """The rows in their main directions, which for a few hundred rows loses nothing."""
    sample = rows[:: -(-len(rows) // _SAMPLE)]
    values, vectors = np.linalg.eigh(sample @ sample.T)
    kept = np.flatnonzero(values > 1e-5 * values[-1])[-_MOST_WIDTH:]
    return rows @ (sample.T @ (vectors[:, kept] / np.sqrt(values[kept])))


def _check_head(method: str) -> None:
    from fewfit.heads import HEADS

    known = [NEIGHBOURS, *(name for name, head in HEADS.items() if head.transductive)]
    if method not in known:
        raise InputError(f"Unknown joint method {method!r}. Use one of: {', '.join(known)}.")


def _by_head(method: str, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    import torch

    from fewfit.heads import Support, get_head

    head, features = get_head(method), torch.from_numpy(rows)[None]
    support = Support(
        features[:, -len(labels) :], torch.from_numpy(labels)[None], int(labels.max()) + 1
    )
    with torch.no_grad():
        scores = head.score(head.fit(support), features[:, : -len(labels)])
    return scores[0].numpy()


def _as_confident(logits: np.ndarray, confidence: float) -> np.ndarray:
    """A head's logits have no calibrated scale, so they take the model's mean confidence."""
    factors = np.geomspace(0.01, 100, 60, dtype=np.float32)
    found = np.array([softmax(factor * logits).max(axis=1).mean() for factor in factors])
    return softmax(factors[np.abs(found - confidence).argmin()] * logits)
