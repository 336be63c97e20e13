"""Streams of images, worked on by threads, in order and in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

from fewfit.hardware import cores

Item = TypeVar("Item")
Result = TypeVar("Result")


def threaded(
    function: Callable[[Item], Result], items: Iterable[Item], ahead: int = 0
) -> Iterator[Result]:
    """`map` on a thread for each core, a few items (and `ahead` more) in front of the reader."""
    pending: deque[Future[Result]] = deque()
    workers = cores()
    pool = ThreadPoolExecutor(workers)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 4 * workers + ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch


def is_alone(items: Iterable[Item]) -> tuple[bool, Iterator[Item]]:
    """Whether a stream has just one item, and the stream again."""
    iterator = iter(items)
    first = list(islice(iterator, 2))
    return len(first) == 1, chain(first, iterator)
