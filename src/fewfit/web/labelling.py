"""The routes behind the page's labelling."""

from typing import Annotated, Literal

from fastapi import APIRouter, Body, Form, HTTPException, Query, Response, UploadFile
from pydantic import BaseModel

from fewfit.classifier.training_set import short_name
from fewfit.images.decode import thumbnail
from fewfit.images.sources import source_name
from fewfit.report.model_pictures import compress
from fewfit.web import answers
from fewfit.web.answers import Details, Labelled, State
from fewfit.web.session import Labelling
from fewfit.web.suggesting import PAGE_SIZE

PICTURE_SIDE = 384

Text = Annotated[str, Body(embed=True)]


class Images(BaseModel):
    images: list[Labelled]
    next: int | None  # the `start` of the next page


def routes(name: str, labelling: Labelling) -> APIRouter:
    router = APIRouter()

    def state() -> State:
        return answers.state(name, labelling.model, labelling)

    @router.get("/images")
    def list_images(
        view: Literal["suggested", "all", "labelled"] = "suggested",
        start: Annotated[int, Query(ge=0)] = 0,
    ) -> Images:
        """A page of images with the model's answers: the most useful to label, all, or yours."""
        pool, end = labelling.unlabelled, start + PAGE_SIZE
        if view == "suggested":
            hashes = labelling.suggested(PAGE_SIZE)
        elif view == "labelled":
            hashes = list(labelling.labels)[::-1]
        else:
            hashes = sorted(pool.hashes[:], key=lambda at: source_name(pool.sources.get(at, b"")))
        images = _described(labelling, hashes[start:end])
        return Images(images=images, next=end if end < len(hashes) else None)

    @router.get("/images/{id}", response_class=Response)
    def picture(id: str) -> Response:
        """A small copy of an image that the server was given, by its content hash."""
        if (source := labelling.source(id)) is None:
            raise HTTPException(404, "There is no such image.")
        small = thumbnail(source, PICTURE_SIDE, labelling.model.preprocessing.value_range)
        data, media_type = compress(small)
        return Response(data, 200, {"Cache-Control": "private, max-age=3600"}, media_type)

    @router.put("/labels/{id}")
    def label(id: str, label: Text) -> State:
        """Label a listed image. The body is JSON: {"label": "cat"}."""
        labelling.label(id, label)
        return state()

    @router.post("/labels")
    def label_upload(file: UploadFile, label: Annotated[str, Form()]) -> State:
        """Label an image that is sent along: the form fields `file` and `label`."""
        labelling.label_dropped(file.filename or "image", file.file.read(), label)
        return state()

    @router.delete("/labels/{id}")
    def unlabel(id: str) -> State:
        """Take back a label that is not saved yet."""
        labelling.unlabel(id)
        return state()

    @router.post("/classes")
    def add_class(name: Text) -> State:
        """Add a class. The body is JSON: {"name": "cat"}."""
        labelling.add_class(name)
        return state()

    @router.post("/refit")
    def refit() -> State:
        """Learn from the labels. The model on disk stays as it is."""
        labelling.refit()
        return state()

    @router.post("/save")
    def save() -> State:
        """Refit, and replace the model's folder and its report."""
        labelling.save()
        return state()

    return router


def _described(labelling: Labelling, hashes: list[str]) -> list[Labelled]:
    model, labels = labelling.model, labelling.labels
    found = {digest: labelling.prediction(model, digest) for digest in hashes}
    read = {digest: each for digest, each in found.items() if each and each.label is not None}
    closest = answers.neighbours(model, labelling, list(read.values()))
    images = []
    for (digest, prediction), neighbours in zip(read.items(), closest, strict=True):
        images.append(answers.labelled(model, short_name(prediction.source, 0), prediction))
        images[-1].details = Details(
            id=digest,
            picture=answers.picture_address(labelling, digest),
            given=labels.get(digest),
            neighbours=neighbours,
        )
    return images
