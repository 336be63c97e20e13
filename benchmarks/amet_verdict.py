"""Does A-MET beat MET? Each reading of the paper beside its own MET control, on validation classes.

    python benchmarks/amet_verdict.py LINEAR DATA OUTPUT [--only NAME ...] [--set KEY=VALUE ...]

LINEAR is a run that has finished pre-training, and its `meta` section is the schedule. The same
command again resumes. Seeds differ in their episodes and augmentation, and share the pre-training.
"""

import argparse
import hashlib
from pathlib import Path

import numpy as np

import fewfit
from fewfit.evaluation.intervals import mean_and_ci95
from fewfit.report.tables import Percent, Table
from fewfit.training.recipe import load_recipe
from fewfit.training.run import read_run

SEEDS = (0, 1, 2)
# The authors' ratio of 100 between the rates, ten times higher for a shorter schedule.
FAST = {"learning_rate": 1e-3, "head_learning_rate": 1e-1}
SCALE_1 = FAST | {"scale": 1, "learn_scale": False}
# For each reading, the settings that its control shares, and A-MET's own.
READINGS = {
    "paper": ({"learning_rate": 1e-4, "head_learning_rate": 1e-2}, {}),
    "ratio-100": (FAST, {}),
    "tau-0.3": (FAST, {"tau": 0.3}),
    "tau-0.5": (FAST, {"tau": 0.5}),
    "tau-negative": (FAST, {"tau": -0.1}),
    "scale-1": (SCALE_1, {}),
    "five-shot": (FAST | {"shot": 5}, {}),
    "released": (
        SCALE_1 | {"separate_passes": True},
        {"adversary_start": "random", "adversary_labels": "episode"},
    ),
}


def trained(options: argparse.Namespace, method: str, meta: dict, seed: int) -> Path:
    """Runs with equal settings have one folder, so readings share their controls."""
    recipe = load_recipe(read_run(options.linear).settings, options.set)
    changes = {"meta": meta | {"method": method}, "pretrain.from_run": str(options.linear)}
    digest = hashlib.sha256(repr(sorted(meta.items())).encode()).hexdigest()[:6]
    folder = options.output / f"{method}-{digest}-seed{seed}"
    fewfit.train(recipe, options.data, folder, overrides=changes, seed=seed)
    return folder


def compare(options: argparse.Namespace, name: str) -> list[list]:
    """A row for each shot. The gain's interval is over seeds."""
    shared, own = READINGS[name]
    runs = {
        f"{method} {seed}": trained(options, method, meta, seed)
        for seed in SEEDS
        for method, meta in (("met", shared), ("amet", shared | own))
    }
    shape = {"way": options.way, "shot": (1, 5), "query": options.query}
    scores = fewfit.episodes(runs, options.data, split="val", episodes=options.episodes, **shape)
    rows = []
    for shot in (1, 5):
        met, amet = np.reshape([r.accuracy for r in scores.find(shot=shot)], (-1, 2)).T
        gain, margin = mean_and_ci95(amet - met)
        verdict = "wins" if gain > margin else "loses" if gain < -margin else "undecided"
        figures = [Percent(*mean_and_ci95(side)) for side in (met, amet)]
        rows.append([name, shot, *figures, Percent(gain, margin, signed=True), verdict])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("linear", "data", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--only", nargs="+", choices=READINGS, default=list(READINGS))
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE")
    parser.add_argument("--way", type=int, default=5)
    parser.add_argument("--query", type=int, default=15)
    parser.add_argument("--episodes", type=int, default=2000)
    options = parser.parse_args()
    header, rows = ["Reading", "Shot", "MET %", "A-MET %", "Gain", "A-MET"], []
    for name in options.only:
        rows += compare(options, name)
        table = Table(header, rows, ["Validation classes. ± is a 95% interval over three seeds."])
        table.write(options.output / "verdict.md", "markdown")
    table.write(None, "markdown")


if __name__ == "__main__":
    main()
