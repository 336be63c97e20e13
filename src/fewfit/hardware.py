"""What this machine has. Torch is imported only to confirm a likely accelerator."""

import ctypes
import math
import os
import platform
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from fewfit.errors import InputError
from fewfit.extras import installed, require
from fewfit.progress import log


def cores() -> int:
    """Threads to compute with: the cores this process may use, or OMP_NUM_THREADS if fewer."""
    usable = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    usable = min(usable, _quota() or usable)
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(usable, int(asked) or usable) if asked.isdigit() else usable


@cache
def _quota(root: Path = Path("/sys/fs/cgroup"), own: Path = Path("/proc/self/cgroup")) -> int:
    """The cores' worth of time that a container or a service is allowed; 0 if it has no limit."""
    files = [[root / "cpu/cpu.cfs_quota_us", root / "cpu/cpu.cfs_period_us"]]  # version 1
    with suppress(OSError):
        for line in re.findall(r"^0::/(.*)", own.read_text(), re.MULTILINE):
            files += [[root / group / "cpu.max"] for group in (Path(line), *Path(line).parents)]
    limits = []
    for paths in files:
        with suppress(OSError, ValueError):  # none, or "max"
            time, period = map(int, " ".join(path.read_text() for path in paths).split())
            limits += [math.ceil(time / period)] if time > 0 else []
    return min(limits, default=0)


_blas_lock = threading.Lock()
_blas_limits: list[Any] = []


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep NumPy's threads from spinning against other work. Uses may overlap, on any thread."""
    from threadpoolctl import threadpool_limits

    with _blas_lock:
        _blas_limits.append(_blas_limits[0] if _blas_limits else threadpool_limits(1, "blas"))
    try:
        yield
    finally:
        with _blas_lock:
            limit = _blas_limits.pop()
            if not _blas_limits:
                limit.restore_original_limits()


@cache
def _cpuinfo() -> str:
    if sys.platform != "linux":
        return ""
    return Path("/proc/cpuinfo").read_text().split("\n\n")[0]


def _has_any(*flags: str) -> bool:
    return not set(flags).isdisjoint(_cpuinfo().split())


def has_bfloat16() -> bool:
    """Whether the processor multiplies bfloat16 itself. Emulation is slower than float32."""
    return _has_any("avx512_bf16", "amx_bf16", "bf16")


def has_int8_dot() -> bool:
    """Whether the processor has int8 dot products: VNNI on x86, DotProd on Arm."""
    return _apple_silicon() or _has_any("avx512_vnni", "avx_vnni", "amx_int8", "asimddp")


def processor() -> str:
    """A line that describes the processor, to go beside a timing."""
    name = re.search(r"model name\s*: (.*)", _cpuinfo())
    parts = [name[1] if name else platform.machine(), f"cores: {cores()}"]
    parts += ["bfloat16" if has_bfloat16() else "no bfloat16"]
    parts += ["int8 dot products" if has_int8_dot() else "no int8 dot products"]
    return ", ".join(parts)


def _apple_silicon() -> bool:
    return sys.platform == "darwin" and platform.machine() == "arm64"


def _has_cuda_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def _likely_accelerator() -> bool:
    return (_has_cuda_driver() or _apple_silicon()) and installed("torch")


@cache
def _computes(device: str) -> bool:
    """Torch lists a card that is too old or too new for the kernels that it was built with."""
    import torch

    try:
        return bool(torch.ones(2, device=device).sum() == 2)
    except RuntimeError as error:
        log.warning("Torch cannot use %s (%s).", device, str(error).partition("\n")[0])
        return False


def resolve_device(device: str = "auto") -> str:
    """Turn `auto`, `cpu`, `cuda`, `cuda:N` or `mps` into the name of a device that is present."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", device):
        raise InputError(f"Unknown device {device!r}. Use auto, cpu, cuda, cuda:N or mps.")
    if device == "cpu" or (device == "auto" and not _likely_accelerator()):
        return "cpu"
    require("torch", f"--device {device}")
    import torch

    present = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    present = ["cuda", *present] if torch.cuda.is_available() else []
    present += ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    if device == "auto":
        return next(each for each in present if each == "cpu" or _computes(each))
    if device not in present:
        raise InputError(f"This machine has no {device} device. Use one of: {', '.join(present)}.")
    return device


def prefers_bfloat16(device: str) -> bool:
    """Whether bfloat16 is faster than float32 on a resolved device."""
    if device.startswith("cuda"):
        import torch

        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == "cpu" and has_bfloat16()
