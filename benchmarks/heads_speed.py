"""Compare fewfit's heads with easyfsl's on the same features and episodes: accuracy and time.

    pip install --no-deps easyfsl pandas python-dateutil tqdm
    python benchmarks/heads_speed.py DATA --encoder RUN
    python benchmarks/heads_speed.py features.npz --key features --labels labels

easyfsl runs its own `evaluate` over its own DataLoader and collate function, but is handed
fewfit's episodes. So drawing them is timed for fewfit alone. Times are CPU seconds.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from easyfsl import methods
from easyfsl.datasets import FeaturesDataset
from easyfsl.samplers import TaskSampler
from easyfsl.utils import evaluate
from torch.utils.data import DataLoader

from fewfit.evaluation.episodes import draw_episodes
from fewfit.evaluation.scoring import score_episodes
from fewfit.hardware import processor
from fewfit.heads import HEADS
from fewfit.heads.pt_map import PTMAP
from fewfit.heads.simpleshot import SimpleShot
from fewfit.heads.tim import TIM


class Replay(TaskSampler):
    """Hands easyfsl balanced episodes that are already drawn, in the order that it expects."""

    def __init__(self, episodes):
        self.n_tasks, self.n_way = len(episodes), episodes.way
        shape = (self.n_tasks, self.n_way, -1)
        by_class = np.take_along_axis(episodes.query, episodes.query_labels.argsort(1), 1)
        support, query = episodes.support.reshape(shape), by_class.reshape(shape)
        self.n_shot, self.n_query = support.shape[2], query.shape[2]
        self.batches = np.concatenate([support, query], 2).reshape(self.n_tasks, -1).tolist()

    def __iter__(self):
        return iter(self.batches)


class PlainMatching(methods.MatchingNetworks):
    """Without the LSTMs, which would be untrained."""

    def encode_support_features(self, features):
        return features

    def encode_query_features(self, features):
        return features


class PaperTIM(methods.TIM):
    """With the paper's squared distance in place of easyfsl's cosine."""

    def cosine_distance_to_prototypes(self, samples):
        return samples @ self.prototypes.T - self.prototypes.square().sum(1) / 2


class PaperPTMAP(methods.PTMAP):
    """With the paper's centring after the power transform."""

    def compute_features(self, images):
        rows = torch.nn.functional.normalize(super().compute_features(images))
        return torch.nn.functional.normalize(rows - rows.mean(0))


def pairs(features, tim_steps):
    """Name, fewfit's head, easyfsl's with the same settings, and whether it iterates."""
    unit, centre = {"feature_normalization": 2}, features.mean(0)
    tim, pt_map = TIM(steps=tim_steps, rate=0.1 / tim_steps), PTMAP()
    as_tim = unit | {
        "fine_tuning_steps": tim.steps,
        "fine_tuning_lr": tim.rate,
        "cross_entropy_weight": tim.support_weight,
        "temperature": tim.scale,
    }
    as_pt_map = unit | {"fine_tuning_steps": pt_map.steps}
    matching = PlainMatching(feature_dimension=features.shape[1], **unit)
    simpleshot = methods.SimpleShot(feature_centering=centre, **unit)
    return [
        ("prototype", HEADS["prototype"], methods.SimpleShot(), False),
        ("euclidean", HEADS["euclidean"], methods.PrototypicalNetworks(), False),
        ("simpleshot", SimpleShot(centre), simpleshot, False),
        ("matching", HEADS["matching"], matching, False),
        ("bd-cspn", HEADS["bd-cspn"], methods.BDCSPN(**unit), False),
        ("laplacianshot", HEADS["laplacianshot"], methods.LaplacianShot(**unit), True),
        ("tim", tim, PaperTIM(**as_tim), True),
        ("tim, cosine", replace(tim, cosine=True), methods.TIM(**as_tim), True),
        ("pt-map", pt_map, PaperPTMAP(**as_pt_map), True),
        ("pt-map, uncentred", PTMAP(centre=False), methods.PTMAP(**as_pt_map), True),
    ]


def read_features(options):
    if options.data.suffix == ".npz":
        arrays = np.load(options.data)
        return torch.tensor(arrays[options.key]).float(), arrays[options.labels]
    from fewfit.analyses.encoders import open_encoders
    from fewfit.analyses.splits import read_split

    (encoder,) = open_encoders(options.encoder)
    split = read_split([encoder], options.data, options.split)
    return torch.from_numpy(encoder.embed(split, "cpu")), split.labels


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="a data set, or an .npz of features and labels")
    parser.add_argument("--encoder", default="vit_small_patch14_dinov2.lvd142m")
    parser.add_argument("--split", default="test")
    parser.add_argument("--key", default="features", help="the features' name in the .npz")
    parser.add_argument("--labels", default="labels", help="the labels' name in the .npz")
    for name, default in {"way": 5, "shot": 5, "query": 15, "episodes": 10_000}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--peer-episodes", type=int, default=1000, help="timed for easyfsl")
    parser.add_argument("--slow-episodes", type=int, default=200, help="for its TIM and PT-MAP")
    parser.add_argument("--tim-steps", type=int, default=100, help="for both; the paper has 1000")
    parser.add_argument("--head", action="append", help="only this row; repeatable")
    options = parser.parse_args()

    features, labels = read_features(options)
    dataset = FeaturesDataset(labels.tolist(), features, [])
    shape = {"way": options.way, "shot": options.shot, "query": options.query}
    print(f"{processor()}; {features.shape[1]} features; {shape}; TIM at {options.tim_steps} steps")
    print(f"Seconds for {options.episodes} episodes; easyfsl's are scaled from those compared.\n")
    print("| Head | Kind | Compared | fewfit % | easyfsl % | fewfit s | easyfsl s | Ratio |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for name, ours, theirs, iterative in pairs(features, options.tim_steps):
        if options.head and name not in options.head:
            continue
        start = time.process_time()
        episodes = draw_episodes(labels, **shape, numbers=range(options.episodes))
        accuracies = score_episodes(ours, features, episodes)
        our_time = time.process_time() - start

        slow = isinstance(ours, TIM | PTMAP)
        replay = Replay(episodes[: options.slow_episodes if slow else options.peer_episodes])
        loader = DataLoader(dataset, batch_sampler=replay, collate_fn=replay.episodic_collate_fn)
        start = time.process_time()
        their_accuracy = evaluate(theirs, loader, device="cpu", use_tqdm=False)
        their_time = (time.process_time() - start) * options.episodes / len(replay)
        print(
            f"| {name} | {'iterative' if iterative else 'closed form'} | {len(replay)} "
            f"| {100 * accuracies[: len(replay)].mean():.2f} | {100 * their_accuracy:.2f} "
            f"| {our_time:.2f} | {their_time:.1f} | {their_time / our_time:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
