"""Taking turns at a path, between threads, processes and machines."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_QUIET_SECONDS = 1  # a wait that nobody would wonder at


@contextmanager
def locked(path: Path | None) -> Iterator[None]:
    """Hold from reading `path` to replacing it, so that no other change comes between and is lost.

    Others wait. One thread may nest it, and a process that dies lets go. None locks nothing.
    """
    if path is None:
        yield
        return
    from filelock import FileLock, Timeout

    # Beside the path, because a folder is replaced whole.
    file = (target := path.resolve()).with_name(f".{target.name}.fewfit-lock")
    lock = FileLock(file, is_singleton=True)
    try:
        held = lock.acquire(timeout=_QUIET_SECONDS)
    except Timeout:
        logging.getLogger(__name__).info("Waiting for another command to finish with %s.", path)
        held = lock.acquire()
    with held:
        try:
            yield
        finally:
            if lock.lock_counter == 1:
                with suppress(OSError):
                    file.unlink()  # filelock tries again if the file that it locked is gone
