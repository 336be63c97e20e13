"""An encoder under test: its network, what it was trained on, and its features of a split."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from fewfit.backbones.backbone import Backbone
from fewfit.backbones.loading import load_backbone
from fewfit.datasets.benchmarks import BENCHMARKS, Split, load_split
from fewfit.errors import InputError
from fewfit.features.embedding import embed, embed_pixels
from fewfit.training.run import PRETRAINED_FOLDER, RUN_FILE, Run, read_run

T = TypeVar("T")

EncoderLike = str | Path | nn.Module | Backbone
Encoders = EncoderLike | Sequence[EncoderLike] | Mapping[str, EncoderLike]


@dataclass(frozen=True, eq=False)
class Encoder:
    name: str
    backbone: Backbone
    run: Run | None = None

    @property
    def benchmark(self) -> str | None:
        """The benchmark that `fewfit train` last trained it on."""
        last = self.backbone.spec.trained_on.split(", ")[-1]
        return last if last in BENCHMARKS else None

    @property
    def base_classes(self) -> tuple[str, ...] | None:
        """The classes that `fewfit train` trained it on. None where that is not on record."""
        if self.run:
            return self.run.data.classes
        return None if self.benchmark else ()

    def is_contaminated(self, split: Split) -> bool:
        saw_imagenet = "imagenet" in self.backbone.spec.trained_on.split(", ")
        return saw_imagenet and split.benchmark in ("mini-imagenet", "tiered-imagenet")

    def fed(self, split: Split) -> Split:
        """The split at this encoder's own size and crop, whatever its benchmark's are."""
        learnt = {"value_range": split.preprocessing.value_range}
        return replace(split, preprocessing=self.backbone.preprocessing.model_copy(update=learnt))

    def embed(self, split: Split, device: str, rows: np.ndarray | None = None) -> Tensor:
        """Features [images, width] on a resolved device. Rows that are not asked for are zero."""
        split = self.fed(split)
        rows = np.arange(len(split)) if rows is None else rows
        spec = self.backbone.spec.model_copy(update={"preprocessing": split.preprocessing})
        backbone = Backbone(self.backbone.network, spec)
        if spec.library == "fewfit":
            # These networks are small and take small images: decoding is what is worth caching.
            pixels = split.pixels if len(rows) == len(split) else split.pixels[rows]
            found = embed_pixels(backbone, pixels, device=device)
        else:
            found = embed(backbone, [split.sources[row] for row in rows], device=device)
        if not np.isfinite(found).all():
            raise InputError(f"{self.name} gives features that are not finite. Train it again.")
        features = np.zeros((len(split), found.shape[1]), np.float32)
        features[rows] = found
        return torch.from_numpy(features).to(device)


def open_encoders(encoders: Encoders | Sequence[Encoder]) -> list[Encoder]:
    """Load one encoder, a list of them, or a mapping that also names them."""
    if isinstance(encoders, Mapping):
        return [replace(_open(what), name=name) for name, what in encoders.items()]
    listed = [encoders] if isinstance(encoders, EncoderLike) else encoders
    opened = numbered((encoder.name, encoder) for encoder in map(_open, listed))
    if not opened:
        raise InputError("No encoder was given. Name a backbone or a run.")
    return [replace(encoder, name=name) for name, encoder in opened.items()]


def numbered(pairs: Iterable[tuple[str, T]]) -> dict[str, T]:
    """Things by name, with a number after any name that is taken."""
    things: dict[str, T] = {}
    for name, thing in pairs:
        things[f"{name} ({len(things) + 1})" if name in things else name] = thing
    return things


def read_split(
    encoders: Sequence[Encoder], data: str | Path, split: str, benchmark: str | None = None
) -> Split:
    """One split for all the encoders, divided as the first run among them divided it."""
    trained = next((encoder for encoder in encoders if encoder.benchmark), None)
    # These two are ways to divide data that would be recognised as another benchmark.
    if benchmark is None and trained and trained.benchmark in ("omniglot-common", "folder"):
        found = load_split(Path(data), "all")
        is_same_kind = found.benchmark == "omniglot-hard"
        if trained.benchmark == "folder":
            is_same_kind = bool(found.shared_classes(trained.base_classes or ()))
        benchmark = trained.benchmark if is_same_kind else found.benchmark
    known = [encoder.base_classes for encoder in encoders]
    base = None if None in known else {name for names in known for name in names or ()}
    return load_split(Path(data), split, benchmark=benchmark, trained_on=base)


def _open(what: EncoderLike | Encoder) -> Encoder:
    if isinstance(what, Encoder):
        return what
    if not isinstance(what, str | Path):
        backbone = load_backbone(what)
        return Encoder(backbone.name, backbone)
    folder, run = Path(what), None
    if (folder / RUN_FILE).is_file():
        run = read_run(folder)
        if run.state != "finished":
            raise InputError(f"{what} has not finished training. Repeat its command to resume it.")
    elif (real := folder.resolve()).name == PRETRAINED_FOLDER and (
        real.parent / RUN_FILE
    ).is_file():
        run = read_run(real.parent)
    return Encoder(str(what), load_backbone(what), run)
