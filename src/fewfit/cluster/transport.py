"""A lazy, bounded map over a Ray cluster that is already running. Ray repeats a lost call."""

import os
import pickle
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import version
from typing import Any, TypeVar

import ray

from fewfit.errors import FewfitError, InputError
from fewfit.progress import log

Tag = TypeVar("Tag")
Result = TypeVar("Result")

_RETRIES = 5
_CALLS_A_WORKER = 3  # one running, and the others to cover a slow call ahead of them
_LOOK_EVERY_SECONDS = 20
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class UnfitWorkerError(InputError):
    """A worker is not set up as this machine is, so that none of its results can be trusted."""


@dataclass(frozen=True)
class Shared:
    """Stands for an argument that a worker fetches and opens once, and keeps between calls."""

    reference: Any


class Cluster:
    """Each worker has one core or, for a `device` that resolved to CUDA, a GPU and its cores."""

    def __init__(self, device: str) -> None:
        self.device = "cuda" if device.startswith("cuda") else "cpu"
        self.cores = _cores_a_gpu() if self.device == "cuda" else 1
        settings = dict.fromkeys(_THREAD_LIMITS, str(self.cores))
        if cache_mb := os.environ.get("FEWFIT_CACHE_MB"):
            settings["FEWFIT_CACHE_MB"] = cache_mb
        self._remote = ray.remote(
            num_cpus=self.cores,
            num_gpus=int(self.device == "cuda"),
            max_retries=_RETRIES,
            max_calls=0,  # or Ray would end a GPU's worker after each call
            runtime_env={"env_vars": settings},
        )(_entry(version("fewfit")))
        self._workers, self._counted = 0, -float("inf")

    def share(self, value: object) -> Shared:
        return Shared(ray.put(ray.cloudpickle.dumps(value)))

    def map(
        self,
        function: Callable[..., Result],
        calls: Iterable[tuple[Tag, tuple[Any, ...]]],
        *,
        in_order: bool = True,
    ) -> Generator[tuple[Tag, Result | Exception], None, None]:
        """Each call's tag, once, with what `function` returned or raised for its arguments."""
        pending: dict[Any, Tag] = {}

        def finished(room: int) -> Iterator[tuple[Tag, Result | Exception]]:
            while pending:
                must_wait = len(pending) >= room
                watched = [next(iter(pending))] if in_order else list(pending)
                ready, _ = ray.wait(watched, timeout=_LOOK_EVERY_SECONDS if must_wait else 0)
                if ready:
                    yield pending.pop(ready[0]), _outcome(ready[0])
                    if not ray.is_initialized():  # the next call to Ray would start a cluster
                        raise FewfitError("ray.shutdown() was called before the job had ended.")
                elif not must_wait:
                    return
                elif not self._count_workers():
                    log.warning("Waiting: the Ray cluster has no %s worker.", self.device)

        try:
            for tag, arguments in calls:
                pending[self._submit(function, arguments)] = tag
                yield from finished(_CALLS_A_WORKER * max(1, self._count_workers()))
            yield from finished(0)
        finally:
            for reference in pending if ray.is_initialized() else ():
                # A worker that is only interrupted, perhaps within an import, fails later calls.
                ray.cancel(reference, force=True)

    def _submit(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        """Pickled here, so that a worker checks its version before it unpickles our classes.

        References stay outside, where Ray can count them, and in a dict, which it does not fetch.
        """
        shared = {at: one.reference for at, one in enumerate(arguments) if isinstance(one, Shared)}
        plain = [None if at in shared else one for at, one in enumerate(arguments)]
        return self._remote.remote(ray.cloudpickle.dumps((_call, function, plain)), shared)

    def _count_workers(self) -> int:
        if time.monotonic() - self._counted >= _LOOK_EVERY_SECONDS:
            count = ray.cluster_resources().get("GPU" if self.device == "cuda" else "CPU", 0)
            self._workers, self._counted = int(count), time.monotonic()
        return self._workers


def _cores_a_gpu() -> int:
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    shares = [int(node.get("CPU", 0) / node["GPU"]) for node in nodes if node.get("GPU")]
    return max(1, min(shares, default=1))


def _entry(ours: str) -> Callable[..., tuple[str, Any]]:
    """A nested function travels as code, so it runs even on a worker that has no fewfit."""

    def fewfit(call: bytes, shared: dict[int, Any]) -> tuple[str, Any]:
        import socket
        from importlib.metadata import distributions

        theirs = next((found.version for found in distributions(name="fewfit")), None)
        if theirs != ours:
            has = f"fewfit {theirs}" if theirs else "no fewfit"
            return f"{socket.gethostname()} has {has}, and this machine has {ours}", None
        run, function, arguments = pickle.loads(call)
        return "", run(function, arguments, shared)

    return fewfit


def _call(function: Callable[..., Result], arguments: list[Any], shared: dict[int, Any]) -> Result:
    for position, reference in shared.items():
        arguments[position] = _opened(reference)
    return function(*arguments)


@lru_cache(maxsize=2)  # a trial's data set and its network
def _opened(reference: Any) -> Any:
    return pickle.loads(ray.get(reference))


def _outcome(reference: Any) -> Any:
    try:
        mismatch, result = ray.get(reference)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, UnfitWorkerError):
            raise error.cause from None
        error.cause.add_note(str(error))  # the worker's traceback
        return error.cause
    except ray.exceptions.RayError as error:
        reason = str(error).partition("\n")[0]
        return FewfitError(f"Ray gave up on a part of the work. Run it again to go on. {reason}")
    if mismatch:
        raise UnfitWorkerError(f"The Ray worker {mismatch}. Install the same version on both.")
    return result
