"""Which precision is fastest on this processor: whole-process `predict`, with an empty cache.

python benchmarks/precisions.py TRAIN NEW
"""

import sys
import tempfile
from pathlib import Path

from timing import FEWFIT, run

from fewfit.hardware import processor

PRECISIONS = {
    "vit_small_patch14_dinov2.lvd142m": ("int8", "bfloat16", "float32"),
    "mobilenetv3_large_100.ra_in1k": ("bfloat16", "float32"),
}


def main(train: str, new: str) -> None:
    print(f"{processor()}\n\n| Network | Precision | Seconds |")
    for network, precisions in PRECISIONS.items():
        for precision in precisions:
            with tempfile.TemporaryDirectory() as scratch:
                model, options = Path(scratch, "model"), ["--precision", precision]
                run([*FEWFIT, "fit", train, "-o", model, "--backbone", network, *options])
                seconds, _ = run(
                    [*FEWFIT, "predict", model, new, "-o", Path(scratch, "labels.csv")]
                )
            print(f"| {network} | {precision} | {seconds:.1f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:3])
