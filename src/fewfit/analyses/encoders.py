"""An encoder under test: its network, what it was trained on, and its features of a split."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from fewfit.backbones.backbone import Backbone
from fewfit.backbones.loading import load_backbone
from fewfit.backbones.storage import read_spec
from fewfit.datasets.benchmarks import BENCHMARKS, Split, load_split
from fewfit.errors import InputError
from fewfit.features.embedding import embed, embed_pixels
from fewfit.training.checkpoint import load_weights
from fewfit.training.run import RUN_FILE, Run, owning_run

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class EncoderUnderTest:
    name: str
    backbone: Backbone
    run: Run | None = None
    # How a run meta-trained it: "met", "amet", or "none" for a Linear stage.
    method: str | None = None
    # A bare module says nothing of its input, and takes the benchmark's, as it does in training.
    has_preprocessing: bool = True

    @property
    def benchmark(self) -> str | None:
        """The benchmark that `fewfit train` last trained it on."""
        if self.run:
            return self.run.settings.benchmark
        last = self.backbone.spec.trained_on.split(", ")[-1]
        return last if last in BENCHMARKS else None

    @property
    def base_classes(self) -> tuple[str, ...] | None:
        """The classes that `fewfit train` trained it on. None where that is not on record."""
        if self.run:
            return self.run.base_classes
        return None if self.benchmark else ()

    def is_contaminated(self, split: Split) -> bool:
        saw_imagenet = "imagenet" in self.backbone.spec.trained_on.split(", ")
        return saw_imagenet and split.benchmark in ("mini-imagenet", "tiered-imagenet")

    def fed(self, split: Split) -> Split:
        """The split at this encoder's own size and crop, whatever its benchmark's are."""
        if not self.has_preprocessing:
            return split
        learnt = {"value_range": split.preprocessing.value_range}
        return replace(split, preprocessing=self.backbone.preprocessing.model_copy(update=learnt))

    def embed(self, split: Split, device: str, rows: np.ndarray | None = None) -> Tensor:
        """Features [images, width] on a resolved device. Rows that are not asked for are zero."""
        split = self.fed(split)
        rows = np.arange(len(split)) if rows is None else rows
        spec = self.backbone.spec.model_copy(update={"preprocessing": split.preprocessing})
        backbone = Backbone(self.backbone.network, spec)
        if spec.library in ("fewfit", "custom"):
            # Ours are small, so decoding is what is worth caching. The feature cache would not
            # notice an edit to the code of a user's module.
            pixels = split.pixels if len(rows) == len(split) else split.pixels[rows]
            found = embed_pixels(backbone, pixels, device=device)
        else:
            found = embed(backbone, [split.sources[row] for row in rows], device=device)
        if not np.isfinite(found).all():
            raise InputError(f"{self.name} gives features that are not finite. Train it again.")
        features = np.zeros((len(split), found.shape[1]), np.float32)
        features[rows] = found
        return torch.from_numpy(features).to(device)


EncoderLike = str | Path | nn.Module | Backbone | EncoderUnderTest
Encoders = EncoderLike | Sequence[EncoderLike] | Mapping[str, EncoderLike]


def open_run(folder: str | Path, network: nn.Module | None = None) -> EncoderUnderTest:
    """The encoder in a run's folder or its `pretrained`, with the run's input and base classes.

    A run that trained a module of your own needs such a `network`. A copy of it takes the weights.
    """
    path = Path(folder)
    run, is_final = owning_run(path), (path / RUN_FILE).is_file()
    if run is None:
        raise InputError(f"{folder} is not a run. Give a folder that `fewfit train` wrote.")
    if is_final and run.state != "finished":
        raise InputError(f"{folder} has not finished training. Repeat its command to resume it.")
    spec = read_spec(path)
    if network is not None:
        backbone = Backbone(copy.deepcopy(network).eval(), spec)
        load_weights(backbone.network, path)
    elif spec.library == "custom":
        raise InputError(
            f"{folder} trained a module of your own, which fewfit cannot build. In Python, give "
            f"fewfit.workflows.encoders.open_run({str(folder)!r}, {spec.name}(...)) as the encoder."
        )
    else:
        backbone = load_backbone(path)
    return EncoderUnderTest(
        str(folder), backbone, run, run.settings.meta.method if is_final else "none"
    )


def open_encoders(encoders: Encoders) -> list[EncoderUnderTest]:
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
    encoders: Sequence[EncoderUnderTest], data: str | Path, split: str, benchmark: str | None = None
) -> Split:
    """One split for all the encoders, divided as the first run among them divided it."""
    trained_as = next((encoder.benchmark for encoder in encoders if encoder.benchmark), None)
    known = [encoder.base_classes for encoder in encoders]
    base = None if None in known else {name for names in known for name in names or ()}
    return load_split(data, split, benchmark=benchmark, trained_on=base, trained_as=trained_as)


def _open(what: EncoderLike) -> EncoderUnderTest:
    if isinstance(what, EncoderUnderTest):
        return what
    if isinstance(what, str | Path):
        return (
            open_run(what)
            if owning_run(Path(what))
            else EncoderUnderTest(str(what), load_backbone(what))
        )
    backbone = load_backbone(what)
    return EncoderUnderTest(backbone.name, backbone, has_preprocessing=isinstance(what, Backbone))
