"""An encoder under test: its network, what it was trained on, and its features of a split.

The usual pretrained networks run without torch, so it is imported only where it is needed.
"""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np

from fewfit.backbones.catalogue import shipped
from fewfit.backbones.shipped import shipped_folder
from fewfit.backbones.spec import BackboneSpec, read_spec
from fewfit.datasets.benchmarks import BENCHMARKS, Split
from fewfit.errors import InputError
from fewfit.extras import require
from fewfit.features.compiling import prepare_encoder
from fewfit.features.encoder import Encoder
from fewfit.features.reading import read_all
from fewfit.heads.lookup import same_method
from fewfit.heads.protocol import Reads
from fewfit.training.run import RUN_FILE, Run, owning_run

if TYPE_CHECKING:
    from torch import nn

    from fewfit.backbones.backbone import Backbone

    EncoderLike: TypeAlias = "str | Path | nn.Module | Backbone | EncoderUnderTest"
    Encoders: TypeAlias = EncoderLike | Sequence[EncoderLike] | Mapping[str, EncoderLike]

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class EncoderUnderTest:
    name: str
    network: Backbone | Encoder
    run: Run | None = None
    folder: Path | None = None  # the run's, or its `pretrained`
    # A bare module says nothing of its input, and takes the benchmark's, as it does in training.
    has_preprocessing: bool = True

    @property
    def spec(self) -> BackboneSpec:
        return self.network.record.spec if isinstance(self.network, Encoder) else self.network.spec

    @cached_property
    def backbone(self) -> Backbone:
        return self.network.backbone() if isinstance(self.network, Encoder) else self.network

    @property
    def method(self) -> str | None:
        """How a run meta-trained it; "none" for a Linear stage."""
        if not (self.run and self.folder):
            return None
        return self.run.settings.meta.method if (self.folder / RUN_FILE).is_file() else "none"

    @property
    def head(self) -> str | None:
        """The head that it was meta-trained through, as its run names it."""
        return self.method if self.run and self.run.has_head and self.method != "none" else None

    def trained(self, head: str) -> bool:
        return self.head is not None and same_method(self.head, head)

    @property
    def benchmark(self) -> str | None:
        """The benchmark that `fewfit train` last trained it on."""
        if self.run:
            return self.run.settings.benchmark
        last = self.spec.trained_on.split(", ")[-1]
        return last if last in BENCHMARKS else None

    @property
    def base_classes(self) -> tuple[str, ...] | None:
        """The classes that `fewfit train` trained it on. None where that is not on record."""
        if self.run:
            return self.run.base_classes
        return None if self.benchmark else ()

    def is_contaminated(self, split: Split) -> bool:
        saw_imagenet = "imagenet" in self.spec.trained_on.split(", ")
        return saw_imagenet and split.benchmark in ("mini-imagenet", "tiered-imagenet")

    def fed(self, split: Split) -> Split:
        """The split at this encoder's own size and crop, whatever its benchmark's are."""
        if not self.has_preprocessing:
            return split
        own = self.spec.preprocessing.with_scale(split.preprocessing.scale)
        return replace(split, preprocessing=own)

    def copy_on(self, device: str, split: Split) -> Backbone:
        """A copy of the network in eval mode, with its input for this split."""
        network = copy.deepcopy(self.backbone.network).to(device).eval()
        return replace(self._taking(self.fed(split)), network=network)

    def embed(
        self, split: Split, device: str, rows: np.ndarray | None = None, reads: Reads = "features"
    ) -> Any:
        """What a head reads of each image, on a resolved device. Only `rows` are computed."""
        rows = np.arange(len(split)) if rows is None else rows
        if reads != "features":
            from fewfit.evaluation.episode_inputs import input_table

            pixels = self.fed(split).pixels
            return input_table(reads, self.copy_on(device, split), pixels, rows, device)
        found = self._features(self.fed(split), rows, device)
        if not np.isfinite(found).all():
            raise InputError(f"{self.name} gives features that are not finite. Train it again.")
        features = np.zeros((len(split), found.shape[1]), np.float32)
        features[rows] = found
        if device == "cpu":
            return features
        import torch

        return torch.from_numpy(features).to(device)

    def _features(self, split: Split, rows: np.ndarray, device: str) -> np.ndarray:
        if isinstance(self.network, Encoder):
            engines, sources = [self.network.engine(device)], [split.sources[row] for row in rows]
            images = read_all(engines, split.preprocessing, sources, f"Embedding with {self.name}")
            width = self.network.record.taps[0].width  # the network's own output comes first
            return np.stack([image.features[:width] for image in images])
        from fewfit.features.embedding import embed, embed_pixels

        if self.spec.library not in ("fewfit", "custom"):
            return embed(self._taking(split), [split.sources[row] for row in rows], device=device)
        # Ours are small, so decoding is what is worth caching. The feature cache would not notice
        # an edit to the code of a user's module.
        pixels = split.pixels if len(rows) == len(split) else split.pixels[rows]
        return embed_pixels(self._taking(split), pixels, device=device)

    def _taking(self, split: Split) -> Backbone:
        spec = self.spec.model_copy(update={"preprocessing": split.preprocessing})
        return replace(self.backbone, spec=spec)


def open_run(folder: str | Path, network: nn.Module | None = None) -> EncoderUnderTest:
    """The encoder in a run's folder or its `pretrained`, with the run's input and base classes.

    A run that trained a module of your own needs such a `network`. A copy of it takes the weights.
    """
    require("torch", f"Scoring {folder}")
    from fewfit.backbones.backbone import Backbone
    from fewfit.backbones.loading import load_backbone
    from fewfit.training.checkpoint import load_weights

    path = shipped_folder(folder) or Path(folder)
    run = owning_run(path)
    if run is None:
        raise InputError(f"{folder} is not a run. Give a folder that `fewfit train` wrote.")
    if (path / RUN_FILE).is_file() and run.state != "finished":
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
    return EncoderUnderTest(str(folder), backbone, run, path)


def open_encoders(encoders: Encoders) -> list[EncoderUnderTest]:
    """Load one encoder, a list of them, or a mapping that also names them."""
    if isinstance(encoders, Mapping):
        return [replace(_open(what), name=name) for name, what in encoders.items()]
    is_list = isinstance(encoders, Sequence) and not isinstance(encoders, str)
    listed: Any = encoders if is_list else [encoders]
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


def _open(what: EncoderLike) -> EncoderUnderTest:
    if isinstance(what, EncoderUnderTest):
        return what
    if isinstance(what, str | Path) and owning_run(shipped_folder(what) or Path(what)):
        return open_run(what)
    if isinstance(what, str) and shipped(what) and not Path(what).exists():
        return EncoderUnderTest(what, prepare_encoder(what))
    require("torch", "Scoring this encoder")
    from torch import nn

    from fewfit.backbones.loading import load_backbone

    backbone = load_backbone(what)
    name = str(what) if isinstance(what, str | Path) else backbone.name
    run = owning_run(backbone.folder) if backbone.folder else None
    return EncoderUnderTest(name, backbone, run, backbone.folder, not isinstance(what, nn.Module))
