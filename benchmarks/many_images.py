"""Peak memory of a default `fit` on many images, without hours in the networks.

    python benchmarks/many_images.py DATA [--real 300]

DATA is a folder of class folders. The networks run on its first few images, and each later image
gets a noisy blend of two of those images' features. All else is the real command, with its report.
"""

import argparse
import os
import resource
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

import fewfit
from fewfit.features.encoder import GraphEngine


def stand_in(real: int) -> None:
    run, found, random = GraphEngine.__call__, defaultdict(list), np.random.default_rng(0)

    def blend(engine: GraphEngine, pixels: np.ndarray, *, alone: bool = False) -> np.ndarray:
        if len(known := found[engine.key]) < real:
            known.append(run(engine, pixels, alone=alone))
            return known[-1]
        first, second = (known[each] for each in random.integers(real, size=2))
        return first + random.standard_normal(first.shape, np.float32) * (second - first) / 2

    GraphEngine.__call__ = blend


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--real", type=int, default=300)
    options = parser.parse_args()
    os.environ["FEWFIT_CACHE_MB"] = "0"
    stand_in(options.real)
    with tempfile.TemporaryDirectory() as scratch:
        # Without so long a limit, `fit` would take smaller networks.
        model = fewfit.fit(options.data, output=Path(scratch, "model"), time_limit=1e6)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(f"{model.training_set.features.shape} features, {len(model.encoders)} networks")
    print(f"Peak {peak:,.0f} MB; {time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    main()
