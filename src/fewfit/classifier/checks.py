"""Training labels that deserve a second look."""

from dataclasses import dataclass

import numpy as np

from fewfit.classifier.classifier import Classifier
from fewfit.images.sources import source_name


@dataclass(frozen=True)
class Suspect:
    path: str
    label: str
    likely: str
    confidence: float


def suspects(model: Classifier) -> list[Suspect]:
    """Images that a head fitted without them was sure belong to another class."""
    if not (model.record and (held := model.record.validation)):
        return []
    return [
        Suspect(
            _path(model, model.record.rows[i]),
            model.names[held.labels[i]],
            model.names[held.predicted[i]],
            float(held.confidence[i]),
        )
        for i in held.suspects()
    ]


def conflicts(model: Classifier) -> list[dict[str, str]]:
    """For each picture whose copies carry different labels, the label of each copy.

    A declared group, such as one patient's scans, may rightly hold several classes.
    """
    training_set = model.training_set
    pictures: dict[object, list[int]] = {}
    for row, (group, declared) in enumerate(
        zip(training_set.groups, training_set.declared, strict=True)
    ):
        pictures.setdefault(group if declared is None else training_set.hashes[row], []).append(row)
    return [
        {_path(model, row): model.names[training_set.labels[row]] for row in rows}
        for rows in pictures.values()
        if len(rows) > 1 and np.ptp(training_set.labels[rows])
    ]


def _path(model: Classifier, row: int) -> str:
    source = model.record.sources[row] if model.record else None
    return (source_name(source) if source is not None else "") or model.training_set.names[row]
