"""Predictions as rows and as data frames. Neither pandas nor Polars is a requirement."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from fewfit.inputs.predictions import COLUMNS, PROBABILITY

if TYPE_CHECKING:
    from fewfit.runtime.predictor import Prediction

_DIGITS = 4


def as_row(prediction: "Prediction", classes: Sequence[str] = ()) -> dict[str, Any]:
    """A row of `predict`'s table. Given the model's `classes`, it has each one's probability."""
    confidence = prediction.confidence and round(prediction.confidence, _DIGITS)
    values = (prediction.path, prediction.label, confidence, prediction.status, prediction.reason)
    row = dict(zip(COLUMNS, values, strict=True))
    known = prediction.probabilities
    for number, name in enumerate(classes):
        # Significant digits, so that a rare class's small probabilities still rank its images.
        row[PROBABILITY + name] = None if known is None else float(f"{known[number]:.6g}")
    return row


class _Frames(Iterable["Prediction"]):
    names: Sequence[str]

    def to_pandas(self, *, probabilities: bool = False) -> Any:
        """A pandas frame with the columns of `predict`'s table."""
        import pandas

        return pandas.DataFrame(self._columns(probabilities))

    def to_polars(self, *, probabilities: bool = False) -> Any:
        """A Polars frame with the columns of `predict`'s table."""
        import polars

        return polars.DataFrame(self._columns(probabilities))

    def _columns(self, probabilities: bool) -> dict[str, list[Any]]:
        classes = self.names if probabilities else ()
        rows = [as_row(prediction, classes) for prediction in self]
        header = (*COLUMNS, *(PROBABILITY + name for name in classes))
        return {name: [row[name] for row in rows] for name in header}


class PredictionList(list["Prediction"], _Frames):
    """A list of predictions that converts to a data frame."""

    def __init__(self, predictions: Iterable["Prediction"], names: Sequence[str]) -> None:
        super().__init__(predictions)
        self.names = names


class PredictionStream(_Frames, Iterator["Prediction"]):
    """Predictions as they come. A data frame takes those that have not been read yet."""

    def __init__(self, predictions: Iterator["Prediction"], names: Sequence[str]) -> None:
        self._predictions, self.names = predictions, names

    def __next__(self) -> "Prediction":
        return next(self._predictions)

    def close(self) -> None:
        """Stop early, and let go of the threads or the cluster."""
        if close := getattr(self._predictions, "close", None):
            close()
