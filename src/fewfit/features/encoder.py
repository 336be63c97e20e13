"""A compiled backbone: its weights, its taps and its graph. Torch is imported only if needed."""

import json
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from fewfit.backbones.packing import unpack
from fewfit.backbones.spec import SPEC_FILE, WEIGHTS_FILE, BackboneSpec
from fewfit.errors import FewfitError, InputError
from fewfit.extras import require
from fewfit.features.held_files import HeldFiles, checksum_of
from fewfit.features.pipeline import Engine
from fewfit.features.taps import Tap
from fewfit.files import inside, read_versioned
from fewfit.hardware import prefers_bfloat16
from fewfit.images.halving import fitted_to
from fewfit.runtime.session import Graph

if TYPE_CHECKING:
    import onnx

    from fewfit.backbones.backbone import Backbone
    from fewfit.features.skeleton import Skeleton

__all__ = ["Encoder", "checksum_of"]

# In format 1 the graph holds the weights a second time, and there is no skeleton.
FORMAT = 2
RECORD_FILE, GRAPH_FILE, SKELETON_FILE = "encoder.json", "encoder.onnx", "skeleton.onnx"
_GPU_BATCH = 32

Precision = Literal["int8", "bfloat16", "float32"]


class EncoderRecord(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    spec: BackboneSpec
    taps: tuple[Tap, ...] = Field(min_length=1)
    precision: Precision  # on a CPU
    parameters: int
    fingerprint: str
    unread: tuple[str, ...] = ()  # weights that only torch needs
    checksums: dict[
        Literal["backbone.json", "backbone.safetensors", "encoder.onnx", "skeleton.onnx"], int
    ]


@dataclass(frozen=True, eq=False)
class Encoder:
    """It outlives the folder that it came from, and reads its weights when it first runs."""

    record: EncoderRecord
    files: Mapping[str, bytes] = field(repr=False)
    _engines: dict[str, Engine] = field(default_factory=dict, repr=False)
    source: Path | None = None  # the user's file of weights, if it has just been made from one

    @classmethod
    def read(cls, folder: Path) -> "Encoder":
        try:
            record = EncoderRecord(**read_versioned(inside(folder, RECORD_FILE), FORMAT))
        except ValidationError as error:
            raise InputError(f"{folder / RECORD_FILE} is damaged. Restore a copy.") from error
        return cls(record, HeldFiles(folder, record.checksums))

    def verified(self) -> "Encoder":
        """Check every file now, and not when it is first needed."""
        for name in self.files:
            self.files[name]
        return self

    def write(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        (folder / RECORD_FILE).write_bytes(self._record_file())
        for name, data in self.files.items():
            (folder / name).write_bytes(data)

    def _record_file(self) -> bytes:
        record = {"format": FORMAT, **self.record.model_dump(mode="json")}
        return json.dumps(record, indent=2).encode()

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Encoder, (self.record, self.files)

    @property
    def name(self) -> str:
        return self.record.spec.name

    @property
    def size(self) -> int:
        """Of its input, in pixels a side."""
        return self.record.spec.preprocessing.size

    @property
    def width(self) -> int:
        return sum(tap.width for tap in self.record.taps)

    @property
    def size_mb(self) -> float:
        """Of its folder on disk."""
        files = self.files
        sizes = files.sizes.values() if isinstance(files, HeldFiles) else map(len, files.values())
        return (sum(sizes) + len(self._record_file())) / 1e6

    @property
    def skeleton(self) -> "Skeleton | None":
        from fewfit.features.skeleton import Skeleton

        return Skeleton(self.files[SKELETON_FILE]) if SKELETON_FILE in self.files else None

    def weights(self) -> dict[str, np.ndarray]:
        """As they are stored: see `backbones.packing`."""
        return safetensors.numpy.load(self.files[WEIGHTS_FILE])

    def onnx(self, int8: bool) -> "onnx.ModelProto":
        """From uint8 images to features, with the weights inside."""
        import onnx

        from fewfit.features.exporting import pack_weights, widen, with_constants
        from fewfit.features.skeleton import PREFIX, fill

        is_int8, skeleton = self.record.precision == "int8", self.skeleton
        if GRAPH_FILE not in self.files:
            raise FewfitError(f"{self.name} has no faithful ONNX form. Fit with another backbone.")
        if is_int8 and not int8 and not skeleton:
            require("torch", "A float export of a model that fewfit 0.2.0 or earlier made")
            from fewfit.features.tracing import trace_backbone

            skeleton = trace_backbone(self.backbone())
        if skeleton and not (is_int8 and int8):
            weights = {PREFIX + name: weight for name, weight in unpack(self.weights()).items()}
            model = with_constants(skeleton.model(), weights)
        else:
            model = fill(onnx.load_from_string(self.files[GRAPH_FILE]), self.weights())
            widen(model.graph)
        if int8 and not is_int8:
            pack_weights(model.graph)
        return model

    def backbone(self) -> "Backbone":
        """A new torch network with these weights."""
        require("torch", f"Running {self.name} in torch")
        from fewfit.backbones.loading import load_backbone

        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            for name in (SPEC_FILE, WEIGHTS_FILE):
                Path(folder, name).write_bytes(self.files[name])
            return load_backbone(Path(folder))

    def graph(self) -> Graph:
        return Graph(self.graph_files, f"The graph of {self.name}")

    def engine(self, device: str) -> Engine:
        """The fastest way to run on a resolved device."""
        if device not in self._engines:
            self._engines[device] = _Fitted(self._new_engine(device), self.size)
        return self._engines[device]

    def _new_engine(self, device: str) -> Engine:
        record, on_cpu = self.record, device == "cpu"
        wanted = record.precision == "bfloat16" or (not on_cpu and record.precision == "int8")
        bfloat16 = wanted and prefers_bfloat16(device)
        graph_suits = (on_cpu and not bfloat16) or record.spec.library == "custom"
        if graph_suits and GRAPH_FILE in self.files:
            key = f"{record.fingerprint} graph {record.checksums['encoder.onnx']}"
            return GraphEngine(key, self.graph())
        backbone = self.backbone()
        from fewfit.features.pooling import Pooled
        from fewfit.features.torch_engine import TorchEngine

        network = Pooled(backbone, record.taps)
        batch = 1 if on_cpu else _GPU_BATCH
        return TorchEngine(
            network, record.fingerprint, device, bfloat16=bfloat16, batch=batch, steady=True
        )

    def graph_files(self) -> tuple[bytes, dict[str, np.ndarray]]:
        """The graph that runs, and the tensors that it refers to."""
        weights = self.weights() if SKELETON_FILE in self.files else {}
        for name in self.record.unread:
            weights.pop(name, None)
        return self.files[GRAPH_FILE], weights


class _Fitted:
    """An engine that also takes images of twice its size."""

    def __init__(self, engine: Engine, size: int) -> None:
        self._engine, self._size, self.key, self.batch = engine, size, engine.key, engine.batch

    def __call__(self, pixels: np.ndarray, *, alone: bool = False) -> np.ndarray:
        return self._engine(fitted_to(self._size, pixels), alone=alone)


@dataclass(frozen=True)
class GraphEngine:
    key: str
    graph: Graph
    batch: int = 0

    def __call__(self, pixels: np.ndarray, *, alone: bool = False) -> np.ndarray:
        return np.stack([self.graph.run(image, alone=alone)[0] for image in pixels])
