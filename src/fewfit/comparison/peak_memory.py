"""How much memory a trial takes."""

import ctypes
import gc
import platform
import threading

import psutil

_SAMPLE_SECONDS = 0.01


class PeakMemory:
    """Within its block: the greatest rise of this process's resident memory, or of a GPU's."""

    def __init__(self, device: str) -> None:
        self._device, self._process = device, psutil.Process()
        self._done = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._start = self._peak = 0

    def __enter__(self) -> "PeakMemory":
        gc.collect()
        if self._device.startswith("cuda"):
            import torch

            torch.cuda.init()
            torch.cuda.reset_peak_memory_stats(self._device)
        elif platform.libc_ver()[0] == "glibc":
            # What earlier trials freed would be used again without showing as a rise.
            ctypes.CDLL(None).malloc_trim(0)
        self._start = self._peak = self._bytes()
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._watcher.join()

    @property
    def mb(self) -> float:
        return (max(self._peak, self._bytes()) - self._start) / 1e6

    def _watch(self) -> None:
        while not self._done.wait(_SAMPLE_SECONDS):
            self._peak = max(self._peak, self._bytes())

    def _bytes(self) -> int:
        if self._device.startswith("cuda"):
            import torch

            return torch.cuda.max_memory_allocated(self._device)
        return self._process.memory_info().rss
