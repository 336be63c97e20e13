"""One pre-training epoch of fewfit beside a plain float32 DataLoader loop, in one run.

    python benchmarks/training_speed.py DATA [--recipe mini-imagenet] [--images 2560]

Both sides train Conv-4 on the same files with the recipe's batch size, crop, flip and jitter, after
a warm-up. The plain loop decodes its files in every epoch; fewfit's one decoding is timed apart.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, Dataset, Subset
from torchvision import transforms

from fewfit.backbones.loading import load_backbone
from fewfit.datasets.benchmarks import default_preprocessing, load_split
from fewfit.hardware import cores, processor, resolve_device
from fewfit.images.decode import decode
from fewfit.training.devices import keep_freed_memory
from fewfit.training.loop import train
from fewfit.training.recipe import load_recipe
from fewfit.training.settings import Recipe
from fewfit.training.stages import pretraining

WARM_UP_BATCHES = 2


class Files(Dataset):
    def __init__(self, paths: list[Path], labels: np.ndarray, recipe: Recipe, size: int) -> None:
        changes = recipe.augment
        self.paths, self.labels = paths, labels
        self.transform = transforms.Compose(
            [
                transforms.RandomResizedCrop(size, scale=(changes.crop, 1)),
                transforms.RandomHorizontalFlip(0.5 * changes.flip),
                transforms.ColorJitter(changes.jitter, changes.jitter, changes.jitter),
                transforms.ToTensor(),
                transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
            ]
        )

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        return self.transform(Image.open(self.paths[index]).convert("RGB")), self.labels[index]


def plain_epoch(files: Dataset, classes: int, batch_size: int, device: str, workers: int) -> None:
    blocks = [
        nn.Sequential(
            nn.Conv2d(inputs, 64, 3, padding=1), nn.BatchNorm2d(64), nn.ReLU(), nn.MaxPool2d(2)
        )
        for inputs in (3, 64, 64, 64)
    ]
    model = nn.Sequential(*blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, classes))
    optimizer = torch.optim.SGD(model.to(device).parameters(), 0.1, 0.9, weight_decay=5e-4)
    for images, labels in DataLoader(files, batch_size, shuffle=True, num_workers=workers):
        loss = nn.functional.cross_entropy(model(images.to(device)), labels.to(device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    loss.item()  # waits for an accelerator


def fewfit_epoch(
    pixels: np.ndarray, labels: np.ndarray, recipe: Recipe, device: str, count: int
) -> None:
    backbone = load_backbone("conv4", size=pixels.shape[1], pretrained=False)
    stage = pretraining(
        backbone, pixels, labels, recipe.pretrain, recipe.augment, rows=np.arange(count)
    )
    train(*stage, recipe.pretrain, device=device, compiled=recipe.compile)


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a benchmark as plain image files")
    parser.add_argument("--recipe", default="mini-imagenet")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--images", type=int, default=2560, help="the length of the epoch")
    parser.add_argument("--workers", type=int, default=cores(), help="the DataLoader's")
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()

    recipe = load_recipe(options.recipe, [*options.set, "pretrain.epochs=1", "pretrain.sizes="])
    device, batch_size = resolve_device(options.device), recipe.pretrain.batch_size
    stored = default_preprocessing(recipe.benchmark, training=True)
    images = load_split(options.data, "train", benchmark=recipe.benchmark).images
    images = images.subset(np.random.default_rng(0).permutation(len(images))[: options.images])
    labels = np.unique(images.labels, return_inverse=True)[1]
    count, few, classes = len(labels), WARM_UP_BATCHES * batch_size, len(images.classes)

    pixels = np.empty((count, stored.size, stored.size, 3), np.uint8)
    decoding = seconds(lambda: np.stack([decode(s, stored) for s in images.sources], out=pixels))

    # The plain loop goes first: the allocator's setting lasts for the rest of the process.
    files = Files(list(images.sources), labels, recipe, stored.size)
    plain_epoch(Subset(files, range(few)), classes, batch_size, device, options.workers)
    plain = seconds(lambda: plain_epoch(files, classes, batch_size, device, options.workers))
    keep_freed_memory()
    fewfit_epoch(pixels, labels, recipe, device, few)
    ours = seconds(lambda: fewfit_epoch(pixels, labels, recipe, device, count))

    print(f"{processor()}; {device}; {count} images of {stored.size} px, batches of {batch_size}\n")
    print("| Loop | Seconds | Images a second | Speed-up |\n|---|---|---|---|")
    for name, taken in (("plain", plain), ("fewfit", ours)):
        print(f"| {name} | {taken:.1f} | {count / taken:.0f} | {plain / taken:.2f} |")
    print(f"\nfewfit decodes these images once, in {decoding:.1f} s of one thread.")


if __name__ == "__main__":
    main()
