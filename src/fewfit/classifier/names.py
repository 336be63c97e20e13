"""Class names as a prior: what a network that learnt from captions expects each class to show."""

import re
from dataclasses import dataclass

import numpy as np

from fewfit.classifier.rows import unit
from fewfit.evaluation.calibration import softmax
from fewfit.features.taps import Tap

# Of a cosine with a name, in the head's scores, where the labels bear the names out in full.
# On the development tasks 4 to 8 do alike.
_WEIGHT = 6.0
# Logit scales that the names might deserve, from none to the network's own and a little over.
_SCALES, _OWN_SCALE = np.array([0, *np.geomspace(5, 200, 12)]), 100
_SCALE_PRIOR = np.log([6] + [1] * 12)  # one chance in three that they mean nothing


class CaptionedTap(Tap):
    """A network's output that can be compared with the embeddings of texts."""


def caption(name: str) -> str:
    """A folder's name, such as `012.Yellow_headed_Blackbird` or `SeaLake`, as a photo's caption."""
    words = re.sub(r"^\d+\s*[._)-]+\s*(?=[^\W\d_])", "", name)
    pairs = zip(words, words[1:] + " ", strict=True)
    words = "".join(a + " " * (a.islower() and b.isupper()) for a, b in pairs)
    return f"this is a photo of {' '.join(re.sub(r'[_.-]', ' ', words).lower().split())}."


@dataclass(frozen=True, eq=False)
class NamePrior:
    part: slice  # of the features
    texts: np.ndarray  # float32 [the part's width, classes], weighted by how far they are trusted
    offset: np.ndarray  # float32 [classes]

    @classmethod
    def fit(
        cls,
        part: slice,
        texts: np.ndarray,
        features: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
    ) -> "NamePrior":
        """`texts` are [classes, width]. They count as far as they predict these images' labels.

        That takes no held-out image, so it works at one shot, and misleading names get no weight.
        """
        cosines = unit(features[:, part]) @ texts.T
        # Some names suit every image better than others do, which says nothing of any one.
        mean = np.average(cosines, axis=0, weights=weights)
        rows = np.arange(len(labels))
        likelihoods = [softmax(scale * (cosines - mean))[rows, labels] for scale in _SCALES]
        evidence = np.log(np.array(likelihoods) + 1e-9) @ (weights / weights.max())
        weight = _WEIGHT * min(1.0, softmax(evidence + _SCALE_PRIOR) @ _SCALES / _OWN_SCALE)
        return cls(part, (weight * texts.T).astype(np.float32), (-weight * mean).astype(np.float32))

    @property
    def trust(self) -> float:
        """From 0, for names that say nothing, to 1."""
        return float(np.linalg.norm(self.texts, axis=0).max() / _WEIGHT)

    def scores(self, features: np.ndarray) -> np.ndarray:
        """[..., width] to [..., classes]"""
        return unit(features[..., self.part]) @ self.texts + self.offset
