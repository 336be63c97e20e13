import tracemalloc

import numpy as np
import scipy.cluster.hierarchy
import scipy.sparse.csgraph  # noqa: F401 (so that importing them is not counted)

from fewfit.evaluation.likeness import find_groups
from fewfit.features.taps import Tap


def test_finding_relatives_makes_no_copy_of_all_the_features():
    taps = [
        Tap(layer=None, pooling="output", prior=1, width=32),
        Tap(layer=0, pooling="mean", prior=1, width=40_000),
    ]
    features = np.zeros((300, 40_032), np.float16)
    features[:, :32] = np.random.default_rng(0).normal(size=(300, 32))
    rows = np.arange(300)
    tracemalloc.start()
    find_groups(rows, [None] * 300, list(map(str, rows)), rows % 3, taps, features)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < features.nbytes / 2
