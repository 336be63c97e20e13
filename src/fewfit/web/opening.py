"""From the command line's arguments to a model that predicts, a labelling session, or both."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from fewfit.classifier.checks import labels_of
from fewfit.classifier.classifier import Classifier
from fewfit.classifier.storage import RECORD_FILE
from fewfit.errors import InputError
from fewfit.runtime.predictor import Predictor
from fewfit.shipping.hub import is_hub_name
from fewfit.sorting.folders import check_sorted_output
from fewfit.sorting.networks import networks_for, networks_of
from fewfit.web.corrections import Corrections
from fewfit.web.folder import ServedFolder
from fewfit.web.labels import UserLabels
from fewfit.web.models import Models, stamp_of
from fewfit.web.serving import warm_up
from fewfit.web.session import LabellingSession, SortedOutput
from fewfit.workflows.classes import checked_name
from fewfit.workflows.saving import load, located


@dataclass(frozen=True)
class Options:
    classes: Sequence[str] = ()
    output: Path | None = None
    sorted_output: Path | None = None
    link: bool = False
    photos: Path | None = None
    predict_only: bool = False
    effort: str | None = None
    backbone: Any = None
    seed: int = 0
    device: str = "auto"


def open_session(
    subject: Path, images: Path | None, options: Options
) -> tuple[Predictor | None, LabellingSession | None]:
    if is_hub_name(subject):  # the downloaded copy is no place to save to
        subject = located(subject)
        options = options if options.output else replace(options, predict_only=True)
    if not subject.exists():
        raise InputError(f"{subject} does not exist. Give a model, or a folder of images.")
    if not (images or options.photos or options.predict_only or _is_model(subject)):
        return None, _labelling(subject, None, "", subject, options)
    if options.effort or options.backbone:
        raise InputError("A model has its networks already. Leave out --effort and --backbone.")
    stamp, opened = stamp_of(subject), load(subject, device=options.device)
    warm_up(opened)
    if isinstance(opened, Classifier) and len(opened.training_set) and not options.predict_only:
        labelling = _labelling(subject, opened, stamp, images, options)
        labelling.restore(stamp)
        return opened, labelling
    if images or options.photos or options.classes or options.output or options.sorted_output:
        raise InputError(
            "An exported file, or --predict-only, offers no labelling and shows no folder. "
            "Give the model's folder to label images. A model from the hub needs -o, and must "
            "have been pushed with --teachable."
        )
    return opened, None


def _is_model(path: Path) -> bool:
    if path.is_dir():
        return (path / RECORD_FILE).exists()
    with open(path, "rb") as file:  # an export may have any name; protobuf starts with a version
        return path.suffix.lower() == ".onnx" or file.read(1) == b"\x08"


def _labelling(
    subject: Path, saved: Classifier | None, stamp: str, images: Path | None, options: Options
) -> LabellingSession:
    output, sorted_to = (
        path and path.expanduser().absolute() for path in (options.output, options.sorted_output)
    )
    in_place = saved is not None and (not output or output.resolve() == subject.resolve())
    output = subject.absolute() if in_place else output
    if sorted_to:
        _check_sorted(sorted_to, images, output)
    names = [*(saved.names if saved else ()), *map(checked_name, options.classes)]
    labels = UserLabels(Corrections(subject, is_model=bool(saved)), labels_of(saved), names, stamp)
    choice = {"effort": options.effort or "balanced", "backbone": options.backbone}
    networks = partial(networks_for, **choice, device=options.device)
    networks = partial(networks_of, saved) if saved else networks
    outputs = [sorted_to] if sorted_to else []
    folder = ServedFolder(images, options.photos, saved, networks, labels, outputs, options.seed)
    fitting = {**choice, "seed": options.seed, "device": options.device}
    models = Models(saved, labels, folder, output, stamp if in_place else None, fitting)
    sorted_output = SortedOutput(sorted_to, options.link) if sorted_to else None
    return LabellingSession(labels, folder, models, sorted_output, options.seed)


def _check_sorted(folder: Path, images: Path | None, model: Path | None) -> None:
    if not images:
        raise InputError("--sorted needs images to sort: fewfit serve MODEL IMAGES --sorted DIR")
    one, other = folder.resolve(), model and model.resolve()
    if other and (one.is_relative_to(other) or other.is_relative_to(one)):
        raise InputError("The model and the sorted folders need places apart from each other.")
    check_sorted_output(folder, images)
