"""`fewfit.fit` as a scikit-learn classifier."""

from collections.abc import Hashable, Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from fewfit.errors import InputError
from fewfit.images.arrays import as_array
from fewfit.images.names import check_spellings, class_name
from fewfit.progress import log
from fewfit.workflows.fit import fit


class FewfitClassifier(ClassifierMixin, BaseEstimator):
    """The parameters are those of `fewfit.fit`. `X` holds a path, PIL image or array a row.

    Once fitted, `model_` is the fewfit classifier and `estimate_` its estimate of its accuracy.
    """

    def __init__(
        self,
        *,
        effort: str = "balanced",
        backbone: Any = None,
        tune: str = "auto",
        max_mb: float | None = None,
        max_ms: float | None = None,
        time_limit: float | None = None,
        precision: str = "auto",
        size: int | None = None,
        describe: Any = None,
        positive: Any = None,
        recall: float | None = None,
        seed: int = 0,
        device: str = "auto",
    ) -> None:
        self.effort, self.backbone, self.tune = effort, backbone, tune
        self.describe, self.positive, self.recall = describe, positive, recall
        self.max_mb, self.max_ms, self.time_limit = max_mb, max_ms, time_limit
        self.precision, self.size, self.seed, self.device = precision, size, seed, device

    def fit(self, X: Any, y: Any, groups: Any = None, unlabelled: Any = None) -> Self:
        """`unlabelled` holds more images, as `X` does, or is a folder of them."""
        classes, positions = _distinct(y)
        names = _names(classes)
        labels = [names[position] for position in positions]
        options = self.get_params(deep=False)
        name_of = dict(zip(classes.tolist(), names, strict=True))
        options["describe"] = {name_of.get(k, k): text for k, text in (self.describe or {}).items()}
        options["positive"] = name_of.get(self.positive, self.positive)
        others = _images(unlabelled) if hasattr(unlabelled, "__array__") else unlabelled
        self.model_ = fit(_images(X), labels, groups=groups, unlabelled=others, **options)
        assert self.model_.record
        if skipped := self.model_.record.skipped:
            path, reason = skipped[0].path, skipped[0].reason
            given = "X" if unlabelled is None else "X and unlabelled"
            log.warning(
                "Left out %d of %s as unreadable, such as %s: %s", len(skipped), given, path, reason
            )
        self.classes_, self.estimate_ = classes, self.model_.estimate
        self._columns = [self.model_.names.index(name) for name in names]
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """[images, classes], in the order of `classes_`."""
        check_is_fitted(self)
        images = _images(X)
        probabilities = self.model_.predict_proba(images)[:, self._columns].astype(float)
        if len(probabilities) != len(images):
            raise InputError("Each row of X must be one image, and not a folder, zip or table.")
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array = tags.input_tags.three_d_array = tags.input_tags.string = True
        return tags


def _images(X: Any) -> list[Any]:
    if isinstance(X, str | bytes) or not hasattr(X, "__iter__"):
        raise InputError("X must hold an image a row. For a folder of classes, call `fewfit.fit`.")
    if not hasattr(X, "__array__"):
        return list(X)
    array = as_array(X)
    if array.dtype.kind in "OUS" and array.size == len(array):
        return array.ravel().tolist()
    if array.ndim < 3:
        raise InputError(
            f"X has the shape {array.shape}. Give one column of paths, or pixels as "
            "[images, height, width] or [images, height, width, channels]."
        )
    return list(array)


def _distinct(y: Any) -> tuple[np.ndarray, list[int]]:
    """The classes, sorted if they can be, and each label's position among them."""
    if hasattr(y, "__array__"):
        labels = column_or_1d(as_array(y), warn=True)
    else:
        y = list(y) if isinstance(y, Iterable) else None
        if y is None or not all(isinstance(label, Hashable) for label in y):
            raise InputError("y must hold one label for each image, such as a name or a number.")
        # NumPy would make text of mixed labels, and rows of tuples.
        is_plain = len(set(map(type, y))) == 1 and np.isscalar(y[0])
        labels = np.array(y) if is_plain else np.fromiter(y, object)
    if any(label is None or str(label) == "<NA>" or label != label for label in labels):
        raise InputError("Some of y is missing (None or NaN). Label those images or remove them.")
    try:
        classes = np.unique(labels)
    except TypeError:
        classes = np.fromiter(dict.fromkeys(labels), object)
    position = {label: number for number, label in enumerate(classes)}
    return classes, [position[label] for label in labels]


def _names(classes: np.ndarray) -> list[str]:
    """The classes as text, for `model_`; their positions where the text would not tell them."""
    names, numbers = [class_name(each) for each in classes], list(map(str, range(len(classes))))
    try:
        check_spellings(names, "y")
    except InputError:
        return numbers
    return names if all(names) and len(set(names)) == len(names) else numbers
