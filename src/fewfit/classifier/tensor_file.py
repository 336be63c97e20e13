"""Writing tensors with no copy of them in memory, since a model's features may be gigabytes."""

import zlib
from pathlib import Path

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

_PIECE = 2**24  # bytes


def write_tensors(path: Path, tensors: dict[str, np.ndarray]) -> int:
    """Write a safetensors file, and return its CRC-32."""
    path.touch()
    mode = path.stat().st_mode  # the library's own file is for its owner alone
    try:
        # It writes an array's memory as it lies, whatever its strides.
        safetensors.numpy.save_file({k: np.ascontiguousarray(v) for k, v in tensors.items()}, path)
    except SafetensorError as error:
        raise OSError(f"{path.name} could not be written: {error}") from error
    if path.stat().st_mode != mode:
        path.chmod(mode)
    checksum = 0
    with path.open("rb") as file:
        while piece := file.read(_PIECE):
            checksum = zlib.crc32(piece, checksum)
    return checksum
