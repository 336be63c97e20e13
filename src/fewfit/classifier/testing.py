"""A model's answers to labelled test images, and which of them may count."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewfit.classifier.classifier import Classifier
from fewfit.classifier.training_set import as_stored, short_name
from fewfit.errors import InputError
from fewfit.evaluation import likeness
from fewfit.evaluation.decisions import Decision
from fewfit.evaluation.guesses import HOW_TO_CONFIRM, is_guess
from fewfit.evaluation.held_out import Evaluation
from fewfit.images.sources import source_name
from fewfit.inputs.imageset import ImageSet, Skipped
from fewfit.inputs.labelled import LabelledData
from fewfit.progress import progress
from fewfit.runtime.predictor import Predictor
from fewfit.runtime.seen import Seen

# Plain sets have images that only seem related. They are worth a word if they raise the accuracy
# by so much, or if they leave so small a share of others to tell by.
_GAIN, _FEW_OTHERS = 0.02, 1 / 3
_BY_CHANCE = 2  # so few say nothing, though they move a small test's figure


@dataclass(frozen=True, eq=False)
class Answers:
    """One entry for each readable image. No feature decides which count: an export gives none."""

    classes: tuple[str, ...]  # the model's
    images: ImageSet
    names: tuple[str, ...]
    probabilities: np.ndarray
    hashes: tuple[str, ...]
    signatures: np.ndarray
    skipped: tuple[Skipped, ...]
    guesses: int  # how many were left out for that
    decision: Decision | None
    related: np.ndarray  # whether it would share a fold with a training image

    @classmethod
    def of(cls, model: Predictor, images: ImageSet, found: LabelledData) -> "Answers":
        """`images` are among those `found`."""
        read, skipped, guesses = [], list(found.skipped), 0
        confirmed, features = False, []
        with progress("Evaluating", len(images)) as advance:
            for row, answer in enumerate(model.stream(images.sources, signed=True)):
                advance(1)
                if answer.probabilities is None:
                    skipped.append(Skipped(answer.path or f"image {row}", answer.reason))
                elif is_guess(found.guesses, answer.path, images.labels[row], answer.label):
                    guesses += 1
                else:
                    read.append((row, answer.probabilities, answer.hash, answer.signature))
                    confirmed |= answer.label == images.labels[row]
                    if isinstance(model, Classifier) and answer.features is not None:
                        features.append(as_stored(answer.features[: model.encoders[0].width]))
        if guesses and not confirmed:
            raise InputError(
                f"{guesses} of the labels are still as `fewfit predict` gave them, and scoring "
                f"those, or the corrections alone, would say nothing. {HOW_TO_CONFIRM}"
            )
        if not read:
            last = skipped[-1]
            raise InputError(
                f"No test image is readable ({last.path}: {last.reason}). Replace them."
            )
        rows, probabilities, hashes, signatures = zip(*read, strict=True)
        return cls(
            model.names,
            images.subset(rows),
            tuple(short_name(images.sources[row], row) for row in rows),
            np.array(probabilities),
            hashes,
            np.array(signatures),
            tuple(skipped),
            guesses,
            model.decision,
            _related(model, features, [images.labels[row] for row in rows]),
        )

    def apart_from(self, seen: Seen) -> Evaluation | None:
        """The figure on images that the model has not seen; None if there are none."""
        masks = likeness.already_seen(seen, self.hashes, self.signatures, self.images.groups)
        reasons = "are copies of training images", "share a declared group with training images"
        notes = [
            f"Left out {mask.sum()} test images that {reason}."
            for mask, reason in zip(masks, reasons, strict=True)
            if mask.any()
        ]
        if not seen.hashes:
            notes.append(
                "The model was shared without its training images' hashes, so copies of them "
                "cannot be left out. Any among these images make the figure too high."
            )
        fresh = np.flatnonzero(~np.any(masks, axis=0))
        left = self._left_out(np.flatnonzero(masks[0]), "a copy of a training image")
        left += self._left_out(np.flatnonzero(masks[1]), "in the group of a training image")
        answers = replace(self, skipped=self.skipped + left)
        return answers._evaluation(fresh, notes) if len(fresh) else None

    def on_training_images(self) -> Evaluation:
        note = "These are the training images, so this figure says nothing about new ones."
        plain = replace(self, related=np.zeros_like(self.related))
        return replace(plain._evaluation(np.arange(len(self.images)), [note]), protocol="training")

    def _on_relatives(self, rows: np.ndarray) -> list[str]:
        """Relatives are only suspected, so they count. The figure without them stands beside."""
        related, guesses = self.related[rows], self.probabilities[rows].argmax(axis=1)
        right = np.array(self.classes)[guesses] == np.array(self.images.labels)[rows]
        others = right[~related]
        if related.sum() <= _BY_CHANCE or (
            len(others) > _FEW_OTHERS * len(rows) and right.mean() - others.mean() < _GAIN
        ):
            return []
        rest = f" Of the other {len(others)}, it gets {others.sum()} right." if len(others) else ""
        return [
            f"{related.sum()} of the {len(rows)} test images look like crops, augmentations or "
            f"second shots of training images, which flatters the figure.{rest}"
        ]

    def _path(self, row: int) -> str:
        return source_name(self.images.sources[row]) or self.names[row]

    def _left_out(self, rows: np.ndarray, reason: str) -> tuple[Skipped, ...]:
        return tuple(Skipped(self._path(row), reason) for row in rows)

    def _evaluation(self, rows: np.ndarray, notes: list[str]) -> Evaluation:
        images, names = self.images.subset(rows), [self.names[row] for row in rows]
        new = tuple(sorted(set(images.classes) - set(self.classes)))
        position = {name: number for number, name in enumerate(self.classes + new)}
        labels = np.array([position[label] for label in images.labels])
        pictures = likeness.find_pictures([self.hashes[row] for row in rows], self.signatures[rows])
        groups = likeness.find_groups(pictures, images.groups, names, labels)
        once = likeness.once_each(pictures, labels)
        if self.guesses:
            notes.append(
                f"Left out {self.guesses} labels that are still as `fewfit predict` gave them, so "
                f"corrections weigh more than their share. {HOW_TO_CONFIRM}"
            )
        if copies := len(rows) - len(once):
            notes.append(f"Left out {copies} copies of other test images: a picture counts once.")
        notes += self._on_relatives(rows[once])
        if new:
            notes.append(f"Counted as errors, since the model lacks their class: {some(new)}.")
        if absent := sorted(set(self.classes) - set(images.classes)):
            notes.append(f"There are no test images of: {some(absent)}.")
        repeats = self._left_out(np.delete(rows, once), "a copy of another test image")
        return Evaluation(
            protocol="test",
            decision=self.decision,
            classes=self.classes + new,
            labels=labels[once],
            probabilities=self.probabilities[rows[once]],
            groups=groups[once],
            sources=images.subset(once).sources,
            names=tuple(names[row] for row in once),
            skipped=self.skipped + repeats,
            notes=tuple(notes),
            conflicts=likeness.conflicts(pictures, images.labels, list(map(self._path, rows))),
        )


def _related(model: Predictor, features: list[np.ndarray], labels: list[str]) -> np.ndarray:
    """By the first network, which every image passes through."""
    if not (isinstance(model, Classifier) and features):
        return np.zeros(len(labels), bool)
    known, first = model.training_set, model.encoders[0]
    texts = [*(model.names[label] for label in known.labels), *labels]
    return likeness.related_to_known(
        first.record.taps,
        np.concatenate([known.features[:, : first.width], features]),
        np.unique(texts, return_inverse=True)[1],
        len(known),
    )


def some(names: Sequence[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")
