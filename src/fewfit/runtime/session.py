"""Running ONNX graphs on the CPU."""

import os
import threading
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fewfit.errors import InputError
from fewfit.hardware import cores

INPUT = "image"  # uint8 [batch, size, size, 3]
OPSET = 20  # the first with Gelu

Loader = Callable[[], tuple[bytes, Mapping[str, np.ndarray]]]


class Graph:
    """A graph that takes one image at a time, so that no image can affect another's result.

    Many images go fastest on a thread each, and a lone one with all the cores to itself.
    `source` is a whole model, or gives a graph and the tensors that it refers to. It is called
    only when a session opens.
    """

    def __init__(self, source: bytes | Loader, name: str) -> None:
        self._source, self._name = source, name
        self._sessions: dict[int, Any] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Graph, (self._source, self._name)

    def run(self, pixels: np.ndarray, *, alone: bool = False) -> list[np.ndarray]:
        """The outputs for one uint8 [size, size, 3] image, without their batch axis."""
        session = self.session(cores() if alone else 1)
        return [output[0] for output in session.run(None, {INPUT: pixels[None]})]

    def session(self, threads: int = 1) -> Any:
        with self._lock:
            if threads not in self._sessions:
                self._sessions[threads] = self._open(threads)
            return self._sessions[threads]

    def takes_batches(self, size: int) -> bool:
        """Tracing can freeze the batch size into a graph, which then fails on more images."""
        pixels = np.zeros((2, size, size, 3), np.uint8)
        try:
            return len(self._open(cores(), fixed=False).run(None, {INPUT: pixels})[0]) == 2
        except Exception:
            return False

    def _open(self, threads: int, *, fixed: bool = True) -> Any:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        if fixed:
            options.add_free_dimension_override_by_name("batch", 1)
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # A graph can name other files as its weights. Ours never do, so let it find none.
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", os.devnull
        )
        data, weights = self._source() if callable(self._source) else (self._source, {})
        values = [onnxruntime.OrtValue.ortvalue_from_numpy(each) for each in weights.values()]
        if weights:
            options.add_external_initializers(list(weights), values)
        try:
            return onnxruntime.InferenceSession(data, options, ["CPUExecutionProvider"])
        except Exception as error:
            reason = str(error).splitlines()[0]
            raise InputError(f"{self._name} is damaged or not an ONNX file ({reason}).") from error
