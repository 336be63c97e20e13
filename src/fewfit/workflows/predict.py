"""Label every image under some inputs, a table row for each."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import chain
from pathlib import Path
from typing import Any

from fewfit.errors import InputError
from fewfit.images.sources import Source
from fewfit.inputs.finding import find_images
from fewfit.inputs.writing import table_writer
from fewfit.progress import log, progress
from fewfit.runtime.journal import Journal
from fewfit.runtime.predictor import Prediction, Predictor
from fewfit.workflows.saving import as_classifier, as_predictor

COLUMNS = ("path", "label", "confidence", "status", "reason")


def predict(
    model: Predictor | str | os.PathLike[str],
    images: Any,
    *,
    joint: bool | str = False,
    device: str = "auto",
    ray: str | None = None,
) -> Iterator[Prediction]:
    """A prediction for each image in files, folders, zips, tables or memory, as they come.

    With `joint`, true or a method's name, the images are labelled together, so each one's label
    depends on the others. With `ray`, a cluster's address, the networks run there.
    """
    sources, predictor = _sources(images), _open(model, joint, device)
    if ray is None:
        return _stream(predictor, sources, joint)

    def while_connected() -> Iterator[Prediction]:
        with _placed(predictor, ray, with_arrays=True) as placed:
            yield from _stream(placed, sources, joint)

    return while_connected()


def label_files(
    model: Path,
    inputs: list[Path],
    output: Path | None,
    *,
    as_rows: bool = False,
    joint: bool | str = False,
    device: str = "auto",
    ray: str | None = None,
) -> tuple[Counter[str], list[dict[str, Any]]]:
    """Write the table to `output`; with none, print it or, `as_rows`, return it. Count statuses.

    A rerun with the same `output` skips what an interrupted run had done.
    """
    # A table of earlier predictions may since have been corrected by hand.
    if output and output.resolve() in [path.resolve() for path in inputs]:
        raise InputError(f"{output} is also an input, and would be lost. Choose another output.")
    # Made first, so that a model's rows are never kept under the name of one that replaces it.
    journal = Journal(_record_file(model), output) if output and not joint else None
    sources, opened = _sources(inputs), _open(model, joint, device)
    rows: list[dict[str, Any]] = []
    with _placed(opened, ray, with_arrays=bool(joint)) as predictor:
        if journal:
            counts = write_predictions(journal.resume(predictor.stream, sources), output)
            journal.discard()
        elif as_rows and not output:
            counts = consume(_stream(predictor, sources, joint), rows.append)
        else:
            counts = write_predictions(_stream(predictor, sources, joint), output)
    return counts, rows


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


def _open(model: Predictor | str | os.PathLike[str], joint: bool | str, device: str) -> Predictor:
    return as_classifier(model, device) if joint else as_predictor(model, device)


def _placed(
    predictor: Predictor, ray: str | None, *, with_arrays: bool
) -> AbstractContextManager[Predictor]:
    if ray is None:
        return nullcontext(predictor)
    from fewfit.fitting.on_cluster import predictor_on

    return predictor_on(ray, predictor, with_arrays=with_arrays)


def _stream(model: Predictor, sources: Iterator[Source], joint: bool | str) -> Iterator[Prediction]:
    if not joint:
        return model.stream(sources)
    from fewfit.classifier.joint import predict_jointly

    return predict_jointly(as_classifier(model), sources, None if joint is True else joint)


def _record_file(model: Path) -> Path:
    """The file that changes whenever the model does."""
    if not (model := model.expanduser()).is_dir():
        return model
    from fewfit.classifier.storage import RECORD_FILE  # which an exported file does not need

    return model / RECORD_FILE


def _sources(images: Any) -> Iterator[Source]:
    for item in images if isinstance(images, list | tuple) else ():
        if isinstance(item, str | Path) and not os.path.lexists(item):
            next(find_images(item), None)  # a mistyped folder fails now, not after the others
    sources = find_images(images)
    if (first := next(sources, None)) is None:
        raise InputError("There are no images to label. Check the paths.")
    return chain([first], sources)
