"""Writing safetensors straight from the arrays.

The library's `save` holds two more copies of them. Its `save_file` makes a file that only the
owner can read, and does not report a full disk as an OSError.
"""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

_TYPES = {"f8": "F64", "i8": "I64", "f4": "F32", "i4": "I32", "f2": "F16", "u1": "U8", "b1": "BOOL"}


def write_tensors(path: Path, tensors: Mapping[str, np.ndarray]) -> int:
    """Write the file, and return its CRC-32."""
    header, pieces, end = {}, [], 0
    # With the widest types first, every array starts at a multiple of its type's size.
    for name, array in sorted(tensors.items(), key=lambda item: -item[1].itemsize):
        header[name] = {
            "dtype": _TYPES[array.dtype.str[1:]],
            "shape": array.shape,
            "data_offsets": [end, end + array.nbytes],
        }
        pieces.append(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
        end += array.nbytes
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    checksum = 0
    with open(path, "wb") as file:
        for piece in (memoryview(len(text).to_bytes(8, "little") + text), *pieces):
            file.write(piece)
            checksum = zlib.crc32(piece, checksum)
    return checksum
