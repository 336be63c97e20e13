"""Catching a rare class: how well each effort ranks it, and what `--recall` catches and costs.

    python benchmarks/rare_class.py mvtec_screw/train --positive not-good

The folder holds two class folders. A draw trains on many of the usual class and a few of the rare
one, and tests on the rest. Intervals are 95%, over draws, which share their images.
"""

import argparse
import logging
from collections import defaultdict
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

import fewfit
from fewfit.evaluation.decisions import log_of
from fewfit.evaluation.intervals import mean_and_ci95


def one_draw(paths: np.ndarray, effort: str, draw: int, options) -> dict[str, float]:
    labels = np.array([path.parent.name for path in paths])
    is_rare, random = labels == options.positive, np.random.default_rng([options.seed, draw])
    wanted = (~is_rare, options.usual), (is_rare, options.rare)
    train = np.concatenate([random.permutation(np.flatnonzero(of))[:n] for of, n in wanted])
    test = np.setdiff1d(np.arange(len(paths)), train)
    asked = {"effort": effort, "positive": options.positive, "recall": options.recall}
    model = fewfit.fit(list(paths[train]), labels[train], **asked)
    results, truth = model.label(list(paths[test])), is_rare[test]
    logs = log_of(np.array([each.probabilities for each in results]))
    rare = model.names.index(options.positive)
    called = np.array([each.label == options.positive for each in results])
    return {
        "AUROC": roc_auc_score(truth, logs[:, rare] - logs[:, 1 - rare]),
        "caught": called[truth].mean(),
        "false alarms": called[~truth].mean(),
        "false alarms that fit expected": model.decision.false_alarms,
        "looks closer": float(model.head.space.taps[-1].is_level),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--positive", required=True, help="the rare class")
    parser.add_argument("--recall", type=float, default=0.9)
    parser.add_argument("--usual", type=int, default=150, help="training images of the usual class")
    parser.add_argument("--rare", type=int, default=5, help="and of the rare one")
    parser.add_argument("--efforts", nargs="+", default=["balanced", "best"])
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    paths, aurocs = np.array(sorted(options.folder.glob("*/*"))), []
    for effort in options.efforts:
        figures = defaultdict(list)
        for draw in range(options.draws):
            for name, value in one_draw(paths, effort, draw, options).items():
                figures[name].append(value)
        aurocs.append(figures["AUROC"])
        if len(aurocs) > 1:
            figures[f"AUROC less {options.efforts[0]}"] = list(np.subtract(aurocs[-1], aurocs[0]))
        for name, values in figures.items():
            mean, half = mean_and_ci95(values)
            each = " ".join(f"{value:.3f}" for value in values)
            print(f"{effort}, {name}: {mean:.3f} ± {half:.3f} ({each})", flush=True)


if __name__ == "__main__":
    main()
