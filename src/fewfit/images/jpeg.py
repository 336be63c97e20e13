"""JPEGs that do not close with their end marker: whole ones with a trailer, and ones cut short."""

import io
import os
import re
import zlib
from typing import IO

import numpy as np

from fewfit.errors import UnreadableImageError
from fewfit.images.formats import open_header

CUT_SHORT = "damaged or unsupported: image file is truncated"

_END = b"\xff\xd9"
_FRAMES, _SCAN = (0xC0, 0xC1, 0xC2, 0xC9, 0xCA), 0xDA
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")


def closed(file: IO[bytes]) -> IO[bytes]:
    """The file, or its picture with the end marker that some phones put a trailer in place of.

    The decoder takes a trailer for picture, fills in what is missing, and says nothing. So a file
    with no end marker is also decoded with noise after it, for which a whole picture has no use.
    """
    file.seek(-len(_END), os.SEEK_END)
    is_closed = file.read() == _END
    file.seek(0)
    if is_closed:
        return file
    end = _end_of_picture(data := file.read())
    if data.startswith(_END, end):
        return io.BytesIO(data)
    # A broken copy may be filled up with zeros, which would decode. A scan may end in a few.
    scans = data[: min(end, len(data[:end].rstrip(b"\0")) + 2)]
    random = np.random.default_rng(0)
    # Restart markers, without which a file that has them would pass over the noise.
    noise = b"".join(
        random.integers(0, 0xFF, 256, np.uint8).tobytes() + bytes([0xFF, 0xD0 + number % 8])
        for number in range(16)
    )
    if _pixels(scans + _END) != _pixels(scans + noise + _END):
        raise UnreadableImageError(CUT_SHORT)
    return io.BytesIO(scans + _END)


def _end_of_picture(data: bytes) -> int:
    """Where the end marker is, or belongs: after the scan that completes every colour component."""
    position, unfinished = 2, {-1}
    while found := _MARKER.search(data, position):
        if found[0] == _END or not unfinished:
            return found.start()
        kind, start = found[0][1], found.end()
        position = start + int.from_bytes(data[start : start + 2])
        segment = data[start + 2 : position]
        if kind in _FRAMES:
            unfinished = set(segment[6::3])
        elif kind == _SCAN and len(segment) > 3 and (segment[-2], segment[-1] % 16) == (63, 0):
            unfinished -= set(segment[1:-3:2])  # it reaches the last coefficient's last bit
    if unfinished:
        raise UnreadableImageError(CUT_SHORT)
    return len(data)


def _pixels(data: bytes) -> int:
    return zlib.crc32(open_header(io.BytesIO(data)).tobytes())
