"""The paper's protocol in fewfit beside a plain float32 DataLoader loop, in one run.

    python benchmarks/finetune_speed.py DATA [--backbone resnet18.tv_in1k] [--per-class 40]

Both sides get the same timm network, split, rates, batch size and epochs, keep the best validation
weights, and report on the same test images. The plain loop decodes its files and runs every layer
in every epoch; it is spared the separate one-epoch runs, which fewfit's time includes.
"""

import argparse
import copy
import json
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader
from torchvision import transforms

from fewfit.comparison.finetune import finetune, forget
from fewfit.comparison.networks import Candidate, as_networks
from fewfit.comparison.reading import finetune_task, limited
from fewfit.comparison.task import TEST, TRAIN, VALIDATION, Task
from fewfit.comparison.trial import TrialSettings
from fewfit.datasets.reading import read_data
from fewfit.hardware import processor, resolve_device


class Files(torch.utils.data.Dataset):
    def __init__(self, task: Task, fold: int, size: int, config: dict) -> None:
        self.task, self.rows = task, np.flatnonzero(task.folds == fold)
        mode = transforms.InterpolationMode(config["interpolation"])
        self.prepare = transforms.Compose(
            [
                transforms.Resize((size, size), mode),
                transforms.ToTensor(),
                transforms.Normalize(config["mean"], config["std"]),
            ]
        )

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        row = self.rows[index]
        picture = Image.open(self.task.images.sources[row]).convert("RGB")
        return self.prepare(picture), self.task.labels[row]


@torch.no_grad()
def accuracy(model: nn.Module, loader: DataLoader, device: str) -> float:
    model.eval()
    right = [model(images.to(device)).argmax(1).cpu() == labels for images, labels in loader]
    return float(torch.cat(right).float().mean())


def plain(task: Task, network: Candidate, settings: TrialSettings) -> float:
    torch.manual_seed(settings.seed)
    device, size, best, kept = settings.device, settings.size or 224, -1.0, None
    options = {"img_size": size} if network.name.startswith("vit") else {}
    start = timm.create_model(network.name, pretrained=True, num_classes=task.classes, **options)
    start.requires_grad_(settings.tune == "full").get_classifier().requires_grad_()
    train, validation, test = (
        DataLoader(
            Files(task, fold, size, start.pretrained_cfg), settings.batch_size, fold == TRAIN
        )
        for fold in (TRAIN, VALIDATION, TEST)
    )
    for rate in settings.rates:
        model = copy.deepcopy(start).to(device)
        optimizer = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], rate)
        for _ in range(max(settings.epochs)):
            model.train(settings.tune == "full")
            for images, labels in train:
                loss = nn.functional.cross_entropy(model(images.to(device)), labels.to(device))
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
            if (score := accuracy(model, validation, device)) > best:
                best, kept = score, copy.deepcopy(model)
    return accuracy(kept, test, device)


def ours(task: Task, network: Candidate, settings: TrialSettings) -> float:
    forget()  # so that loading and decoding are timed
    return float(np.mean(finetune(task, network, settings).measurements[-1].hits))


def timed(side: Callable[..., float], *trial: object) -> dict[str, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    found = side(*trial)
    seconds = {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}
    return {name: round(value, 3) for name, value in {"accuracy": found, **seconds}.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of class folders")
    parser.add_argument("--backbone", default="resnet18.tv_in1k", help="a timm name")
    parser.add_argument("--tune", nargs="+", default=["head", "full"], choices=["head", "full"])
    parser.add_argument("--per-class", type=int)
    parser.add_argument("--size", type=int)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--give-up", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()

    data = read_data(options.data)
    data = limited(data, options.per_class, 0) if options.per_class else data
    task, (network,) = finetune_task("data", data, 0), as_networks([options.backbone])
    common = {
        "size": options.size,
        "give_up": options.give_up,
        "epochs": sorted({1, options.epochs}),
    }
    device = resolve_device(options.device)
    trials = [TrialSettings(tune=tune, device=device, **common) for tune in options.tune]
    # An optimiser's first use imports much of torch, and neither side should pay for that.
    torch.optim.Adam(network.backbone(options.size).network.parameters())
    parts = [int(np.sum(task.folds == fold)) for fold in (TRAIN, VALIDATION, TEST)]
    print(f"{network.name}; train, validation and test images: {parts}; {processor()}")
    # Every plain run comes first, because fewfit changes how the process keeps freed memory.
    baselines = [timed(plain, task, network, settings) for settings in trials]
    for settings, baseline in zip(trials, baselines, strict=True):
        found = timed(ours, task, network, settings)
        ratios = {
            f"ratio_of_{clock}": round(baseline[clock] / found[clock], 2)
            for clock in ("seconds", "cpu_seconds")
        }
        print(json.dumps({"tune": settings.tune, "plain": baseline, "fewfit": found, **ratios}))


if __name__ == "__main__":
    main()
