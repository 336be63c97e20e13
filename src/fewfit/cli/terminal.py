"""Names stay text in all that a command prints, whatever they hold and wherever they go."""

import io
import logging
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, TextIO

from fewfit.progress import log

# What a terminal would obey: control characters but tab and newline, and overrides of direction.
_COMMANDS = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f\u202d\u202e]")


class _TextOnly:
    """A stream that spells out what a terminal would obey, as in `\\x1b`."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # for what its code page lacks

    def write(self, text: str) -> int:
        self._stream.write(_COMMANDS.sub(lambda found: ascii(found[0])[1:-1], text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class _Results(_TextOnly):
    """Standard output, kept for the command. Ray's threads would print their news into a table."""

    def __init__(self) -> None:
        super().__init__(sys.stdout)
        self._command = threading.current_thread()

    def write(self, text: str) -> int:
        is_result = threading.current_thread() is self._command
        return super().write(text) if is_result else sys.stderr.write(text)


@contextmanager
def printing_text() -> Iterator[None]:
    """Covers standard output and the log. Progress bars need standard error as it is."""
    output: Any = _Results()
    log.handlers, log.propagate = [logging.StreamHandler(_TextOnly(sys.stderr))], False
    log.setLevel(logging.INFO)
    try:
        with redirect_stdout(output):
            yield
    finally:
        log.handlers, log.propagate = [], True
