"""Which networks an effort takes, given the data, the hardware and the user's limits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from fewfit.backbones import catalogue
from fewfit.errors import InputError
from fewfit.features import patches
from fewfit.features.compiling import prepare_encoder
from fewfit.features.encoder import Encoder
from fewfit.fitting.timing import latency_ms
from fewfit.hardware import cores, has_int8_dot
from fewfit.images.signature import SIGNATURE_WIDTH

EFFORTS = ("fast", "balanced", "best")
# The longest that embedding the labelled images should take where the user sets no limit.
_PATIENCE_SECONDS = {"fast": 900, "balanced": 900, "best": 3600}
_ACCELERATOR_CORES = 30  # what a GPU is taken to be worth; a cautious guess, not a measurement


@dataclass(frozen=True)
class Network:
    entry: catalogue.Entry
    core_seconds: float  # an image, with AVX2 alone
    weight: float  # in the head, beside the others; chosen on the development tasks
    int8: bool

    @property
    def name(self) -> str:
        return self.entry.name

    def encoder(self, precision: str) -> Encoder:
        suits = self.int8 or precision != "int8"
        return prepare_encoder(self.name, precision=precision if suits else "auto")


MOBILE = Network(catalogue.SHORTLIST[2], 0.01, 0.15, int8=False)
CAPTIONED = Network(catalogue.SIGLIP, 0.27, 1, int8=True)
BASE = Network(catalogue.SHORTLIST[0], 0.37, 0.5, int8=True)
SMALL = Network(catalogue.SHORTLIST[1], 0.12, 1, int8=True)
PATCHES = Network(catalogue.SHORTLIST[1], 0.6, 0.1, int8=True)  # as the patch reader
# The most accurate first. Within a rung, in the order in which they run.
_LADDER = [(MOBILE, CAPTIONED, BASE), (MOBILE, CAPTIONED), (BASE,), (SMALL,), (MOBILE,)]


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


@dataclass(frozen=True)
class Lineup:
    """The networks that a model keeps, and those that only label its unlabelled images."""

    encoders: Sequence[Encoder]
    stages: Sequence[int]  # how many of the networks each stage reads
    teachers: Sequence[Encoder] = ()
    weights: Sequence[float] | None = None  # of both; with none, the first counts most
    why: str = ""  # better ones were passed over
    spare_seconds: float = 0  # of the time for embedding

    def with_reader(self, reader: Encoder) -> "Lineup":
        assert self.weights
        encoders, weights = [*self.encoders, reader], [*self.weights, PATCHES.weight]
        return replace(self, encoders=encoders, stages=[len(encoders)], weights=weights)


def check_size(size: int | None) -> None:
    if size is not None and not 16 <= size <= 2048:
        raise InputError(f"--size is {size}. Give 16 to 2048 pixels, or leave it out.")


def choose_networks(
    effort: str, images: int, limits: Limits, device: str, precision: str, *, taught: bool = False
) -> Lineup:
    """The most accurate networks within the limits. If `taught`, only those kept are bound."""
    ladder, why = _LADDER[-1:] if effort == "fast" else _LADDER, ""
    # Part of a time limit is left for loading, the head and saving.
    seconds = 0.7 * limits.seconds if limits.seconds else _PATIENCE_SECONDS[effort]
    for rung in ladder:
        spare = seconds - sum(_seconds(each, images, device) for each in rung)
        if rung != ladder[-1] and spare < 0:
            why = f"{_names(rung)} would take too long on {images:,} images here"
            continue
        for count in range(len(rung), 0, -1) if taught else [len(rung)]:
            kept = rung[:count]
            fault = _too_large(sum(each.entry.size_mb for each in kept), limits)
            encoders = [] if fault else [each.encoder(precision) for each in kept]
            if not (fault := fault or _past_limits(encoders, images, limits, device)):
                stages = [count] if effort == "best" else list(range(1, count + 1))
                teachers = [each.encoder(precision) for each in rung[count:]]
                weights = [each.weight for each in rung]
                return Lineup(encoders, stages, teachers, weights, why, spare)
            why = f"{_names(kept)} {fault}"
    raise InputError(
        f"No usual network meets the limits: the smallest, {why}. "
        "Raise the limit, or find a smaller --backbone with `fewfit compare`."
    )


def patch_reader(
    lineup: Lineup, images: int, limits: Limits, device: str, precision: str
) -> Encoder | None:
    """With a blank bank, if the limits leave room for it. It always runs on the processor."""
    size_mb = sum(each.size_mb for each in lineup.encoders) + PATCHES.entry.size_mb
    if _seconds(PATCHES, images, "cpu") > lineup.spare_seconds or _too_large(size_mb, limits):
        return None
    reader = patches.blank_reader(precision)
    return None if _past_limits([*lineup.encoders, reader], images, limits, device) else reader


def named_networks(
    backbones: Sequence[Any], limits: Limits, device: str, precision: str, size: int | None
) -> list[Encoder]:
    """The user's own choice. All take the size of the first, so that an image is decoded once."""
    encoders = [prepare_encoder(backbones[0], size=size, precision=precision)]
    size = encoders[0].size
    encoders += [prepare_encoder(what, size=size, precision=precision) for what in backbones[1:]]
    encoders = [each for each in encoders if not patches.reads_patches(each)]  # its bank is spent
    if fault := _past_limits(encoders, 0, limits, device):
        raise InputError(f"{_names(encoders)} {fault}. Raise the limit, or leave out --backbone.")
    return encoders


def _names(networks: Sequence[Network | Encoder]) -> str:
    return " with ".join(network.name for network in networks)


def _seconds(network: Network, images: int, device: str) -> float:
    gain = 3 if network.int8 and has_int8_dot() else 1
    return (
        images * network.core_seconds / (gain * cores() if device == "cpu" else _ACCELERATOR_CORES)
    )


def _past_limits(encoders: Sequence[Encoder], images: int, limits: Limits, device: str) -> str:
    """A model keeps each image's features and signature, and its outputs again, in float16."""
    kept = SIGNATURE_WIDTH + sum(each.width + each.record.taps[0].width for each in encoders)
    if fault := _too_large(sum(each.size_mb for each in encoders) + 2e-6 * images * kept, limits):
        return fault
    if limits.max_ms and (latency := latency_ms(encoders, device)) > limits.max_ms:
        return f"takes {latency:.1f} ms an image, over --max-ms {limits.max_ms:g}"
    return ""


def _too_large(size_mb: float, limits: Limits) -> str:
    is_over = limits.max_mb and size_mb > limits.max_mb
    return f"needs {size_mb:.1f} MB, over --max-mb {limits.max_mb:g}" if is_over else ""
