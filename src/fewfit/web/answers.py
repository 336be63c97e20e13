"""What the API answers with."""

from collections.abc import Sequence

from pydantic import BaseModel, Field

from fewfit.classifier.classifier import Classifier
from fewfit.classifier.neighbours import nearest
from fewfit.evaluation.intervals import Estimate
from fewfit.images.names import class_name
from fewfit.runtime.predictor import Prediction, Predictor, Status
from fewfit.web.session import Labelling

_NEIGHBOURS = 3


class Neighbour(BaseModel):
    name: str
    label: str
    similarity: float
    picture: str | None


class Details(BaseModel):
    id: str = Field(description="The image's content hash.")
    picture: str | None = Field(description="The address of a small copy.")
    given: str | None = Field(description="The label given on the page, if it is not saved yet.")
    neighbours: list[Neighbour] = Field(description="The closest training images.")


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


class Progress(BaseModel):
    images: int
    read: int
    unreadable: int
    is_busy: bool
    fault: str
    unsaved: int
    unlearnt: int
    missing: int


class State(BaseModel):
    name: str
    classes: list[str]
    estimate: Estimate | None
    estimate_note: str | None = Field(description="Why the estimate is probably too low, if so.")
    labelling: Progress | None = Field(description="Null where the server only predicts.")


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
    model: Predictor, labelling: Labelling | None, predictions: Sequence[Prediction]
) -> list[list[Neighbour]]:
    """For readable images. An exported file has no training images to compare with."""
    if not (isinstance(model, Classifier) and predictions):
        return [[] for _ in predictions]
    training_set, features = model.training_set, [each.features for each in predictions]
    return [
        [
            Neighbour(
                name=class_name(training_set.names[row]),
                label=model.names[training_set.labels[row]],
                similarity=cosine,
                picture=picture_address(labelling, training_set.hashes[row]),
            )
            for row, cosine in closest
        ]
        for closest in nearest(model, features, _NEIGHBOURS)
    ]


def picture_address(labelling: Labelling | None, digest: str) -> str | None:
    return f"/images/{digest}" if labelling and labelling.source(digest) is not None else None


def state(name: str, model: Predictor, labelling: Labelling | None) -> State:
    progress, fitted = None, model if isinstance(model, Classifier) else None
    if labelling:
        pool = labelling.unlabelled
        progress = Progress(
            is_busy=pool.is_busy,
            images=pool.total,
            read=pool.done,
            unreadable=pool.unreadable,
            fault=class_name(pool.fault),
            unsaved=len(labelling.labels),
            unlearnt=labelling.unlearnt,
            missing=labelling.missing,
        )
    return State(
        name=class_name(name),
        classes=labelling.classes if labelling else list(model.names),
        estimate=fitted.estimate if fitted else None,
        estimate_note=fitted.settings.get("estimate_note") if fitted else None,
        labelling=progress,
    )
