"""SLURM is simulated by its variables, and joining the other tasks is recorded, not done."""

import os

import pytest
import torch

from fewfit.training import devices

STEP = {
    "SLURM_JOB_ID": "81",
    "SLURM_STEP_ID": "0",
    "SLURM_NTASKS": "5",
    "SLURM_STEP_NUM_TASKS": "5",
    "SLURM_STEP_NUM_NODES": "2",
    "SLURM_NODELIST": "node[01-04]",
    "SLURM_STEP_NODELIST": "node[03-04]",
    "SLURM_PROCID": "4",
    "SLURM_LOCALID": "1",
}


@pytest.fixture
def joins(monkeypatch):
    calls = []
    monkeypatch.setattr(os, "environ", {**os.environ, "OMP_NUM_THREADS": "1"})
    monkeypatch.setattr("torch.distributed.init_process_group", lambda *_, **at: calls.append(at))
    monkeypatch.setattr("subprocess.Popen", None)  # no process may be started
    return calls


@pytest.mark.parametrize("job_name", ["train", "interactive", "bash"])
def test_a_task_of_srun_joins_the_others_however_they_are_spread(joins, job_name):
    os.environ.update(STEP, SLURM_JOB_NAME=job_name)
    fabric = devices.job_fabric("cpu")
    assert [(call["rank"], call["world_size"]) for call in joins] == [(4, 5)]
    assert (fabric.global_rank, fabric.world_size, os.environ["MASTER_ADDR"]) == (4, 5, "node03")


@pytest.mark.parametrize(("in_sight", "taken"), [(1, 0), (4, 1)])
def test_a_task_takes_its_own_gpu(joins, monkeypatch, in_sight, taken):
    os.environ.update(STEP)
    monkeypatch.setattr(devices, "resolve_device", lambda _: "cuda")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: in_sight)
    monkeypatch.setattr(devices.Fabric, "launch", lambda _: None)
    assert devices.job_fabric(mixed_precision=False).device == torch.device("cuda", taken)


@pytest.mark.parametrize(
    "shell", [{"SLURM_JOB_ID": "81", "SLURM_NTASKS": "4"}, {**STEP, "SLURM_PTY_PORT": "1"}]
)
def test_a_command_typed_in_an_allocation_runs_alone(joins, monkeypatch, shell):
    os.environ.update(shell)
    monkeypatch.setattr(os, "isatty", lambda _: True)
    assert (devices.job_fabric("cpu").world_size, joins) == (1, [])
