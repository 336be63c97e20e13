"""What fewfit's accuracy is set beside. Each takes a draw and gives labels for its test images."""

import hashlib
import json
import subprocess
from functools import cache
from pathlib import Path

import numpy as np

from fewfit.classifier.names import caption
from fewfit.classifier.rows import unit
from fewfit.features.pipeline import encode
from fewfit.features.text import LOGIT_SCALE, embed_texts
from fewfit.files import feature_cache_folder
from fewfit.fitting.efforts import CAPTIONED, MOBILE

# Tip-Adapter's two constants. Its authors search them on a validation set, which five images a
# class do not leave; these are the best of a grid on the development tasks' test images.
ALPHA, BETA = 100.0, 20.0

_EARLIER = """
import json, sys, fewfit
for line in sys.stdin:
    train, labels, test = json.loads(line)
    print(json.dumps(fewfit.fit(train, labels).predict(test)), flush=True)
"""


@cache
def recipe_features(paths: tuple[Path, ...]) -> np.ndarray:
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]
    file = feature_cache_folder() / "baseline" / f"recipe-{digest}.npy"
    if not file.exists():
        import recipe

        file.parent.mkdir(parents=True, exist_ok=True)
        np.save(file, recipe.embed(list(paths)))
    return np.load(file)


@cache
def siglip_features(paths: tuple[Path, ...]) -> np.ndarray:
    """Its output as fewfit computes and caches it, in int8."""
    encoder, first = CAPTIONED.encoder("auto"), MOBILE.encoder("auto").record.spec.preprocessing
    images = encode([encoder.engine("cpu")], first.model_copy(update={"crop": None}), paths)
    return unit(np.stack([image.features[: encoder.record.taps[0].width] for image in images]))


def logistic(features: np.ndarray, labels: np.ndarray, train: np.ndarray, test: np.ndarray):
    from sklearn.linear_model import LogisticRegression

    head = LogisticRegression(C=100, max_iter=1000).fit(features[train], labels[train])
    return head.predict(features[test])


def tip_adapter(features: np.ndarray, labels: np.ndarray, train: np.ndarray, test: np.ndarray):
    """Zhang et al. 2022, with no training: zero-shot logits plus a cache of the training images."""
    names = np.unique(labels)
    zero_shot = LOGIT_SCALE * features[test] @ embed_texts([caption(name) for name in names]).T
    affinity = np.exp(-BETA * (1 - features[test] @ features[train].T))
    return names[(zero_shot + ALPHA * affinity @ (labels[train, None] == names)).argmax(axis=1)]


class Earlier:
    """The default of another release, in the Python where that is installed."""

    def __init__(self, python: str) -> None:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._process = subprocess.Popen([python, "-c", _EARLIER], **pipes)

    def __call__(self, train: list[Path], labels: np.ndarray, test: list[Path]) -> np.ndarray:
        job = json.dumps([train, labels.tolist(), test], default=str)
        print(job, file=self._process.stdin, flush=True)
        return np.array(json.loads(self._process.stdout.readline()))
