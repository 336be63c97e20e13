"""What the loop has done so far, and the one file that lets it go on from there."""

from pathlib import Path
from typing import Literal

import torch
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from fewfit.backbones.spec import WEIGHTS_FILE
from fewfit.backbones.storage import read_weights
from fewfit.errors import InputError
from fewfit.files import inside, replacing_file
from fewfit.training.history import Outcome


class Position(BaseModel):
    version: Literal[1] = 1
    outcome: Outcome = Outcome()
    first_loss: float | None = None
    # Each loss, summed over the steps of the unfinished epoch.
    loss_sums: dict[str, float] = {}


def changing_weights(module: nn.Module) -> dict[str, Tensor]:
    """A copy of the trainable parameters and the buffers."""
    parameters = module.named_parameters(remove_duplicate=False)
    frozen = {name for name, parameter in parameters if not parameter.requires_grad}
    return {
        name: value.clone() for name, value in module.state_dict().items() if name not in frozen
    }


def load_weights(
    module: nn.Module, folder: Path, name: str = WEIGHTS_FILE, called: str = "this network"
) -> None:
    """Give `module` the finished weights in a file of a run's folder."""
    file = inside(folder, name)
    try:
        module.load_state_dict(read_weights(file))
    except RuntimeError as error:
        raise InputError(
            f"The weights in {file} do not fit {called}. Give the one that the run trained."
        ) from error


def save_checkpoint(
    path: Path,
    position: Position,
    module: nn.Module,
    best: dict[str, Tensor],
    optimizer: torch.optim.Optimizer,
) -> None:
    parts = {"now": changing_weights(module), "best": best}
    parts |= {str(number): state for number, state in optimizer.state_dict()["state"].items()}
    tensors = {
        f"{part}/{name}": value.cpu().contiguous()
        for part, values in parts.items()
        for name, value in values.items()
    }
    with replacing_file(path) as staged:
        # Python's own write reports a full disk as an OSError.
        staged.write_bytes(save(tensors, {"position": position.model_dump_json()}))


def load_checkpoint(
    path: Path, module: nn.Module, optimizer: torch.optim.Optimizer
) -> tuple[Position, dict[str, Tensor]]:
    """Restore the module and the optimiser; return the position and the best weights."""
    parts: dict[str, dict[str, Tensor]] = {"now": {}, "best": {}}
    try:
        with safe_open(path, "pt") as file:
            position = Position.model_validate_json((file.metadata() or {})["position"])
            for key in file.keys():  # noqa: SIM118 (not a mapping)
                part, name = key.split("/", 1)
                parts.setdefault(part, {})[name] = file.get_tensor(key).clone()
        now, best = parts.pop("now"), parts.pop("best")
    except (SafetensorError, KeyError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{path} is damaged or from a newer fewfit. Remove it to start this stage again."
        ) from error
    stored, wanted = (
        {(name, value.shape) for name, value in weights.items()}
        for weights in (now, changing_weights(module))
    )
    if stored != wanted:
        raise InputError(
            f"{path} was trained with other parameters: {min(stored ^ wanted)[0]} is new, gone or "
            "of another shape. Restore the code as it was, or choose another output folder."
        )
    module.load_state_dict(now, strict=False)
    state = {int(number): values for number, values in parts.items()}
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    for parameter, values in optimizer.state.items():
        # Fused optimisers need their moments laid out in memory as the parameter is.
        for name in values.keys() - {"step"}:
            values[name] = torch.empty_like(parameter).copy_(values[name])
    return position, best
