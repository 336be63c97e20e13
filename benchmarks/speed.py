"""Whole-process time of fewfit beside the expert recipe, each run with an empty feature cache.

    python benchmarks/speed.py TRAIN NEW [NEW ...] [--backbone NAME] [--repeats 3]

TRAIN is a folder of class folders, and each NEW a folder of images to label.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from fewfit.hardware import processor

RECIPE = [sys.executable, Path(__file__).with_name("recipe.py")]
FEWFIT = [sys.executable, "-m", "fewfit"]
IN_PYTHON = [
    sys.executable,
    "-c",
    "import fewfit, sys; fewfit.load(sys.argv[1]).label(sys.argv[2])",
]


def run(command: list) -> tuple[float, float]:
    """Seconds, and peak memory in MB."""
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"FEWFIT_CACHE": cache, "HF_HUB_DISABLE_TELEMETRY": "1"}
        start = time.perf_counter()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        _, status, usage = os.wait4(subprocess.Popen(command, env=environment, **quiet).pid, 0)
        if status:
            sys.exit(f"Failed: {' '.join(map(str, command))}")
        megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        return time.perf_counter() - start, megabytes


def compare(job: str, commands: dict[str, list], repeats: int) -> None:
    """The first command is the baseline. They take turns, so that a slow spell hits all alike."""
    rounds = [{name: run(command) for name, command in commands.items()} for _ in range(repeats)]
    seconds = {name: statistics.median(each[name][0] for each in rounds) for name in commands}
    for name in commands:
        speed, memory = next(iter(seconds.values())) / seconds[name], rounds[0][name][1]
        print(f"| {job} | {name} | {seconds[name]:.2f} | {speed:.2f} | {memory:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("new", type=Path, nargs="+")
    parser.add_argument("--backbone", default="vit_small_patch14_dinov2.lvd142m")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--also", nargs="*", choices=["python", "export"], default=[])
    options = parser.parse_args()
    print(f"{processor()}\n\n| Job | How | Seconds | Speed | Peak MB |\n|---|---|---|---|---|")
    compare("--help", {"fewfit": [*FEWFIT, "--help"]}, 9)
    with tempfile.TemporaryDirectory() as scratch:
        head, model, onnx = (Path(scratch, name) for name in ("head.npz", "model", "model.onnx"))
        fit = [*FEWFIT, "fit", options.train, "-o", model, "--backbone", options.backbone]
        run(fit)  # downloads and compiles, once for a machine
        theirs = [*RECIPE, "fit", options.train, head]
        compare(f"fit {options.train.name}", {"recipe": theirs, "fewfit": fit}, options.repeats)
        if "export" in options.also:
            run([*FEWFIT, "export", model, "-o", onnx, "--int8"])
        for new in options.new:
            output = ["-o", Path(scratch, "ours.csv")]
            commands = {
                "recipe": [*RECIPE, "predict", head, new, Path(scratch, "theirs.csv")],
                "fewfit": [*FEWFIT, "predict", model, new, *output],
                "python": [*IN_PYTHON, model, new],
                "export": [*FEWFIT, "predict", onnx, new, *output],
            }
            chosen = {name: commands[name] for name in ["recipe", "fewfit", *options.also]}
            compare(f"predict {new.name}", chosen, options.repeats)


if __name__ == "__main__":
    main()
