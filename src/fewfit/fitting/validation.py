"""What held-out images settle: the calibration, the positive class's threshold, the estimate."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fewfit.classifier.classifier import FitRecord
from fewfit.classifier.stages import Stage, combined
from fewfit.classifier.training_set import TrainingSet
from fewfit.errors import InputError
from fewfit.evaluation.decisions import Decision
from fewfit.evaluation.folds import NEVER, assign_folds
from fewfit.evaluation.guesses import HOW_TO_CONFIRM
from fewfit.evaluation.held_out import Evaluation
from fewfit.evaluation.likeness import once_each
from fewfit.fitting.cross_validation import HeldOut, cross_validate
from fewfit.fitting.gathering import Gathered
from fewfit.fitting.lesson import Lesson
from fewfit.fitting.stopping import calibrated, shares_reached, usual_scale


class Validated(NamedTuple):
    stages: list[Stage]
    reached: list[float] | None  # the share of images that gets to each stage
    decision: Decision | None
    record: FitRecord


def validate(
    lesson: Lesson, stages: list[Stage], gathered: Gathered, settings: Mapping[str, Any]
) -> Validated:
    """A guessed label is never scored."""
    names, images, sources = gathered
    owed = np.isin(images.groups, images.groups[images.tuned_on])
    kept = ~np.isin(images.groups, images.groups[~images.guessed])
    # Teachers pass on too little of one image to upset a scale or a threshold, which would
    # otherwise be lost. The estimate does without those images all the same.
    kept |= owed & (not settings.get("teachers"))
    folds = assign_folds(images.labels, images.groups, seed=settings["seed"], kept=kept)
    held, others = cross_validate(lesson, folds, images.guessed)
    held = held.subset(~images.guessed[held.rows])
    held = held.subset(once_each(images.pictures[held.rows], images.labels[held.rows]))
    shots = np.median(np.bincount(images.labels[once_each(images.pictures, images.labels)]))
    usual = usual_scale(float(shots), len(lesson.unlabelled))
    stages = calibrated(stages, images.labels[held.rows], held, others, usual)
    most = max(held, others, key=lambda each: len(each.rows))
    reached = shares_reached(most.answers(stages)) if len(most.rows) else None

    is_scored = ~owed[held.rows]
    validation, decision = _results(gathered, held.subset(is_scored), stages), None
    if positive := settings.get("positive"):
        stages, decided = _decided(stages[0], gathered, held, positive, settings["recall"])
        assert decided.answers is not None
        decision, answers = decided.decision, decided.answers[is_scored]
        validation = validation and replace(validation, decision=decision, answers=answers)
    notes = _notes(names, images, np.flatnonzero((folds != NEVER) & ~owed & ~images.guessed))
    record = FitRecord(sources, validation, tuple(held.rows[is_scored].tolist()), notes=notes)
    return Validated(stages, reached, decision, record)


def _results(gathered: Gathered, held: HeldOut, stages: list[Stage]) -> Evaluation | None:
    (names, images, sources), rows = gathered, held.rows
    if not len(rows):
        return None
    return Evaluation(
        protocol="cross-validation",
        classes=names,
        labels=images.labels[rows],
        probabilities=combined(held.answers(stages)).probabilities,
        groups=images.groups[rows],
        sources=tuple(sources[row] for row in rows),
        names=tuple(images.names[row] for row in rows),
    )


def _decided(
    stage: Stage, gathered: Gathered, held: HeldOut, positive: str, recall: float
) -> tuple[list[Stage], Evaluation]:
    """With the positive class's threshold in the head's bias, and in the held-out results."""
    if not (results := _results(gathered, held, [stage])):
        raise InputError(
            f"--positive sets its threshold on held-out images, and none of {positive!r} can be "
            "spared. Give at least two different images of each class."
        )
    results = results.with_decision(positive, recall)
    assert results.decision
    bias = stage.head.bias.copy()
    bias[results.classes.index(positive)] += results.decision.shift / stage.logit_scale
    return [replace(stage, head=replace(stage.head, bias=bias))], results


def _notes(names: tuple[str, ...], images: TrainingSet, rows: np.ndarray) -> tuple[str, ...]:
    untested = [names[label] for label in np.setdiff1d(images.labels, images.labels[rows])]
    notes, remedy = [], "Add a second, different image of each."
    if guesses := images.guessed.sum():
        notes.append(
            f"{guesses} labels are as `fewfit predict` gave them. They are learnt from, but "
            f"never scored. {HOW_TO_CONFIRM}"
        )
    if copies := len(images) - len(once_each(images.pictures, images.labels)):
        notes.append(f"Copies of other images: {copies} of {len(images)}. A picture counts once.")
    if any(images.declared):
        remedy = "Add an image of each from another group."
    if images.tuned_on.any():
        remedy = "Images that tuned or taught the network cannot be held out: add new ones of each."
    if len(untested) == len(names):
        notes.append(f"No estimate can be made, as no class has an image to spare. {remedy}")
    elif untested:
        shown = ", ".join(untested[:10]) + (" and others" if len(untested) > 10 else "")
        notes.append(
            "There is no estimate for the whole model, as these classes have no image to spare: "
            f"{shown}. {remedy}"
        )
    return tuple(notes)
