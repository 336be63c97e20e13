"""Timing whole processes side by side. It stays light: a child inherits its peak memory."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from fewfit.hardware import processor

FEWFIT = [sys.executable, "-m", "fewfit"]


def script(name: str) -> list:
    return [sys.executable, Path(__file__).with_name(name)]


def in_python(code: str, *values: object) -> list:
    """A process that runs `code` with fewfit imported, and each {} as a value's quoted text."""
    return [sys.executable, "-c", "import fewfit; " + code.format(*(repr(str(v)) for v in values))]


def count_images(folder: Path) -> int:
    return sum(path.suffix.lower() in {".jpg", ".jpeg", ".png"} for path in folder.rglob("*"))


def run(command: list) -> tuple[float, float]:
    """Seconds and peak memory in MB, with an empty feature cache."""
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile("w+") as errors:
        quiet = {"HF_HUB_DISABLE_TELEMETRY": "1", "ORT_DISABLE_TELEMETRY": "1"}
        environment, start = os.environ | quiet | {"FEWFIT_CACHE": cache}, time.perf_counter()
        child = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            errors.seek(0)
            sys.exit(f"{errors.read()}Failed: {' '.join(map(str, command))}")
        return seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


class Race:
    """Prints a table, a few rows for each job."""

    def __init__(self, backbones: list[str], repeats: int) -> None:
        printed = subprocess.check_output([*script("arithmetic.py"), *backbones])
        self.rate, *self.gflops = map(float, printed.split())
        self.repeats = repeats
        print(f"{processor()}; float32 matrix products at {self.rate:.0f} GFLOP/s\n")
        print("| Job | How | Seconds | Speed | Peak MB | Of the matrix rate |\n" + "|---" * 6)

    def __call__(self, job: str, commands: dict[str, list], gflop: float = 0) -> None:
        """The first command is the baseline. They take turns, so a slow spell hits all alike."""
        rounds = [{how: run(each) for how, each in commands.items()} for _ in range(self.repeats)]
        times = {how: statistics.median(each[how][0] for each in rounds) for how in commands}
        for how, seconds in times.items():
            speed, memory = next(iter(times.values())) / seconds, rounds[0][how][1]
            share = f"{gflop / seconds / self.rate:.0%}" if gflop else ""
            cells = [job, how, f"{seconds:.2f}", f"{speed:.2f}", f"{memory:.0f}", share]
            print("|", " | ".join(cells), "|", flush=True)
