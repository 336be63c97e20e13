"""How long any download waits for a server's first answer."""

import os
from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import TypeVar

from fewfit.errors import InputError

Answer = TypeVar("Answer")
_VARIABLE, _USUAL_SECONDS = "HF_HUB_ETAG_TIMEOUT", "10"  # the hub's own setting and default


def answered(request: Callable[[float], Answer]) -> Answer:
    """The result of `request(seconds)`, or a TimeoutError once those seconds have passed.

    A thread bounds the wait, because a library's timeout does not cover looking up the host's name.
    """
    try:
        seconds = float(os.environ.get(_VARIABLE) or _USUAL_SECONDS)
    except ValueError:
        raise InputError(f"{_VARIABLE} must be a number of seconds.") from None
    answer: Future[Answer] = Future()

    def ask() -> None:
        try:
            answer.set_result(request(seconds))
        except Exception as error:
            answer.set_exception(error)

    thread = Thread(target=ask, daemon=True)
    thread.start()
    thread.join(seconds)
    if not answer.done():
        raise TimeoutError(f"no answer in {seconds:g} s; on a slow link, raise {_VARIABLE}")
    return answer.result()
