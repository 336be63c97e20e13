"""Fitting a model's stages to features, whole or with a fold left out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewfit.classifier.familiarity import Familiarity
from fewfit.classifier.names import CaptionedTap
from fewfit.classifier.ridge import fit_head
from fewfit.classifier.stages import Stage
from fewfit.classifier.training_set import TrainingSet
from fewfit.evaluation.calibration import USUAL_LOGIT_SCALE
from fewfit.features.encoder import Encoder
from fewfit.features.taps import Tap
from fewfit.features.text import reads_texts
from fewfit.fitting.self_labelling import self_label

_LATER_NETWORKS = 0.4  # what each counts for beside the first; chosen on the development tasks


def weighted_taps(
    encoders: Sequence[Encoder], weights: Sequence[float] | None = None
) -> list[list[Tap]]:
    """Each network's taps, their priors times what the network counts for."""
    weights = weights or [1, *[_LATER_NETWORKS] * (len(encoders) - 1)]
    return [
        [
            (CaptionedTap if tap.layer is None and reads_texts(encoder) else Tap)(
                **{**tap.model_dump(), "prior": weight * tap.prior}
            )
            for tap in encoder.record.taps
        ]
        for encoder, weight in zip(encoders, weights, strict=False)
    ]


class LabelledFeatures(NamedTuple):
    """As much of a `TrainingSet` as a head reads."""

    features: np.ndarray
    views: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    pictures: np.ndarray


@dataclass(frozen=True, eq=False)
class Lesson:
    """All that stages learn from. Networks that no stage reads only label the unlabelled images."""

    taps: list[list[Tap]]  # of each network
    stages: Sequence[int]  # how many of the networks each reads
    images: TrainingSet | LabelledFeatures
    texts: np.ndarray | None  # [classes, width], the embeddings of the classes' words
    unlabelled: np.ndarray  # float16 [images, width]
    taught: np.ndarray  # the class that networks which are gone gave each, or -1
    ties: np.ndarray  # the labelled group that each is related to, or -1

    def taps_of(self, networks: int) -> list[Tap]:
        return [tap for taps in self.taps[:networks] for tap in taps]

    def fit(
        self, labelled: np.ndarray | None = None, unlabelled: np.ndarray | None = None
    ) -> tuple[list[Stage], np.ndarray]:
        """Stages that are not yet calibrated, from the images in these masks, or from all.

        Also the class that each unlabelled image was learnt as, or -1.
        """
        images = self.images
        labelled = np.ones(len(images.labels), bool) if labelled is None else labelled
        untied = ~np.isin(self.ties, images.groups[~labelled])
        usable = np.flatnonzero(untied if unlabelled is None else untied & unlabelled)
        rows, guesses = self._self_labelled(labelled, usable)
        stages = []
        for networks in self.stages:
            taps = self.taps_of(networks)
            own = slice(sum(tap.width for tap in taps))
            head = fit_head(
                taps,
                images.features[:, own],
                images.labels,
                images.groups,
                labelled,
                images.views[..., own],
                pictures=images.pictures,
                texts=self.texts,
                self_labelled=(self.unlabelled[rows, own], guesses),
            )
            familiarity = Familiarity.fit(
                head, images.features, images.labels, images.groups, np.flatnonzero(labelled)
            )
            stages.append(Stage(networks, head, familiarity, USUAL_LOGIT_SCALE))
        learnt = np.full(len(self.unlabelled), -1)
        learnt[rows] = guesses.argmax(axis=1)
        return stages, learnt

    def _self_labelled(
        self, labelled: np.ndarray, usable: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The unlabelled rows to learn from, and their classes' probabilities."""
        images, one_hot = self.images, np.eye(self.images.labels.max() + 1, dtype=np.float32)
        taught, rest = usable[self.taught[usable] >= 0], usable[self.taught[usable] < 0]
        if not len(rest):
            return taught, one_hot[self.taught[taught]]
        features = np.concatenate([images.features[labelled], self.unlabelled[taught]])
        labels = np.concatenate([images.labels[labelled], self.taught[taught]])
        taps = self.taps_of(len(self.taps))
        sure, guesses = self_label(taps, features, labels, self.unlabelled[rest], self.texts)
        rows = np.concatenate([taught, rest[sure]])
        return rows, np.concatenate([one_hot[self.taught[taught]], guesses])
