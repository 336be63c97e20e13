"""What the API answers with."""

from collections import Counter

import numpy as np
from pydantic import BaseModel, Field

from fewfit.classifier.classifier import Classifier
from fewfit.classifier.neighbours import nearest
from fewfit.evaluation.intervals import Estimate
from fewfit.images.names import class_name
from fewfit.runtime.predictor import Prediction, Predictor, Status
from fewfit.web.questions import Standing
from fewfit.web.session import LabellingSession

NEIGHBOURS = 3


class Neighbour(BaseModel):
    name: str
    label: str
    similarity: float
    picture: str | None


class Details(BaseModel):
    id: str = Field(description="The image's content hash.")
    picture: str | None = Field(description="The address of a small copy.")
    given: str | None = Field(description="Your own label, if it has one.")
    skipped: bool = False
    at_random: bool = Field(default=False, description="Asked about to measure the accuracy.")
    neighbours: list[Neighbour] = Field(description="The closest labelled images.")


class Labelled(BaseModel):
    name: str = Field(description="The file's name.")
    label: str | None = Field(description="The most probable class; null if unreadable.")
    confidence: float | None = Field(description="Its calibrated probability.")
    status: Status = Field(description="ok, unsure, unfamiliar or unreadable.")
    reason: str = Field(description="Why the file is unreadable.")
    probabilities: dict[str, float] = Field(description="Of every class.")
    details: Details | None = Field(default=None, description="Only with `details=true`.")


class Predictions(BaseModel):
    predictions: list[Labelled]


class ClassCount(BaseModel):
    name: str
    key: str
    labelled: int
    guessed: int


class Progress(BaseModel):
    session: str = Field(description="The same for the same store of labels.")
    images: int
    read: int
    read_closely: int | None = Field(description="By the large networks; null if there are none.")
    pictures: int = Field(description="Different ones among those read.")
    unreadable: int
    is_busy: bool
    fault: str
    labelled: int
    labelled_here: int = Field(description="Of the folder's pictures, so without a model's others.")
    skipped: int
    unsaved: int
    unlearnt: int
    missing: int
    has_guesses: bool
    from_names: bool
    understands_words: bool
    classes: list[ClassCount]
    standing: Standing | None
    model_output: str | None
    sorted_output: str | None


class State(BaseModel):
    name: str
    classes: list[str]
    estimate: Estimate | None
    estimate_note: str | None = Field(description="Why the estimate is probably too low, if so.")
    labelling: Progress | None = Field(description="Null where the server only predicts.")
    edit: str | None = Field(default=None, description="Names the change just made, for /undo.")
    note: str | None = Field(default=None, description="What was written, and what was left out.")


def labelled(model: Predictor, name: str, prediction: Prediction) -> Labelled:
    shares = [] if prediction.probabilities is None else prediction.probabilities.tolist()
    return Labelled(
        name=class_name(name),  # which also makes valid Unicode of any file's name
        label=prediction.label,
        confidence=prediction.confidence,
        status=prediction.status,
        reason=prediction.reason,
        probabilities=dict(zip(model.names, shares, strict=False)),
    )


def neighbours(
    model: Predictor, labelling: LabellingSession | None, prediction: Prediction
) -> list[Neighbour]:
    """For a readable image. An exported file has no training images to compare with."""
    if not isinstance(model, Classifier):
        return []
    training_set = model.training_set
    return [
        Neighbour(
            name=class_name(training_set.names[row]),
            label=model.names[training_set.labels[row]],
            similarity=cosine,
            picture=picture_address(labelling, training_set.hashes[row]),
        )
        for row, cosine in nearest(model, [prediction.features], NEIGHBOURS)[0]
    ]


def picture_address(labelling: LabellingSession | None, digest: str) -> str | None:
    is_there = labelling and labelling.folder.source(digest) is not None
    return f"/images/{digest}" if is_there else None


def state(name: str, model: Predictor | None, labelling: LabellingSession | None) -> State:
    fitted = model if isinstance(model, Classifier) else None
    progress = _progress(labelling) if labelling else None
    names = [each.name for each in progress.classes] if progress else model and model.names
    return State(
        name=class_name(name),
        classes=list(names or ()),
        estimate=fitted.estimate if fitted else None,
        estimate_note=fitted.settings.get("estimate_note") if fitted and fitted.estimate else None,
        labelling=progress,
    )


def _progress(labelling: LabellingSession) -> Progress:
    pool, folder, learner = labelling.pool, labelling.folder, labelling.learner
    # In this order, so that the guesses are the last ones if nothing is said to be going on.
    is_busy, unlearnt = folder.is_busy or learner.is_behind, learner.unlearnt
    known, guesses = labelling.labels.now, learner.guesses
    rows = np.array(list(pool.positions), int)
    given, guessed = Counter(known.labels.values()), guesses.counts(rows)
    output, sorted_output = labelling.models.output, labelling.sorted_output
    return Progress(
        session=labelling.labels.corrections.folder.name,
        images=len(pool.files),
        read=pool.done,
        read_closely=len(pool.tried & pool.positions.keys()) if folder.has_large else None,
        pictures=len(rows),
        unreadable=len(pool.unreadable),
        is_busy=is_busy,
        fault=class_name(folder.fault or learner.fault),
        labelled=len(known.labels),
        labelled_here=sum(pool.rows.get(digest) in pool.positions for digest in known.labels),
        skipped=len(known.record.skipped),
        unsaved=labelling.models.unsaved,
        unlearnt=unlearnt,
        missing=len(labelling.models.missing),
        has_guesses=guesses.probabilities is not None,
        from_names=guesses.from_names,
        understands_words=learner.understands_words,
        classes=[
            ClassCount(name=name, key=key, labelled=given[name], guessed=guessed.get(name, 0))
            for name, key in known.keys.items()
        ],
        standing=labelling.questions.last_standing,
        model_output=class_name(output) if output else None,
        sorted_output=class_name(sorted_output.folder) if sorted_output else None,
    )
