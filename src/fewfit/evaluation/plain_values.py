"""An evaluation as plain values, for `--json` and for data frames."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from fewfit.inputs.predictions import PROBABILITY

if TYPE_CHECKING:
    from fewfit.evaluation.held_out import Evaluation


def summary(evaluation: "Evaluation") -> dict[str, Any]:
    def described(image: int, key: str, label: int) -> dict[str, Any]:
        return {
            "path": evaluation.path(image),
            "label": evaluation.classes[evaluation.labels[image]],
            key: evaluation.classes[label],
            "confidence": float(evaluation.probabilities[image, label]),
        }

    likeliest, commonest = evaluation.probabilities.argmax(axis=1), evaluation.commonest
    return {
        "estimate": asdict(evaluation.estimate),
        "accuracy": evaluation.accuracy,
        "low": evaluation.low,
        "high": evaluation.high,
        "balanced_accuracy": evaluation.balanced_accuracy,
        "mean_confidence": float(evaluation.confidence.mean()),
        "protocol": evaluation.protocol,
        "images": len(evaluation.labels),
        "right": evaluation.right,
        "weakest": {"class": evaluation.weakest.name, "recall": evaluation.weakest.recall.accuracy},
        "commonest": {
            "class": commonest.name,
            "accuracy": commonest.images / len(evaluation.labels),
        },
        "untested": list(evaluation.untested),
        "decision": asdict(evaluation.decision) if evaluation.decision else None,
        "per_class": {name: each.summary() for name, each in evaluation.class_results.items()},
        "mistakes": [
            described(i, "predicted", evaluation.predicted[i]) for i in evaluation.mistakes()
        ],
        "suspects": [described(i, "likely", likeliest[i]) for i in evaluation.suspects()],
        "conflicts": list(evaluation.conflicts),
        "skipped": [asdict(skipped) for skipped in evaluation.skipped],
        "notes": list(evaluation.notes),
    }


def columns(evaluation: "Evaluation") -> dict[str, Any]:
    images, known = (
        range(len(evaluation.labels)),
        evaluation.classes[: evaluation.probabilities.shape[1]],
    )
    return {
        "path": [evaluation.path(image) for image in images],
        "label": [evaluation.classes[label] for label in evaluation.labels],
        "predicted": [evaluation.classes[label] for label in evaluation.predicted],
        "confidence": evaluation.confidence,
        "right": evaluation.predicted == evaluation.labels,
        "suspect": np.isin(images, evaluation.suspects()),
        **{
            PROBABILITY + name: evaluation.probabilities[:, label]
            for label, name in enumerate(known)
        },
    }
