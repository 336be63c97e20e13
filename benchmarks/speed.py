"""Whole-process time of `fit` and `predict` beside the expert recipe, with an empty feature cache.

    python benchmarks/speed.py TRAIN NEW [NEW ...] [--repeats 3]

TRAIN is a folder of class folders, and each NEW a folder of images to label. Both sides run
DINOv2-S; `default_speed.py` times the networks that fewfit would choose.
"""

import argparse
import tempfile
from pathlib import Path

from timing import FEWFIT, Race, count_images, in_python, run, script

RECIPE, SMALL = script("recipe.py"), "vit_small_patch14_dinov2.lvd142m"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("new", type=Path, nargs="+")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--also", nargs="*", choices=["python", "export"], default=[])
    options = parser.parse_args()
    race, train = Race([SMALL], options.repeats), options.train
    gflop = race.gflops[0]
    with tempfile.TemporaryDirectory() as scratch:
        head, model, onnx = (Path(scratch, name) for name in ("head.npz", "model", "model.onnx"))
        fit = [*FEWFIT, "fit", train, "-o", model, "--backbone", SMALL]
        run(fit)  # downloads and compiles, once for a machine
        commands = {"recipe": [*RECIPE, "fit", train, head], "fewfit": fit}
        race(f"fit {train.name}", commands, gflop * count_images(train))
        if "export" in options.also:
            run([*FEWFIT, "export", model, "-o", onnx, "--int8"])
        for new in options.new:
            output = ["-o", Path(scratch, "ours.csv")]
            commands = {
                "recipe": [*RECIPE, "predict", head, new, Path(scratch, "theirs.csv")],
                "fewfit": [*FEWFIT, "predict", model, new, *output],
                "python": in_python("fewfit.load({}).label({})", model, new),
                "export": [*FEWFIT, "predict", onnx, new, *output],
            }
            chosen = {name: commands[name] for name in ["recipe", "fewfit", *options.also]}
            race(f"predict {new.name}", chosen, gflop * count_images(new))


if __name__ == "__main__":
    main()
