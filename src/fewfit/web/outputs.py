"""The routes that take the work away. They write only where the command line said."""

import io
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from fastapi import APIRouter, BackgroundTasks, Response
from fastapi.responses import FileResponse, StreamingResponse

from fewfit.errors import InputError
from fewfit.images.names import class_name
from fewfit.sorting.folders import (
    CHECKED,
    TABLE_FILE,
    Placed,
    bytes_of,
    places,
    write_sorted,
    write_table,
)
from fewfit.web.answers import State
from fewfit.web.session import LabellingSession

_MOST_NAMED = 3


def routes(labelling: LabellingSession, state: Callable[[], State]) -> APIRouter:
    router, models = APIRouter(), labelling.models

    def saying(*sentences: str) -> State:
        return state().model_copy(update={"note": class_name(" ".join(sentences))})

    @router.post("/refit")
    def refit() -> State:
        """Fit the model behind /predict to the labels. The model on disk stays as it is."""
        models.refit()
        labelling.learner.current(with_all_read=True)
        return saying(*_left_out(labelling))

    @router.post("/save")
    def save() -> State:
        """Refit, and replace the model's folder and its report."""
        done = f"Saved {models.output}." if models.save() else "There was nothing new to save."
        return saying(done, *_left_out(labelling))

    @router.post("/export", response_class=Response)
    def export_model(after: BackgroundTasks) -> Response:
        """Refit, and answer with the model as one ONNX file."""
        from fewfit.workflows.export import export

        # Sent from the disk, since the default networks make a file of over 700 MB.
        with ExitStack() as stack:
            path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "model.onnx")
            export(models.refit(), path)
            after.add_task(stack.pop_all().close)
        return FileResponse(path, 200, _attachment(path.name), "application/octet-stream")

    @router.get(f"/{TABLE_FILE}", response_class=Response)
    def table() -> Response:
        """Every image with your label, of status `checked`, or else its guess."""
        return Response(_table(labelling.placed()), 200, _attachment(TABLE_FILE), "text/csv")

    @router.get("/sorted.zip", response_class=Response)
    def sorted_zip() -> Response:
        """The sorted folders and their table, as a download."""
        chunks = _zipped(labelling.placed())
        return StreamingResponse(chunks, 200, _attachment("sorted.zip"), "application/zip")

    @router.post("/sorted")
    def sorted_folders() -> State:
        """Write the sorted folders where --sorted said."""
        if not (output := labelling.sorted_output):
            raise InputError("To write folders, start again with --sorted DIR. Labels are kept.")
        write_sorted(placed := labelling.placed(), output.folder, link=output.link)
        count = sum(each.label is not None for each in placed)
        own, left = sum(each.status == CHECKED for each in placed), len(placed) - count
        done = f"Sorted into {output.folder}: {own:,} by your label, {count - own:,} guessed."
        return saying(done, f"Left out {left:,}; {TABLE_FILE} says why." if left else "")

    return router


def _left_out(labelling: LabellingSession) -> Iterator[str]:
    models = labelling.models
    if models.missing:
        yield f"Left out, as moved or changed since they were labelled: {_some(models.missing)}."
    names = models.model.names if models.model else ()
    if empty := [name for name in labelling.labels.now.keys if name not in names]:
        yield f"Not in the model until they have a labelled photo: {_some(empty)}."


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"', "Cache-Control": "no-store"}


def _table(placed: Sequence[Placed]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        write_table(placed, path := Path(folder, "file"))
        return path.read_bytes()


class _Pipe(io.RawIOBase):
    """What a zip is written to while it is being sent."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._chunks.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        data, self._chunks = b"".join(self._chunks), []
        return data


def _zipped(placed: Sequence[Placed]) -> Iterator[bytes]:
    with zipfile.ZipFile(pipe := _Pipe(), "w") as archive:
        archive.writestr(TABLE_FILE, _table(placed))
        for source, place in places(placed):
            archive.writestr(place.encode(errors="replace").decode(), bytes_of(source))
            yield pipe.take()
    yield pipe.take()
