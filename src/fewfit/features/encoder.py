"""A compiled backbone: its weights, its taps and its graph. Torch is imported only if needed."""

import json
import tempfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from fewfit.backbones.spec import SPEC_FILE, WEIGHTS_FILE, BackboneSpec
from fewfit.errors import InputError
from fewfit.features.pipeline import Engine
from fewfit.features.taps import Tap
from fewfit.files import inside, read_versioned
from fewfit.hardware import prefers_bfloat16
from fewfit.runtime.session import Graph

if TYPE_CHECKING:
    from fewfit.backbones.backbone import Backbone

FORMAT = 1
RECORD_FILE, GRAPH_FILE = "encoder.json", "encoder.onnx"
_GPU_BATCH = 32

Precision = Literal["int8", "bfloat16", "float32"]


class EncoderRecord(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    spec: BackboneSpec
    taps: tuple[Tap, ...] = Field(min_length=1)
    precision: Precision  # on a CPU
    parameters: int
    fingerprint: str
    checksums: dict[Literal["backbone.json", "backbone.safetensors", "encoder.onnx"], int]


@dataclass(frozen=True, eq=False)
class Encoder:
    """Holds its files in memory, so that it outlives the folder that it came from."""

    record: EncoderRecord
    files: Mapping[str, bytes] = field(repr=False)
    _engines: dict[str, Engine] = field(default_factory=dict, repr=False)

    @classmethod
    def read(cls, folder: Path) -> "Encoder":
        try:
            record = EncoderRecord(**read_versioned(inside(folder, RECORD_FILE), FORMAT))
        except ValidationError as error:
            raise InputError(f"{folder / RECORD_FILE} is damaged. Restore a copy.") from error
        files: dict[str, bytes] = {}
        for name, checksum in record.checksums.items():
            files[name] = inside(folder, name).read_bytes()
            if checksum_of(name, files[name]) != checksum:
                raise InputError(f"{folder / name} is damaged. Restore a copy, or fit again.")
        return cls(record, files)

    def write(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        record = {"format": FORMAT, **self.record.model_dump(mode="json")}
        (folder / RECORD_FILE).write_text(json.dumps(record, indent=2), encoding="utf-8")
        for name, data in self.files.items():
            (folder / name).write_bytes(data)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Encoder, (self.record, self.files)

    @property
    def name(self) -> str:
        return self.record.spec.name

    @property
    def width(self) -> int:
        return sum(tap.width for tap in self.record.taps)

    @property
    def size_mb(self) -> float:
        """The weights as saved. The graph is derived from them, and is not counted."""
        return len(self.files[WEIGHTS_FILE]) / 1e6

    def backbone(self) -> "Backbone":
        """A new torch network with these weights."""
        from fewfit.backbones.loading import load_backbone

        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            for name in (SPEC_FILE, WEIGHTS_FILE):
                Path(folder, name).write_bytes(self.files[name])
            return load_backbone(Path(folder))

    def engine(self, device: str) -> Engine:
        """The fastest way to run on a resolved device."""
        if device not in self._engines:
            self._engines[device] = self._new_engine(device)
        return self._engines[device]

    def _new_engine(self, device: str) -> Engine:
        record, on_cpu = self.record, device == "cpu"
        wanted = record.precision == "bfloat16" or (not on_cpu and record.precision == "int8")
        bfloat16 = wanted and prefers_bfloat16(device)
        graph_suits = (on_cpu and not bfloat16) or record.spec.library == "custom"
        if graph_suits and GRAPH_FILE in self.files:
            key = f"{record.fingerprint} graph {record.checksums['encoder.onnx']}"
            return GraphEngine(key, Graph(self.files[GRAPH_FILE], f"The graph of {self.name}"))
        from fewfit.features.pooling import Pooled
        from fewfit.features.torch_engine import TorchEngine

        network = Pooled(self.backbone(), record.taps)
        batch = 1 if on_cpu else _GPU_BATCH
        return TorchEngine(
            network, record.fingerprint, device, bfloat16=bfloat16, batch=batch, steady=True
        )


def checksum_of(name: str, data: bytes) -> int:
    """CRC-32. Git on Windows may change the line ends of JSON, which is no damage."""
    return zlib.crc32(data.replace(b"\r\n", b"\n") if name.endswith(".json") else data)


@dataclass(frozen=True)
class GraphEngine:
    key: str
    graph: Graph
    batch: int = 0

    def __call__(self, pixels: np.ndarray, *, alone: bool = False) -> np.ndarray:
        return np.stack([self.graph.run(image, alone=alone)[0] for image in pixels])
