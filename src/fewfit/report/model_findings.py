"""What a report picks out of held-out predictions: confusions, mistakes and doubtful labels."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fewfit.classifier.classifier import Classifier
from fewfit.classifier.neighbours import nearest
from fewfit.evaluation.class_results import ClassResult
from fewfit.evaluation.held_out import Evaluation
from fewfit.report.model_pictures import Picture

_MOST_IN_MATRIX = 24  # columns that fit across A4
_MOST_COMPARED, _MOST_CURVES = 8, 4
_MOST_PICTURED = 1000  # about 5 MB; further images are named

# From an image's position and a class, another image of that class to set beside it.
Example = Callable[[int, int], Picture | None]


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
    # An image of the predicted class, and one of its own, with those classes' names.
    examples: Sequence[tuple[str, Picture]] = ()


@dataclass(frozen=True)
class Findings:
    evaluation: Evaluation
    classes: list[ClassResult]  # the worst first
    taken_for: dict[str, str]  # most often
    curves: list[ClassResult]
    matrix: Matrix
    mistakes: list[Mistake]  # all of them, and those that have examples first
    suspects: list[Mistake]

    def pictures(self) -> list[Picture]:
        own = [mistake.picture for mistake in self.mistakes + self.suspects]
        return own + [picture for each in self.mistakes for _, picture in each.examples]


def find(evaluation: Evaluation, example: Example | None = None) -> Findings:
    names, labels, predicted = evaluation.classes, evaluation.labels, evaluation.predicted
    wrong, likeliest = evaluation.mistakes(), evaluation.probabilities.argmax(axis=1)
    confusions = Counter((int(labels[i]), int(predicted[i])) for i in wrong)
    commonest = [pair for pair, _ in confusions.most_common()]
    example = example or _typical_images(evaluation)

    def described(i: int, answer: int, place: int, beside: Sequence[int] = ()) -> Mistake:
        picture = Picture(evaluation.sources[i], evaluation.names[i])
        if picture.source is None or place >= _MOST_PICTURED:
            picture.shown = "by name"
        elif not beside:
            picture.shown = "small"
        examples = [(names[label], found) for label in beside if (found := example(i, label))]
        confidence = float(evaluation.probabilities[i, answer])
        return Mistake(picture, names[labels[i]], names[answer], confidence, examples)

    first = _one_of_each_kind(evaluation, wrong)
    rest = sorted((i for i in wrong if i not in first), key=lambda i: evaluation.sources[i] is None)
    return Findings(
        evaluation=evaluation,
        classes=sorted(evaluation.class_results.values(), key=lambda each: each.recall.accuracy),
        taken_for={names[label]: names[answer] for label, answer in reversed(commonest)},
        curves=_curves(evaluation),
        matrix=_matrix(evaluation, commonest),
        mistakes=[described(i, predicted[i], 0, (predicted[i], labels[i])) for i in first]
        + [described(i, predicted[i], place) for place, i in enumerate(rest, len(first))],
        suspects=[described(i, likeliest[i], at) for at, i in enumerate(evaluation.suspects())],
    )


def closest_training_images(model: Classifier) -> Example:
    """For a fit's held-out images: the closest that is at hand, and not of the same group."""
    images, record = model.training_set, model.record
    assert record
    at_hand = np.array([source is not None for source in record.sources]) & ~images.guessed

    def closest(i: int, label: int) -> Picture | None:
        own = record.rows[i]
        among = at_hand & (images.labels == label) & (images.groups != images.groups[own])
        (found,) = nearest(model, images.features[own][None], 1, among)
        return next((Picture(record.sources[row], images.names[row]) for row, _ in found), None)

    return closest


def _typical_images(evaluation: Evaluation) -> Example:
    """A saved model keeps no photos, so a test's own stand in: of each class, the surest."""
    right = evaluation.predicted == evaluation.labels

    def typical(_: int, label: int) -> Picture | None:
        if not len(own := np.flatnonzero(right & (evaluation.labels == label))):
            return None
        surest = own[evaluation.confidence[own].argmax()]
        return Picture(evaluation.sources[surest], evaluation.names[surest])

    return typical


def _one_of_each_kind(evaluation: Evaluation, wrong: list[int]) -> list[int]:
    """A few mistakes that can be shown. Every kind comes once before any comes twice."""
    seen: Counter[tuple[int, int]] = Counter()
    turns = {}
    for i in wrong:
        if evaluation.sources[i] is not None:
            kind = evaluation.labels[i], evaluation.predicted[i]
            turns[i] = seen[kind]
            seen[kind] += 1
    return sorted(turns, key=turns.__getitem__)[:_MOST_COMPARED]


def _curves(evaluation: Evaluation) -> list[ClassResult]:
    """The class to catch, or else those that are ranked worst. Two classes have one curve."""
    results = [each for each in evaluation.class_results.values() if each.roc]
    if evaluation.decision:
        return [each for each in results if each.name == evaluation.decision.positive]
    if len(evaluation.classes) == 2:
        return sorted(results, key=lambda each: each.images)[:1]
    aurocs = {each.name: each.roc.auroc for each in results if each.roc and each.roc.auroc < 1}
    worst = sorted(aurocs, key=aurocs.__getitem__)[:_MOST_CURVES]
    return [evaluation.class_results[name] for name in worst]


def _matrix(evaluation: Evaluation, commonest: list[tuple[int, int]]) -> Matrix:
    """Of all classes, or else of those that are confused the most."""
    shown = list(range(len(evaluation.classes)))
    if len(shown) > _MOST_IN_MATRIX:
        shown = list(dict.fromkeys(label for pair in commonest for label in pair))[:_MOST_IN_MATRIX]
    counts = evaluation.confusion()[shown]
    names = [evaluation.classes[label] for label in shown]
    return Matrix(names, counts[:, shown].tolist(), counts.sum(axis=1).tolist())
