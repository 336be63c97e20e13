"""Where training runs: one device, or this process's place in a torchrun or SLURM job."""

import ctypes
import os
import platform

import torch
from lightning_fabric import Fabric
from lightning_fabric.plugins import MixedPrecision, Precision
from lightning_fabric.plugins.environments import LightningEnvironment

from fewfit.hardware import prefers_bfloat16, resolve_device


def single_fabric(device: str = "auto", *, mixed_precision: bool = True) -> Fabric:
    """One process on one device, even inside a cluster's job."""
    device = resolve_device(device)
    kind, _, index = device.partition(":")
    return Fabric(
        accelerator=kind,
        devices=[int(index)] if index else 1,
        plugins=[LightningEnvironment(), _precision(device, mixed_precision)],
    )


def job_fabric(device: str = "auto", *, mixed_precision: bool = True) -> Fabric:
    """Join the processes that torchrun or srun started, if either did. None is ever started."""
    processes, machines = _job_shape()
    if processes == 1:
        return single_fabric(device, mixed_precision=mixed_precision)
    device = resolve_device(device)
    fabric = Fabric(
        accelerator=device.partition(":")[0],
        strategy="ddp",
        devices=processes // machines,
        num_nodes=machines,
        plugins=[_precision(device, mixed_precision)],
    )
    fabric.launch()
    return fabric


def _precision(device: str, mixed: bool) -> Precision:
    if mixed and prefers_bfloat16(device):
        return MixedPrecision("bf16-mixed", device.partition(":")[0])
    return Precision()


def _job_shape() -> tuple[int, int]:
    if torch.distributed.is_available() and torch.distributed.is_torchelastic_launched():
        processes = int(os.environ["WORLD_SIZE"])
        return processes, processes // int(os.environ["LOCAL_WORLD_SIZE"])
    # Only srun sets the step's variables: a batch script's own commands run alone.
    step_tasks = int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))
    return step_tasks, int(os.environ.get("SLURM_STEP_NUM_NODES", 1))


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks, for the rest of the process.

    By default it maps each large activation afresh, and the page faults can take a third of a
    training step on a processor.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, 2**31 - 1)
