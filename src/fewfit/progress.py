"""Progress and notes, always on standard error."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("fewfit")

_LOG_EVERY_SECONDS = 30


@contextmanager
def progress(
    description: str, total: int | None, *, shown: bool = True
) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar. Away from a terminal, long work logs a line instead."""
    if not (shown and sys.stderr.isatty()):
        yield _logging_counter(description, total)
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(description), total=total)
        yield lambda steps: bar.advance(task, steps)


def _logging_counter(description: str, total: int | None) -> Callable[[int], None]:
    done, logged = 0, time.monotonic()

    def advance(steps: int) -> None:
        nonlocal done, logged
        done += steps
        if time.monotonic() - logged > _LOG_EVERY_SECONDS:
            logged = time.monotonic()
            log.info("%s: %d%s", description, done, f" of {total}" if total else "")

    return advance
