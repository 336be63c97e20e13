"""Where training runs: one device, or this process's place in a torchrun or SLURM job."""

import ctypes
import os
import platform
import zlib

import torch
from lightning_fabric import Fabric
from lightning_fabric.plugins import MixedPrecision, Precision
from lightning_fabric.plugins.environments import (
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)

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
    if torch.distributed.is_available() and torch.distributed.is_torchelastic_launched():
        processes, local = int(os.environ["WORLD_SIZE"]), int(os.environ["LOCAL_WORLD_SIZE"])
        task = None
    else:
        processes, local, task = _slurm_tasks(), 1, int(os.environ.get("SLURM_LOCALID", 0))
    if processes == 1:
        return single_fabric(device, mixed_precision=mixed_precision)
    device = resolve_device(device)
    kind = device.partition(":")[0]
    if task is not None:
        _describe_as_torchrun(processes)
    fabric = Fabric(
        accelerator=kind,
        strategy="ddp",
        # A task sees all of its machine's GPUs or, with --gpus-per-task, only its own.
        devices=[task % torch.cuda.device_count()] if task and kind == "cuda" else local,
        num_nodes=processes // local,
        plugins=[TorchElasticEnvironment(), _precision(device, mixed_precision)],
    )
    fabric.launch()
    return fabric


def _precision(device: str, mixed: bool) -> Precision:
    if mixed and prefers_bfloat16(device):
        return MixedPrecision("bf16-mixed", device.partition(":")[0])
    return Precision()


def _slurm_tasks() -> int:
    """Only srun sets a step's variables: a batch script's or salloc's own commands run alone."""
    is_typed = "SLURM_PTY_PORT" in os.environ and os.isatty(0)  # in the shell of `srun --pty`
    return 1 if is_typed else int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))


def _describe_as_torchrun(processes: int) -> None:
    """Each task as a machine with one device, which fits any spread of tasks and GPUs.

    Lightning's own reading of SLURM takes only --ntasks-per-node, with every GPU in sight.
    """
    slurm = os.environ
    rank, job, step = slurm["SLURM_PROCID"], slurm["SLURM_JOB_ID"], slurm["SLURM_STEP_ID"]
    first = SLURMEnvironment.resolve_root_node_address(slurm["SLURM_STEP_NODELIST"])
    os.environ.update(RANK=rank, GROUP_RANK=rank, LOCAL_RANK="0", WORLD_SIZE=str(processes))
    os.environ.setdefault("MASTER_ADDR", first)
    # Steps that share a machine need a port each, below those that the system hands out.
    os.environ.setdefault("MASTER_PORT", str(15000 + zlib.crc32(f"{job}.{step}".encode()) % 15000))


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
