"""An export's last metadata entry: the CRC-32 of every byte before it."""

import zlib
from collections.abc import Mapping
from pathlib import Path

from fewfit.errors import InputError

_KEY = "checksum"


def checksum_entry(data: bytes | memoryview) -> bytes:
    """To append to a serialised model, which protobuf reads as one more of its metadata."""
    key, value = _KEY.encode(), f'"{zlib.crc32(data):08x}"'.encode()  # JSON, like the others
    entry = b"\x0a%c%s\x12%c%s" % (len(key), key, len(value), value)
    return b"\x72%c%s" % (len(entry), entry)  # field 14 of ModelProto


def verify_checksum(data: bytes, metadata: Mapping[str, str], path: Path) -> None:
    """Files of fewfit 0.2.0 and before state neither an opset nor a checksum."""
    body = memoryview(data)[: -len(checksum_entry(b""))]
    if metadata.keys() & {_KEY, "opset"} and not data.endswith(checksum_entry(body)):
        raise InputError(f"{path} was damaged or changed after its export. Export it again.")
