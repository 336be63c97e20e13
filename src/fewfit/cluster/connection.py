"""Joining a Ray cluster for as long as a job needs it. None is ever started."""

import logging
import os
import re
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from fewfit.errors import InputError
from fewfit.extras import naming_extras

if TYPE_CHECKING:
    from fewfit.cluster.transport import Cluster

_ANSWER_SECONDS = 5

_lock = threading.RLock()
_ours = ExitStack()  # ends the connection, unless it is the caller's own
_users: list[None] = []


@contextmanager
def connected(address: str, device: str) -> Iterator["Cluster"]:
    """`address` is HOST:PORT or `auto`, and `device` is resolved. Uses may overlap."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    # One of Ray's attempts to join takes 40 s to fail, and it would make twenty.
    os.environ.setdefault("RAY_NUM_REDIS_GET_RETRIES", "1")
    with naming_extras("--ray"):
        import ray
    from fewfit.cluster.transport import Cluster

    with _lock:
        if not ray.is_initialized():
            _ours.enter_context(_connection(address))
        elif address != "auto":
            _check_same(address, ray.get_runtime_context().gcs_address)
        _users.append(None)
    try:
        yield Cluster(device)
    finally:
        with _lock:
            _users.pop()
            if not _users:
                _ours.close()


@contextmanager
def _connection(address: str) -> Iterator[None]:
    import ray

    address = (os.environ.get("RAY_ADDRESS") or address) if address == "auto" else address
    # Given `local`, Ray would start a cluster.
    place = None if address == "auto" else _split(address)
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(_restore_sigterm, signal.getsignal(signal.SIGTERM))
        try:
            if place:
                socket.create_connection(place, _ANSWER_SECONDS).close()
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (OSError, RuntimeError, ValueError) as error:
            raise InputError(
                f"Cannot join the Ray cluster at {address} ({error}). Give the address that "
                "`ray start --head` printed, and run fewfit on one of the cluster's machines."
            ) from error
        stack.callback(ray.shutdown)
        yield


def _restore_sigterm(handler: Any) -> None:
    if handler is not None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, handler)


def _split(address: str) -> tuple[str, int]:
    match = re.fullmatch(r"([\w.-]+|\[[\w:]+\]):(\d{1,5})", str(address))
    if not match or int(match[2]) > 65535:
        raise InputError(
            f"{address!r} is not the address of a Ray cluster. "
            "Give the HOST:PORT that `ray start --head` printed, or auto."
        )
    return match[1].strip("[]"), int(match[2])


def _check_same(address: str, joined: str) -> None:
    (host, port), (joined_host, joined_port) = _split(address), _split(joined)
    # A host has many names, and Ray swaps 127.0.0.1 for the machine's own number.
    is_other_host = re.fullmatch(r"[\d.]+", host) and host not in (joined_host, "127.0.0.1")
    if port != joined_port or is_other_host:
        raise InputError(
            f"This program has joined the Ray cluster at {joined}, not {address}. "
            "Pass ray='auto' to use that one, or call ray.shutdown() first."
        )
