"""Label every image under some inputs, a table row for each."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from fewfit.errors import InputError
from fewfit.images.finding import find_images
from fewfit.images.sources import Source
from fewfit.progress import log, progress
from fewfit.runtime.journal import Journal
from fewfit.runtime.predictor import Prediction, Predictor
from fewfit.runtime.table import table_writer
from fewfit.workflows.saving import as_classifier, as_predictor

COLUMNS = ("path", "label", "confidence", "status", "reason")


def predict(
    model: Predictor | str | os.PathLike[str],
    images: Any,
    *,
    joint: bool | str = False,
    device: str = "auto",
) -> Iterator[Prediction]:
    """A prediction for each image in files, folders, zips, tables or memory, as they come.

    With `joint`, true or a method's name, the images are labelled together, so each one's label
    depends on the others.
    """
    sources = _sources(images)
    if not joint:
        return as_predictor(model, device).stream(sources)
    from fewfit.classifier.joint import predict_jointly

    method = None if joint is True else joint
    return predict_jointly(as_classifier(model, device), sources, method)


def predict_to_table(model: Path, images: Any, output: Path, device: str = "auto") -> Counter[str]:
    """Write the table and count the statuses. A rerun skips what an interrupted run had done."""
    sources, predictor = _sources(images), as_predictor(model, device)
    journal = Journal(model / "model.json" if model.is_dir() else model, output)
    counts = write_predictions(journal.resume(predictor.stream, sources), output)
    journal.discard()
    return counts


def check_not_an_input(output: Path, inputs: list[Path]) -> None:
    """A table of earlier predictions may since have been corrected by hand."""
    if output.resolve() in [path.resolve() for path in inputs]:
        raise InputError(f"{output} is also an input, and would be lost. Choose another output.")


def write_predictions(predictions: Iterator[Prediction], output: Path | None) -> Counter[str]:
    """Write the table, to standard output if there is no path, and count the statuses."""
    with table_writer(output, COLUMNS) as write_row:
        return consume(predictions, lambda row: write_row(row.values()), shown=output is not None)


def consume(
    predictions: Iterator[Prediction], take: Callable[[dict[str, Any]], None], shown: bool = True
) -> Counter[str]:
    """Hand each prediction's row to `take`. It is an error if no image could be read."""
    counts: Counter[str] = Counter()
    with progress("Labelling", None, shown=shown) as advance:
        for prediction in predictions:
            confidence = prediction.confidence and round(prediction.confidence, 4)
            values = (prediction.path, prediction.label, confidence)
            take(dict(zip(COLUMNS, (*values, prediction.status, prediction.reason), strict=True)))
            counts[prediction.status] += 1
            advance(1)
    if counts["unreadable"] == counts.total():
        raise InputError(
            f"No image could be read, of {counts.total()}. {prediction.path}: {prediction.reason}."
        )
    if counts["unreadable"]:
        log.warning("%d of %d files are unreadable.", counts["unreadable"], counts.total())
    return counts


def _sources(images: Any) -> Iterator[Source]:
    for item in images if isinstance(images, list | tuple) else ():
        if isinstance(item, str | Path) and not os.path.lexists(item):
            next(find_images(item), None)  # a mistyped folder fails now, not after the others
    sources = find_images(images)
    if (first := next(sources, None)) is None:
        raise InputError("There are no images to label. Check the paths.")
    return chain([first], sources)
