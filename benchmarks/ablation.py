"""What each idea in the head gives: mean error on the same features and draws.

python benchmarks/ablation.py TASKS [--shots 1 5] [--draws 5]
"""

import argparse
from collections import defaultdict
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np

from fewfit.classifier import mix, ridge
from fewfit.datasets.reading import read_data
from fewfit.evaluation.intervals import mean_and_ci95
from fewfit.features.compiling import prepare_encoder
from fewfit.fitting.efforts import BASE, MOBILE, SUPERVISED
from fewfit.fitting.embedding import encode_set


def unlearnt(space, features, *_):
    return mix._prior(space, features), mix._RIDGE


def variants(taps: list, first: int, second: int) -> dict:
    """Each one's parts among all the taps, and the change that it makes to the head."""
    own, same = list(range(first + second)), nullcontext()
    return {
        "The head as it is": (own, same),
        "DINOv2-B's output alone": ([0], same),
        "No MobileNetV3": (own[:first], same),
        "No layout parts": ([i for i in own if taps[i].pooling != "layout"], same),
        "A prior that ignores how the output varies": (
            own,
            patch.object(mix, "_trust", lambda _: 0.35),
        ),
        "The prior, with no learning": (own, patch.object(ridge, "learn_mix", unlearnt)),
        "ConvNeXt-T as a third network": (list(range(len(taps))), same),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("--shots", type=int, nargs="+", default=[1, 5])
    parser.add_argument("--draws", type=int, default=5)
    options = parser.parse_args()
    encoders = [prepare_encoder(network.name) for network in (BASE, MOBILE, SUPERVISED)]
    taps = [tap for encoder in encoders for tap in encoder.record.taps]
    owners = np.repeat(np.arange(len(taps)), [tap.width for tap in taps])
    errors = defaultdict(lambda: defaultdict(list))
    for task in sorted(options.tasks.glob("*/")):
        encoded = encode_set(
            encoders, encoders[0].record.spec.preprocessing, read_data(task).train, "auto"
        )
        labels = np.unique(encoded.images.labels, return_inverse=True)[1]
        for name, (parts, change) in variants(
            taps, *(len(each.record.taps) for each in encoders[:2])
        ).items():
            features = encoded.features[:, np.isin(owners, parts)].astype(np.float32)
            for shots in options.shots:
                for draw in range(options.draws):
                    random = np.random.default_rng([0, draw])
                    classes = [np.flatnonzero(labels == label) for label in np.unique(labels)]
                    train = np.concatenate([random.permutation(rows)[:shots] for rows in classes])
                    with change:
                        chosen = [taps[part] for part in parts]
                        head = ridge.fit_head(chosen, features[train], labels[train], train)
                    wrong = head.scores(features).argmax(axis=1) != labels
                    errors[name][shots].append(100 * np.delete(wrong, train).mean())
    print("| Error, % (and paired change) |", " | ".join(f"{n}-shot" for n in options.shots), "|")
    for name, by_shots in errors.items():
        cells = []
        for shots, values in by_shots.items():
            change = np.subtract(values, errors["The head as it is"][shots])
            mean, half = mean_and_ci95(change.reshape(-1, options.draws).mean(axis=0))
            cells.append(f"{np.mean(values):.1f} ({mean:+.1f} ± {half:.1f})")
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
