"""A model's stages as tensors and JSON, and back."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from fewfit.classifier.familiarity import Familiarity
from fewfit.classifier.names import NamePrior
from fewfit.classifier.ridge import RidgeHead
from fewfit.classifier.space import Space
from fewfit.classifier.stages import Stage
from fewfit.features.encoder import Encoder


class StageRecord(BaseModel):
    model_config = ConfigDict(extra="forbid")

    networks: int = Field(gt=0)
    ridge: float
    logit_scale: float = Field(gt=0)
    doubt: float | None = Field(default=None, gt=0)
    familiar_above: float
    # Positions among the networks' taps.
    familiar_parts: tuple[int, ...] = (0,)
    named_part: int | None = None


def stage_record(stage: Stage) -> StageRecord:
    head, parts = stage.head, stage.head.space.parts
    return StageRecord(
        networks=stage.networks,
        ridge=head.ridge,
        logit_scale=stage.logit_scale,
        doubt=stage.doubt,
        familiar_above=stage.familiarity.threshold,
        familiar_parts=tuple(map(parts.index, stage.familiarity.parts)),
        named_part=parts.index(head.names.part) if head.names else None,
    )


def stage_tensors(stages: Sequence[Stage]) -> dict[str, np.ndarray]:
    tensors: dict[str, np.ndarray] = {}
    for number, stage in enumerate(stages):
        head = stage.head
        own = {
            "centre": head.space.centre,
            "scale": head.space.scale,
            "mix": head.mix,
            "weight": head.weight,
            "bias": head.bias,
            "references": stage.familiarity.references.astype(np.float16),
            **({"names": head.names.texts, "offset": head.names.offset} if head.names else {}),
        }
        tensors |= {f"{number}.{name}": tensor for name, tensor in own.items()}
    return tensors


def read_stage(
    number: int, record: StageRecord, tensors: dict[str, np.ndarray], encoders: Sequence[Encoder]
) -> Stage:
    """The one stage of formats 1 and 2 has no number before its tensors' names."""
    own = {name.removeprefix(f"{number}."): tensor for name, tensor in tensors.items()}
    taps = tuple(tap for encoder in encoders[: record.networks] for tap in encoder.record.taps)
    space, names = Space(taps, own["centre"], own["scale"]), None
    if record.named_part is not None:
        names = NamePrior(space.parts[record.named_part], own["names"], own["offset"])
    head = RidgeHead(space, own["mix"], record.ridge, own["weight"], own["bias"], names)
    parts = tuple(space.parts[part] for part in record.familiar_parts)
    familiarity = Familiarity(parts, own["references"].astype(np.float32), record.familiar_above)
    return Stage(record.networks, head, familiarity, record.logit_scale, record.doubt)
