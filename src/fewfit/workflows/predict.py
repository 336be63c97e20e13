"""Label every image under some inputs, a table row for each."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from fewfit.cluster.predictor import predictor_on
from fewfit.errors import InputError
from fewfit.images.sources import Source
from fewfit.inputs.finding import find_images
from fewfit.inputs.imageset import Skipped
from fewfit.inputs.options import AS_FOUND, ReadingOptions
from fewfit.inputs.predictions import check_predictions_output, predictions_writer
from fewfit.progress import log, progress
from fewfit.runtime.frames import PredictionStream, as_row
from fewfit.runtime.journal import Journal
from fewfit.runtime.predictor import Prediction, Predictor
from fewfit.workflows.saving import as_classifier, as_predictor, as_teachable, located


@dataclass(frozen=True)
class Labelling:
    """What `label_files` did. It holds the rows only if they were asked for and not written."""

    statuses: Counter[str]
    transductive: bool
    output: Path | None
    rows: list[dict[str, Any]]
    skipped: list[Skipped]

    def summary(self) -> dict[str, Any]:
        where = {"output": self.output} if self.output else {"predictions": self.rows}
        counts = {"images": self.statuses.total(), "statuses": self.statuses}
        skipped = [asdict(each) for each in self.skipped]
        return {**counts, "transductive": self.transductive, "skipped": skipped, **where}


def predict(
    model: Predictor | str | os.PathLike[str],
    images: Any,
    *,
    joint: bool | str = False,
    path_column: str | None = None,
    encoding: str | None = None,
    device: str = "auto",
    ray: str | None = None,
) -> PredictionStream:
    """Label images one after another, in memory that does not grow with their number.

    Args:
        model: A model, its folder or an exported file.
        images: Files, folders, zips, tables, PIL images or arrays.
        joint: True, or a transductive head's name, labels the images together. Each one's label
            then depends on the others.
        path_column: A table's column of images.
        encoding: The code page of a table or of a zip's names.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
        ray: The address of a Ray cluster to run the networks on.

    Returns:
        An iterator with a `Prediction` for each image, unreadable ones too. Its `to_pandas()` and
            `to_polars()` give a data frame.
    """
    options = ReadingOptions(path_column=path_column, encoding=encoding)
    sources, predictor = images_to_label(images, options), _open(model, joint, device)

    def while_connected() -> Iterator[Prediction]:
        with predictor_on(ray, predictor) as placed:
            yield from _stream(placed, sources, joint)

    predictions = _stream(predictor, sources, joint) if ray is None else while_connected()
    return PredictionStream(predictions, predictor.names)


def label_files(
    model: Path,
    inputs: list[Path],
    output: Path | None,
    *,
    as_rows: bool = False,
    probabilities: bool = False,
    joint: bool | str = False,
    path_column: str | None = None,
    encoding: str | None = None,
    device: str = "auto",
    ray: str | None = None,
) -> Labelling:
    """Write the table to `output`; with none, print it or, `as_rows`, return it.

    A rerun with the same `output` skips what an interrupted run had done.
    """
    if output:
        if output.resolve() in [path.resolve() for path in inputs]:
            raise InputError(f"{output} is also an input, and would be lost. Choose another one.")
        check_predictions_output(output)
    model = located(model)
    # Made first, so that a model's rows are never kept under the name of one that replaces it.
    journal = Journal(_record_file(model), output, probabilities) if output and not joint else None
    options = ReadingOptions(path_column=path_column, encoding=encoding)
    skipped: list[Skipped] = []
    sources, opened = images_to_label(inputs, options, skipped), _open(model, joint, device)
    classes = opened.names if probabilities else ()
    needless = [] if joint else ["features"] if probabilities else ["features", "probabilities"]
    rows: list[dict[str, Any]] = []
    with predictor_on(ray, opened, needless) as predictor:
        if journal:
            counts = write_predictions(journal.resume(predictor.stream, sources), output, classes)
            journal.discard()
        elif as_rows and not output:
            counts = consume(_stream(predictor, sources, joint), rows.append, classes)
        else:
            counts = write_predictions(_stream(predictor, sources, joint), output, classes)
    return Labelling(counts, bool(joint), output, rows, skipped)


def write_predictions(
    predictions: Iterator[Prediction], output: Path | None, classes: Sequence[str] = ()
) -> Counter[str]:
    """Write the table, to standard output if there is no path, and count the statuses."""
    with predictions_writer(output, classes) as write_row:
        return consume(predictions, lambda row: write_row(row.values()), classes, bool(output))


def consume(
    predictions: Iterator[Prediction],
    take: Callable[[dict[str, Any]], None],
    classes: Sequence[str] = (),
    shown: bool = True,
) -> Counter[str]:
    """Hand each prediction's row to `take`. It is an error if no image could be read."""
    counts: Counter[str] = Counter()
    with progress("Labelling", None, shown=shown) as advance:
        for prediction in predictions:
            take(as_row(prediction, classes))
            counts[prediction.status] += 1
            advance(1)
    if counts["unreadable"] == counts.total():
        raise InputError(
            f"No image could be read, of {counts.total()}. {prediction.path}: {prediction.reason}."
        )
    if counts["unreadable"]:
        log.warning("%d of %d files are unreadable.", counts["unreadable"], counts.total())
    return counts


def _open(model: Predictor | str | os.PathLike[str], joint: bool | str, device: str) -> Predictor:
    return as_teachable(model, device).in_full() if joint else as_predictor(model, device)


def _stream(model: Predictor, sources: Iterator[Source], joint: bool | str) -> Iterator[Prediction]:
    if not joint:
        return model.stream(sources)
    from fewfit.classifier.joint import predict_jointly

    return predict_jointly(as_classifier(model), sources, None if joint is True else joint)


def _record_file(model: Path) -> Path:
    """The file that changes whenever the model does."""
    if not model.is_dir():
        return model
    from fewfit.classifier.storage import RECORD_FILE  # which an exported file does not need

    return model / RECORD_FILE


def images_to_label(
    images: Any, options: ReadingOptions = AS_FOUND, skipped: list[Skipped] | None = None
) -> Iterator[Source]:
    """As `find_images`, but a wrong path, or no image at all, is an error before any work."""
    for item in images if isinstance(images, list | tuple) else ():
        if isinstance(item, str | Path) and not os.path.lexists(item):
            next(
                find_images(item, options, []), None
            )  # a mistyped folder fails now, not after the others
    sources = find_images(images, options, skipped)
    if (first := next(sources, None)) is None:
        raise InputError("There are no images to label. Check the paths.")
    return chain([first], sources)
