"""The routes that change labels and classes. Each answers with the state, once that is on disk."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Body, Form, UploadFile

from fewfit.web.answers import State
from fewfit.web.labels import Change
from fewfit.web.session import LabellingSession

Text = Annotated[str, Body(embed=True)]


def routes(labelling: LabellingSession, state: Callable[[], State]) -> APIRouter:
    router, labels = APIRouter(), labelling.labels

    def after(edit: str) -> State:
        return state().model_copy(update={"edit": edit})

    @router.put("/labels/{id}")
    def label(id: str, label: Text) -> State:
        """Label a listed image. The body is JSON: {"label": "cat"}."""
        return after(labelling.label(id, label))

    @router.post("/labels")
    def label_upload(file: UploadFile, label: Annotated[str, Form()]) -> State:
        """Label an image that is sent along: the form fields `file` and `label`."""
        return after(labelling.label_dropped(file.filename or "image", file.file.read(), label))

    @router.delete("/labels/{id}")
    def unlabel(id: str) -> State:
        """Take a label away, whether or not it has been saved."""
        return after(labels.take_back(id))

    @router.post("/changes")
    def change(changes: list[Change]) -> State:
        """Label, unlabel or skip images: [{"id": …, "label": "cat", "was": null}].

        If an image's label is not what `was` says, nothing changes and the answer is 409.
        """
        return after(labelling.change(changes))

    @router.post("/classes")
    def add_class(name: Text) -> State:
        """Add a class. The body is JSON: {"name": "cat"}."""
        return after(labels.add_class(name))

    @router.post("/classes/rename")
    def rename_class(name: Text, to: Text) -> State:
        """Rename a class: {"name": "cat", "to": "Cat"}."""
        return after(labels.rename(name, to))

    @router.post("/classes/merge")
    def merge_class(name: Text, into: Text) -> State:
        """Give a class's labels to another: {"name": "kitten", "into": "cat"}."""
        return after(labels.rename(name, into, merge=True))

    @router.post("/classes/remove")
    def remove_class(name: Text) -> State:
        """Remove a class and its labels: {"name": "cat"}."""
        return after(labels.rename(name, None))

    @router.post("/undo")
    def undo(edit: Text) -> State:
        """Undo a change, by the `edit` in its answer: {"edit": …}."""
        labels.undo(edit)
        labelling.folder.wake()
        return state()

    return router
