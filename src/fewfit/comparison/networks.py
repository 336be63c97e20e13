"""The networks that compete, and what each costs on this machine."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewfit.backbones import catalogue
from fewfit.backbones.spec import SPEC_FILE, WEIGHTS_FILE
from fewfit.comparison.trial import Storable
from fewfit.features.compiling import prepare_encoder
from fewfit.features.encoder import Encoder
from fewfit.fitting.timing import latency_ms
from fewfit.images.signature import SIGNATURE_WIDTH

if TYPE_CHECKING:
    from fewfit.backbones.backbone import Backbone

_MOST_REFERENCES = 1000  # that a model keeps for `unfamiliar`
_BYTES_OF_LABELS = 100  # an image's label, groups, hash and name


@dataclass(frozen=True)
class Candidate:
    name: str
    # A published network's name, or a hash of weights that may change under theirs.
    identity: str
    what: Any = field(compare=False, repr=False)
    _compiled: dict[int | None, Encoder] = field(default_factory=dict, compare=False, repr=False)

    def encoder(self, size: int | None) -> Encoder:
        """Without its engines, whose memory then goes with the trial that started them."""
        encoder = self._compiled.get(size) or prepare_encoder(self.what, size=size)
        if self.identity != self.name:  # published networks are kept on disk
            self._compiled[size] = encoder
        return Encoder(encoder.record, encoder.files)

    def backbone(self, size: int | None) -> "Backbone":
        from fewfit.backbones.loading import load_backbone

        what = self.what.backbone() if isinstance(self.what, Encoder) else self.what
        return load_backbone(what, size=size)


class Costs(Storable):
    encoder_mb: float
    latency_ms: float
    width: int
    output_width: int
    precision: str
    licence: str

    def size_mb(self, classes: int, images: int) -> float:
        """Of the folder that `fit` would write, to within the few kB of its records."""
        head = 4 * self.width * (classes + 2)
        references = 2 * self.output_width * min(images, _MOST_REFERENCES)
        training_set = images * (2 * (self.width + SIGNATURE_WIDTH) + _BYTES_OF_LABELS)
        return self.encoder_mb + (head + references + training_set) / 1e6


def measure_costs(network: Candidate, size: int | None, device: str) -> Costs:
    encoder = network.encoder(size)
    return Costs(
        encoder_mb=encoder.size_mb,
        latency_ms=latency_ms([encoder], device),
        width=encoder.width,
        output_width=encoder.record.taps[0].width,
        precision=encoder.record.precision,
        licence=encoder.record.spec.licence,
    )


def as_networks(backbones: Iterable[Any]) -> list[Candidate]:
    """Each once, and each under a name of its own."""
    networks: dict[str, Candidate] = {}
    for given in backbones:
        is_name = isinstance(given, str) and not (Path(given) / SPEC_FILE).exists()
        for what in catalogue.expand(given) if is_name else [given]:
            name, identity = _identify(what)
            if name in networks and networks[name].identity != identity:
                name = f"{name} ({len(networks) + 1})"
            networks[name] = Candidate(name, identity, what)
    return list(networks.values())


def _identify(what: Any) -> tuple[str, str]:
    if isinstance(what, Encoder):
        return what.name, f"{what.record.fingerprint} {what.record.precision}"
    if not isinstance(what, str | os.PathLike):
        from fewfit.backbones.loading import load_backbone

        backbone = load_backbone(what)
        return backbone.name, backbone.fingerprint()
    name = str(what)
    weights = Path(name.partition("=")[2]).expanduser()
    files = [Path(name, SPEC_FILE), Path(name, WEIGHTS_FILE), weights]
    return name, " ".join([name, *(_digest(file) for file in files if file.is_file())])


def _digest(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
