"""Which networks an effort takes, given the data, the hardware and the user's limits."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewfit.backbones.catalogue import CONVNEXT, SHORTLIST, Entry
from fewfit.errors import InputError
from fewfit.features.compiling import prepare_encoder
from fewfit.features.encoder import Encoder
from fewfit.hardware import cores, has_int8_dot

EFFORTS = ("fast", "balanced", "best")
# The longest that embedding should take where the user sets no limit.
_PATIENCE_SECONDS = {"fast": 900, "balanced": 900, "best": 3600}


@dataclass(frozen=True)
class Network:
    entry: Entry
    core_seconds: float  # an image, with AVX2 alone
    int8: bool

    @property
    def name(self) -> str:
        return self.entry.name

    def encoder(self, precision: str) -> Encoder:
        suits = self.int8 or precision != "int8"
        return prepare_encoder(self.name, precision=precision if suits else "auto")


BASE = Network(SHORTLIST[0], 0.36, int8=True)
SMALL = Network(SHORTLIST[1], 0.11, int8=True)
MOBILE = Network(SHORTLIST[2], 0.012, int8=False)
SUPERVISED = Network(CONVNEXT, 0.11, int8=True)
# The most accurate first. The later networks of a rung err on other images than DINOv2 does.
_LADDER = [(BASE, MOBILE, SUPERVISED), (BASE, MOBILE), (BASE,), (SMALL,), (MOBILE,)]
_FIRST_RUNG = {"best": 0, "balanced": 1, "fast": -1}


@dataclass(frozen=True)
class Limits:
    max_mb: float | None = None
    max_ms: float | None = None
    seconds: float | None = None

    def __post_init__(self) -> None:
        options = {"--max-mb": self.max_mb, "--max-ms": self.max_ms, "--time-limit": self.seconds}
        for option, value in options.items():
            if value is not None and not 0 < value < float("inf"):
                raise InputError(f"{option} is {value}. Give a number above 0, or leave it out.")


def check_size(size: int | None) -> None:
    if size is not None and not 16 <= size <= 2048:
        raise InputError(f"--size is {size}. Give 16 to 2048 pixels, or leave it out.")


def choose_networks(
    effort: str, images: int, limits: Limits, device: str, precision: str
) -> tuple[list[Encoder], str]:
    """The most accurate networks within the limits, and why better ones were passed over."""
    ladder, why = _LADDER[_FIRST_RUNG[effort] :], ""
    # Part of a time limit is left for loading, the head and saving.
    seconds = 0.7 * limits.seconds if limits.seconds else _PATIENCE_SECONDS[effort]
    for networks in ladder:
        size_mb = sum(network.entry.size_mb for network in networks)
        needed = sum(_seconds(network, images, device) for network in networks)
        if limits.max_mb and size_mb > limits.max_mb:
            fault = f"needs {size_mb:.1f} MB, over --max-mb {limits.max_mb:g}"
        elif networks != ladder[-1] and needed > seconds:
            fault = f"would take too long on {images:,} images here"
        else:
            encoders = [network.encoder(precision) for network in networks]
            fault = _past_limits(encoders, limits, device)
            if not fault:
                return encoders, why
        why = f"{' with '.join(network.name for network in networks)} {fault}"
    raise InputError(
        f"No usual network meets the limits: the smallest, {why}. "
        "Raise the limit, or find a smaller --backbone with `fewfit compare`."
    )


def named_networks(
    backbones: Sequence[Any], limits: Limits, device: str, precision: str, size: int | None
) -> list[Encoder]:
    """The user's own choice. All take the size of the first, so that an image is decoded once."""
    encoders = [prepare_encoder(backbones[0], size=size, precision=precision)]
    size = encoders[0].record.spec.preprocessing.size
    encoders += [prepare_encoder(what, size=size, precision=precision) for what in backbones[1:]]
    if fault := _past_limits(encoders, limits, device):
        names = " with ".join(encoder.name for encoder in encoders)
        raise InputError(f"{names} {fault}. Raise the limit, or leave out --backbone.")
    return encoders


def latency_ms(encoders: Sequence[Encoder], device: str) -> float:
    """The median time of the networks on one image, warm."""
    size = encoders[0].record.spec.preprocessing.size
    pixels = np.random.default_rng(0).integers(0, 256, (1, size, size, 3), np.uint8)
    times = []
    for _ in range(6):
        start = time.perf_counter()
        for encoder in encoders:
            encoder.engine(device)(pixels, alone=True)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[1:])


def _seconds(network: Network, images: int, device: str) -> float:
    gain = 3 if network.int8 and has_int8_dot() else 1
    return images * network.core_seconds / gain / cores() if device == "cpu" else 0


def _past_limits(encoders: Sequence[Encoder], limits: Limits, device: str) -> str:
    size_mb = sum(encoder.size_mb for encoder in encoders)
    if limits.max_mb and size_mb > limits.max_mb:
        return f"needs {size_mb:.1f} MB, over --max-mb {limits.max_mb:g}"
    if limits.max_ms and (latency := latency_ms(encoders, device)) > limits.max_ms:
        return f"takes {latency:.1f} ms an image, over --max-ms {limits.max_ms:g}"
    return ""
