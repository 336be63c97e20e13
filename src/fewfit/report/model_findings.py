"""What a report picks out of held-out predictions: confusions, mistakes and doubtful labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewfit.classifier.classifier import Classifier
from fewfit.classifier.neighbours import nearest
from fewfit.evaluation.held_out import Evaluation
from fewfit.evaluation.intervals import Estimate
from fewfit.report.model_pictures import Picture
from fewfit.runtime.predictor import Predictor

_MOST_IN_MATRIX, _MOST_MISTAKES, _MOST_SUSPECTS = 24, 8, 12


@dataclass(frozen=True)
class ClassResult:
    name: str
    estimate: Estimate
    images: int
    taken_for: str | None  # most often


@dataclass(frozen=True)
class Matrix:
    names: list[str]
    counts: list[list[int]]  # [true class, predicted class]
    totals: list[int]  # of each true class, with the predictions of classes that are not shown


@dataclass(frozen=True)
class Mistake:
    picture: Picture
    label: str
    predicted: str
    confidence: float
    # The closest training image of the predicted class, and of its own, with those classes' names.
    neighbours: Sequence[tuple[str, Picture]] = ()


@dataclass(frozen=True)
class Findings:
    classes: list[ClassResult]  # the worst first
    matrix: Matrix
    mistakes: list[Mistake]
    mistake_count: int
    suspects: list[Mistake]
    suspect_count: int

    def pictures(self) -> list[Picture]:
        shown = [mistake.picture for mistake in self.mistakes + self.suspects]
        return shown + [picture for each in self.mistakes for _, picture in each.neighbours]


def find(model: Predictor, evaluation: Evaluation) -> Findings:
    wrong = np.flatnonzero(evaluation.predicted != evaluation.labels)
    wrong = wrong[np.argsort(-evaluation.confidence[wrong], kind="stable")]
    pairs = np.stack([evaluation.labels[wrong], evaluation.predicted[wrong]], axis=1).tolist()
    confusions: Counter[tuple[int, int]] = Counter()
    turns = []
    for label, predicted in pairs:
        turns.append(confusions[label, predicted])
        confusions[label, predicted] += 1
    # Every kind of mistake is shown once before any is shown twice.
    shown = wrong[np.argsort(turns, kind="stable")[:_MOST_MISTAKES]].tolist()
    commonest = [pair for pair, _ in confusions.most_common()]
    suspects = evaluation.suspects()
    return Findings(
        classes=_class_results(evaluation, commonest),
        matrix=_matrix(evaluation, commonest),
        mistakes=[_mistake(evaluation, i, _neighbours(model, evaluation, i)) for i in shown],
        mistake_count=len(wrong),
        suspects=[_mistake(evaluation, i) for i in suspects[:_MOST_SUSPECTS]],
        suspect_count=len(suspects),
    )


def _class_results(evaluation: Evaluation, commonest: list[tuple[int, int]]) -> list[ClassResult]:
    names, counts = evaluation.classes, np.bincount(evaluation.labels).tolist()
    taken_for = {label: names[predicted] for label, predicted in reversed(commonest)}
    results = [
        ClassResult(names[label], evaluation.per_class[names[label]], count, taken_for.get(label))
        for label, count in enumerate(counts)
        if count
    ]
    return sorted(results, key=lambda result: result.estimate.accuracy)


def _matrix(evaluation: Evaluation, commonest: list[tuple[int, int]]) -> Matrix:
    """Of all classes, or else of those that are confused the most."""
    shown = list(range(len(evaluation.classes)))
    if len(shown) > _MOST_IN_MATRIX:
        shown = list(dict.fromkeys(label for pair in commonest for label in pair))[:_MOST_IN_MATRIX]
    counts = evaluation.confusion()[shown]
    names = [evaluation.classes[label] for label in shown]
    return Matrix(names, counts[:, shown].tolist(), counts.sum(axis=1).tolist())


def _mistake(
    evaluation: Evaluation, i: int, neighbours: Sequence[tuple[str, Picture]] = ()
) -> Mistake:
    return Mistake(
        Picture(evaluation.sources[i], evaluation.names[i]),
        evaluation.classes[evaluation.labels[i]],
        evaluation.classes[evaluation.predicted[i]],
        float(evaluation.confidence[i]),
        neighbours,
    )


def _neighbours(model: Predictor, evaluation: Evaluation, i: int) -> list[tuple[str, Picture]]:
    if not isinstance(model, Classifier):
        return []
    training_set, record, source = model.training_set, model.record, evaluation.sources[i]
    others, features = np.ones(len(training_set), bool), None
    if record and evaluation is record.validation:
        row = record.rows[i]
        others, features = (
            training_set.groups != training_set.groups[row],
            training_set.features[row],
        )
    elif source is not None:
        features = model.label([source])[0].features
    if features is None:
        return []
    return [
        (
            model.names[label],
            Picture(record.sources[row] if record else None, training_set.names[row]),
        )
        for label in (evaluation.predicted[i], evaluation.labels[i])
        for row, _ in nearest(model, features[None], 1, others & (training_set.labels == label))[0]
    ]
